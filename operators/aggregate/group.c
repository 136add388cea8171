/* group.c: GROUP BY without a window.
 *   (1) State is updated at once, but a changed key waits in a pre-aggregation buffer before it is
 *       emitted. So a busy key makes one change for many rows, and a checkpoint still commits the
 *       result of all the rows before it. While keys repeat too seldom for that to save work, they
 *       are emitted after each batch.
 *   (2) An unchanged result is not emitted again, except with a TTL, where that keeps the state of
 *       later steps from expiring.
 *   (3) With `final_only`, a group is removed as it is emitted, and the watermark is held back
 *       until then.
 *   (4) A group has no row while one of its results does not fit. That is a fault only if it lasts
 *       until the next barrier, or for OVERFLOW_WAIT_MS: the row that mends it may be on its
 *       way. */
#include <math.h>

#include "operators/aggregate/combiner.h"
#include "operators/aggregate/grouping.h"
#include "operators/aggregate/overflows.h"
#include "operators/aggregate/running.h"
#include "operators/retention.h"
#include "operators/view.h"

#define WAITING_KEYS_MAX 32768
#define OVERFLOW_WAIT_MS 10000

enum { PROGRESS_ANSWERED };

typedef struct {
    weir_group_plan plan;
    const weir_type *key_type;
    /* NULL if there is no combiner. It groups by the keys, and then by what DISTINCT reads. */
    const weir_combiner_plan *combined;
} group_config;

typedef struct {
    weir_runner runner;
    const group_config *config;
    const weir_group_plan *plan;
    weir_preagg_buffer waiting;
    weir_scan scan;

    /* The keys that await (4), some of them more than once. */
    WEIR_VEC(weir_text) overflowed;
    weir_arena overflowed_arena;
    int64_t overflows_due_ms;
} grouper;

/* A waiting key's entry as it was last emitted, and as it is now. No data means no entry. */
typedef struct {
    weir_text before, after;
    size_t after_capacity;
    bool noted;
} versions;

/* Output rows: where their keys and results come from. */
typedef struct {
    uint32_t key_rows[WEIR_BATCH_ROWS], result_rows[WEIR_BATCH_ROWS], count;
    uint8_t kinds[WEIR_BATCH_ROWS];
    bool updates;
} changes;

static void change(changes *c, weir_row_kind kind, uint32_t key_row, uint32_t result_row) {
    c->key_rows[c->count] = key_row;
    c->result_rows[c->count] = result_row;
    c->kinds[c->count++] = (uint8_t)kind;
    c->updates |= kind != WEIR_INSERT;
}

static weir_status emit(const grouper *g, changes *c, const weir_column *keys,
                        const weir_column *results, weir_output *out, weir_error *err) {
    const weir_grouping *grouping = &g->plan->grouping;
    weir_arena *scratch = g->runner.base.env->scratch;
    uint32_t key_count = grouping->key_count, column_count = key_count + grouping->call_count;
    weir_batch batch = {c->count, column_count, WEIR_RAW(scratch, weir_column, column_count),
                        .kinds = c->updates ? c->kinds : NULL};
    for (uint32_t i = 0; i < key_count; i++)
        batch.columns[i] = weir_column_take(scratch, &keys[i], c->key_rows, c->count);
    for (uint32_t i = 0; i < grouping->call_count; i++)
        batch.columns[key_count + i] =
            weir_column_take(scratch, &results[i], c->result_rows, c->count);
    c->count = 0;
    c->updates = false;
    return weir_output_push(out, &batch, err);
}

/* 0.0 and -0.0 compare equal, but the one does not retract the other. */
static bool differs(const weir_column *column, uint32_t a, uint32_t b) {
    return weir_column_compare(column, a, column, b) != 0 ||
           (weir_type_shape(column->type) == WEIR_SHAPE_F64 && column->f64[a] == 0 &&
            signbit(column->f64[a]) != signbit(column->f64[b]));
}

