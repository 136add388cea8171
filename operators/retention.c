/* retention.c: follows a node's rows back to where they come from. */
#include "operators/retention.h"

#include "operators/changelog/changelog.h"
#include "operators/join/base.h"

/* Its rows come and go with those of its first input, whatever the second does. */
static bool looks_rows_up(const weir_node *node) {
    return node->operator_class == &weir_lookup_join_operator ||
           node->operator_class == &weir_temporal_join_operator;
}

bool weir_follows_changing_tables(const weir_graph *graph, const weir_node *node) {
    bool *follows = weir_calloc(node->id + 1, sizeof *follows);
    for (size_t id = 0; id <= node->id; id++) {
        const weir_node *step = graph->nodes.items[id];
        /* The other steps with state are windows, whose results outlive their rows. */
        follows[id] = step->inputs.count > 0 &&
                      (!step->state_name || step->keeps_keys || looks_rows_up(step));
        for (size_t i = 0; i < (looks_rows_up(step) ? 1 : step->inputs.count); i++)
            follows[id] &= follows[step->inputs.items[i].from->id];
        follows[id] |= step->operator_class == &weir_normalize_operator ||
                       (step->inputs.count == 0 && step->traits.retracts);
    }
    bool result = follows[node->id];
    free(follows);
    return result;
}
