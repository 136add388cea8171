/* partial.c: adds up rows of one key and slice before they are shuffled.
 *   (1) It has no state: its table is emptied ahead of every barrier.
 *   (2) No watermark that closes a window overtakes a partial result of that window, so rows are
 *       late after this operator exactly when they would have been without it.
 *   (3) The table stays small enough for the processor's cache. While it fails to reduce the rows,
 *       each goes on as a partial result of its own. */
#include "operators/aggregate/aggregator.h"
#include "operators/window/grid.h"
#include "operators/window/sliced.h"
#include "runtime/types/codec.h"

#define PARTIALS_MAX 16384
#define INDEX_MASK (2 * PARTIALS_MAX - 1)
#define TABLE_BYTES_MAX (UINT64_C(4) << 20)
/* After this many rows it is clear whether the table pays. If not, it rests for many more. */
#define TRIAL_ROWS PARTIALS_MAX
#define REST_ROWS (32 * TRIAL_ROWS)

typedef struct {
    uint64_t hash;
    int64_t time_ms, rows;
    uint32_t key_size, index_at;
    char bytes[]; /* The accumulator, then the key. */
} partial;

typedef struct {
    weir_env *env;
    const weir_sliced *config;
    weir_aggregator *aggregator;
    weir_slice slice;

    weir_arena arena;
    uint64_t arena_bytes;
    uint32_t count, sent_count;
    int64_t first_end_ms; /* Of any window that the table has a part of. */
    int64_t trial_rows, trial_partials, resting_rows;
    partial *partials[PARTIALS_MAX];
    partial *index[INDEX_MASK + 1];
} combiner;

