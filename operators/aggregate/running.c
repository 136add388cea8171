/* running.c: applies a changelog to accumulators, marks and sorted values.
 *   (1) A key's entry is its accumulator, then the present value of each retractable MIN or MAX.
 *   (2) DISTINCT calls with the same tag (roster.h) share a mark, which has a count for each of
 *       them. A row reaches such a call only when its count leaves or reaches zero. */
#include "operators/aggregate/running.h"

#include "operators/aggregate/grouping.h"
#include "operators/aggregate/kernels.h"
#include "operators/aggregate/roster.h"
#include "state/keyed/ordered.h"

enum { KEYS, MARKS, SORTED };

typedef struct {
    const weir_aggregate_call *call;
    bool sorted;
    uint32_t index;     /* Among the sorted calls, or else among the aggregator's. */
    uint32_t mark_call; /* The first DISTINCT call with the same tag. */
    uint32_t mark_width;
    weir_seat seat;
} route;

struct weir_running {
    weir_arena arena;
    route *routes;
    uint32_t call_count, sorted_count;
    bool has_marks, expires;
    weir_grouping inner;
    weir_aggregator *aggregator;
    weir_bytes value;
};

/* The work on one batch. */
typedef struct {
    weir_stateful *owner;
    weir_running *running;
    weir_arena *scratch;
    const weir_batch *batch;
    const weir_touched *keys;
    weir_wanted wanted;

    char **of_key;       /* Accumulators. */
    char **of_row;       /* NULL for a row that is ignored. */
    char **of_result;    /* Some are copies. */
    bool *needs_copy;    /* By row: its result is wanted, and more rows of its key follow. */
    int64_t *row_counts; /* By key. */
    weir_text *extremes; /* By key, then by sorted call. Empty if there is no value. */
} pass;

static void share_mark(weir_running *r, uint32_t call) {
    route *own = &r->routes[call], *first = r->routes;
    while (first->seat.tag != own->seat.tag) first++;
    own->mark_call = (uint32_t)(first - r->routes);
    first->mark_width = WEIR_MAX(first->mark_width, own->seat.place + 1);
    r->has_marks = true;
}

/* Only a grouping without retractions has members, so there are no sorted calls. */
static bool refit_key(weir_stateful *owner, const weir_refit *refit, weir_entry *entry,
                      weir_bytes *buffer) {
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    weir_refit_accumulator(refit, &reader, buffer);
    weir_keyed_set(owner->state, entry, weir_bytes_text(buffer));
    return weir_reader_done(&reader);
}

static weir_running *running_new(weir_env *env, const weir_grouping *grouping) {
    weir_running *r = weir_calloc(1, sizeof *r);
    weir_aggregate_call *calls = WEIR_NEW(&r->arena, weir_aggregate_call, grouping->call_count);
    r->routes = WEIR_NEW(&r->arena, route, grouping->call_count);
    r->call_count = grouping->call_count;
    r->inner = (weir_grouping){.calls = calls, .retracts = grouping->retracts};
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        bool sorted = grouping->retracts && call->function->choose == weir_extreme_kernel;
        r->routes[i] = (route){call, sorted, sorted ? r->sorted_count++ : r->inner.call_count,
                               .mark_call = UINT32_MAX};
        if (sorted) continue;
        calls[r->inner.call_count] = *call;
        calls[r->inner.call_count++].distinct = false;
    }
    r->aggregator = weir_aggregator_new(&r->inner, weir_edge_type(env->node->inputs.items), false,
                                        env->scratch);
    return r;
}

weir_status weir_runner_open(weir_env *env, size_t size_bytes, const weir_grouping *grouping,
                             int64_t ttl_ms, uint32_t more_tables, void **self, weir_error *err) {
    weir_running *r = running_new(env, grouping);
    r->expires = ttl_ms > 0;
    uint32_t value_bytes = (uint32_t)r->aggregator->bytes + 16 * r->sorted_count;
    weir_keyed_layout layout = {{[KEYS] = {value_bytes, ttl_ms},
                                 [MARKS] = {2 * sizeof(uint32_t), ttl_ms},
                                 [SORTED] = {0, ttl_ms, true}},
                                WEIR_RUNNING_TABLES};
    while (more_tables-- > 0) layout.tables[layout.table_count++].ordered = true;
    weir_status status = weir_stateful_open(env, size_bytes, &layout, self, err);
    ((weir_runner *)*self)->running = r;
    WEIR_TRY(status);
    const weir_seat *seats = NULL;
    WEIR_TRY(weir_roster_open(*self, grouping, r->aggregator, refit_key, &seats, err));
    for (uint32_t i = 0; i < r->call_count; i++) {
        r->routes[i].seat = seats[i];
        if (grouping->calls[i].distinct && !r->routes[i].sorted) share_mark(r, i);
    }
    return WEIR_OK;
}

