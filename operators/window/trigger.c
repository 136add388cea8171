/* trigger.c: SQL's windows and emit options as an assigner and a trigger. */
#include "operators/window/trigger.h"

#include "operators/window/grid.h"

/* Each row is added to each of its windows here, so their number has a bound. */
#define OVERLAP_MAX 100000

static weir_status assign(const void *context, const weir_env *env, const weir_batch *batch,
                          uint32_t row, int64_t local_ms, weir_spans *windows, weir_error *err) {
    (void)env, (void)err;
    const weir_window *window = context;
    if (window->kind == WEIR_WINDOW_SESSION) {
        WEIR_VEC_PUSH(*windows, (weir_window_range){local_ms, local_ms + window->size_ms});
    } else if (window->kind == WEIR_WINDOW_ATTACHED) {
        int64_t start_ms = batch->columns[window->start_column].i64[row];
        WEIR_VEC_PUSH(*windows, (weir_window_range){start_ms, local_ms + 1});
    } else {
        weir_slice slice = weir_slice_at(window, local_ms);
        for (int64_t end_ms = slice.first_end_ms; end_ms <= slice.last_end_ms;
             end_ms += weir_window_stride_ms(window))
            WEIR_VEC_PUSH(*windows,
                          (weir_window_range){weir_window_start_ms(window, end_ms), end_ms});
    }
    return WEIR_OK;
}

static unsigned on_row(const void *context, weir_trigger_view *window, const weir_batch *batch,
                       uint32_t row) {
    (void)batch, (void)row;
    const weir_window_emit *emit = context;
    if (!window->closed && !emit->early) return 0;
    int64_t delay_ms = window->closed ? emit->late_delay_ms : emit->early_delay_ms;
    if (delay_ms == 0) return WEIR_FIRE;
    int64_t *timer_ms = &window->timers_ms[WEIR_PROCESSING_TIME];
    *timer_ms = WEIR_MIN(*timer_ms, window->env->now_ms + delay_ms);
    return 0;
}

static unsigned on_timer(const void *context, weir_trigger_view *window, weir_time_domain domain,
                         int64_t time_ms) {
    (void)context, (void)window, (void)domain, (void)time_ms;
    return WEIR_FIRE;
}

static unsigned on_close(const void *context, weir_trigger_view *window) {
    (void)context;
    window->timers_ms[WEIR_PROCESSING_TIME] = WEIR_TIME_MAX;
    return WEIR_FIRE;
}

static int64_t bounded(int64_t length_ms) {
    return WEIR_MIN(WEIR_MAX(length_ms, 0), WEIR_WINDOW_SIZE_LIMIT_MS);
}

weir_status weir_triggered_plan_of(weir_arena *arena, const weir_window_aggregate_plan *plan,
                                   weir_triggered_plan *triggered, weir_error *err) {
    const weir_window *window = weir_arena_copy(arena, &plan->window, sizeof plan->window);
    bool overlaps = window->kind == WEIR_WINDOW_HOP || window->kind == WEIR_WINDOW_CUMULATE;
    if (overlaps && window->size_ms / window->step_ms > OVERLAP_MAX) {
        weir_error_set(err, WEIR_ERR_USAGE,
                       "with early or late firing, a row may be in at most %d windows",
                       OVERLAP_MAX);
        return weir_error_hint(err, "Use a longer step, or leave the emit options out.");
    }
    weir_window_emit *emit = weir_arena_copy(arena, &plan->emit, sizeof plan->emit);
    emit->early_delay_ms = bounded(emit->early_delay_ms);
    emit->late_delay_ms = emit->late ? bounded(emit->late_delay_ms) : 0;
    *triggered = (weir_triggered_plan){
        .window = *window,
        .assigner = {assign, window->kind == WEIR_WINDOW_SESSION, window},
        .trigger = {.on_row = on_row, .on_timer = on_timer, .on_close = on_close, .context = emit},
        .grouping = plan->grouping,
        .lateness_ms = window->processing_time ? 0 : bounded(emit->lateness_ms),
        .updates = weir_window_emit_updates(emit),
        .late_port = plan->late_port,
        .state_name = plan->state_name};
    return WEIR_OK;
}
