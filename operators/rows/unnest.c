/* unnest.c: makes a row of each item of a collection.
 *   (1) It stops only between input rows, and never after the first half of an update. */
#include "operators/rows/rows.h"
#include "runtime/graph/graph.h"

/* The output rows gathered so far: where each comes from, and its item. */
typedef struct {
    weir_env *env;
    const weir_unnest_config *config;
    const weir_batch *input;
    bool pushed; /* Since the output was last found to have room. */
    uint32_t count;
    uint32_t rows[WEIR_BATCH_ROWS], item_rows[WEIR_BATCH_ROWS];
    const weir_column *items[WEIR_BATCH_ROWS]; /* NULL for a row that has none. */
    int64_t positions[WEIR_BATCH_ROWS];
} unnest;

static weir_status open_unnest(weir_env *env, void **self, weir_error *err) {
    (void)err;
    unnest *u = *self = weir_calloc(1, sizeof *u);
    u->env = env;
    u->config = env->node->config;
    return WEIR_OK;
}

static weir_status emit(unnest *u, weir_output *out, weir_error *err) {
    if (u->count == 0) return WEIR_OK;
    weir_arena *arena = u->env->scratch;
    weir_arena_mark mark = weir_arena_here(arena);
    const weir_type *type = u->env->node->row_type;
    weir_batch rest = *u->input;
    uint32_t kept = --rest.column_count;
    rest = weir_batch_take(arena, &rest, u->rows, u->count);

    weir_batch batch = rest;
    batch.column_count = type->field_count;
    batch.columns = WEIR_NEW(arena, weir_column, type->field_count);
    for (uint32_t c = 0; c < type->field_count; c++)
        batch.columns[c] =
            c < kept ? rest.columns[c] : weir_column_new(arena, type->fields[c].type, u->count);
    for (uint32_t c = kept; c < type->field_count; c++) {
        for (uint32_t i = 0; i < u->count; i++) {
            if (!u->items[i])
                weir_column_set_null(arena, &batch.columns[c], u->count, i);
            else if (c == kept)
                weir_column_set(arena, &batch.columns[c], u->count, i, u->items[i],
                                u->item_rows[i]);
            else
                batch.columns[c].i64[i] = u->positions[i];
        }
    }
    u->count = 0;
    u->pushed = true;
    weir_status status = weir_output_push(out, &batch, err);
    weir_arena_rewind(arena, mark);
    return status;
}

static weir_status add(unnest *u, uint32_t row, const weir_column *items, uint32_t item_row,
                       int64_t position, weir_output *out, weir_error *err) {
    u->rows[u->count] = row;
    u->items[u->count] = items;
    u->item_rows[u->count] = item_row;
    u->positions[u->count++] = position;
    return u->count == WEIR_BATCH_ROWS ? emit(u, out, err) : WEIR_OK;
}

static weir_status unnest_row(unnest *u, uint32_t row, weir_output *out, weir_error *err) {
    const weir_column *column = &u->input->columns[u->input->column_count - 1];
    bool is_null = weir_column_is_null(column, row), counted = column->type->id == WEIR_MULTISET;
    if (column->type->id == WEIR_BIGINT) {
        for (int64_t i = 0; !is_null && i < column->i64[row]; i++)
            WEIR_TRY(add(u, row, NULL, 0, 0, out, err));
        return WEIR_OK;
    }
    weir_list list = is_null ? (weir_list){0} : column->list[row];
    int64_t position = 0;
    for (uint32_t i = list.offset; i < list.offset + list.length; i++)
        for (int64_t times = counted ? list.items->fields[1].i64[i] : 1; times > 0; times--)
            WEIR_TRY(add(u, row, counted ? &list.items->fields[0] : list.items, i, ++position, out,
                         err));
    return position == 0 && u->config->keeps_empty ? add(u, row, NULL, 0, 0, out, err) : WEIR_OK;
}

static weir_status process_unnest(void *self, weir_input *in, weir_output *out, weir_error *err) {
    unnest *u = self;
    u->input = in->batch;
    u->count = 0;
    u->pushed = false;
    for (uint32_t row = 0; row < in->batch->row_count; row++) {
        if (u->pushed && weir_batch_kind(in->batch, row - 1) != WEIR_UPDATE_BEFORE) { /* (1) */
            u->pushed = false;
            if (weir_output_full(out)) {
                WEIR_TRY(emit(u, out, err));
                in->done_rows = row;
                return WEIR_AGAIN;
            }
        }
        WEIR_TRY(unnest_row(u, row, out, err));
    }
    return emit(u, out, err);
}

const weir_operator_class weir_unnest_operator = {
    .name = "unnest",
    .open = open_unnest,
    .process = process_unnest,
    .close = free,
};