void weir_runner_close(void *self) {
    weir_running *r = ((weir_runner *)self)->running;
    weir_aggregator_free(r->aggregator);
    weir_bytes_free(&r->value);
    weir_arena_free(&r->arena);
    free(r);
    weir_stateful_close(self);
}

bool weir_runner_is_fixed_width(const weir_runner *runner) {
    return runner->running->aggregator->in_place;
}

static uint32_t result_at(const uint32_t *places, uint32_t index) {
    return places ? places[index] : WEIR_NO_ROW;
}

static bool retracts(const pass *p, uint32_t row) {
    return weir_kind_retracts(weir_batch_kind(p->batch, row));
}

/* False if an entry cannot be decoded. */
static bool open_keys(pass *p) {
    weir_running *r = p->running;
    bool readable = true;
    for (uint32_t key = 0; key < p->keys->count; key++) {
        const weir_entry *entry = p->keys->entries[key];
        weir_reader reader = weir_reader_of(weir_entry_value(entry)), again = reader;
        p->of_key[key] = weir_aggregator_open(r->aggregator, &reader);
        for (uint32_t i = 0; i < r->sorted_count; i++)
            p->extremes[key * r->sorted_count + i] =
                weir_stateful_copy(p->owner, weir_reader_text(&reader));
        bool exists = weir_entry_exists(entry);
        readable &= !exists || weir_reader_done(&reader);
        p->row_counts[key] = exists ? weir_aggregator_rows(r->aggregator, p->of_key[key]) : 0;
        uint32_t result = result_at(p->wanted.before, key);
        if (result != WEIR_NO_ROW)
            p->of_result[result] = weir_aggregator_open(r->aggregator, &again);
    }
    return readable;
}

static void choose_accumulators(pass *p) {
    uint32_t *unsettled = WEIR_RAW(p->scratch, uint32_t, p->keys->count);
    for (uint32_t key = 0; key < p->keys->count; key++) unsettled[key] = WEIR_NO_ROW;
    for (uint32_t row = 0; row < p->batch->row_count; row++) {
        uint32_t key = p->keys->of_row[row], result = result_at(p->wanted.after, row);
        if (unsettled[key] != WEIR_NO_ROW) p->needs_copy[unsettled[key]] = true;
        unsettled[key] = result == WEIR_NO_ROW ? WEIR_NO_ROW : row;
        p->of_row[row] = p->of_key[key];
        if (!retracts(p, row)) {
            p->row_counts[key]++;
        } else if (p->row_counts[key] == 0) {
            p->of_row[row] = NULL;
            weir_counter_add(&p->owner->env->counters->rows_late, 1);
        } else if (--p->row_counts[key] == 0) {
            /* A fresh start, without what rounding has left in a sum of doubles. */
            p->of_key[key] = weir_aggregator_empty(p->running->aggregator);
        }
        if (result != WEIR_NO_ROW) p->of_result[result] = p->of_key[key];
    }
}

static weir_address address_beside(const pass *p, uint32_t key, uint32_t call, weir_text suffix) {
    const weir_entry *entry = p->keys->entries[key];
    uint32_t tag = p->running->routes[call].seat.tag;
    return weir_address_in(weir_key_group(entry->hash), 0,
                           weir_key_tagged(p->scratch, weir_entry_key(entry), tag, suffix));
}

static const weir_text *values_of(const pass *p, const weir_aggregate_call *call) {
    return weir_keys_encode(p->scratch, p->batch->columns, call->args, call->arg_count,
                            p->batch->row_count);
}

/* DISTINCT */

