/* rank.c: keeps each partition's rows in order, and emits the changes to its leading places.
 *
 *   only inserts:  name = order, number        value = row
 *   retractions:   name = order, row, number   value = varint size of row
 *
 *   (1) Without retractions no row beyond the last place can return, so none is kept.
 *   (2) While the final rows are emitted, a key group's mark counts the places that its first
 *       partition has given up. */
#include "operators/rank/order.h"

#include "operators/aggregate/grouping.h"
#include "operators/stateful.h"
#include "state/keyed/ordered.h"

#define NUMBER_BYTES 8
#define PARTITIONS_AT_ONCE 64

typedef struct {
    weir_rank_plan plan;
    const weir_type *row_type;
} rank_config;

typedef struct {
    weir_stateful stateful;
    const weir_rank_plan *plan;
    weir_bytes name, value;
    WEIR_VEC(weir_text) leaders; /* The rows in the first places, while one of them changes. */
    weir_scan final_scan;
    weir_emitter emitter;
    size_t emitted_count;
} ranking;

static const weir_text nothing = {"", 0};

static weir_text row_at(const ranking *self, const weir_cursor *at) {
    if (!self->plan->retracts) return at->value;
    weir_reader reader = weir_reader_of(at->value);
    size_t size = weir_reader_varint(&reader);
    return (weir_text){at->name.data + at->name.size - NUMBER_BYTES - size, size};
}

static void emit(ranking *self, weir_row_kind kind, weir_text row, size_t index) {
    weir_emit(&self->emitter, kind, weir_stateful_copy(&self->stateful, row), (int64_t)index + 1);
    self->emitted_count++;
}

/* Fills `leaders` up to one past the last place, and finds self->name among them. */
static bool find_place(ranking *self, weir_entry *root, size_t *index) {
    bool is_there = false;
    weir_cursor at;
    self->leaders.count = 0;
    for (bool found = weir_ordered_seek(self->stateful.state, root, nothing, &at);
         found && self->leaders.count <= (uint64_t)self->plan->last;
         found = weir_cursor_next(&at)) {
        if (!is_there && weir_text_equal(at.name, weir_bytes_text(&self->name))) {
            is_there = true;
            *index = self->leaders.count;
        }
        WEIR_VEC_PUSH(self->leaders, row_at(self, &at));
    }
    return is_there && *index < (uint64_t)self->plan->last;
}

/* The row named self->name has just come, or is about to go. From its place on, the leaders with it
 * are those without it, moved down by one. */
static void emit_change(ranking *self, weir_entry *root, bool comes) {
    size_t index = 0;
    if (!find_place(self, root, &index)) return;
    const weir_text *rows = self->leaders.items;
    size_t count = self->leaders.count, first = WEIR_MAX(index, (size_t)self->plan->first - 1);
    size_t end = WEIR_MIN(count, (size_t)self->plan->last);
    if (first >= end) return;
    if (!self->plan->numbered) {
        if (!comes) emit(self, WEIR_DELETE, rows[first], 0);
        if (end < count) emit(self, comes ? WEIR_DELETE : WEIR_INSERT, rows[end], 0);
        if (comes) emit(self, WEIR_INSERT, rows[first], 0);
        return;
    }
    for (size_t i = first; i < end; i++) {
        if (i + 1 == count) {
            emit(self, comes ? WEIR_INSERT : WEIR_DELETE, rows[i], i);
        } else if (!weir_text_equal(rows[i], rows[i + 1])) {
            emit(self, WEIR_UPDATE_BEFORE, rows[comes ? i + 1 : i], i);
            emit(self, WEIR_UPDATE_AFTER, rows[comes ? i : i + 1], i);
        }
    }
}

static void start_name(ranking *self, weir_text order, weir_text row) {
    self->name.size = 0;
    weir_bytes_reserve(&self->name, NUMBER_BYTES);
    weir_bytes_append(&self->name, order.data, order.size);
    if (self->plan->retracts) weir_bytes_append(&self->name, row.data, row.size);
}

static void add_row(ranking *self, weir_entry *root, weir_text row) {
    weir_text value = row;
    if (self->plan->retracts) {
        self->value.size = 0;
        weir_bytes_put_varint(&self->value, row.size);
        value = weir_bytes_text(&self->value);
    }
    char number[NUMBER_BYTES];
    weir_name_of_i64(
        weir_ordered_append(self->stateful.state, root, weir_bytes_text(&self->name), value),
        number);
    weir_bytes_append(&self->name, number, sizeof number);
}

