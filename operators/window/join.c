/* join.c: keeps both sides' rows for each key in each window, and joins them when it closes.
 *   (1) Firing takes a bounded number of pairs at a time, but never less than one left row with all
 *       the right rows of its key.
 *   (2) When it stops within a key, the left rows that are done are removed, and the right rows
 *       that they matched are noted. So the state alone says what is still to do. */
#include "operators/expr/eval.h"
#include "operators/view.h"
#include "operators/window/firing.h"
#include "operators/window/plan.h"
#include "state/keyed/ordered.h"

#define PAIRS_PER_TURN (8 * WEIR_BATCH_ROWS)

/* An item is named by one of these and a number. A row that matches nothing, having a NULL key, is
 * stored as NULL_KEY. */
enum { LEFT, RIGHT, MATCHED, NULL_KEY = 4 };
#define NAME_BYTES 9

static const char *const side_names[] = {"left", "right"};

typedef struct {
    weir_firing firing;
    const weir_window_join_plan *plan;
    const weir_type *row_types[2];
    weir_evaluator *condition;
} joiner;

typedef struct {
    weir_text row;
    int64_t number;
    uint8_t tag;
    bool matched;
    uint32_t first_partner, partners_end; /* Of a left row. */
} member;

/* The rows in hand while firing. */
typedef struct {
    WEIR_VEC(member) sides[2];
    size_t work;
    size_t firsts[2]; /* Where the last key's rows start. */
} turn;

static weir_text name_of(uint8_t tag, int64_t number, char name[NAME_BYTES]) {
    name[0] = (char)tag;
    weir_name_of_i64(number, name + 1);
    return (weir_text){name, NAME_BYTES};
}

static bool is_filter(const weir_window_join_plan *plan) {
    return plan->kind == WEIR_JOIN_SEMI || plan->kind == WEIR_JOIN_ANTI;
}

static bool keeps_unmatched(const weir_window_join_plan *plan, uint32_t side) {
    if (plan->kind == WEIR_JOIN_FULL) return true;
    if (side == RIGHT) return plan->kind == WEIR_JOIN_RIGHT;
    return plan->kind == WEIR_JOIN_LEFT || plan->kind == WEIR_JOIN_ANTI;
}

static bool has_null_key(const weir_window_join_plan *plan, uint32_t side, const weir_batch *batch,
                         uint32_t row) {
    for (uint32_t i = 0; i < plan->key_count; i++)
        if (!plan->null_safe[i] && weir_column_is_null(&batch->columns[plan->keys[side][i]], row))
            return true;
    return false;
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    joiner *j = self;
    const weir_window_join_plan *plan = j->plan;
    uint32_t side = in->index;
    weir_batch batch;
    weir_entry **roots = NULL;
    WEIR_TRY(weir_firing_admit(&j->firing, &plan->windows[side], plan->keys[side], plan->key_count,
                               in, &batch, &roots, out, err));
    const weir_text *rows = weir_rows_encode(j->firing.base.env->scratch, batch.columns, NULL,
                                             batch.column_count, batch.row_count);
    /* Where any right row will do, one is enough. */
    bool only_presence = side == RIGHT && is_filter(plan) && !plan->condition;
    for (uint32_t row = 0; row < batch.row_count; row++) {
        bool null_key = has_null_key(plan, side, &batch, row);
        if (null_key && !keeps_unmatched(plan, side)) continue;
        int64_t number = only_presence ? 0 : (int64_t)weir_ordered_count(roots[row]);
        char name[NAME_BYTES];
        weir_ordered_put(j->firing.base.state, roots[row],
                         name_of((uint8_t)(null_key ? NULL_KEY + side : side), number, name),
                         only_presence ? weir_text_of("") : rows[row]);
    }
    return weir_firing_release(&j->firing, err);
}

