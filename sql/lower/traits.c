/* traits.c: tells the runtime what it takes to rebuild each state. */
#include "operators/view.h"
#include "sql/lower/ttl.h"

/* The clocks may change by this much within a window that follows them. */
enum { CLOCK_CHANGE_MS = 3 * 60 * 60 * 1000 };

weir_traits sql_traits_of_all_input(bool at_the_end) {
    return (weir_traits){
        .reach_ms = {WEIR_REACH_ALL, WEIR_REACH_ALL}, .waits = at_the_end, .groups = at_the_end};
}

weir_traits sql_traits_of_time(bool by_clock, int64_t reach_ms, bool waits) {
    return (weir_traits){.reach_ms = {reach_ms, reach_ms},
                         .timed = !by_clock,
                         .follows_clock = by_clock,
                         .waits = waits};
}

weir_traits sql_traits_of_window(const sql_rel *rel) {
    const weir_window *window = rel->inputs.items[0].window;
    int64_t reach_ms = WEIR_REACH_ALL;
    if (window->kind != WEIR_WINDOW_SESSION)
        reach_ms = window->size_ms + rel->settings->emit.lateness_ms +
                   (window->local && window->zone ? CLOCK_CHANGE_MS : 0);
    weir_traits traits = sql_traits_of_time(window->processing_time, reach_ms, true);
    traits.groups = true;
    if (window->kind <= WEIR_WINDOW_CUMULATE && !(window->local && window->zone)) {
        traits.window_period_ms =
            window->kind == WEIR_WINDOW_HOP ? window->step_ms : window->size_ms;
        traits.window_offset_ms = window->offset_ms;
    }
    return traits;
}

weir_traits sql_traits_with_result(weir_traits traits, int64_t first, int64_t last) {
    if (traits.waits || traits.timed) return traits;
    traits.first_place = first;
    traits.last_place = last;
    return traits;
}

weir_traits sql_traits_of(const sql_rel *rel) {
    return rel->rel_class->traits ? rel->rel_class->traits(rel) : sql_traits_of_all_input(false);
}

static void describe_state(sql_lowering *l, weir_node *node) {
    const sql_rel *rel = l->step;
    weir_traits *traits = &node->traits;
    bool is_own = sql_is_own_state(node);
    if (is_own)
        *traits = sql_traits_of(rel);
    else
        traits->reach_ms[0] = WEIR_REACH_ALL;
    traits->retracts = !is_own || rel->changelog != WEIR_APPENDS;
    traits->takes_retractions = !is_own;
    for (size_t i = 0; i < rel->inputs.count; i++) {
        const sql_input *input = &rel->inputs.items[i];
        traits->takes_retractions |= input->rel->changelog != WEIR_APPENDS;
        if (!input->window && !node->keeps_keys && !sql_is_batch(rel))
            traits->ttl_ms = WEIR_MAX(traits->ttl_ms, input->ttl_ms);
    }
    traits->unrepeatable |= traits->ttl_ms > 0 || traits->follows_clock;
    if (traits->first_place != 0 && node->views.count == 1) traits->result = node->views.items[0];
    sql_mean_state(l, node, is_own);
    sql_apply_ttl(l, node);
}

void sql_describe_states(sql_lowering *l, size_t first_node) {
    for (size_t id = first_node; id < l->graph->nodes.count; id++) {
        weir_node *node = l->graph->nodes.items[id];
        if (node->state_name && node->row_type && node->inputs.count > 0) describe_state(l, node);
    }
}
