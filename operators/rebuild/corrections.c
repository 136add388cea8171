/* corrections.c: collects the rows that a sink is owed after an edit, and later emits them.
 *
 *   sink takes      an entry for each    holds
 *   upserts         key                  flags, the wanted row (with its size), the written row
 *   retractions     whole row            how many more of it are wanted than are written
 *   appends         batch, in its slot   its rows, each with its kind and its size
 *
 *   (1) An entry that would emit nothing is removed, and so is one that has been emitted. So the
 *       state is the difference so far, and then the progress of the output.
 *   (2) All of a key's entries are in one key group, and its deletes are emitted before its
 *       inserts.
 *   (3) Slots rise with time, so appended rows leave in the order in which they came. */
#include "operators/entries.h"
#include "operators/rebuild/rebuild.h"
#include "operators/stateful.h"
#include "runtime/dataflow/time/splits.h"

enum { WANTED = 1, WRITTEN = 2, ONLY_KEY_KNOWN = 4 };
enum { SLOTS_PER_RUN_LOG2 = 36 };

typedef struct {
    weir_stateful stateful;
    const weir_corrections_config *config;
    weir_bytes value;
    int64_t next_slot;

    weir_split *split;  /* Of the source; NULL once all is emitted. */
    weir_extent extent; /* In entries. */
    weir_scan scan;
    bool inserting; /* (2) */
} corrections;

static weir_changelog changelog_of(const corrections *self) {
    return self->config->output->destination.changelog;
}

static weir_status open_corrections(weir_env *env, void **opened, weir_error *err) {
    weir_keyed_layout layout = {{{.value_bytes = weir_usual_row_bytes(env->node->row_type)}}, 1};
    WEIR_TRY(weir_stateful_open(env, sizeof(corrections), &layout, opened, err));
    corrections *self = *opened;
    self->config = env->node->config;
    self->next_slot = (int64_t)(env->run->checkpoint_id << SLOTS_PER_RUN_LOG2 >> 1);
    return WEIR_OK;
}

static void close_corrections(void *self) {
    weir_bytes_free(&((corrections *)self)->value);
    weir_stateful_close(self);
}

/* Collecting */

typedef struct {
    uint8_t flags;
    weir_text wanted, written;
} upsert;

static upsert read_upsert(const weir_entry *entry) {
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    upsert u = {.flags = weir_reader_u8(&reader)};
    u.wanted = weir_reader_text(&reader);
    u.written = weir_reader_take(&reader, weir_reader_left(&reader));
    return u;
}

/* The input's rows as the sink's, with NULL outside the key if their types may differ. */
static const weir_text *encode_rows(corrections *self, const weir_input *in, bool only_keys) {
    weir_env *env = self->stateful.env;
    const weir_type *type = env->node->row_type;
    const weir_edge *edge = &env->node->inputs.items[in->index];
    const weir_batch *batch = in->batch;
    weir_column *columns = batch->columns;
    if (only_keys && !weir_type_equal(weir_edge_type(edge), type)) {
        columns = WEIR_RAW(env->scratch, weir_column, type->field_count);
        for (uint32_t i = 0; i < type->field_count; i++)
            columns[i] = weir_column_nulls(env->scratch, type->fields[i].type, batch->row_count);
        for (uint32_t i = 0; i < edge->key_count; i++)
            columns[self->config->output->keys[i]] = batch->columns[edge->keys[i]];
    }
    return weir_rows_encode(env->scratch, columns, NULL, type->field_count, batch->row_count);
}