static void remove_at(ranking *self, weir_entry *root, const weir_cursor *at) {
    weir_ordered_remove(self->stateful.state, root, weir_stateful_copy(&self->stateful, at->name));
}

/* Expired rows are still counted, so with a TTL only a walk can tell. */
static bool has_more_than(ranking *self, weir_entry *root, uint64_t count, weir_cursor *last) {
    weir_keyed *state = self->stateful.state;
    if (weir_ordered_count(root) <= count) return false;
    bool found = self->plan->ttl_ms == 0 || weir_ordered_seek(state, root, nothing, last);
    for (uint64_t i = 0; self->plan->ttl_ms > 0 && found && i < count; i++)
        found = weir_cursor_next(last);
    return found && weir_ordered_last(state, root, last);
}

static void insert_only(ranking *self, weir_entry *root, weir_text row) {
    const weir_rank_plan *plan = self->plan;
    weir_cursor last;
    bool is_full = has_more_than(self, root, (uint64_t)plan->last - 1, &last);
    if (is_full &&
        weir_text_compare(weir_bytes_text(&self->name),
                          (weir_text){last.name.data, last.name.size - NUMBER_BYTES}) >= 0)
        return;
    add_row(self, root, row);
    bool is_simple = !plan->numbered && plan->first == 1;
    if (!plan->final_only && !is_simple) emit_change(self, root, true);
    if (is_full && weir_ordered_last(self->stateful.state, root, &last)) {
        if (!plan->final_only && is_simple) emit(self, WEIR_DELETE, last.value, 0);
        remove_at(self, root, &last);
    }
    if (!plan->final_only && is_simple) emit(self, WEIR_INSERT, row, 0);
}

static void retract(ranking *self, weir_entry *root) {
    weir_text prefix = weir_bytes_text(&self->name);
    weir_cursor at;
    if (!weir_ordered_seek(self->stateful.state, root, prefix, &at) ||
        at.name.size != prefix.size + NUMBER_BYTES ||
        memcmp(at.name.data, prefix.data, prefix.size) != 0) {
        weir_stateful_ignore_retraction(&self->stateful);
        return;
    }
    weir_bytes_append(&self->name, at.name.data + prefix.size, NUMBER_BYTES);
    if (!self->plan->final_only) emit_change(self, root, false);
    remove_at(self, root, &at);
}

static void start_emitting(ranking *self, weir_output *out, weir_error *err) {
    const rank_config *config = self->stateful.env->node->config;
    self->emitter = weir_emitter_new(&self->stateful, config->row_type, out, err);
    self->emitter.numbered = self->plan->numbered;
    self->emitted_count = 0;
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    ranking *self = opened;
    const weir_rank_plan *plan = self->plan;
    const weir_batch *batch = in->batch;
    weir_arena *scratch = self->stateful.env->scratch;
    if (plan->first > plan->last) return WEIR_OK;
    weir_entry **roots = weir_stateful_fetch(
        &self->stateful, 0,
        weir_stateful_addresses(&self->stateful, batch, plan->keys, plan->key_count),
        batch->row_count);
    const weir_text *orders = weir_order_encode(scratch, batch, plan->order, plan->order_count);
    const weir_text *rows =
        weir_rows_encode(scratch, batch->columns, NULL, batch->column_count, batch->row_count);
    start_emitting(self, out, err);
    uint32_t row = 0;
    for (; row < batch->row_count && self->emitted_count < 4 * WEIR_BATCH_ROWS; row++) {
        start_name(self, orders[row], rows[row]);
        if (!plan->retracts) {
            insert_only(self, roots[row], rows[row]);
        } else if (weir_kind_retracts(weir_batch_kind(batch, row))) {
            retract(self, roots[row]);
        } else {
            add_row(self, roots[row], rows[row]);
            if (!plan->final_only) emit_change(self, roots[row], true);
        }
    }
    in->done_rows = row;
    WEIR_TRY(weir_emitter_finish(&self->emitter));
    return row < batch->row_count ? WEIR_AGAIN : WEIR_OK;
}

/* False if the budget ran out first. */
static bool emit_partition(ranking *self, weir_entry *root, size_t *budget) {
    weir_keyed *state = self->stateful.state;
    int64_t *place = weir_keyed_marks(state, weir_key_group(root->hash));
    *place = WEIR_MAX(*place, 0);
    for (weir_cursor at; weir_ordered_seek(state, root, nothing, &at); --*budget) {
        if (*budget == 0) return false;
        if (++*place >= self->plan->first && *place <= self->plan->last)
            emit(self, WEIR_INSERT, row_at(self, &at), (size_t)*place - 1);
        remove_at(self, root, &at);
    }
    *place = WEIR_TIME_MIN;
    return true;
}

