/* window_aggregate.c: chooses the operators for a window aggregate.
 *   (1) Each choice shows in a checkpoint, as state or as rows in flight. For an existing script it
 *       can change only with a migration. */
#include "sql/lower/window_aggregate.h"

#include "operators/aggregate/combiner.h"

/* A set in keyed state costs the same however many values a window has, but can neither keep an
 * order nor be retracted. */
static const bool *choose_distinct_sets(weir_arena *arena, const weir_grouping *grouping,
                                        const weir_type *input_type) {
    bool *has_set = WEIR_NEW(arena, bool, grouping->call_count), any = false;
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        has_set[i] = grouping->calls[i].distinct && !grouping->retracts &&
                     !weir_call_kernel(&grouping->calls[i], input_type)->ordered;
        any |= has_set[i];
    }
    return any ? has_set : NULL;
}

static bool can_pre_aggregate(const weir_window_aggregate_plan *plan, const weir_type *input_type) {
    /* A late row can only be set aside if it is still whole. */
    if (plan->late_port || plan->window.processing_time) return false;
    for (uint32_t i = 0; i < plan->grouping.call_count; i++)
        if (plan->grouping.calls[i].distinct) return false;
    /* Flink adds up windows in two phases too, so their sums round in no fixed way. */
    return weir_grouping_combines(&plan->grouping, input_type, true);
}

weir_status weir_window_add_aggregate(weir_graph *graph, weir_node *input,
                                      const weir_window_aggregate_plan *plan,
                                      weir_window_nodes *nodes, weir_error *err) {
    /* Slices serve only windows that lie on a grid and fire once. */
    if (plan->window.kind == WEIR_WINDOW_SESSION || weir_window_emit_updates(&plan->emit))
        return weir_window_add_unsliced(graph, input, plan, nodes, err);
    weir_slicing slicing = {
        .distinct_sets = choose_distinct_sets(&graph->arena, &plan->grouping, input->row_type),
        .pre_aggregates = can_pre_aggregate(plan, input->row_type)};
    return weir_window_add_sliced(graph, input, plan, slicing, nodes, err);
}
