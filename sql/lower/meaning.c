/* meaning.c: works out what each relation's rows and columns mean, in terms of its sources.
 *   (1) A projection only says what its columns are, and a run of filters is one set of conditions.
 *       So it makes no difference how a query is cut into views and subqueries.
 *   (2) A column's meaning says how it is computed, not from which rows. Those are the relation's.
 *   (3) Only what can change a result goes into a step's digest. A TTL does not. */
#include "operators/aggregate/function.h"
#include "operators/expr/function.h"
#include "runtime/types/codec.h"
#include "sql/lower/lowering.h"

/* The numbers are stored, as part of digests. */
enum {
    LITERAL = 1,
    CALL,
    COLUMN,
    SIDE,
    KEY,
    AGGREGATE,
    RESULT,
    FILTER,
    UNION,
    BRANCH,
    STEP,
    FEED,
    TIME,
    SOURCE,
    STATE
};

static const weir_meaning *add(sql_lowering *l, uint64_t step, weir_meanings inputs,
                               bool unordered) {
    return weir_meaning_add(l->arena, &l->graph->meanings,
                            (weir_meaning){.step = step, .inputs = inputs, .unordered = unordered});
}

static void push(sql_lowering *l, weir_meanings *list, const weir_meaning *meaning) {
    if (meaning) WEIR_ARENA_PUSH(l->arena, *list, meaning);
}

static const weir_meaning *add_pair(sql_lowering *l, uint64_t step, const weir_meaning *a,
                                    const weir_meaning *b) {
    weir_meanings inputs = {0};
    push(l, &inputs, a);
    push(l, &inputs, b);
    return add(l, step, inputs, false);
}

uint64_t sql_digest_type(uint64_t digest, const weir_type *type, bool with_names) {
    digest = weir_digest(weir_digest(digest, type->id),
                         (uint64_t)type->precision << 8 ^ (uint64_t)type->scale);
    if (type->element) digest = sql_digest_type(digest, type->element, with_names);
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (with_names && type->fields[i].name)
            digest = weir_digest_string(digest, type->fields[i].name);
        digest = sql_digest_type(digest, type->fields[i].type, with_names);
    }
    return digest;
}

static bool has_instants(const weir_type *type) {
    bool has = type->id == WEIR_TIMESTAMP_LTZ || (type->element && has_instants(type->element));
    for (uint32_t i = 0; i < type->field_count; i++) has |= has_instants(type->fields[i].type);
    return has;
}

static bool may_use_zone(const weir_expr *call) {
    bool may = has_instants(call->type) || weir_expr_is_call(call, "UNIX_TIMESTAMP") ||
               weir_expr_is_call(call, "FROM_UNIXTIME") || (call->function->flags & WEIR_VOLATILE);
    for (uint32_t i = 0; i < call->arg_count; i++) may |= has_instants(call->args[i]->type);
    return may;
}

static uint64_t digest_zone(uint64_t digest, const weir_zone *zone) {
    return zone ? weir_digest_string(digest, weir_zone_name(zone)) : digest;
}

/* Of the expression's own node, without its arguments. */
static uint64_t step_of(sql_lowering *l, const weir_expr *expr) {
    if (expr->kind == WEIR_EXPR_LITERAL) {
        weir_text value = *weir_rows_encode(l->arena, &expr->value, NULL, 1, 1);
        return weir_digest(sql_digest_type(LITERAL, expr->type, false), weir_hash(value));
    }
    uint64_t step =
        weir_digest_string(sql_digest_type(CALL, expr->type, false), expr->function->name);
    return digest_zone(weir_digest(step, expr->index), may_use_zone(expr) ? expr->zone : NULL);
}

