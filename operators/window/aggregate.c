/* aggregate.c: adds the nodes of a window aggregate to a graph. */
#include "operators/aggregate/combiner.h"
#include "operators/view.h"
#include "operators/window/plan.h"
#include "operators/window/sliced.h"
#include "operators/window/trigger.h"

/* The accumulator of a call with a distinct set is given each value only once. */
static void clear_distinct(weir_arena *arena, weir_grouping *grouping, const bool *distinct_sets) {
    weir_aggregate_call *calls =
        weir_arena_copy(arena, grouping->calls, grouping->call_count * sizeof *calls);
    for (uint32_t i = 0; i < grouping->call_count; i++)
        if (distinct_sets[i]) calls[i].distinct = false;
    grouping->calls = calls;
}

static weir_node *add_sliced(weir_graph *graph, weir_node *input,
                             const weir_window_aggregate_plan *plan, weir_slicing slicing,
                             const weir_type *row_type) {
    weir_arena *arena = &graph->arena;
    weir_sliced *config = WEIR_NEW(arena, weir_sliced, 1);
    weir_grouping *grouping = &config->grouping;
    config->window = plan->window;
    config->input_type = input->row_type;
    *grouping = weir_grouping_copy(arena, &plan->grouping);
    grouping->keys = weir_window_keys(arena, &plan->window, grouping->keys, &grouping->key_count);
    config->key_type =
        weir_columns_type(arena, input->row_type, grouping->keys, grouping->key_count);
    config->distinct_sets = slicing.distinct_sets;
    config->partial = slicing.pre_aggregates;
    if (slicing.distinct_sets) clear_distinct(arena, grouping, slicing.distinct_sets);

    const uint32_t *keys = grouping->keys;
    if (config->partial) {
        input = weir_combiner_add(graph, input, &weir_partial_operator, config, keys,
                                  grouping->key_count);
        keys = weir_columns_copy(arena, NULL, grouping->key_count);
    }
    weir_node *node = weir_keyed_node_add(graph, &weir_sliced_operator, config, row_type, input,
                                          keys, grouping->key_count);
    /* An attached window's bounds are keys too, but in the output they follow the calls. */
    uint32_t *shown_keys = weir_columns_copy(arena, NULL, grouping->key_count);
    for (uint32_t i = plan->grouping.key_count; i < grouping->key_count; i++)
        shown_keys[i] += grouping->call_count;
    weir_view_add(
        graph, node,
        (weir_view){.row_type = row_type, .keys = shown_keys, .key_count = grouping->key_count});
    return node;
}

weir_status weir_window_add_sliced(weir_graph *graph, weir_node *input,
                                   const weir_window_aggregate_plan *plan, weir_slicing slicing,
                                   weir_window_nodes *nodes, weir_error *err) {
    weir_arena *arena = &graph->arena;
    const weir_grouping *grouping = &plan->grouping;
    WEIR_TRY(weir_window_check_input(&plan->window, input->row_type, err));
    weir_node *node =
        add_sliced(graph, input, plan, slicing,
                   weir_window_row_type(arena, &plan->window, grouping, input->row_type));
    const char *shape =
        weir_grouping_outline(arena, grouping, input->row_type, &node->state_members);
    *nodes = weir_window_finish(graph, node, &plan->window, plan->state_name,
                                weir_grouping_words(arena, grouping, input->row_type), shape,
                                plan->late_port);
    return WEIR_OK;
}

weir_status weir_window_add_unsliced(weir_graph *graph, weir_node *input,
                                     const weir_window_aggregate_plan *plan,
                                     weir_window_nodes *nodes, weir_error *err) {
    WEIR_TRY(weir_window_check_input(&plan->window, input->row_type, err));
    weir_triggered_plan triggered;
    WEIR_TRY(weir_triggered_plan_of(&graph->arena, plan, &triggered, err));
    return weir_window_add_triggered(graph, input, &triggered, nodes, err);
}
