/* windows.c: plans windows and aggregations. An aggregation whose keys hold both bounds of a window
 * is a window aggregate. Where it can, it assigns the windows itself, so that a row is folded into
 * one slice and never copied for each window that it is in. */
#include "sql/plan/plan.h"

static const weir_type *time_type(sql_planner *p, const weir_window *window) {
    const weir_type *type = weir_type_of(window->local ? WEIR_TIMESTAMP_LTZ : WEIR_TIMESTAMP);
    return weir_type_with_not_null(p->arena, type, true);
}

sql_rel *sql_window(sql_planner *p, const char *at, sql_input input) {
    const weir_window *window = input.window;
    sql_rel *rel = sql_rel_new(p, SQL_REL_WINDOW, at, input.rel);
    rel->inputs.items[0] = input;
    for (size_t i = 0; i < rel->columns.count; i++) {
        sql_column *column = &rel->columns.items[i];
        if (!sql_is_time(*column)) column->role = SQL_ROLE_PLAIN;
        column->window = NULL; /* A cascade: only the newest window counts. */
    }
    if (window->kind == WEIR_WINDOW_SESSION) sql_forget_times(rel, false);

    const weir_type *bound = weir_type_with_not_null(p->arena, weir_type_of(WEIR_TIMESTAMP), true);
    const sql_column added[] = {
        {"window_start", bound, SQL_ROLE_WINDOW_START, window},
        {"window_end", bound, SQL_ROLE_WINDOW_END, window},
        {"window_time", time_type(p, window),
         window->processing_time ? SQL_ROLE_PROCTIME : SQL_ROLE_ROWTIME, window},
    };
    for (size_t i = 0; i < WEIR_COUNT(added); i++)
        WEIR_ARENA_PUSH(p->arena, rel->columns, added[i]);
    return rel;
}

static const weir_expr *find_bound(const sql_input *input, sql_role role, const weir_window *of) {
    for (size_t i = 0; i < input->keys.count; i++) {
        sql_column column = sql_column_read(input->rel, input->keys.items[i]);
        if (column.role == role && (!of || column.window == of)) return input->keys.items[i];
    }
    return NULL;
}

bool sql_attach_window(sql_planner *p, sql_input *input) {
    const weir_expr *start = find_bound(input, SQL_ROLE_WINDOW_START, NULL);
    if (!start) return false;
    const weir_window *window = sql_column_read(input->rel, start).window;
    const weir_expr *end = find_bound(input, SQL_ROLE_WINDOW_END, window);
    if (!end) return false;

    sql_exprs others = {0};
    for (size_t i = 0; i < input->keys.count; i++)
        if (sql_column_read(input->rel, input->keys.items[i]).window != window)
            WEIR_ARENA_PUSH(p->arena, others, input->keys.items[i]);
    *input = (sql_input){input->rel, others, window, NULL, start, end, input->ttl_ms};
    return true;
}

/* Rewrites expressions over a chain of projections and filters as ones over the step below it. */
typedef struct {
    sql_planner *planner;
    sql_rel *top, *window;
    bool failed;
} descent;

static const weir_expr *descend(descent *d, const sql_rel *from, const weir_expr *expr) {
    for (; expr && !d->failed && from != d->window; from = from->inputs.items[0].rel) {
        if (from->kind != SQL_REL_PROJECT) continue;
        expr = weir_expr_substitute(d->planner->arena, expr, from->values.items);
        d->failed = !expr || !expr->deterministic;
    }
    if (expr && sql_expr_reads(expr, sql_width(d->window->inputs.items[0].rel), SIZE_MAX))
        d->failed = true;
    return expr;
}

static sql_exprs descend_all(descent *d, const sql_exprs *exprs) {
    sql_exprs below = {0};
    for (size_t i = 0; i < exprs->count; i++)
        WEIR_ARENA_PUSH(d->planner->arena, below, descend(d, d->top, exprs->items[i]));
    return below;
}

static bool holds_all(const sql_exprs *exprs, const sql_exprs *wanted) {
    for (size_t i = 0; i < wanted->count; i++)
        if (sql_exprs_find(exprs, wanted->items[i]) == SQL_NO_COLUMN) return false;
    return true;
}

static sql_rel *below_projections(sql_rel *rel) {
    while (rel->kind == SQL_REL_PROJECT || rel->kind == SQL_REL_FILTER)
        rel = rel->inputs.items[0].rel;
    return rel;
}