static weir_status open_combiner(weir_env *env, void **self, weir_error *err) {
    (void)err;
    combiner *c = *self = weir_calloc(1, sizeof *c);
    c->env = env;
    c->config = env->node->config;
    c->aggregator =
        weir_aggregator_new(&c->config->grouping, c->config->input_type, true, env->scratch);
    c->first_end_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

static void close_combiner(void *self) {
    combiner *c = self;
    weir_aggregator_free(c->aggregator);
    weir_arena_free(&c->arena);
    free(c);
}

/* The keys are left to the caller. */
static weir_batch new_batch(const combiner *c, uint32_t row_count) {
    const weir_type *row_type = c->env->node->row_type;
    weir_batch batch = {row_count, row_type->field_count,
                        .columns = WEIR_RAW(c->env->scratch, weir_column, row_type->field_count)};
    for (uint32_t i = c->config->grouping.key_count; i < batch.column_count; i++)
        batch.columns[i] = weir_column_new(c->env->scratch, row_type->fields[i].type, row_count);
    return batch;
}

static weir_status send_batch(combiner *c, weir_output *out, weir_error *err) {
    uint32_t count = WEIR_MIN(c->count - c->sent_count, WEIR_BATCH_ROWS);
    size_t bytes = c->aggregator->bytes;
    weir_batch batch = new_batch(c, count);
    weir_column *own = batch.columns + c->config->grouping.key_count;
    weir_text *keys = WEIR_RAW(c->env->scratch, weir_text, count);
    for (uint32_t row = 0; row < count; row++) {
        const partial *p = c->partials[c->sent_count++];
        c->index[p->index_at] = NULL;
        keys[row] = (weir_text){p->bytes + bytes, p->key_size};
        own[WEIR_PARTIAL_TIME].i64[row] = p->time_ms;
        own[WEIR_PARTIAL_ROWS].i64[row] = p->rows;
        own[WEIR_PARTIAL_ACCUMULATOR].text[row] = (weir_text){p->bytes, bytes};
    }
    bool decoded =
        weir_keys_decode(c->env->scratch, c->config->key_type, keys, count, batch.columns);
    WEIR_ASSERT(decoded);
    return weir_output_push(out, &batch, err);
}

static weir_status empty_table(combiner *c, bool may_pause, weir_output *out, weir_error *err) {
    weir_arena_mark mark = weir_arena_here(c->env->scratch);
    while (c->sent_count < c->count) {
        WEIR_TRY(send_batch(c, out, err));
        weir_arena_rewind(c->env->scratch, mark);
        if (may_pause && c->sent_count < c->count && weir_output_full(out)) return WEIR_AGAIN;
    }
    c->trial_partials += c->count;
    if (c->trial_rows >= TRIAL_ROWS) {
        if (c->trial_partials > c->trial_rows / 8 * 7) c->resting_rows = REST_ROWS;
        c->trial_rows = c->trial_partials = 0;
    }
    weir_arena_clear(&c->arena);
    c->arena_bytes = c->count = c->sent_count = 0;
    c->first_end_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

static partial *find_or_add(combiner *c, weir_text key) {
    size_t bytes = c->aggregator->bytes;
    int64_t time_ms = c->slice.from_ms;
    uint64_t hash = weir_hash(key) ^ weir_hash_fold((uint64_t)time_ms, 0x9e3779b97f4a7c15);
    uint32_t at = hash & INDEX_MASK;
    for (partial *p; (p = c->index[at]) != NULL; at = (at + 1) & INDEX_MASK)
        if (p->hash == hash && p->time_ms == time_ms &&
            weir_text_equal(key, (weir_text){p->bytes + bytes, p->key_size}))
            return p;

    partial *p = weir_arena_alloc(&c->arena, sizeof *p + bytes + key.size);
    c->arena_bytes += sizeof *p + bytes + key.size;
    *p = (partial){hash, time_ms, 0, (uint32_t)key.size, at};
    memset(p->bytes, 0, bytes);
    if (key.size > 0) memcpy(p->bytes + bytes, key.data, key.size);
    c->first_end_ms = WEIR_MIN(c->first_end_ms, c->slice.first_end_ms);
    return c->index[at] = c->partials[c->count++] = p;
}

static void combine(combiner *c, const weir_batch *batch, const int64_t *times_ms) {
    const weir_grouping *grouping = &c->config->grouping;
    const weir_text *keys = weir_keys_encode(c->env->scratch, batch->columns, grouping->keys,
                                             grouping->key_count, batch->row_count);
    char **accumulators = WEIR_NEW(c->env->scratch, char *, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (times_ms[row] == WEIR_TIME_MIN) continue;
        weir_slice_move(&c->slice, &c->config->window, times_ms[row]);
        partial *p = find_or_add(c, keys[row]);
        p->rows++;
        accumulators[row] = p->bytes;
    }
    weir_aggregator_add(c->aggregator, batch, accumulators);
    c->trial_rows += batch->row_count;
}

static weir_batch pass_through(combiner *c, const weir_batch *batch, const int64_t *times_ms) {
    const weir_grouping *grouping = &c->config->grouping;
    weir_arena *scratch = c->env->scratch;
    size_t bytes = c->aggregator->bytes;
    weir_batch partials = new_batch(c, batch->row_count);
    weir_column *own = partials.columns + grouping->key_count;
    char *memory = weir_arena_calloc(scratch, batch->row_count, bytes);
    char **accumulators = WEIR_RAW(scratch, char *, batch->row_count);
    for (uint32_t i = 0; i < grouping->key_count; i++)
        partials.columns[i] = batch->columns[grouping->keys[i]];
    for (uint32_t row = 0; row < batch->row_count; row++) {
        accumulators[row] = memory + row * bytes;
        own[WEIR_PARTIAL_TIME].i64[row] = times_ms[row];
        own[WEIR_PARTIAL_ROWS].i64[row] = 1;
        own[WEIR_PARTIAL_ACCUMULATOR].text[row] = (weir_text){accumulators[row], bytes};
    }
    weir_aggregator_add(c->aggregator, batch, accumulators);
    c->resting_rows -= batch->row_count;
    return partials;
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    combiner *c = self;
    const weir_batch *batch = in->batch;
    if (c->sent_count > 0 || c->count + batch->row_count > PARTIALS_MAX ||
        c->arena_bytes > TABLE_BYTES_MAX)
        WEIR_TRY(empty_table(c, true, out, err));

    const int64_t *times_ms = NULL;
    WEIR_TRY(weir_window_times(c->env, &c->config->window, batch, &times_ms, err));
    if (c->resting_rows <= 0) {
        combine(c, batch, times_ms);
        return weir_aggregator_status(c->aggregator, err);
    }
    weir_batch partials = pass_through(c, batch, times_ms);
    WEIR_TRY(weir_aggregator_status(c->aggregator, err));
    return weir_output_push(out, &partials, err);
}

static weir_status advance(void *self, weir_output *out, weir_error *err) {
    combiner *c = self;
    const weir_window *window = &c->config->window;
    if (c->count == 0 || c->first_end_ms > weir_window_frontier_ms(window, c->env->watermark_ms))
        return WEIR_OK;
    weir_status status = empty_table(c, true, out, err);
    if (status == WEIR_AGAIN)
        out->watermark_ms =
            WEIR_MIN(out->watermark_ms, weir_window_hold_ms(window, c->first_end_ms));
    return status;
}

static weir_status flush(void *self, weir_output *out, weir_error *err) {
    return empty_table(self, false, out, err);
}

const weir_operator_class weir_partial_operator = {.name = "partial aggregate",
                                                   .open = open_combiner,
                                                   .process = process,
                                                   .advance = advance,
                                                   .flush = flush,
                                                   .close = close_combiner};