/* Takes the rows with that tag, or only as many as the turn has room for. True if it took all. */
static bool take_rows(joiner *j, turn *t, weir_entry *root, uint8_t tag) {
    weir_keyed *state = j->firing.base.state;
    uint32_t side = tag % NULL_KEY;
    size_t first_partner = t->firsts[RIGHT];
    size_t partners_end = tag == LEFT ? t->sides[RIGHT].count : first_partner;
    char name[NAME_BYTES];
    weir_cursor at;
    for (bool more = weir_ordered_seek(state, root, name_of(tag, INT64_MIN, name), &at);
         more && at.name.data[0] == (char)tag; more = weir_cursor_next(&at)) {
        if (tag != RIGHT && t->work >= PAIRS_PER_TURN) return false;
        member m = {at.value,
                    weir_name_to_i64(at.name.data + 1),
                    tag,
                    false,
                    (uint32_t)first_partner,
                    (uint32_t)partners_end};
        weir_text nothing;
        if (tag == RIGHT && keeps_unmatched(j->plan, RIGHT))
            m.matched = weir_ordered_get(state, root, name_of(MATCHED, m.number, name), &nothing);
        WEIR_ARENA_PUSH(j->firing.base.env->scratch, t->sides[side], m);
        if (tag != RIGHT) t->work += 1 + partners_end - first_partner;
    }
    return true;
}

/* True if nothing of the key is left for another turn. A key's rows are all lonely, or none is. */
static bool take_key(joiner *j, turn *t, weir_entry *root) {
    for (uint32_t side = LEFT; side <= RIGHT; side++) t->firsts[side] = t->sides[side].count;
    bool all = take_rows(j, t, root, RIGHT) && take_rows(j, t, root, LEFT) &&
               take_rows(j, t, root, NULL_KEY + LEFT) && take_rows(j, t, root, NULL_KEY + RIGHT);
    t->work += t->sides[RIGHT].count - t->firsts[RIGHT];
    return all;
}

/* `members[side]` is NULL for a side that is to be all NULLs. */
static weir_status batch_of(joiner *j, member **const members[2], uint32_t count, weir_batch *batch,
                            weir_error *err) {
    weir_arena *scratch = j->firing.base.env->scratch;
    uint32_t column_count = j->row_types[LEFT]->field_count + j->row_types[RIGHT]->field_count;
    weir_column *columns = WEIR_RAW(scratch, weir_column, column_count);
    weir_text *rows = WEIR_RAW(scratch, weir_text, count);
    *batch = (weir_batch){count, column_count, .columns = columns};
    for (uint32_t side = LEFT; side <= RIGHT; columns += j->row_types[side++]->field_count) {
        const weir_type *row_type = j->row_types[side];
        for (uint32_t i = 0; !members[side] && i < row_type->field_count; i++)
            columns[i] = weir_column_nulls(scratch, row_type->fields[i].type, count);
        if (!members[side]) continue;
        for (uint32_t i = 0; i < count; i++) rows[i] = members[side][i]->row;
        WEIR_TRY(weir_stateful_decode(&j->firing.base, row_type, rows, count, columns, err));
    }
    return WEIR_OK;
}

static weir_status join_pairs(joiner *j, member **const pairs[2], uint32_t count, weir_output *out,
                              weir_error *err) {
    weir_env *env = j->firing.base.env;
    weir_arena_mark mark = weir_arena_here(env->scratch);
    weir_batch batch = {0};
    weir_evaluated passed = {.batch.row_count = count};
    if (j->condition || !is_filter(j->plan)) WEIR_TRY(batch_of(j, pairs, count, &batch, err));
    if (j->condition) WEIR_TRY(weir_evaluate_in(j->condition, env, &batch, &passed, err));
    for (uint32_t i = 0; i < passed.batch.row_count; i++) {
        uint32_t pair = passed.rows ? passed.rows[i] : i;
        pairs[LEFT][pair]->matched = pairs[RIGHT][pair]->matched = true;
    }
    if (!is_filter(j->plan) && passed.batch.row_count > 0) {
        if (passed.rows)
            batch = weir_batch_take(env->scratch, &batch, passed.rows, passed.batch.row_count);
        WEIR_TRY(weir_output_push(out, &batch, err));
    }
    weir_arena_rewind(env->scratch, mark);
    return WEIR_OK;
}

