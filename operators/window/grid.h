/* grid.h: where windows lie, and when they close.
 *
 * Tumbling, hopping and cumulating windows have fixed bounds, which form a grid. They are in local
 * time, and a window is identified by its end. Watermarks and clocks are instants.
 *   (1) The frontier is the lowest local time that is still to come. A window has closed when its
 *       end is at or before it. It never moves back, even in the hour that a zone repeats.
 *   (2) Times and sizes are bounded so that sums of a few of them cannot overflow.
 *   (3) Sessions are the exception: a gap is real time, so they lie in instants, and only the
 *       bounds in their rows are local. */
#ifndef WEIR_WINDOW_GRID_H
#define WEIR_WINDOW_GRID_H

#include "operators/window/window.h"

#define WEIR_WINDOW_TIME_LIMIT_MS (INT64_C(1) << 60)
#define WEIR_WINDOW_SIZE_LIMIT_MS (INT64_C(1) << 56)

/* A stretch of time whose rows all fall in the same windows. Zeroed, it holds no time. */
typedef struct {
    int64_t from_ms, to_ms;
    int64_t first_end_ms, last_end_ms; /* The first is above the last in a gap between windows. */
} weir_slice;

/* These are not for sessions. An attached window's rows are at its last millisecond. */
weir_slice weir_slice_at(const weir_window *window, int64_t local_ms);
/* From one window's end to the next. */
int64_t weir_window_stride_ms(const weir_window *window);
/* Nor is this for attached windows. */
int64_t weir_window_start_ms(const weir_window *window, int64_t end_ms);

/* Saves the divisions while rows stay in one slice, as most do. */
static inline void weir_slice_move(weir_slice *slice, const weir_window *window, int64_t local_ms) {
    if (local_ms < slice->from_ms || local_ms >= slice->to_ms)
        *slice = weir_slice_at(window, local_ms);
}

/* The zone in which the bounds of sessions are shown. NULL for UTC, and for other windows. */
const struct weir_zone *weir_session_zone(const weir_window *window);

/* The frontier once every instant up to `watermark_ms` has passed. */
int64_t weir_window_frontier_ms(const weir_window *window, int64_t watermark_ms);
/* The lowest watermark at which the window that ends there has closed. */
int64_t weir_window_due_ms(const weir_window *window, int64_t end_ms);
/* The highest watermark that may be passed on before that window's rows. */
int64_t weir_window_hold_ms(const weir_window *window, int64_t end_ms);

/* Each row's local time, in the scratch arena. A row without a usable one is put to the job's
 * policy, and has WEIR_TIME_MIN. */
weir_status weir_window_times(weir_env *env, const weir_window *window, const weir_batch *batch,
                              const int64_t **times_ms, weir_error *err);

/* Makes window_start, window_end and window_time, as the last three columns of the node's rows. */
void weir_window_bounds(weir_env *env, const weir_window *window, const int64_t *starts_ms,
                        const int64_t *ends_ms, weir_batch *batch);

#endif
