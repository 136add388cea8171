/* grid.c: the arithmetic of windows. */
#include "operators/window/grid.h"

#include <inttypes.h>

#include "runtime/types/zone.h"

/* No zone is further than this from UTC, or changes its offset twice within it. */
#define ZONE_REACH_MS WEIR_DAY_MS

static int64_t floor_to(int64_t time_ms, int64_t width_ms, int64_t offset_ms) {
    return time_ms - weir_floor_mod(time_ms - offset_ms, width_ms);
}

int64_t weir_window_stride_ms(const weir_window *window) {
    if (window->kind == WEIR_WINDOW_ATTACHED) return 1;
    return window->kind == WEIR_WINDOW_TUMBLE ? window->size_ms : window->step_ms;
}

weir_slice weir_slice_at(const weir_window *window, int64_t local_ms) {
    if (window->kind == WEIR_WINDOW_ATTACHED)
        return (weir_slice){local_ms, local_ms + 1, local_ms + 1, local_ms + 1};
    int64_t size_ms = window->size_ms, stride_ms = weir_window_stride_ms(window);
    int64_t from_ms = floor_to(local_ms, stride_ms, window->offset_ms), to_ms = from_ms + stride_ms;
    if (window->kind == WEIR_WINDOW_CUMULATE)
        return (weir_slice){from_ms, to_ms, to_ms, weir_window_start_ms(window, to_ms) + size_ms};
    /* Ends fall between starts if the stride does not divide the size. */
    int64_t ended_ms = floor_to(local_ms, stride_ms, window->offset_ms + size_ms);
    return (weir_slice){WEIR_MAX(from_ms, ended_ms), WEIR_MIN(to_ms, ended_ms + stride_ms),
                        ended_ms + stride_ms, from_ms + size_ms};
}

int64_t weir_window_start_ms(const weir_window *window, int64_t end_ms) {
    if (window->kind != WEIR_WINDOW_CUMULATE) return end_ms - window->size_ms;
    return floor_to(end_ms - 1, window->size_ms, window->offset_ms);
}

/* The zone in whose local time the windows lie. */
static const weir_zone *zone_of(const weir_window *window) {
    return window->local && window->kind != WEIR_WINDOW_SESSION ? window->zone : NULL;
}

const weir_zone *weir_session_zone(const weir_window *window) {
    return window->local && window->kind == WEIR_WINDOW_SESSION ? window->zone : NULL;
}

int64_t weir_window_frontier_ms(const weir_window *window, int64_t watermark_ms) {
    const weir_zone *zone = zone_of(window);
    if (watermark_ms == WEIR_TIME_MAX) return WEIR_TIME_MAX;
    int64_t next_ms = watermark_ms + 1;
    if (!zone || next_ms > 2 * WEIR_WINDOW_TIME_LIMIT_MS ||
        next_ms < -2 * WEIR_WINDOW_TIME_LIMIT_MS)
        return next_ms;
    int64_t offset_ms = weir_zone_offset_ms(zone, next_ms);
    int64_t before_ms = next_ms, after_ms = next_ms + ZONE_REACH_MS;
    if (weir_zone_offset_ms(zone, after_ms) >= offset_ms) return next_ms + offset_ms;
    /* The clocks are about to go back: find when, and so to what time. */
    while (after_ms - before_ms > 1) {
        int64_t middle_ms = before_ms + (after_ms - before_ms) / 2;
        *(weir_zone_offset_ms(zone, middle_ms) == offset_ms ? &before_ms : &after_ms) = middle_ms;
    }
    return WEIR_MIN(next_ms + offset_ms, weir_zone_to_local(zone, after_ms));
}

int64_t weir_window_due_ms(const weir_window *window, int64_t end_ms) {
    const weir_zone *zone = zone_of(window);
    if (!zone) return end_ms - 1;
    int64_t closed_ms = weir_zone_to_later_instant(zone, end_ms - 1);
    if (weir_zone_to_local(zone, closed_ms) == end_ms - 1) return closed_ms;
    /* The clocks skip the window's end, so it closes as they jump. */
    for (int64_t open_ms = closed_ms - 2 * ZONE_REACH_MS; closed_ms - open_ms > 1;) {
        int64_t middle_ms = open_ms + (closed_ms - open_ms) / 2;
        *(weir_window_frontier_ms(window, middle_ms) < end_ms ? &open_ms : &closed_ms) = middle_ms;
    }
    return closed_ms;
}

