/* project_upserts.c: filters upserts and computes their new columns, without state.
 *   (1) A delete may hold only its key, so no other value can filter it out or make it fail.
 *   (2) A row that is filtered out, or fails, replaces one that may have passed. So it becomes a
 *       delete. */
#include "operators/changelog/changelog.h"

#include "operators/expr/eval.h"

typedef struct {
    weir_env *env;
    weir_evaluator *keys, *rows, *deletes;
} projection;

static weir_status open_projection(weir_env *env, void **opened, weir_error *err) {
    (void)err;
    const weir_project_upserts_config *config = env->node->config;
    uint32_t width = env->node->row_type->field_count;
    projection *self = *opened = weir_calloc(1, sizeof *self);
    self->env = env;
    if (config->key_filter) self->keys = weir_evaluator_new(config->key_filter, NULL, 0);
    self->rows = weir_evaluator_new(config->filter, config->exprs, width);
    self->deletes = weir_evaluator_new(NULL, config->delete_exprs, width);
    return WEIR_OK;
}

/* Evaluates the rows that are listed, and leaves in the list those that gave a result. */
static weir_status evaluate(projection *self, weir_evaluator *evaluator, const weir_batch *batch,
                            uint32_t *rows, uint32_t count, weir_batch *result, weir_error *err) {
    *result = (weir_batch){0};
    if (count == 0) return WEIR_OK;
    weir_batch some = count == batch->row_count
                          ? *batch
                          : weir_batch_take(self->env->scratch, batch, rows, count);
    weir_evaluated evaluated;
    WEIR_TRY(weir_evaluate_in(evaluator, self->env, &some, &evaluated, err));
    *result = evaluated.batch;
    for (uint32_t i = 0; evaluated.rows && i < result->row_count; i++)
        rows[i] = rows[evaluated.rows[i]];
    return WEIR_OK;
}

enum { ROWS, DELETES };

/* Puts both results back into the order of the input. `rows` says where each came from. */
static weir_batch merge(projection *self, const weir_batch *input, const weir_batch results[2],
                        uint32_t *const rows[2]) {
    weir_arena *scratch = self->env->scratch;
    uint32_t count = results[ROWS].row_count + results[DELETES].row_count, next[2] = {0};
    weir_batch merged = weir_batch_new(scratch, self->env->node->row_type, count);
    merged.row_count = count;
    merged.kinds = WEIR_RAW(scratch, uint8_t, count);
    merged.origin = input->origin;
    merged.record_of_row = WEIR_RAW(scratch, uint32_t, count);
    for (uint32_t row = 0; row < count; row++) {
        bool deletes = next[ROWS] == results[ROWS].row_count ||
                       (next[DELETES] < results[DELETES].row_count &&
                        rows[DELETES][next[DELETES]] < rows[ROWS][next[ROWS]]);
        uint32_t at = next[deletes]++, from = rows[deletes][at];
        for (uint32_t c = 0; c < merged.column_count; c++)
            weir_column_set(scratch, &merged.columns[c], count, row, &results[deletes].columns[c],
                            at);
        uint8_t kind = weir_batch_kind(input, from);
        merged.kinds[row] = deletes && !weir_kind_retracts(kind) ? WEIR_DELETE : kind; /* (2) */
        merged.record_of_row[row] = input->record_of_row ? input->record_of_row[from] : from;
    }
    return merged;
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    projection *self = opened;
    weir_env *env = self->env;
    weir_batch batch = *in->batch;
    if (self->keys) {
        weir_evaluated kept;
        WEIR_TRY(weir_evaluate_in(self->keys, env, &batch, &kept, err));
        weir_counter_add(&env->counters->rows_filtered, batch.row_count - kept.batch.row_count);
        if (kept.batch.row_count == 0) return WEIR_OK;
        if (kept.rows)
            batch = weir_batch_take(env->scratch, &batch, kept.rows, kept.batch.row_count);
    }
    uint32_t *rows[2] = {WEIR_RAW(env->scratch, uint32_t, batch.row_count),
                         WEIR_RAW(env->scratch, uint32_t, batch.row_count)};
    weir_batch results[2];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch.row_count; row++)
        if (!weir_kind_retracts(weir_batch_kind(&batch, row))) rows[ROWS][count++] = row;
    WEIR_TRY(evaluate(self, self->rows, &batch, rows[ROWS], count, &results[ROWS], err));
    if (results[ROWS].row_count == batch.row_count)
        return weir_output_push(out, &results[ROWS], err);

    count = 0;
    for (uint32_t row = 0; row < batch.row_count; row++)
        if (row - count == results[ROWS].row_count || rows[ROWS][row - count] != row)
            rows[DELETES][count++] = row;
    WEIR_TRY(evaluate(self, self->deletes, &batch, rows[DELETES], count, &results[DELETES], err));
    weir_batch merged = merge(self, &batch, results, rows);
    return weir_output_push(out, &merged, err);
}

static void close_projection(void *opened) {
    projection *self = opened;
    weir_evaluator_free(self->keys);
    weir_evaluator_free(self->rows);
    weir_evaluator_free(self->deletes);
    free(self);
}

const weir_operator_class weir_project_upserts_operator = {
    .name = "project", .open = open_projection, .process = process, .close = close_projection};