static bool must_emit(const grouper *g, const weir_column *results, uint32_t before,
                      uint32_t after) {
    for (uint32_t i = 0; i < g->plan->grouping.call_count; i++)
        if (g->plan->ttl_ms > 0 || differs(&results[i], before, after)) return true;
    return false;
}

static weir_overflows overflows_of(const grouper *g) {
    return weir_runner_aggregator(&g->runner)->overflows;
}

static void note_overflow(grouper *g, weir_text key) {
    weir_env *env = g->runner.base.env;
    int64_t wait_ms = OVERFLOW_WAIT_MS;
    if (g->plan->ttl_ms > 0)
        wait_ms = WEIR_MIN(wait_ms, g->plan->ttl_ms / 2); /* Before it expires. */
    if (g->overflowed.count == 0) g->overflows_due_ms = env->now_ms + wait_ms;
    if (g->overflowed.count == WAITING_KEYS_MAX) g->overflows_due_ms = env->now_ms;
    env->wake_at_ms = WEIR_MIN(env->wake_at_ms, g->overflows_due_ms);
    key.data = weir_arena_string(&g->overflowed_arena, key);
    WEIR_ARENA_PUSH(&g->overflowed_arena, g->overflowed, key);
}

static weir_status emit_changes(grouper *g, const weir_text *names, versions *const *of_key,
                                uint32_t count, weir_output *out, weir_error *err) {
    weir_env *env = g->runner.base.env;
    /* Key i's new result is row i. Those that had one before have it in a later row. */
    weir_text *values = WEIR_RAW(env->scratch, weir_text, 2 * (size_t)count);
    uint32_t value_count = count;
    for (uint32_t i = 0; i < count; i++) {
        const versions *v = of_key[i];
        values[i] = v->after.data ? v->after : weir_text_of("");
        if (v->before.data) values[value_count++] = v->before;
    }
    weir_column *keys = WEIR_RAW(env->scratch, weir_column, g->plan->grouping.key_count);
    weir_column *results = WEIR_RAW(env->scratch, weir_column, g->plan->grouping.call_count);
    bool decoded = weir_keys_decode(env->scratch, g->config->key_type, names, count, keys);
    WEIR_ASSERT(decoded);
    WEIR_TRY(weir_runner_results(&g->runner, values, value_count, results, err));

    weir_overflows overflows = overflows_of(g);
    changes *c = WEIR_RAW(env->scratch, changes, 1);
    c->count = 0;
    c->updates = false;
    for (uint32_t i = 0, next_before = count; i < count; i++) {
        const versions *v = of_key[i];
        bool existed = v->before.data != NULL, exists = v->after.data != NULL;
        uint32_t before = existed ? next_before++ : WEIR_NO_ROW;
        if (existed && weir_overflowed(overflows, before)) existed = false;
        if (weir_overflowed(overflows, i)) {
            note_overflow(g, names[i]);
            exists = false;
        }
        if (existed && exists && !must_emit(g, results, before, i)) continue;
        if (c->count + 2 > WEIR_BATCH_ROWS) WEIR_TRY(emit(g, c, keys, results, out, err));
        if (existed) change(c, exists ? WEIR_UPDATE_BEFORE : WEIR_DELETE, i, before);
        if (!existed && !exists && g->plan->passes_deletes) change(c, WEIR_DELETE, i, i);
        if (exists) change(c, existed ? WEIR_UPDATE_AFTER : WEIR_INSERT, i, i);
    }
    return emit(g, c, keys, results, out, err);
}

static weir_status send_changes(void *self, weir_preagg_item *const *items, uint32_t count,
                                weir_output *out, weir_error *err) {
    grouper *g = self;
    weir_arena *scratch = g->runner.base.env->scratch;
    weir_text *names = WEIR_RAW(scratch, weir_text, count);
    versions **of_key = WEIR_RAW(scratch, versions *, count);
    for (uint32_t i = 0; i < count; i++) {
        names[i] = weir_preagg_key(&g->waiting, items[i]);
        of_key[i] = (versions *)items[i]->value;
    }
    return emit_changes(g, names, of_key, count, out, err);
}