/* Whether the row is the first of its value to come, or the last to go. */
static bool count_in_mark(pass *p, weir_entry *mark, const route *to, bool going) {
    weir_running *r = p->running;
    size_t size = r->routes[to->mark_call].mark_width * sizeof(uint32_t);
    size_t at = to->seat.place * sizeof(uint32_t);
    /* It may still have counts for calls that an edit has removed. */
    uint32_t count = mark->size >= size ? (uint32_t)weir_hash_load(mark->value + at, 4) : 0;
    if (going ? count == 0 : count > 0 && !r->inner.retracts) return false;
    count = going ? count - 1 : count + 1;
    char *counts = weir_keyed_write(p->owner->state, mark, size);
    memcpy(counts + at, &count, sizeof count);
    if (count == 0 && counts[0] == 0 && memcmp(counts, counts + 1, size - 1) == 0)
        weir_keyed_remove(p->owner->state, mark);
    return count == (going ? 0 : 1);
}

/* Sets, for each call that shares this one's marks, the accumulators of the rows that reach it. */
static void sift(pass *p, uint32_t first_call, char ***of_row_by_call) {
    const weir_running *r = p->running;
    uint32_t row_count = p->batch->row_count;
    const weir_text *values = values_of(p, r->routes[first_call].call);
    weir_address *addresses = WEIR_RAW(p->scratch, weir_address, row_count);
    for (uint32_t row = 0; row < row_count; row++)
        addresses[row] = address_beside(p, p->keys->of_row[row], first_call, values[row]);
    weir_entry **marks = weir_stateful_fetch(p->owner, MARKS, addresses, row_count);
    for (const route *to = r->routes + first_call; to < r->routes + r->call_count; to++) {
        if (to->mark_call != first_call) continue;
        char **reaching = of_row_by_call[to->index] = WEIR_NEW(p->scratch, char *, row_count);
        for (uint32_t row = 0; row < row_count; row++)
            if (p->of_row[row] && weir_call_takes_row(to->call, p->batch, row) &&
                count_in_mark(p, marks[row], to, retracts(p, row)))
                reaching[row] = p->of_row[row];
    }
}

/* The aggregator's calls */

static void add_rows(pass *p, char **const *of_row_by_call, uint32_t first, uint32_t end) {
    weir_aggregator *aggregator = p->running->aggregator;
    if (first == end) return;
    weir_batch rows = end - first == p->batch->row_count
                          ? *p->batch
                          : weir_batch_slice(p->scratch, p->batch, first, end - first);
    if (!p->running->has_marks) weir_aggregator_add(aggregator, &rows, p->of_row + first);
    for (uint32_t i = 0; p->running->has_marks && i < aggregator->fold_count; i++)
        weir_aggregator_add_call(aggregator, i, &rows, of_row_by_call[i] + first);
}

static void accumulate(pass *p) {
    weir_running *r = p->running;
    char ***of_row_by_call = WEIR_RAW(p->scratch, char **, r->aggregator->fold_count);
    for (uint32_t i = 0; i < r->aggregator->fold_count; i++) of_row_by_call[i] = p->of_row;
    for (uint32_t i = 0; i < r->call_count; i++)
        if (r->routes[i].mark_call == i) sift(p, i, of_row_by_call);
    uint32_t first = 0;
    for (uint32_t row = 0; row < p->batch->row_count; row++) {
        if (!p->needs_copy[row]) continue;
        add_rows(p, of_row_by_call, first, row + 1);
        first = row + 1;
        char **result = &p->of_result[p->wanted.after[row]];
        *result = weir_aggregator_copy(r->aggregator, *result);
    }
    add_rows(p, of_row_by_call, first, p->batch->row_count);
}

/* MIN and MAX */

static void sort_in(pass *p, weir_entry *root, bool least, weir_text value, bool going,
                    weir_text *extreme) {
    weir_keyed *state = p->owner->state;
    weir_text stored = {0};
    weir_ordered_get(state, root, value, &stored);
    weir_reader reader = weir_reader_of(stored);
    int64_t copies = weir_reader_i64(&reader) + (going ? -1 : 1);
    int order = weir_text_compare(value, *extreme);
    if (copies > 0) {
        weir_ordered_put(state, root, value, (weir_text){(const char *)&copies, sizeof copies});
        if (extreme->size == 0 || (least ? order < 0 : order > 0)) *extreme = value;
        return;
    }
    weir_ordered_remove(state, root, value);
    if (order != 0) return;
    weir_cursor at;
    bool any = least ? weir_ordered_seek(state, root, weir_text_of(""), &at)
                     : weir_ordered_last(state, root, &at);
    *extreme = weir_stateful_copy(p->owner, any ? at.name : weir_text_of(""));
}