static const weir_meaning *mean(sql_lowering *l, const weir_expr *expr,
                                const weir_meaning *const *columns) {
    if (!expr) return NULL;
    if (expr->kind == WEIR_EXPR_COLUMN) return columns[expr->index];
    weir_meanings args = {0};
    for (uint32_t i = 0; i < expr->arg_count; i++) push(l, &args, mean(l, expr->args[i], columns));
    bool commutes = weir_expr_is_call(expr, "AND") || weir_expr_is_call(expr, "OR") ||
                    weir_expr_is_call(expr, "=");
    return add(l, step_of(l, expr), args, commutes);
}

static void push_all(sql_lowering *l, weir_meanings *list, const sql_exprs *exprs,
                     const weir_meaning *const *columns) {
    for (size_t i = 0; i < exprs->count; i++) push(l, list, mean(l, exprs->items[i], columns));
}

static sql_meaning *meaning_of(sql_lowering *l, const sql_rel *rel) {
    return &l->rels[rel->id].meaning;
}

const weir_meaning *sql_mean_feed(const sql_feed *feed) {
    sql_lowering *l = feed->lowering;
    const sql_meaning *input = meaning_of(l, feed->rel);
    weir_meanings inputs = {0};
    push(l, &inputs, input->rows);
    push_all(l, &inputs, &feed->values, input->columns);
    return add(l, FEED, inputs, false);
}

static const weir_meaning *mean_call(sql_lowering *l, const sql_call *call,
                                     const weir_meaning *const *columns) {
    uint64_t step = weir_digest_string(sql_digest_type(AGGREGATE, call->type, false),
                                       weir_aggregate_name(call->function));
    step = weir_digest(step, (uint64_t)call->distinct | (uint64_t)call->ignore_nulls << 1 |
                                 (uint64_t)(call->filter != NULL) << 2);
    /* A user's function may be rebuilt with another state, which must not take over the old one. */
    if (call->function->context) step = weir_digest(step, call->function->kernel->bytes);
    weir_meanings inputs = {0};
    push_all(l, &inputs, &call->args, columns);
    push(l, &inputs, mean(l, call->filter, columns));
    return add(l, step, inputs, false);
}

/* Sources */

static uint64_t digest_expr(sql_lowering *l, uint64_t digest, const weir_expr *expr,
                            const weir_type *row_type) {
    if (expr->kind == WEIR_EXPR_COLUMN) {
        const weir_field *field = &row_type->fields[expr->index];
        return sql_digest_type(weir_digest_string(digest, field->name), field->type, true);
    }
    digest = weir_digest(digest, step_of(l, expr));
    for (uint32_t i = 0; i < expr->arg_count; i++)
        digest = digest_expr(l, digest, expr->args[i], row_type);
    return digest;
}

static const weir_meaning *mean_source(sql_lowering *l, weir_node *source) {
    source->traits.meaning = weir_meaning_add(l->arena, &l->graph->meanings,
                                              (weir_meaning){.step = SOURCE, .source = source});
    return source->traits.meaning;
}

void sql_mean_scan(sql_lowering *l, const sql_rel *rel, weir_node *source) {
    sql_meaning *own = meaning_of(l, rel);
    const weir_type *raw = rel->table->raw_type;
    own->rows = mean_source(l, source);
    const weir_meaning **stored = WEIR_NEW(l->arena, const weir_meaning *, raw->field_count);
    for (uint32_t i = 0; i < raw->field_count; i++) {
        uint64_t step = weir_digest(COLUMN, i >= rel->table->table.row_type->field_count);
        step = sql_digest_type(weir_digest_string(step, raw->fields[i].name), raw->fields[i].type,
                               true);
        stored[i] = add_pair(l, step, own->rows, NULL);
    }
    own->columns = WEIR_NEW(l->arena, const weir_meaning *, rel->columns.count);
    const weir_meaning *rowtime = NULL;
    for (size_t i = 0; i < rel->values.count; i++) {
        own->columns[i] = mean(l, rel->values.items[i], stored);
        if (rel->columns.items[i].role != SQL_ROLE_ROWTIME) continue;
        rowtime = own->columns[i];
        source->traits.clock = digest_expr(l, TIME, rel->values.items[i], raw);
    }
    if (rel->watermark)
        own->time = add_pair(l, TIME, rowtime, mean(l, rel->watermark, own->columns));
}