static weir_text keep_value(char *room, const weir_entry *entry) {
    return (weir_text){memcpy(room, entry->value, entry->size), entry->size};
}

/* The versions of each key. That of a key which has expired while it waited is left as it was. */
static versions **note_before(grouper *g, const weir_touched *keys, bool *existed) {
    weir_arena *scratch = g->runner.base.env->scratch;
    weir_address *addresses = WEIR_RAW(scratch, weir_address, keys->count);
    for (uint32_t i = 0; i < keys->count; i++)
        addresses[i] = (weir_address){0, weir_entry_key(keys->entries[i]), keys->entries[i]->hash};
    weir_preagg_item **items = weir_preagg_fetch(&g->waiting, addresses, keys->count);
    versions **of_key = WEIR_RAW(scratch, versions *, keys->count);
    for (uint32_t i = 0; i < keys->count; i++) {
        const weir_entry *entry = keys->entries[i];
        versions *v = of_key[i] = (versions *)items[i]->value;
        existed[i] = weir_entry_exists(entry);
        if (!v->noted && existed[i])
            v->before = keep_value(weir_preagg_alloc(&g->waiting, entry->size), entry);
        v->noted = true;
    }
    return of_key;
}

static void note_after(grouper *g, versions *v, const weir_entry *entry) {
    if (!weir_entry_exists(entry)) {
        v->after = (weir_text){0};
        return;
    }
    if (!v->after.data || entry->size > v->after_capacity) {
        v->after_capacity = entry->size + (v->after.data ? entry->size / 2 : 0);
        v->after.data = weir_preagg_alloc(&g->waiting, v->after_capacity);
    }
    v->after = keep_value((char *)v->after.data, entry);
}

/* Partial results as the rows that they came from, with only the columns that they have kept. */
static weir_batch as_input(const grouper *g, const weir_batch *partials) {
    const weir_combiner_plan *combined = g->config->combined;
    uint32_t width = weir_combiner_input_type(g->runner.base.env->node)->field_count;
    weir_batch batch = {partials->row_count, width,
                        .columns = WEIR_NEW(g->runner.base.env->scratch, weir_column, width)};
    for (uint32_t i = 0; i < combined->column_count; i++)
        batch.columns[combined->columns[i]] = partials->columns[i];
    return batch;
}

static weir_status add_and_hold(grouper *g, const weir_batch *batch, const weir_text *partials,
                                const weir_touched *keys, weir_error *err) {
    bool *existed = WEIR_RAW(g->runner.base.env->scratch, bool, keys->count);
    versions **of_key = note_before(g, keys, existed);
    WEIR_TRY(weir_runner_add(&g->runner, batch, partials, keys, err));
    for (uint32_t i = 0; i < keys->count; i++)
        if (existed[i] || weir_entry_exists(keys->entries[i]))
            note_after(g, of_key[i], keys->entries[i]);
    return WEIR_OK;
}

static weir_text version_of(weir_arena *arena, const weir_entry *entry) {
    if (!weir_entry_exists(entry)) return (weir_text){0};
    return keep_value(weir_arena_alloc(arena, entry->size), entry);
}