static weir_status run_sorted(pass *p, uint32_t call_index, weir_column *out, weir_error *err) {
    const route *to = &p->running->routes[call_index];
    uint32_t stride = p->running->sorted_count;
    weir_text *extremes = p->extremes + to->index;
    weir_text *results = WEIR_RAW(p->scratch, weir_text, p->wanted.count);
    weir_address *addresses = WEIR_RAW(p->scratch, weir_address, p->keys->count);
    for (uint32_t key = 0; key < p->keys->count; key++) {
        addresses[key] = address_beside(p, key, call_index, weir_text_of(""));
        uint32_t result = result_at(p->wanted.before, key);
        if (result != WEIR_NO_ROW) results[result] = extremes[(size_t)key * stride];
    }
    if (p->batch->row_count > 0) {
        weir_entry **roots = weir_stateful_fetch(p->owner, SORTED, addresses, p->keys->count);
        const weir_text *values = values_of(p, to->call);
        for (uint32_t row = 0; row < p->batch->row_count; row++) {
            uint32_t key = p->keys->of_row[row], result = result_at(p->wanted.after, row);
            weir_text *extreme = &extremes[(size_t)key * stride];
            if (p->of_row[row] && weir_call_takes_row(to->call, p->batch, row))
                sort_in(p, roots[key], to->call->function->variant == WEIR_PICK_LEAST, values[row],
                        retracts(p, row), extreme);
            if (result != WEIR_NO_ROW) results[result] = *extreme;
        }
    }
    const weir_type *input_type = weir_edge_type(p->owner->env->node->inputs.items);
    const weir_type *args_type = weir_columns_type(p->scratch, input_type, to->call->args, 1);
    if (!weir_extremes_decode(p->scratch, args_type, results, p->wanted.count, out))
        return weir_entries_unreadable(p->owner->env, err);
    out->type = to->call->result_type;
    return WEIR_OK;
}

static void save_keys(pass *p) {
    weir_running *r = p->running;
    for (uint32_t key = 0; key < p->keys->count; key++) {
        weir_entry *entry = p->keys->entries[key];
        if (p->row_counts[key] == 0) {
            if (weir_entry_exists(entry)) weir_keyed_remove(p->owner->state, entry);
            continue;
        }
        r->value.size = 0;
        weir_aggregator_store(r->aggregator, p->of_key[key], &r->value);
        for (uint32_t i = 0; i < r->sorted_count; i++)
            weir_bytes_put_text(&r->value, p->extremes[key * r->sorted_count + i]);
        weir_text value = weir_bytes_text(&r->value);
        if (r->expires || !weir_entry_exists(entry) ||
            !weir_text_equal(value, weir_entry_value(entry)))
            weir_keyed_set(p->owner->state, entry, value);
    }
}

weir_status weir_runner_apply(weir_runner *runner, const weir_batch *batch,
                              const weir_touched *keys, weir_wanted wanted, weir_column *results,
                              weir_error *err) {
    weir_running *r = runner->running;
    weir_arena *scratch = runner->base.env->scratch;
    pass p = {&runner->base,
              r,
              scratch,
              batch,
              keys,
              wanted,
              .of_key = WEIR_RAW(scratch, char *, keys->count),
              .of_row = WEIR_RAW(scratch, char *, batch->row_count),
              .of_result = WEIR_RAW(scratch, char *, wanted.count),
              .needs_copy = WEIR_NEW(scratch, bool, batch->row_count),
              .row_counts = WEIR_RAW(scratch, int64_t, keys->count),
              .extremes = WEIR_RAW(scratch, weir_text, (size_t)keys->count * r->sorted_count)};
    if (!open_keys(&p)) return weir_entries_unreadable(runner->base.env, err);
    choose_accumulators(&p);
    if (batch->row_count > 0) accumulate(&p);

    weir_column *inner = WEIR_RAW(scratch, weir_column, r->inner.call_count);
    WEIR_TRY(weir_aggregator_results(r->aggregator, p.of_result, wanted.count, inner, err));
    for (uint32_t i = 0; i < r->call_count; i++) {
        if (r->routes[i].sorted)
            WEIR_TRY(run_sorted(&p, i, &results[i], err));
        else
            results[i] = inner[r->routes[i].index];
    }
    if (batch->row_count > 0) save_keys(&p);
    return weir_keyed_status(runner->base.state, err);
}
