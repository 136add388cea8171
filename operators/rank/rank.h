/* rank.h: Top-N, LIMIT and sorting as a planner sees them.
 *   (1) The plan and its arrays are copied.
 *   (2) Inserts that tie keep their order of arrival. Where rows retract, ties have a fixed
 *       order. */
#ifndef WEIR_RANK_H
#define WEIR_RANK_H

#include "runtime/dataflow/graph/graph.h"

typedef struct {
    uint32_t column;
    bool descending, nulls_last;
} weir_order;

/* The rows of each partition whose places, counted from 1, are `first` to `last`. The result is a
 * changelog with both halves of each update; but with no order and only inserts, it is inserts. */
typedef struct {
    const uint32_t *keys; /* With none, the node has one subtask. */
    uint32_t key_count;
    const weir_order *order;
    uint32_t order_count;
    int64_t first, last; /* `last` is INT64_MAX for no limit. */
    bool numbered;       /* Adds ROW_NUMBER() as a last column, a BIGINT. */
    bool retracts;       /* The input has updates or deletes. */
    /* Emits nothing until the input ends, and then each partition's final rows, in order, as
     * inserts. This is a batch job's sort, and with no order it only folds a changelog. */
    bool final_only;
    bool every_change; /* Else a row that gets a place and loses it within a batch is left out. */
    int64_t ttl_ms;
    const char *state_name;
} weir_rank_plan;

/* Adds the node and the shuffle before it. */
weir_node *weir_rank_add(weir_graph *graph, weir_node *input, const weir_rank_plan *plan);
/* If the node is a ranking that retracts, it will emit each row of a partition as an update to
 * itself whenever it sees that partition. So no later step finds the row idle. */
void weir_rank_repeat_rows(weir_graph *graph, weir_node *node);

#endif
