/* lookup.c: joins each left row with the right side's rows as they are when it arrives.
 *
 * The right side comes through a node of its own, the table. Usually that only keeps the right's
 * watermark from holding the join back. To load first, its one subtask broadcasts the rows with a
 * column more, which is TRUE only in a last row that says that there are no others.
 *   (1) Until then left rows wait in state, a list for each key group, and so does event time.
 *   (2) Left rows of one key are joined in their order of arrival. */
#include "operators/join/prober.h"

typedef struct {
    weir_prober prober;
    bool loaded, has_waiting;
    uint32_t next_group; /* The first whose rows may still be waiting. */
} lookup_join;

static const weir_text nothing = {"", 0};

static void start(weir_prober *self, uint32_t row, weir_probe *probe) {
    (void)self, (void)row;
    probe->probes = true;
}

static const weir_probe_class look_up = {start, weir_prober_pass_match, weir_prober_pass_end,
                                         false};

static bool owns(const weir_env *env, uint32_t key_group) {
    return weir_key_group_owner(key_group, env->parallelism) == env->subtask;
}

static void store_right(lookup_join *self) {
    weir_prober *prober = &self->prober;
    weir_env *env = prober->stateful.env;
    const weir_batch *batch = prober->batch;
    const weir_text *rows = weir_prober_encode(prober);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        const weir_address *address = &prober->addresses[row];
        if (prober->plan->load_first && batch->columns[batch->column_count - 1].i64[row]) {
            self->loaded = true;
            env->wake_at_ms = env->now_ms;
        } else if (owns(env, weir_key_group(address->hash)) &&
                   !weir_join_key_is_null(prober->plan, WEIR_RIGHT, batch, row)) {
            weir_stored_row item;
            weir_prober_count(prober,
                              *weir_stateful_fetch(&prober->stateful, WEIR_RIGHT, address, 1),
                              rows[row], weir_kind_retracts(weir_batch_kind(batch, row)), &item);
        }
    }
}

static weir_entry *waiting_list(weir_prober *prober, uint32_t key_group) {
    weir_address address = weir_address_in(key_group, 0, nothing);
    return *weir_stateful_fetch(&prober->stateful, WEIR_LEFT, &address, 1);
}

static void store_left(lookup_join *self) {
    weir_prober *prober = &self->prober;
    const weir_text *rows = weir_prober_encode(prober);
    for (uint32_t row = 0; row < prober->batch->row_count; row++) {
        uint32_t group = weir_key_group(prober->addresses[row].hash);
        if (group < self->next_group) self->next_group = group;
        weir_prober_append(prober, waiting_list(prober, group), nothing, rows[row],
                           weir_batch_kind(prober->batch, row));
    }
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    lookup_join *self = opened;
    weir_prober_take(&self->prober, in->batch, in->index);
    if (in->index == WEIR_RIGHT)
        store_right(self);
    else if (self->has_waiting)
        store_left(self);
    else
        WEIR_TRY(weir_prober_run(&self->prober, &look_up, &in->done_rows, out, err));
    return weir_keyed_release(self->prober.stateful.state, err);
}

static weir_status advance(void *opened, weir_output *out, weir_error *err) {
    lookup_join *self = opened;
    weir_prober *prober = &self->prober;
    if (self->has_waiting && self->loaded) {
        weir_waiting_rows waiting = weir_waiting_rows_new(prober);
        while (self->next_group < WEIR_KEY_GROUPS &&
               (!owns(prober->stateful.env, self->next_group) ||
                weir_waiting_rows_take(prober, waiting_list(prober, self->next_group),
                                       WEIR_TIME_MAX, &waiting)))
            self->next_group++;
        WEIR_TRY(weir_waiting_rows_probe(prober, &waiting, &look_up, out, err));
        self->has_waiting = self->next_group < WEIR_KEY_GROUPS;
    }
    WEIR_TRY(weir_keyed_release(prober->stateful.state, err));
    if (self->has_waiting) out->watermark_ms = WEIR_TIME_MIN;
    return self->has_waiting && self->loaded ? WEIR_AGAIN : WEIR_OK;
}

static weir_status open_join(weir_env *env, void **opened, weir_error *err) {
    WEIR_TRY(weir_prober_open(env, sizeof(lookup_join), opened, err));
    lookup_join *self = *opened;
    /* A restored table that had ended says so again. */
    self->has_waiting = self->prober.plan->load_first;
    return WEIR_OK;
}

const weir_operator_class weir_lookup_join_operator = {.name = "lookup join",
                                                       .open = open_join,
                                                       .process = process,
                                                       .advance = advance,
                                                       WEIR_STATEFUL_CALLBACKS,
                                                       .close = weir_prober_close};

/* The table. It shares the join's config, and has no more of its own than its env. */

static bool loads_first(const weir_env *env) {
    return ((const weir_join_config *)env->node->config)->plan.load_first;
}

static weir_status open_table(weir_env *env, void **self, weir_error *err) {
    (void)err;
    *self = env;
    return WEIR_OK;
}

static weir_status push_flagged(weir_env *env, weir_batch batch, bool is_last, weir_output *out,
                                weir_error *err) {
    weir_column *columns = WEIR_RAW(env->scratch, weir_column, (batch.column_count + 1));
    memcpy(columns, batch.columns, batch.column_count * sizeof *columns);
    weir_column *flags = &columns[batch.column_count++];
    *flags = weir_column_new(env->scratch, weir_type_of(WEIR_BOOLEAN), batch.row_count);
    for (uint32_t row = 0; row < batch.row_count; row++) flags->i64[row] = is_last;
    batch.columns = columns;
    return weir_output_push(out, &batch, err);
}

static weir_status pass_table(void *env, weir_input *in, weir_output *out, weir_error *err) {
    if (loads_first(env)) return push_flagged(env, *in->batch, false, out, err);
    return weir_output_push(out, in->batch, err);
}

static weir_status advance_table(void *env, weir_output *out, weir_error *err) {
    (void)err;
    if (!loads_first(env)) out->watermark_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

static weir_status finish_table(void *self, weir_output *out, weir_error *err) {
    weir_env *env = self;
    if (!loads_first(env)) return WEIR_OK;
    const weir_type *type = ((const weir_join_config *)env->node->config)->row_types[WEIR_RIGHT];
    weir_batch last = weir_batch_new(env->scratch, type, 1);
    for (uint32_t i = 0; i < last.column_count; i++)
        weir_column_set_null(env->scratch, &last.columns[i], 1, 0);
    last.row_count = 1;
    return push_flagged(env, last, true, out, err);
}

const weir_operator_class weir_lookup_table_operator = {.name = "lookup table",
                                                        .open = open_table,
                                                        .process = pass_table,
                                                        .advance = advance_table,
                                                        .finish = finish_table};
