/* retention.c: follows a node's rows back to where they come from. */
#include "operators/retention.h"

bool weir_follows_changing_tables(const weir_graph *graph, const weir_node *node) {
    bool *follows = weir_calloc(node->id + 1, sizeof *follows);
    for (size_t id = 0; id <= node->id; id++) {
        const weir_node *step = graph->nodes.items[id];
        bool looks_up = step->operator_class->looks_up;
        /* The other steps with state are windows, whose results outlive their rows. */
        follows[id] = step->inputs.count > 0 && (!step->state_name || step->keeps_keys || looks_up);
        for (size_t i = 0; i < (looks_up ? 1 : step->inputs.count); i++)
            follows[id] &= follows[step->inputs.items[i].from->id];
        follows[id] |=
            step->operator_class->holds_table || (step->inputs.count == 0 && step->traits.retracts);
    }
    bool result = follows[node->id];
    free(follows);
    return result;
}