static weir_status add_and_emit(grouper *g, const weir_batch *batch, const weir_text *partials,
                                const weir_touched *keys, weir_output *out, weir_error *err) {
    weir_arena *scratch = g->runner.base.env->scratch;
    weir_text *names = WEIR_RAW(scratch, weir_text, keys->count);
    versions *all = WEIR_RAW(scratch, versions, keys->count);
    versions **of_key = WEIR_RAW(scratch, versions *, keys->count);
    for (uint32_t i = 0; i < keys->count; i++)
        all[i].before = version_of(scratch, keys->entries[i]);
    WEIR_TRY(weir_runner_add(&g->runner, batch, partials, keys, err));
    for (uint32_t i = 0; i < keys->count; i++) {
        all[i].after = version_of(scratch, keys->entries[i]);
        names[i] = weir_entry_key(keys->entries[i]);
        of_key[i] = &all[i];
    }
    return emit_changes(g, names, of_key, keys->count, out, err);
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    grouper *g = self;
    const weir_grouping *grouping = &g->plan->grouping;
    const weir_combiner_plan *combined = g->config->combined;
    weir_keyed *state = g->runner.base.state;
    weir_arena *scratch = g->runner.base.env->scratch;
    WEIR_TRY(weir_preagg_make_room(&g->waiting, in->batch->row_count, out, err));
    weir_batch batch = combined ? as_input(g, in->batch) : *in->batch;
    const weir_text *partials = combined ? in->batch->columns[combined->column_count].text : NULL;
    weir_touched keys =
        weir_entries_of_batch(state, 0, scratch, &batch, grouping->keys, grouping->key_count);
    if (g->plan->final_only)
        WEIR_TRY(weir_runner_add(&g->runner, &batch, partials, &keys, err));
    else if (weir_preagg_should_bypass(&g->waiting, keys.count))
        WEIR_TRY(add_and_emit(g, &batch, partials, &keys, out, err));
    else
        WEIR_TRY(add_and_hold(g, &batch, partials, &keys, err));
    WEIR_TRY(weir_keyed_release(state, err));
    return g->plan->final_only ? WEIR_OK
                               : weir_preagg_flush_if_due(&g->waiting, batch.row_count, out, err);
}

static weir_status read_groups(grouper *g, weir_entry **entries, uint32_t count, weir_batch *rows,
                               weir_error *err) {
    weir_env *env = g->runner.base.env;
    uint32_t column_count = env->node->row_type->field_count;
    weir_batch batch = {count, column_count,
                        .columns = WEIR_RAW(env->scratch, weir_column, column_count)};
    *rows = batch;
    weir_text *keys = WEIR_RAW(env->scratch, weir_text, count);
    weir_text *values = WEIR_RAW(env->scratch, weir_text, count);
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = weir_entry_key(entries[i]);
        values[i] = weir_entry_value(entries[i]);
    }
    WEIR_TRY(weir_runner_results(&g->runner, values, count,
                                 batch.columns + g->plan->grouping.key_count, err));
    if (!weir_keys_decode(env->scratch, g->config->key_type, keys, count, batch.columns))
        return weir_entries_unreadable(env, err);
    return WEIR_OK;
}

static int compare_keys(const void *a, const void *b) {
    return weir_text_compare(*(const weir_text *)a, *(const weir_text *)b);
}

/* Rejects the row of each noted group that still does not fit. */
static weir_status report_overflows(grouper *g, weir_error *err) {
    weir_stateful *base = &g->runner.base;
    weir_arena *scratch = base->env->scratch;
    weir_text *keys = g->overflowed.items;
    if (g->overflowed.count == 0) return WEIR_OK;
    qsort(keys, g->overflowed.count, sizeof *keys, compare_keys);
    weir_arena_mark mark = weir_arena_here(scratch);
    for (size_t i = 0; i < g->overflowed.count; i++) {
        if (i > 0 && weir_text_equal(keys[i], keys[i - 1])) continue;
        weir_address address = weir_address_of(0, keys[i]);
        weir_batch row;
        WEIR_TRY(read_groups(g, weir_stateful_fetch(base, 0, &address, 1), 1, &row, err));
        WEIR_TRY(weir_overflows_drop(base->env, overflows_of(g), NULL, &row, err));
        WEIR_TRY(weir_keyed_release(base->state, err));
        weir_arena_rewind(scratch, mark);
    }
    weir_arena_free(&g->overflowed_arena);
    memset(&g->overflowed, 0, sizeof g->overflowed);
    return WEIR_OK;
}