static weir_status join_all_pairs(joiner *j, turn *t, weir_output *out, weir_error *err) {
    weir_arena *scratch = j->firing.base.env->scratch;
    member **const pairs[2] = {WEIR_RAW(scratch, member *, WEIR_BATCH_ROWS),
                               WEIR_RAW(scratch, member *, WEIR_BATCH_ROWS)};
    uint32_t count = 0;
    for (size_t i = 0; i < t->sides[LEFT].count; i++) {
        member *left = &t->sides[LEFT].items[i];
        for (uint32_t at = left->first_partner; at < left->partners_end; at++) {
            if (left->matched && is_filter(j->plan)) break;
            pairs[LEFT][count] = left;
            pairs[RIGHT][count++] = &t->sides[RIGHT].items[at];
            if (count < WEIR_BATCH_ROWS) continue;
            WEIR_TRY(join_pairs(j, pairs, count, out, err));
            count = 0;
        }
    }
    return count > 0 ? join_pairs(j, pairs, count, out, err) : WEIR_OK;
}

/* Emits, without partners, those of the side's first `end` rows that are `matched` or are not. */
static weir_status emit_alone(joiner *j, turn *t, uint32_t side, size_t end, bool matched,
                              weir_output *out, weir_error *err) {
    weir_env *env = j->firing.base.env;
    member **members[2] = {NULL, NULL};
    members[side] = WEIR_RAW(env->scratch, member *, WEIR_BATCH_ROWS);
    for (size_t at = 0; at < end;) {
        uint32_t count = 0;
        for (; at < end && count < WEIR_BATCH_ROWS; at++)
            if (t->sides[side].items[at].matched == matched)
                members[side][count++] = &t->sides[side].items[at];
        weir_arena_mark mark = weir_arena_here(env->scratch);
        weir_batch batch;
        WEIR_TRY(batch_of(j, members, count, &batch, err));
        batch.column_count = env->node->row_type->field_count;
        WEIR_TRY(weir_output_push(out, &batch, err));
        weir_arena_rewind(env->scratch, mark);
    }
    return WEIR_OK;
}

static void save_progress(joiner *j, const turn *t, weir_entry *root) {
    weir_keyed *state = j->firing.base.state;
    char name[NAME_BYTES];
    for (uint32_t side = LEFT; side <= RIGHT; side++)
        for (size_t i = t->firsts[side]; i < t->sides[side].count; i++) {
            const member *m = &t->sides[side].items[i];
            if (m->tag != RIGHT)
                weir_ordered_remove(state, root, name_of(m->tag, m->number, name));
            else if (m->matched && keeps_unmatched(j->plan, RIGHT))
                weir_ordered_put(state, root, name_of(MATCHED, m->number, name), weir_text_of(""));
        }
}

static weir_status fire(weir_firing *firing, int64_t end_ms, weir_entry **roots, uint32_t count,
                        weir_output *out, weir_error *err) {
    (void)end_ms;
    joiner *j = (joiner *)firing;
    turn t = {0};
    uint32_t done = 0;
    while (done < count && take_key(j, &t, roots[done])) done++;
    /* The right rows of a key that is not done may yet be matched. */
    size_t right_end = t.sides[RIGHT].count;
    while (done < count && right_end > t.firsts[RIGHT] &&
           t.sides[RIGHT].items[right_end - 1].tag == RIGHT)
        right_end--;

    WEIR_TRY(join_all_pairs(j, &t, out, err));
    bool semi = j->plan->kind == WEIR_JOIN_SEMI;
    if (semi || keeps_unmatched(j->plan, LEFT))
        WEIR_TRY(emit_alone(j, &t, LEFT, t.sides[LEFT].count, semi, out, err));
    if (keeps_unmatched(j->plan, RIGHT))
        WEIR_TRY(emit_alone(j, &t, RIGHT, right_end, false, out, err));
    if (done == count) return WEIR_OK;
    for (uint32_t i = 0; i < done; i++) weir_ordered_clear(firing->base.state, roots[i]);
    save_progress(j, &t, roots[done]);
    return WEIR_AGAIN;
}

static weir_status show(void *self, const weir_view *view, const weir_held *held, weir_output *out,
                        weir_error *err) {
    uint32_t side = view->part == side_names[LEFT] ? LEFT : RIGHT;
    weir_emitter emitter = weir_emitter_new(self, view->row_type, out, err);
    for (uint32_t i = 0; i < held->count; i++)
        if ((uint8_t)held->names[i].data[0] % NULL_KEY == side && held->values[i].size > 0)
            weir_emit(&emitter, WEIR_INSERT, held->values[i], 0);
    weir_emitter_flush(&emitter);
    return emitter.status;
}