void sql_mean_values(sql_lowering *l, const sql_rel *rel, weir_node *source) {
    sql_meaning *own = meaning_of(l, rel);
    uint64_t digest = rel->columns.count;
    for (size_t i = 0; i < rel->values.count; i++)
        digest = digest_expr(l, digest, rel->values.items[i], NULL);
    source->traits.source.decoding = digest;
    own->rows = mean_source(l, source);
    own->columns = WEIR_NEW(l->arena, const weir_meaning *, rel->columns.count);
    for (size_t i = 0; i < rel->columns.count; i++)
        own->columns[i] = add_pair(l, weir_digest(COLUMN, i), own->rows, NULL);
}

/* Steps */

/* Of all that says what a step does, apart from its expressions and its calls. */
static uint64_t digest_step(const sql_rel *rel) {
    const weir_window_emit *emit = &rel->settings->emit;
    bool fires = rel->kind == SQL_REL_AGGREGATE && rel->inputs.items[0].window;
    const int64_t parameters[] = {rel->kind,
                                  sql_is_batch(rel),
                                  rel->frame.by_rows,
                                  rel->frame.from,
                                  rel->frame.to,
                                  rel->first,
                                  rel->last,
                                  rel->deduplicates,
                                  rel->in_time_order,
                                  rel->ordinality,
                                  rel->join,
                                  rel->method,
                                  rel->lower_ms,
                                  rel->upper_ms,
                                  fires && emit->early,
                                  fires && emit->late,
                                  fires ? emit->lateness_ms : 0};
    uint64_t digest =
        weir_digest(STEP, weir_hash((weir_text){(const char *)parameters, sizeof parameters}));
    for (size_t i = 0; i < rel->inputs.count; i++) {
        const sql_input *input = &rel->inputs.items[i];
        const weir_window *window = input->window;
        digest = weir_digest(weir_digest(digest, input->keys.count),
                             input->rel->changelog != WEIR_APPENDS);
        for (size_t k = 0; k < input->keys.count; k++)
            digest = sql_digest_type(digest, input->keys.items[k]->type, false);
        if (!window) continue;
        const int64_t shape[] = {window->kind,        window->size_ms,         window->step_ms,
                                 window->offset_ms,   window->processing_time, window->local,
                                 input->start != NULL};
        digest = weir_digest(digest, weir_hash((weir_text){(const char *)shape, sizeof shape}));
        digest = digest_zone(digest, window->local ? window->zone : NULL);
    }
    for (size_t i = 0; i < rel->frame.order.count; i++) {
        const sql_sort_key *key = &rel->frame.order.items[i];
        digest = weir_digest(digest, (uint64_t)key->descending << 1 | key->nulls_last);
    }
    for (size_t i = 0; i < rel->grouping.sets.count; i++)
        digest = weir_digest(digest, rel->grouping.sets.items[i]);
    for (size_t i = 0; i < rel->null_safe.count; i++)
        digest = weir_digest(digest, rel->null_safe.items[i]);
    return digest;
}

/* The columns of a join's two inputs, end to end. */
static const weir_meaning **mean_sides(sql_lowering *l, const sql_rel *rel) {
    weir_meanings both = {0};
    for (size_t side = 0; side < 2; side++) {
        const sql_rel *input = rel->inputs.items[side].rel;
        for (size_t i = 0; i < input->columns.count; i++)
            WEIR_ARENA_PUSH(
                l->arena, both,
                add_pair(l, weir_digest(SIDE, side), meaning_of(l, input)->columns[i], NULL));
    }
    return both.items;
}