static weir_status flush(void *self, weir_output *out, weir_error *err) {
    WEIR_TRY(weir_preagg_flush(&((grouper *)self)->waiting, false, out, err));
    return report_overflows(self, err);
}

static weir_status show(void *self, const weir_view *view, const weir_held *held, weir_output *out,
                        weir_error *err) {
    (void)view;
    weir_batch batch;
    WEIR_TRY(read_groups(self, held->entries, held->count, &batch, err));
    return weir_output_push(out, &batch, err);
}

static weir_status emit_finals(grouper *g, weir_entry **entries, uint32_t count, weir_output *out,
                               weir_error *err) {
    weir_batch batch;
    WEIR_TRY(read_groups(g, entries, count, &batch, err));
    WEIR_TRY(weir_overflows_drop(g->runner.base.env, overflows_of(g), NULL, &batch, err));
    WEIR_TRY(weir_output_push(out, &batch, err));
    for (uint32_t i = 0; i < count; i++) weir_keyed_remove(g->runner.base.state, entries[i]);
    return WEIR_OK;
}

/* With no keys there is one row, even if there was no input. */
static weir_status emit_only_row(grouper *g, weir_output *out, weir_error *err) {
    weir_stateful *base = &g->runner.base;
    weir_address address = weir_address_of(0, weir_text_of(""));
    uint32_t group = weir_key_group(address.hash);
    g->scan.done = true;
    if (weir_key_group_owner(group, base->env->parallelism) != base->env->subtask) return WEIR_OK;
    int64_t *answered = &weir_keyed_progress(base->state, group)[PROGRESS_ANSWERED];
    if (*answered == 1) return WEIR_OK;
    *answered = 1;
    return emit_finals(g, weir_stateful_fetch(base, 0, &address, 1), 1, out, err);
}

static weir_status advance(void *self, weir_output *out, weir_error *err) {
    grouper *g = self;
    weir_stateful *base = &g->runner.base;
    bool ending = g->plan->final_only && base->env->watermark_ms == WEIR_TIME_MAX && !g->scan.done;
    if (ending && g->plan->grouping.key_count == 0) {
        WEIR_TRY(emit_only_row(g, out, err));
    } else if (ending) {
        weir_entry **entries = WEIR_RAW(base->env->scratch, weir_entry *, WEIR_BATCH_ROWS);
        size_t count = weir_keyed_scan(base->state, &g->scan, entries, WEIR_BATCH_ROWS);
        WEIR_TRY(emit_finals(g, entries, (uint32_t)count, out, err));
    }
    if (base->env->now_ms >= g->overflows_due_ms) WEIR_TRY(report_overflows(g, err));
    if (g->overflowed.count > 0)
        base->env->wake_at_ms = WEIR_MIN(base->env->wake_at_ms, g->overflows_due_ms);
    if (g->plan->final_only && !g->scan.done) out->watermark_ms = WEIR_TIME_MIN;
    WEIR_TRY(weir_keyed_release(base->state, err));
    return ending && !g->scan.done ? WEIR_AGAIN : weir_preagg_advance(&g->waiting, out, err);
}

static weir_status open_grouper(weir_env *env, void **self, weir_error *err) {
    const group_config *config = env->node->config;
    const weir_group_plan *plan = &config->plan;
    weir_keyed_layout layout = {{{.ttl_ms = plan->final_only ? 0 : plan->ttl_ms}}, 1};
    WEIR_TRY(weir_runner_open(env, sizeof(grouper), &plan->grouping, layout, self, err));
    grouper *g = *self;
    weir_runner_check_retractions(&g->runner);
    g->config = config;
    g->plan = plan;
    g->waiting =
        (weir_preagg_buffer){env, g, send_changes, sizeof(versions), .count_max = WAITING_KEYS_MAX};
    weir_preagg_open(&g->waiting);
    weir_counter_set(&env->counters->unbounded, plan->ttl_ms == 0 && !plan->final_only);
    g->scan = weir_scan_of_slot(0, 0);
    return WEIR_OK;
}

