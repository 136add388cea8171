/* lookup.c: joins each left row with the right side's rows as they are when it arrives.
 *   (1) Only the right side is stored.
 *   (2) It comes through a node of its own, whose watermark is the end of time, so that it never
 *       holds the left's back. */
#include "operators/join/base.h"

static void start(weir_join_base *self, uint32_t row, weir_probe *probe) {
    (void)self, (void)row;
    probe->probes = true;
}

static const weir_probe_class look_up = {start, weir_join_base_pass_match, weir_join_base_pass_end,
                                         false};

static void store_right(weir_join_base *self) {
    const weir_batch *batch = self->batch;
    const weir_text *rows = weir_join_base_encode(self);
    weir_entry **roots =
        weir_stateful_fetch(&self->stateful, WEIR_RIGHT, self->addresses, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        weir_stored_row item;
        if (!weir_join_key_is_null(self->plan, WEIR_RIGHT, batch, row))
            weir_join_base_count(self, roots[row], rows[row],
                                 weir_kind_retracts(weir_batch_kind(batch, row)), &item);
    }
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    weir_join_base *self = opened;
    weir_join_base_take(self, in->batch, in->index);
    if (in->index == WEIR_RIGHT)
        store_right(self);
    else
        WEIR_TRY(weir_join_base_probe(self, &look_up, in, out, err));
    return weir_keyed_release(self->stateful.state, err);
}

static weir_status open_join(weir_env *env, void **self, weir_error *err) {
    return weir_join_base_open(env, sizeof(weir_join_base), self, err);
}

const weir_operator_class weir_lookup_join_operator = {.name = "lookup join",
                                                       .joins = true,
                                                       .looks_up = true,
                                                       .open = open_join,
                                                       .process = process,
                                                       .advance = weir_stateful_advance,
                                                       WEIR_STATEFUL_CALLBACKS,
                                                       .close = weir_join_base_close};

static weir_status pass_table(void *self, weir_input *in, weir_output *out, weir_error *err) {
    (void)self;
    return weir_output_push(out, in->batch, err);
}

static weir_status end_time(void *self, weir_output *out, weir_error *err) {
    (void)self, (void)err;
    out->watermark_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

const weir_operator_class weir_lookup_table_operator = {
    .name = "lookup table", .process = pass_table, .advance = end_time};