static int64_t window_time_ms(const weir_window *window, int64_t end_ms) {
    return zone_of(window) ? weir_zone_to_instant(window->zone, end_ms - 1) : end_ms - 1;
}

int64_t weir_window_hold_ms(const weir_window *window, int64_t end_ms) {
    if (window->processing_time) return WEIR_TIME_MAX - 1;
    return WEIR_MIN(window_time_ms(window, end_ms), weir_window_due_ms(window, end_ms)) - 1;
}

static bool in_range(int64_t time_ms) {
    return time_ms > -WEIR_WINDOW_TIME_LIMIT_MS && time_ms < WEIR_WINDOW_TIME_LIMIT_MS;
}

static weir_status reject_time(weir_env *env, const weir_batch *batch, uint32_t column,
                               uint32_t row, weir_error *err) {
    if (weir_column_is_null(&batch->columns[column], row))
        weir_error_set(err, WEIR_ERR_DATA, "a row's time is NULL, so it has no window");
    else
        weir_error_set(err, WEIR_ERR_DATA, "the time %" PRId64 " ms is too far from 1970",
                       batch->columns[column].i64[row]);
    weir_error_hint(err, "Filter such rows out before the window.");
    return weir_env_reject_row(env, batch, row, err);
}

weir_status weir_window_times(weir_env *env, const weir_window *window, const weir_batch *batch,
                              const int64_t **times_ms, weir_error *err) {
    bool attached = window->kind == WEIR_WINDOW_ATTACHED;
    const weir_zone *zone = attached ? NULL : zone_of(window);
    int64_t *times = WEIR_RAW(env->scratch, int64_t, batch->row_count);
    *times_ms = times;
    if (window->processing_time && !attached) {
        int64_t now_ms = zone ? weir_zone_to_local(zone, env->now_ms) : env->now_ms;
        for (uint32_t row = 0; row < batch->row_count; row++) times[row] = now_ms;
        for (uint32_t row = 0; window->remembers_times && row < batch->row_count; row++) {
            int64_t time_ms = batch->columns[window->time_column].i64[row];
            if (weir_kind_retracts(weir_batch_kind(batch, row)))
                times[row] = zone ? weir_zone_to_local(zone, time_ms) : time_ms;
        }
        return WEIR_OK;
    }
    uint32_t index = attached ? window->end_column : window->time_column;
    const weir_column *column = &batch->columns[index];
    for (uint32_t row = 0; row < batch->row_count; row++) {
        int64_t time_ms = column->i64[row];
        if (!weir_column_is_null(column, row) && in_range(time_ms)) {
            times[row] = zone ? weir_zone_to_local(zone, time_ms) : time_ms - attached;
        } else {
            times[row] = WEIR_TIME_MIN;
            WEIR_TRY(reject_time(env, batch, index, row, err));
        }
    }
    return WEIR_OK;
}

void weir_window_bounds(weir_env *env, const weir_window *window, const int64_t *starts_ms,
                        const int64_t *ends_ms, weir_batch *batch) {
    uint32_t first = batch->column_count - 3;
    weir_column *bounds = batch->columns + first;
    for (uint32_t i = 0; i < 3; i++)
        bounds[i] = weir_column_new(env->scratch, env->node->row_type->fields[first + i].type,
                                    batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        bool same = row > 0 && ends_ms[row] == ends_ms[row - 1];
        bounds[0].i64[row] = starts_ms[row];
        bounds[1].i64[row] = ends_ms[row];
        bounds[2].i64[row] = same ? bounds[2].i64[row - 1] : window_time_ms(window, ends_ms[row]);
    }
    const weir_zone *zone = weir_session_zone(window);
    for (uint32_t row = 0; zone && row < batch->row_count; row++) {
        bounds[0].i64[row] = weir_zone_to_local(zone, starts_ms[row]);
        bounds[1].i64[row] = weir_zone_to_local(zone, ends_ms[row] - 1) + 1;
    }
}