static void close_grouper(void *self) {
    weir_preagg_close(&((grouper *)self)->waiting);
    weir_arena_free(&((grouper *)self)->overflowed_arena);
    weir_runner_close(self);
}

static const weir_operator_class group_class = {.name = "group by",
                                                .open = open_grouper,
                                                .process = process,
                                                .advance = advance,
                                                .flush = flush,
                                                .close = close_grouper,
                                                WEIR_STATEFUL_CALLBACKS};

static void add_column(uint32_t *columns, uint32_t *count, uint32_t column) {
    for (uint32_t i = 0; i < *count; i++)
        if (columns[i] == column) return;
    columns[(*count)++] = column;
}

/* Adds the columns that the DISTINCT calls read, or else those that the others do. */
static void add_arguments(uint32_t *columns, uint32_t *count, const weir_grouping *grouping,
                          bool distinct) {
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        if (call->distinct != distinct) continue;
        for (uint32_t k = 0; k < call->arg_count; k++) add_column(columns, count, call->args[k]);
        if (call->filtered) add_column(columns, count, call->filter);
    }
}

/* NULL where adding rows up early could change a result. */
static const weir_combiner_plan *plan_combiner(weir_arena *arena, const weir_grouping *grouping,
                                               const weir_type *input_type) {
    if (grouping->retracts || !weir_grouping_combines(grouping, input_type, false)) return NULL;
    uint32_t *columns = WEIR_NEW(arena, uint32_t, grouping->key_count + input_type->field_count);
    memcpy(columns, grouping->keys, grouping->key_count * sizeof *columns);
    weir_combiner_plan *plan = WEIR_NEW(arena, weir_combiner_plan, 1);
    *plan = (weir_combiner_plan){*grouping, columns, grouping->key_count};
    add_arguments(columns, &plan->column_count, grouping, true);
    plan->grouping.keys = columns;
    plan->grouping.key_count = plan->column_count;
    add_arguments(columns, &plan->column_count, grouping, false);
    return plan;
}

weir_status weir_group_add(weir_graph *graph, weir_node *input, const weir_group_plan *plan,
                           weir_node **node, weir_error *err) {
    (void)err;
    weir_arena *arena = &graph->arena;
    const weir_type *input_type = input->row_type;
    group_config *config = WEIR_NEW(arena, group_config, 1);
    weir_grouping *grouping = &config->plan.grouping;
    config->plan = *plan;
    *grouping = weir_grouping_copy(arena, &plan->grouping);
    config->key_type = weir_columns_type(arena, input_type, grouping->keys, grouping->key_count);
    config->combined = plan_combiner(arena, grouping, input_type);
    const uint32_t *keys = grouping->keys;
    if (config->combined) {
        input = weir_combiner_add(graph, input, &weir_combiner_operator, config->combined,
                                  config->combined->columns, config->combined->column_count);
        keys = weir_columns_copy(arena, NULL, grouping->key_count);
    }
    weir_fields fields = {0};
    weir_fields_append(arena, &fields, config->key_type);
    weir_grouping_fields(arena, grouping, &fields);
    *node = weir_keyed_node_add(graph, &group_class, config, weir_fields_type(arena, &fields),
                                input, keys, grouping->key_count);
    (*node)->keeps_keys = weir_follows_changing_tables(graph, input);
    (*node)->detail = weir_grouping_words(arena, grouping, input_type);
    const char *shape = weir_arena_format(
        arena, "groups%s: %s", plan->final_only ? ", final" : "",
        weir_grouping_outline(arena, grouping, input_type, &(*node)->state_members));
    weir_graph_name_state(graph, *node, plan->state_name ? plan->state_name : group_class.name,
                          shape);
    weir_view_add(graph, *node,
                  (weir_view){.row_type = (*node)->row_type,
                              .key_count = grouping->key_count,
                              .show = show,
                              .one_row_per_key = true});
    return WEIR_OK;
}