static weir_status advance(void *opened, weir_output *out, weir_error *err) {
    ranking *self = opened;
    weir_scan *scan = &self->final_scan;
    if (!self->plan->final_only) return weir_stateful_advance(self, out, err);
    out->watermark_ms = WEIR_TIME_MIN; /* The final rows have any time. */
    if (self->stateful.env->watermark_ms < WEIR_TIME_MAX)
        return weir_stateful_advance(self, out, err);
    start_emitting(self, out, err);
    for (size_t budget = WEIR_BATCH_ROWS; budget > 0 && !scan->done;) {
        weir_entry *roots[PARTITIONS_AT_ONCE];
        size_t count = weir_keyed_scan(self->stateful.state, scan, roots, WEIR_COUNT(roots));
        for (size_t i = 0; i < count; i++) {
            if (emit_partition(self, roots[i], &budget)) continue;
            scan->next = roots[i]->hash;
            scan->done = false;
            break;
        }
    }
    WEIR_TRY(weir_emitter_finish(&self->emitter));
    if (!scan->done) return WEIR_AGAIN;
    *scan = weir_scan_of_slot(0, 0);
    out->watermark_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

static weir_status open_ranking(weir_env *env, void **opened, weir_error *err) {
    const rank_config *config = env->node->config;
    weir_keyed_layout layout = {
        {{weir_usual_row_bytes(config->row_type) + 32, config->plan.ttl_ms, true}}, 1};
    WEIR_TRY(weir_stateful_open(env, sizeof(ranking), &layout, opened, err));
    ranking *self = *opened;
    self->plan = &config->plan;
    self->final_scan = weir_scan_of_slot(0, 0);
    return WEIR_OK;
}

static void close_ranking(void *opened) {
    ranking *self = opened;
    weir_bytes_free(&self->name);
    weir_bytes_free(&self->value);
    free(self->leaders.items);
    weir_stateful_close(self);
}

static const weir_operator_class rank_operator = {.name = "rank",
                                                  .open = open_ranking,
                                                  .process = process,
                                                  .advance = advance,
                                                  .finish = advance,
                                                  WEIR_STATEFUL_CALLBACKS,
                                                  .close = close_ranking};

static const char *describe(weir_arena *arena, const rank_config *config, bool as_types) {
    const weir_rank_plan *plan = &config->plan;
    const char *keys = (as_types ? weir_columns_shape : weir_columns_words)(
        arena, config->row_type, plan->keys, plan->key_count);
    const char *last = plan->last == INT64_MAX
                           ? "the last"
                           : weir_arena_format(arena, "%lld", (long long)plan->last);
    return weir_arena_format(
        arena, "places %lld to %s%s%s%s%s", (long long)plan->first, last,
        plan->order_count > 0 ? " in order of " : "",
        weir_order_words(arena, config->row_type, plan->order, plan->order_count, as_types),
        plan->key_count > 0 ? ", by " : "", keys);
}

weir_node *weir_rank_add(weir_graph *graph, weir_node *input, const weir_rank_plan *plan) {
    weir_arena *arena = &graph->arena;
    const weir_type *type = input->row_type;
    rank_config *config = WEIR_NEW(arena, rank_config, 1);
    *config = (rank_config){*plan, type};
    config->plan.keys = weir_columns_copy(arena, plan->keys, plan->key_count);
    config->plan.order =
        weir_arena_copy(arena, plan->order, plan->order_count * sizeof *plan->order);
    config->plan.first = WEIR_MAX(plan->first, 1);
    if (plan->final_only) config->plan.ttl_ms = 0;

    weir_fields fields = {0};
    weir_fields_append(arena, &fields, type);
    const weir_type *number = weir_type_with_not_null(arena, weir_type_of(WEIR_BIGINT), true);
    if (plan->numbered) WEIR_ARENA_PUSH(arena, fields, (weir_field){"place", number});
    weir_node *node =
        weir_keyed_node_add(graph, &rank_operator, config, weir_fields_type(arena, &fields), input,
                            plan->keys, plan->key_count);
    if (plan->key_count == 0) node->parallelism = 1;
    if (plan->final_only) node->label = "sort";
    node->detail = describe(arena, config, false);
    weir_graph_name_state(
        graph, node, plan->state_name ? plan->state_name : node->label,
        weir_arena_format(arena, "%s of (%s)%s%s", describe(arena, config, true),
                          weir_columns_shape(arena, type, NULL, type->field_count),
                          plan->retracts ? ", with retractions" : "",
                          plan->final_only ? ", at the end" : ""));
    return node;
}
