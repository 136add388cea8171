/* remember.c: gives each retraction the values that its row was emitted with.
 *
 *   an identity's rows, oldest first:   name = number   value = u8 continues, remembered columns
 *
 *   (1) Rows of one identity cannot be told apart, so a retraction takes back the oldest.
 *   (2) A retraction of which nothing is held has nothing to take back, and is left out. */
#include "operators/changelog/changelog.h"

#include "operators/aggregate/grouping.h"
#include "operators/retention.h"
#include "operators/stateful.h"
#include "state/keyed/ordered.h"

typedef struct {
    weir_remember_plan plan;
    const weir_type *remembered_type;
} remember_config;

typedef struct {
    weir_stateful stateful;
    const remember_config *config;
    weir_bytes value;

    /* Output that waits: rows of the batch in hand, and their remembered columns. */
    uint32_t count, rows[WEIR_BATCH_ROWS];
    uint8_t kinds[WEIR_BATCH_ROWS];
    weir_text values[WEIR_BATCH_ROWS];
} rememberer;

static const weir_text nothing = {"", 0};

static weir_status flush(rememberer *self, const weir_batch *input, weir_output *out,
                         weir_error *err) {
    const weir_remember_plan *plan = &self->config->plan;
    weir_arena *scratch = self->stateful.env->scratch;
    if (self->count == 0) return WEIR_OK;
    weir_column *remembered = WEIR_RAW(scratch, weir_column, plan->column_count);
    WEIR_TRY(weir_stateful_decode(&self->stateful, self->config->remembered_type, self->values,
                                  self->count, remembered, err));
    weir_batch batch = *input;
    batch.column_count = plan->width;
    batch = weir_batch_take(scratch, &batch, self->rows, self->count);
    for (uint32_t i = 0; i < plan->column_count; i++)
        batch.columns[plan->columns[i]] = remembered[i];
    batch.kinds = self->kinds;
    self->count = 0;
    return weir_output_push(out, &batch, err);
}

static weir_status emit(rememberer *self, const weir_batch *input, uint32_t row, weir_text values,
                        weir_output *out, weir_error *err) {
    uint8_t kind = weir_batch_kind(input, row);
    if (self->config->plan.several) kind = weir_kind_retracts(kind) ? WEIR_DELETE : WEIR_INSERT;
    /* An update's halves go in one batch. */
    if (self->count + (kind == WEIR_UPDATE_BEFORE) >= WEIR_BATCH_ROWS)
        WEIR_TRY(flush(self, input, out, err));
    self->rows[self->count] = row;
    self->kinds[self->count] = kind;
    self->values[self->count++] = values;
    return WEIR_OK;
}

static void keep(rememberer *self, weir_entry *root, uint8_t kind, weir_text values) {
    if (self->config->plan.replaces) weir_ordered_clear(self->stateful.state, root);
    self->value.size = 0;
    weir_bytes_put_u8(&self->value, self->config->plan.several && kind == WEIR_UPDATE_AFTER);
    weir_bytes_append(&self->value, values.data, values.size);
    weir_ordered_append(self->stateful.state, root, nothing, weir_bytes_text(&self->value));
}

static weir_status take_back(rememberer *self, const weir_batch *input, uint32_t row,
                             weir_entry *root, weir_output *out, weir_error *err) {
    weir_keyed *state = self->stateful.state;
    weir_cursor at;
    bool more = weir_ordered_seek(state, root, nothing, &at);
    if (!more && !self->config->plan.optional) weir_stateful_ignore_retraction(&self->stateful);
    while (more) {
        weir_text values =
            weir_stateful_copy(&self->stateful, (weir_text){at.value.data + 1, at.value.size - 1});
        weir_ordered_remove(state, root, weir_stateful_copy(&self->stateful, at.name));
        WEIR_TRY(emit(self, input, row, values, out, err));
        more = weir_ordered_seek(state, root, nothing, &at) && at.value.data[0];
    }
    return WEIR_OK;
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    rememberer *self = opened;
    const weir_remember_plan *plan = &self->config->plan;
    const weir_batch *batch = in->batch;
    weir_entry **roots = weir_stateful_fetch(
        &self->stateful, 0,
        weir_stateful_addresses(&self->stateful, batch, plan->identity, plan->identity_count),
        batch->row_count);
    const weir_text *values = weir_rows_encode(self->stateful.env->scratch, batch->columns,
                                               plan->columns, plan->column_count, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint8_t kind = weir_batch_kind(batch, row);
        if (weir_kind_retracts(kind)) {
            WEIR_TRY(take_back(self, batch, row, roots[row], out, err));
        } else {
            keep(self, roots[row], kind, values[row]);
            WEIR_TRY(emit(self, batch, row, values[row], out, err));
        }
    }
    WEIR_TRY(flush(self, batch, out, err));
    return weir_keyed_release(self->stateful.state, err);
}

static weir_status open_rememberer(weir_env *env, void **self, weir_error *err) {
    const remember_config *config = env->node->config;
    weir_keyed_layout layout = {{{.value_bytes = weir_usual_row_bytes(config->remembered_type) + 32,
                                  .ttl_ms = config->plan.ttl_ms,
                                  .ordered = true}},
                                1};
    weir_stateful_note_ttl(env, config->plan.ttl_ms);
    WEIR_TRY(weir_stateful_open(env, sizeof(rememberer), &layout, self, err));
    ((rememberer *)*self)->config = config;
    return WEIR_OK;
}

static void close_rememberer(void *self) {
    weir_bytes_free(&((rememberer *)self)->value);
    weir_stateful_close(self);
}

const weir_operator_class weir_remember_operator = {.name = "remember",
                                                    .open = open_rememberer,
                                                    .process = process,
                                                    .advance = weir_stateful_advance,
                                                    WEIR_STATEFUL_CALLBACKS,
                                                    .close = close_rememberer};

weir_node *weir_remember_add(weir_graph *graph, weir_node *input, const weir_remember_plan *given) {
    weir_arena *arena = &graph->arena;
    const weir_type *type = input->row_type;
    remember_config *config = WEIR_NEW(arena, remember_config, 1);
    weir_remember_plan *plan = &config->plan;
    *plan = *given;
    plan->identity = weir_columns_copy(arena, plan->identity, plan->identity_count);
    plan->columns = weir_columns_copy(arena, plan->columns, plan->column_count);
    config->remembered_type = weir_columns_type(arena, type, plan->columns, plan->column_count);
    weir_node *node = weir_keyed_node_add(graph, &weir_remember_operator, config,
                                          weir_columns_type(arena, type, NULL, plan->width), input,
                                          plan->identity, plan->identity_count);
    node->keeps_keys = weir_follows_changing_tables(graph, input);
    node->detail = weir_arena_format(
        arena, "(%s) by (%s)", weir_columns_words(arena, type, plan->columns, plan->column_count),
        weir_columns_words(arena, type, plan->identity, plan->identity_count));
    weir_graph_name_state(
        graph, node, plan->state_name ? plan->state_name : node->label,
        weir_arena_format(arena, "emitted %s as (%s) by (%s)", node->detail,
                          weir_columns_shape(arena, type, plan->columns, plan->column_count),
                          weir_columns_shape(arena, type, plan->identity, plan->identity_count)));
    return node;
}