static void mean_rows(sql_lowering *l, const sql_rel *rel, const weir_meaning *const *columns) {
    sql_meaning *own = meaning_of(l, rel);
    weir_meanings inputs = {0};
    for (size_t i = 0; i < rel->inputs.count; i++) {
        const sql_input *input = &rel->inputs.items[i];
        const sql_meaning *below = meaning_of(l, input->rel);
        push(l, &inputs, below->rows);
        push_all(l, &inputs, &input->keys, below->columns);
        push(l, &inputs, mean(l, input->time, below->columns));
        push(l, &inputs, mean(l, input->start, below->columns));
    }
    for (size_t i = 0; i < rel->frame.order.count; i++)
        push(l, &inputs, mean(l, rel->frame.order.items[i].value, columns));
    push_all(l, &inputs, &rel->values, columns);
    push(l, &inputs, mean(l, rel->residual, columns));
    if (sql_traits_of_step(rel).timed) push(l, &inputs, own->time);
    own->rows = add(l, digest_step(rel), inputs, false);
}

static void mean_step(sql_lowering *l, const sql_rel *rel) {
    sql_meaning *own = meaning_of(l, rel);
    const sql_rel *input = rel->inputs.items[0].rel;
    bool joins = rel->kind == SQL_REL_JOIN;
    const weir_meaning **below = joins ? mean_sides(l, rel) : meaning_of(l, input)->columns;
    mean_rows(l, rel, below);
    size_t next = 0, passed = joins                    ? rel->columns.count
                              : sql_extends_input(rel) ? input->columns.count
                                                       : 0;
    for (; next < WEIR_MIN(passed, rel->columns.count); next++) own->columns[next] = below[next];
    for (size_t i = 0; i < rel->grouping.keys.count; i++, next++)
        own->columns[next] = add_pair(l, weir_digest(KEY, i), own->rows, NULL);
    for (size_t i = 0; i < rel->grouping.calls.count; i++) {
        const weir_meaning *call = mean_call(l, &rel->grouping.calls.items[i], below);
        WEIR_ARENA_PUSH(l->arena, own->calls, call);
        own->columns[next++] = add_pair(l, RESULT, own->rows, call);
    }
    for (size_t added = 0; next < rel->columns.count; next++, added++)
        own->columns[next] = add_pair(l, weir_digest(RESULT, added), own->rows, NULL);
}

/* (1) */
static void mean_filter(sql_lowering *l, const sql_rel *rel) {
    sql_meaning *own = meaning_of(l, rel);
    const sql_meaning *below = meaning_of(l, rel->inputs.items[0].rel);
    weir_meanings inputs = {0};
    for (size_t i = 0; below->rows->step == FILTER && i < below->rows->inputs.count; i++)
        push(l, &inputs, below->rows->inputs.items[i]);
    if (below->rows->step != FILTER) push(l, &inputs, below->rows);
    sql_exprs conditions = sql_conjuncts(l->planner, rel->condition);
    push_all(l, &inputs, &conditions, below->columns);
    own->rows = add(l, FILTER, inputs, true);
    own->columns = below->columns;
}

static void mean_union(sql_lowering *l, const sql_rel *rel) {
    sql_meaning *own = meaning_of(l, rel);
    const bool *needed = l->rels[rel->id].needed;
    weir_meanings branches = {0};
    for (size_t i = 0; i < rel->inputs.count; i++) {
        sql_feed feed = sql_feed_of(l, rel->inputs.items[i].rel, needed);
        push(l, &branches, sql_mean_feed(&feed));
    }
    own->rows = add(l, UNION, branches, true);
    for (size_t i = 0, place = 0; i < rel->columns.count; i++)
        if (needed[i]) own->columns[i] = add_pair(l, weir_digest(BRANCH, place++), own->rows, NULL);
}