static void collect_upserts(corrections *self, const weir_input *in) {
    weir_stateful *base = &self->stateful;
    const weir_edge *edge = &base->env->node->inputs.items[in->index];
    const weir_batch *batch = in->batch;
    weir_collected side = self->config->inputs[in->index];
    const weir_text *rows = encode_rows(self, in, side == WEIR_KEYS_WRITTEN);
    weir_entry **entries = weir_stateful_fetch(
        base, 0, weir_stateful_addresses(base, batch, edge->keys, edge->key_count),
        batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        upsert u = read_upsert(entries[row]);
        bool retracts = weir_kind_retracts(weir_batch_kind(batch, row));
        if (side == WEIR_ROWS_WANTED) {
            u.flags = retracts ? u.flags & (uint8_t)~WANTED : u.flags | WANTED;
            u.wanted = rows[row];
        }
        if (side != WEIR_ROWS_WANTED || (retracts && self->config->holds_unknown_keys)) {
            u.flags &= WANTED;
            if (!retracts || side == WEIR_ROWS_WANTED)
                u.flags |= side == WEIR_ROWS_WRITTEN ? WRITTEN : WRITTEN | ONLY_KEY_KNOWN;
            u.written = rows[row];
        }
        if (u.flags == 0) {
            weir_keyed_remove(base->state, entries[row]);
            continue;
        }
        self->value.size = 0;
        weir_bytes_put_u8(&self->value, u.flags);
        weir_bytes_put_text(&self->value, u.flags & WANTED ? u.wanted : (weir_text){0});
        if (u.flags & WRITTEN) weir_bytes_append(&self->value, u.written.data, u.written.size);
        weir_keyed_set(base->state, entries[row], weir_bytes_text(&self->value));
    }
}

static int64_t surplus_of(const weir_entry *entry) {
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    return weir_reader_i64(&reader);
}

static void set_surplus(weir_keyed *state, weir_entry *entry, int64_t surplus) {
    if (surplus == 0)
        weir_keyed_remove(state, entry);
    else
        weir_keyed_set(state, entry, (weir_text){(const char *)&surplus, sizeof surplus});
}

static void collect_retractions(corrections *self, const weir_input *in) {
    weir_stateful *base = &self->stateful;
    const weir_edge *edge = &base->env->node->inputs.items[in->index];
    const weir_batch *batch = in->batch;
    const weir_text *rows = encode_rows(self, in, false);
    weir_address *addresses = weir_stateful_addresses(base, batch, edge->keys, edge->key_count);
    for (uint32_t row = 0; row < batch->row_count; row++)
        addresses[row] = weir_address_in(weir_key_group(addresses[row].hash), 0, rows[row]);
    weir_entry **entries = weir_stateful_fetch(base, 0, addresses, batch->row_count);
    bool wanted = self->config->inputs[in->index] == WEIR_ROWS_WANTED;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        bool retracts = weir_kind_retracts(weir_batch_kind(batch, row));
        set_surplus(base->state, entries[row],
                    surplus_of(entries[row]) + (wanted != retracts ? 1 : -1));
    }
}

static void collect_appends(corrections *self, const weir_input *in) {
    weir_stateful *base = &self->stateful;
    const weir_text *rows = encode_rows(self, in, false);
    self->value.size = 0;
    for (uint32_t row = 0; row < in->batch->row_count; row++) {
        weir_bytes_put_u8(&self->value, weir_batch_kind(in->batch, row));
        weir_bytes_put_text(&self->value, rows[row]);
    }
    uint32_t group = weir_first_key_group(base->env->subtask, base->env->parallelism);
    weir_address address =
        weir_address_in(group, self->next_slot++, (weir_text){(const char *)&group, sizeof group});
    weir_keyed_set(base->state, *weir_stateful_fetch(base, 0, &address, 1),
                   weir_bytes_text(&self->value));
}

static weir_status collect(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    (void)out;
    corrections *self = opened;
    switch (changelog_of(self)) {
    case WEIR_UPSERTS: collect_upserts(self, in); break;
    case WEIR_RETRACTS: collect_retractions(self, in); break;
    case WEIR_APPENDS: collect_appends(self, in); break;
    }
    return weir_keyed_release(self->stateful.state, err);
}

static const weir_operator_class collect_operator = {.name = "collect corrections",
                                                     .open = open_corrections,
                                                     .process = collect,
                                                     .advance = weir_stateful_advance,
                                                     WEIR_STATEFUL_CALLBACKS,
                                                     .close = close_corrections};

/* Emitting */

typedef struct {
    weir_output output; /* First, so that it leads back here. */
    weir_split *split;
} split_output;

static weir_status push_to_split(weir_output *out, uint32_t port, const weir_batch *batch,
                                 weir_error *err) {
    (void)port;
    return weir_split_emit(((split_output *)out)->split, batch, err);
}

/* Each of these three returns whether the entry has nothing left to emit. */

