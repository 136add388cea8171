/* mapping.h: describes a graph, and finds what a checkpoint has of each of its states and outputs.
 *   (1) A source goes on from the saved one of its kind that reads the same places, or failing that
 *       has its name. It keeps that one's id unless its records would now mean something else.
 *   (2) A state is restored from one with the same meaning, which takes in its sources' ids.
 *   (3) A sink's state is its uncommitted output, and goes by the place that it writes to.
 *   (4) A state without a meaning goes by its name and shape. Several of one name are told apart by
 *       their sources, and are otherwise paired in order, if there are as many as before. */
#ifndef WEIR_MAPPING_H
#define WEIR_MAPPING_H

#include "runtime/checkpoint/description.h"

typedef WEIR_VEC(const weir_node *) weir_nodes;

typedef struct {
    const weir_graph *graph;
    const weir_description *saved;
    /* Of the graph. A member has the name that it is saved under, and origins are all 0. */
    weir_description described;

    /* By node id. */
    weir_state_entry **entry;          /* In `described`; NULL for a node without state. */
    const weir_state_entry **previous; /* In `saved`, or NULL. */
    weir_nodes *sources;               /* Those that feed it. */

    const weir_output_entry *
        *same_output; /* By output: the saved one with the same rows, or NULL. */
} weir_mapping;

/* With `by_layout`, a state that has no saved one of its meaning takes one that merely fits, unless
 * it would be sent retractions of rows that it never had. */
weir_mapping weir_mapping_make(weir_arena *arena, const weir_graph *graph,
                               const weir_description *saved, bool by_layout);

/* The node that takes the saved state over, or NULL. */
const weir_node *weir_mapping_successor(const weir_mapping *mapping, const weir_state_entry *saved);
/* Whether any source that feeds the node goes on from one of these saved ids. */
bool weir_mapping_shares_source(const weir_mapping *mapping, const weir_node *node,
                                const weir_digests *ids);

/* By node id: whether it has state, or passes it on, that comes from any of `from`. */
bool *weir_graph_downstream(weir_arena *arena, const weir_graph *graph, const bool *from);

static inline bool weir_node_is_source(const weir_node *node) {
    return node->inputs.count == 0 && node->row_type;
}
/* Whether it keeps state, and is neither a source nor a sink. */
static inline bool weir_node_is_stateful(const weir_node *node) {
    return node->state_name && node->row_type && node->inputs.count > 0;
}

#endif