void sql_mean_relation(sql_lowering *l, const sql_rel *rel) {
    if (rel->inputs.count == 0) return; /* It needs its source, and is done once that is made. */
    sql_meaning *own = meaning_of(l, rel);
    const sql_meaning *below = meaning_of(l, rel->inputs.items[0].rel);
    weir_meanings times = {0};
    for (size_t i = 0; i < rel->inputs.count; i++)
        push(l, &times, meaning_of(l, rel->inputs.items[i].rel)->time);
    own->time = rel->inputs.count == 1 ? below->time : add(l, TIME, times, true);
    own->columns = WEIR_NEW(l->arena, const weir_meaning *, rel->columns.count);
    if (rel->kind == SQL_REL_PROJECT) {
        own->rows = below->rows;
        for (size_t i = 0; i < rel->values.count; i++)
            if (l->rels[rel->id].needed[i])
                own->columns[i] = mean(l, rel->values.items[i], below->columns);
    } else if (rel->kind == SQL_REL_FILTER) {
        mean_filter(l, rel);
    } else if (rel->kind == SQL_REL_UNION) {
        mean_union(l, rel);
    } else {
        mean_step(l, rel);
    }
}

/* States and outputs */

const weir_meaning *sql_mean_node(sql_lowering *l, const weir_node *node) {
    for (size_t i = l->feeds.count; i-- > 0;)
        if (l->feeds.items[i].node == node) return l->feeds.items[i].meaning;
    /* Further inputs of a step before a sink only hurry its deletes. */
    bool unites = node->operator_class == &weir_union_operator;
    if (!unites && (node->inputs.count == 1 || l->step->kind == SQL_REL_SINK))
        return sql_mean_node(l, node->inputs.items[0].from);
    weir_meanings inputs = {0};
    for (size_t i = 0; i < node->inputs.count; i++)
        push(l, &inputs, sql_mean_node(l, node->inputs.items[i].from));
    return add(l, FEED, inputs, unites);
}

/* The types and keys of what a node is sent and emits. */
static uint64_t digest_edges(uint64_t digest, const weir_node *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        const weir_edge *edge = &node->inputs.items[i];
        digest = sql_digest_type(digest, weir_edge_type(edge), false);
    }
    return sql_digest_type(digest, node->row_type, false);
}

/* An aggregation's state is only its keys and calls, whatever else it is fed. */
static void mean_aggregation(sql_lowering *l, weir_node *node, uint64_t layout) {
    const sql_meaning *own = meaning_of(l, l->step);
    weir_meanings inputs = {0};
    push(l, &inputs, own->rows);
    if (node->state_members.count > 0) node->traits.members = own->calls;
    for (size_t i = 0; node->state_members.count == 0 && i < own->calls.count; i++) {
        const sql_call *call = &l->step->grouping.calls.items[i];
        layout = weir_digest(layout, own->calls.items[i]->step);
        for (size_t k = 0; k < call->args.count; k++)
            layout = sql_digest_type(layout, call->args.items[k]->type, false);
        push(l, &inputs, own->calls.items[i]);
    }
    node->traits.meaning = add(l, layout, inputs, false);
}

void sql_mean_state(sql_lowering *l, weir_node *node, bool is_own) {
    const sql_rel *rel = l->step;
    const sql_meaning *own = meaning_of(l, rel);
    uint64_t layout = weir_digest_string(STATE, node->operator_class->name);
    if (is_own && rel->kind != SQL_REL_SINK) layout = weir_digest(layout, digest_step(rel));
    if (is_own && rel->kind == SQL_REL_AGGREGATE) {
        mean_aggregation(l, node, layout);
        return;
    }
    weir_meanings inputs = {0};
    push(l, &inputs, own->rows);
    for (size_t i = 0; i < own->calls.count; i++) {
        layout = weir_digest(layout, own->calls.items[i]->step);
        push(l, &inputs, own->calls.items[i]);
    }
    const weir_edge *first = &node->inputs.items[0];
    for (uint32_t i = 0; (!is_own || rel->kind == SQL_REL_SINK) && i < first->key_count; i++)
        layout = weir_digest(layout, first->keys[i]);
    size_t input_count = rel->kind == SQL_REL_SINK ? 1 : node->inputs.count;
    for (size_t i = 0; i < input_count; i++)
        push(l, &inputs, sql_mean_node(l, node->inputs.items[i].from));
    node->traits.meaning = add(l, digest_edges(layout, node), inputs, false);
}
