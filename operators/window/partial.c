/* partial.c: adds up rows of one key and slice before they are shuffled.
 *   (1) No watermark that closes a window overtakes a partial result of that window, so rows are
 *       late after this operator exactly when they would have been without it. */
#include "operators/aggregate/combiner.h"
#include "operators/window/grid.h"
#include "operators/window/sliced.h"

typedef struct {
    weir_combiner combiner;
    const weir_window *window;
    weir_slice slice;
    int64_t first_end_ms; /* Of any window that the pre-aggregation buffer has a part of. */
} slicer;

static weir_status open_slicer(weir_env *env, void **self, weir_error *err) {
    (void)err;
    const weir_sliced *config = env->node->config;
    weir_combiner_open(env, sizeof(slicer), &config->grouping, self);
    ((slicer *)*self)->window = &config->window;
    return WEIR_OK;
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    slicer *s = self;
    weir_preagg_buffer *buffer = &s->combiner.buffer;
    const weir_batch *batch = in->batch;
    WEIR_TRY(weir_preagg_make_room(buffer, batch->row_count, out, err));
    if (buffer->count == 0) s->first_end_ms = WEIR_TIME_MAX;

    const int64_t *times_ms = NULL;
    WEIR_TRY(weir_window_times(buffer->env, s->window, batch, &times_ms, err));
    int64_t *starts_ms = WEIR_RAW(buffer->env->scratch, int64_t, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        starts_ms[row] = WEIR_TIME_MIN; /* The keyed operator leaves such a row out. */
        if (times_ms[row] == WEIR_TIME_MIN) continue;
        weir_slice_move(&s->slice, s->window, times_ms[row]);
        starts_ms[row] = s->slice.from_ms;
        s->first_end_ms = WEIR_MIN(s->first_end_ms, s->slice.first_end_ms);
    }
    return weir_combiner_take(&s->combiner, batch, starts_ms, out, err);
}

static weir_status advance(void *self, weir_output *out, weir_error *err) {
    slicer *s = self;
    weir_preagg_buffer *buffer = &s->combiner.buffer;
    if (buffer->count == 0 ||
        s->first_end_ms > weir_window_frontier_ms(s->window, buffer->env->watermark_ms))
        return WEIR_OK;
    weir_status status = weir_preagg_flush(buffer, true, out, err);
    if (status == WEIR_AGAIN)
        out->watermark_ms = WEIR_MIN(
            out->watermark_ms,
            weir_window_hold_ms(s->window, WEIR_MIN(s->first_end_ms, WEIR_WINDOW_TIME_LIMIT_MS)));
    return status;
}

const weir_operator_class weir_partial_operator = {.name = "partial aggregate",
                                                   .open = open_slicer,
                                                   .process = process,
                                                   .advance = advance,
                                                   .flush = weir_combiner_flush,
                                                   .close = weir_combiner_close};