/* Makes the aggregation read the window step's input, if nothing but its keys reads the window. */
static void absorb_window(sql_planner *p, sql_input *input, sql_grouping *grouping) {
    descent d = {p, input->rel, below_projections(input->rel), false};
    if (d.window->kind != SQL_REL_WINDOW) return;
    sql_input absorbed = d.window->inputs.items[0];
    const sql_exprs session_keys = absorbed.keys;

    const weir_expr *condition = NULL;
    for (const sql_rel *rel = d.top; rel != d.window; rel = rel->inputs.items[0].rel) {
        const weir_expr *below = descend(&d, rel, rel->condition);
        if (!d.failed) condition = weir_expr_and(p->arena, below, condition);
    }
    absorbed.keys = descend_all(&d, &input->keys);
    sql_calls calls = {0};
    for (size_t i = 0; i < grouping->calls.count; i++) {
        sql_call call = grouping->calls.items[i];
        call.args = descend_all(&d, &call.args);
        call.filter = descend(&d, d.top, call.filter);
        WEIR_ARENA_PUSH(p->arena, calls, call);
    }
    if (d.failed) return;
    if (absorbed.window->kind == WEIR_WINDOW_SESSION &&
        (grouping->sets.count > 0 || !holds_all(&absorbed.keys, &session_keys) ||
         !holds_all(&session_keys, &absorbed.keys)))
        return;
    absorbed.rel = sql_filter(p, absorbed.rel, condition);
    *input = absorbed;
    grouping->calls = calls;
}

static bool in_every_set(const sql_grouping *grouping, size_t key) {
    for (size_t i = 0; i < grouping->sets.count; i++)
        if (!(grouping->sets.items[i] >> key & 1)) return false;
    return true;
}

static weir_changelog changelog_of(const sql_planner *p, const sql_input *input,
                                   const sql_grouping *grouping) {
    if (p->settings->mode == SQL_BATCH) return WEIR_APPENDS;
    if (input->window)
        return weir_window_emit_updates(&p->settings->emit) ? WEIR_RETRACTS : WEIR_APPENDS;
    return grouping->calls.count == 0 ? input->rel->changelog : WEIR_RETRACTS;
}

sql_rel *sql_aggregate(sql_planner *p, const char *at, sql_rel *from, sql_grouping grouping) {
    sql_input input = {.rel = from, .keys = grouping.keys, .ttl_ms = grouping.ttl_ms};
    bool windowed = true;
    for (size_t i = 0; i < grouping.keys.count; i++)
        if (sql_column_read(from, grouping.keys.items[i]).window && !in_every_set(&grouping, i))
            windowed = false;
    if (windowed && sql_attach_window(p, &input)) absorb_window(p, &input, &grouping);

    sql_rel *rel = sql_rel_new(p, SQL_REL_AGGREGATE, at, input.rel);
    rel->inputs.items[0] = input;
    rel->grouping = grouping;
    rel->changelog = changelog_of(p, &input, &grouping);
    rel->keyed = true;
    for (uint32_t i = 0; i < grouping.keys.count; i++) {
        sql_column column = sql_column_read(from, grouping.keys.items[i]);
        if (!input.window || column.window != input.window)
            column = (sql_column){.name = sql_expr_name(p, from, grouping.keys.items[i]),
                                  .type = column.type};
        if (!in_every_set(&grouping, i))
            column.type = weir_type_with_not_null(p->arena, column.type, false);
        WEIR_ARENA_PUSH(p->arena, rel->columns, column);
        if (!sql_is_time(column)) WEIR_ARENA_PUSH(p->arena, rel->key, i);
    }
    for (size_t i = 0; i < grouping.calls.count; i++)
        sql_add_column(p, rel, NULL, grouping.calls.items[i].type);
    if (grouping.sets.count > 0) {
        WEIR_ARENA_PUSH(p->arena, rel->key, sql_width(rel));
        sql_add_column(p, rel, NULL, weir_type_of(WEIR_BIGINT));
    }
    return rel;
}

sql_rel *sql_distinct(sql_planner *p, const char *at, sql_rel *input) {
    sql_grouping all = {.keys = sql_columns_of(p, input, input->columns.count),
                        .ttl_ms = p->settings->ttl_ms};
    return sql_aggregate(p, at, input, all);
}