static bool emit_upsert(const weir_entry *entry, weir_emitter *emitter) {
    upsert u = read_upsert(entry);
    if (!(u.flags & WANTED))
        weir_emit(emitter, WEIR_DELETE, u.written, 0);
    else if (u.flags != (WANTED | WRITTEN) || !weir_text_equal(u.wanted, u.written))
        weir_emit(emitter, WEIR_UPDATE_AFTER, u.wanted, 0);
    return true;
}

static bool emit_surplus(corrections *self, weir_entry *entry, weir_emitter *emitter) {
    int64_t surplus = surplus_of(entry);
    if ((surplus > 0) != self->inserting) return false;
    int64_t count = WEIR_MIN(llabs(surplus), WEIR_BATCH_ROWS);
    for (int64_t i = 0; i < count; i++)
        weir_emit(emitter, self->inserting ? WEIR_INSERT : WEIR_DELETE, weir_entry_key(entry), 0);
    if (count == llabs(surplus)) return true;
    set_surplus(self->stateful.state, entry, surplus + (self->inserting ? -count : count));
    self->scan.next = WEIR_MIN(self->scan.next, entry->hash);
    self->scan.done = false;
    return false;
}

static bool emit_appends(const weir_entry *entry, weir_emitter *emitter) {
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    while (weir_reader_left(&reader) > 0) {
        weir_row_kind kind = (weir_row_kind)(weir_reader_u8(&reader) & 3);
        weir_emit(emitter, kind, weir_reader_text(&reader), 0);
    }
    return true;
}

/* False if all has been emitted. */
static bool begin_scan(corrections *self) {
    weir_keyed *state = self->stateful.state;
    int64_t slot = self->scan.slot;
    if (changelog_of(self) == WEIR_RETRACTS && !self->inserting) {
        self->inserting = true;
    } else {
        weir_keyed_drop_slot(state, 0, slot);
        if (!weir_keyed_next_slot(state, 0, slot + 1, &slot)) return false;
    }
    self->scan = weir_scan_of_slot(0, slot);
    return true;
}

static weir_status emit(void *opened, weir_error *err) {
    corrections *self = opened;
    weir_stateful *base = &self->stateful;
    if (!self->split) return WEIR_BLOCKED;
    if (self->scan.done && !begin_scan(self)) {
        weir_split_reach_limit(self->split);
        self->split = NULL;
        return weir_keyed_release(base->state, err);
    }
    weir_changelog changelog = changelog_of(self);
    weir_entry **entries = WEIR_RAW(base->env->scratch, weir_entry *, WEIR_BATCH_ROWS);
    size_t count = weir_keyed_scan(base->state, &self->scan, entries,
                                   changelog == WEIR_APPENDS ? 2 : WEIR_BATCH_ROWS);
    split_output out = {{.push = push_to_split}, self->split};
    weir_emitter emitter = weir_emitter_new(base, base->env->node->row_type, &out.output, err);
    for (size_t i = 0; i < count; i++) {
        bool done = changelog == WEIR_UPSERTS    ? emit_upsert(entries[i], &emitter)
                    : changelog == WEIR_RETRACTS ? emit_surplus(self, entries[i], &emitter)
                                                 : emit_appends(entries[i], &emitter);
        if (done) weir_keyed_remove(base->state, entries[i]);
        weir_counter_add(&self->extent.offset, done);
    }
    return weir_emitter_finish(&emitter);
}

static weir_status open_emitter(weir_env *env, void **opened, weir_error *err) {
    WEIR_TRY(open_corrections(env, opened, err));
    corrections *self = *opened;
    self->scan = weir_scan_of_slot(0, 0);
    self->split = weir_splits_add(env->splits,
                                  weir_arena_format(env->scratch, "corrections %u", env->subtask));
    weir_splits_assigned(env->splits);
    WEIR_TRY(weir_keyed_release(self->stateful.state, err)); /* Which counts the entries. */
    weir_counter_set(&self->extent.end, weir_counter_get(&env->counters->rows_held));
    weir_split_show_extent(self->split, &self->extent);
    return WEIR_OK;
}

static const weir_operator_class emit_operator = {.name = "emit corrections",
                                                  .open = open_emitter,
                                                  .poll = emit,
                                                  .advance = weir_stateful_advance,
                                                  WEIR_STATEFUL_CALLBACKS,
                                                  .close = close_corrections};

const weir_rebuild_operators weir_rebuild_operator_set = {&collect_operator, &emit_operator,
                                                          &weir_result_scan_operator};