static weir_status open_joiner(weir_env *env, void **self, weir_error *err) {
    const weir_window_join_plan *plan = env->node->config;
    weir_keyed_layout layout = {{{.ordered = true}}, 1};
    WEIR_TRY(weir_firing_open(env, sizeof(joiner), &layout, plan->windows, fire, self, err));
    joiner *j = *self;
    j->plan = plan;
    for (uint32_t side = LEFT; side <= RIGHT; side++)
        j->row_types[side] = weir_edge_type(&env->node->inputs.items[side]);
    if (plan->condition) j->condition = weir_evaluator_new(plan->condition, NULL, 0);
    return WEIR_OK;
}

static void close_joiner(void *self) {
    weir_evaluator_free(((joiner *)self)->condition);
    weir_stateful_close(self);
}

static const weir_operator_class join_class = {.name = "window join",
                                               .joins = true,
                                               .open = open_joiner,
                                               .process = process,
                                               .close = close_joiner,
                                               WEIR_FIRING_CALLBACKS};

static const weir_type *joined_type(weir_arena *arena, const weir_window_join_plan *plan,
                                    weir_node *const inputs[2]) {
    weir_fields fields = {0};
    for (uint32_t side = LEFT; side <= (is_filter(plan) ? LEFT : RIGHT); side++)
        for (uint32_t i = 0; i < inputs[side]->row_type->field_count; i++) {
            weir_field field = inputs[side]->row_type->fields[i];
            if (keeps_unmatched(plan, 1 - side))
                field.type = weir_type_with_not_null(arena, field.type, false);
            WEIR_ARENA_PUSH(arena, fields, field);
        }
    return weir_fields_type(arena, &fields);
}

weir_status weir_window_add_join(weir_graph *graph, weir_node *left, weir_node *right,
                                 const weir_window_join_plan *plan, weir_node **node,
                                 weir_error *err) {
    static const char *const kind_names[] = {"inner", "left", "right", "full", "semi", "anti"};
    weir_arena *arena = &graph->arena;
    weir_node *const inputs[2] = {left, right};
    weir_window_join_plan *config = weir_arena_copy(arena, plan, sizeof *plan);
    bool *null_safe = WEIR_NEW(arena, bool, plan->key_count + 2);
    if (plan->null_safe) memcpy(null_safe, plan->null_safe, plan->key_count * sizeof *null_safe);
    config->null_safe = null_safe;
    const char *shape = plan->condition ? "with a condition" : "on keys alone";
    for (uint32_t side = LEFT; side <= RIGHT; side++) {
        const weir_type *type = inputs[side]->row_type;
        WEIR_TRY(weir_window_check_attached(&plan->windows[side], type, "a window join", err));
        config->key_count = plan->key_count;
        config->keys[side] =
            weir_window_keys(arena, &plan->windows[side], plan->keys[side], &config->key_count);
        shape =
            weir_arena_format(arena, "%s, (%s) by (%s)", shape,
                              weir_columns_shape(arena, type, NULL, type->field_count),
                              weir_columns_shape(arena, type, plan->keys[side], plan->key_count));
    }
    *node = weir_keyed_node_add(graph, &join_class, config, joined_type(arena, plan, inputs), left,
                                config->keys[LEFT], config->key_count);
    weir_graph_connect(graph, *node,
                       (weir_edge){right, 0, WEIR_HASH, config->keys[RIGHT], config->key_count});
    for (uint32_t side = LEFT; side <= RIGHT; side++)
        weir_view_add(graph, *node,
                      (weir_view){side_names[side], inputs[side]->row_type, config->keys[side],
                                  config->key_count, .ordered = true, .show = show});
    const char *kind = kind_names[plan->kind];
    const char *keys =
        weir_columns_words(arena, left->row_type, config->keys[LEFT], config->key_count);
    weir_window_finish(graph, *node, plan->windows, plan->state_name,
                       weir_arena_format(arena, "%s, on %s", kind, keys),
                       weir_arena_format(arena, "%s, %s", kind, shape), false);
    return WEIR_OK;
}
