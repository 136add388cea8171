/* exprs.c: small questions that the planner asks about expressions over a relation. */
#include "operators/aggregate/function.h"
#include "operators/expr/function.h"
#include "sql/plan/plan.h"

const weir_expr *sql_column_of(sql_planner *p, const sql_rel *rel, uint32_t index) {
    return weir_expr_column(p->arena, index, rel->columns.items[index].type);
}

sql_exprs sql_columns_of(sql_planner *p, const sql_rel *rel, size_t count) {
    sql_exprs columns = {0};
    for (uint32_t i = 0; i < count; i++)
        WEIR_ARENA_PUSH(p->arena, columns, sql_column_of(p, rel, i));
    return columns;
}

sql_column sql_column_read(const sql_rel *rel, const weir_expr *expr) {
    if (expr->kind == WEIR_EXPR_COLUMN) return rel->columns.items[expr->index];
    bool is_proctime = weir_expr_is_call(expr, "PROCTIME");
    return (sql_column){.type = expr->type,
                        .role = is_proctime ? SQL_ROLE_PROCTIME : SQL_ROLE_PLAIN};
}

const weir_type *sql_row_type(sql_planner *p, const sql_rel *rel) {
    weir_field *fields = WEIR_NEW(p->arena, weir_field, rel->columns.count);
    for (size_t i = 0; i < rel->columns.count; i++)
        fields[i] = (weir_field){rel->columns.items[i].name, rel->columns.items[i].type};
    return weir_type_row(p->arena, fields, sql_width(rel));
}

const char *sql_expr_name(sql_planner *p, const sql_rel *rel, const weir_expr *expr) {
    const char *name = sql_column_read(rel, expr).name;
    return name ? name : weir_expr_sql(p->arena, expr, sql_row_type(p, rel));
}

uint32_t sql_exprs_find(const sql_exprs *exprs, const weir_expr *expr) {
    for (uint32_t i = 0; i < exprs->count; i++)
        if (weir_expr_equal(exprs->items[i], expr)) return i;
    return SQL_NO_COLUMN;
}

uint32_t sql_exprs_intern(sql_planner *p, sql_exprs *exprs, const weir_expr *expr) {
    uint32_t index = sql_exprs_find(exprs, expr);
    if (index != SQL_NO_COLUMN) return index;
    WEIR_ARENA_PUSH(p->arena, *exprs, expr);
    return (uint32_t)exprs->count - 1;
}

sql_exprs sql_conjuncts(sql_planner *p, const weir_expr *condition) {
    sql_exprs conjuncts = {0};
    if (!condition || weir_expr_is_true(condition)) return conjuncts;
    bool several = weir_expr_is_call(condition, "AND");
    for (uint32_t i = 0; i < (several ? condition->arg_count : 1); i++)
        WEIR_ARENA_PUSH(p->arena, conjuncts, several ? condition->args[i] : condition);
    return conjuncts;
}

const weir_expr *sql_all_of(sql_planner *p, sql_exprs conjuncts) {
    if (conjuncts.count <= 1) return conjuncts.count == 1 ? conjuncts.items[0] : NULL;
    /* By halves, because each AND copies the operands of those below it. */
    size_t half = conjuncts.count / 2;
    const weir_expr *first = sql_all_of(p, (sql_exprs){conjuncts.items, half, 0});
    p->steps += conjuncts.count / 16;
    return weir_expr_and(
        p->arena, first,
        sql_all_of(p, (sql_exprs){conjuncts.items + half, conjuncts.count - half, 0}));
}

bool sql_expr_reads(const weir_expr *expr, size_t first, size_t end) {
    if (expr->kind == WEIR_EXPR_COLUMN) return expr->index >= first && expr->index < end;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (sql_expr_reads(expr->args[i], first, end)) return true;
    return false;
}

bool sql_expr_reads_any(const weir_expr *expr, const bool *columns) {
    if (expr->kind == WEIR_EXPR_COLUMN) return columns[expr->index];
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (sql_expr_reads_any(expr->args[i], columns)) return true;
    return false;
}

bool sql_expr_varies(const weir_expr *expr) {
    if (!expr->deterministic) return true;
    if (expr->kind != WEIR_EXPR_CALL) return false;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (sql_expr_varies(expr->args[i])) return true;
    return expr->function->flags & WEIR_USERS_OWN;
}

bool sql_preserves_column(const weir_expr *expr, uint32_t column) {
    if (weir_expr_is_call(expr, "CAST")) {
        const weir_type *from = expr->args[0]->type, *to = expr->type;
        bool widens =
            (weir_type_is_integer(from) && weir_type_is_integer(to) && from->id <= to->id) ||
            (to->id == WEIR_VARCHAR && to->precision == WEIR_LENGTH_MAX &&
             (weir_type_is_string(from) || weir_type_is_integer(from))) ||
            (to->id == from->id && weir_type_is_timestamp(to) && from->precision <= to->precision);
        return widens && sql_preserves_column(expr->args[0], column);
    }
    return expr->kind == WEIR_EXPR_COLUMN && expr->index == column;
}

const weir_expr *sql_expr_shift(sql_planner *p, const weir_expr *expr, size_t first, int64_t by) {
    if (expr->kind == WEIR_EXPR_COLUMN && expr->index >= first)
        return weir_expr_column(p->arena, (uint32_t)(expr->index + by), expr->type);
    if (expr->arg_count == 0) return expr;
    const weir_expr **args = WEIR_NEW(p->arena, const weir_expr *, expr->arg_count);
    for (uint32_t i = 0; i < expr->arg_count; i++)
        args[i] = sql_expr_shift(p, expr->args[i], first, by);
    return weir_expr_with_args(p->arena, expr, args);
}

const weir_expr *sql_builtin(sql_planner *p, const char *name, const weir_expr *a,
                             const weir_expr *b) {
    const weir_expr_scope built_in = {.arena = p->arena, .zone = p->exprs.zone};
    const weir_expr *args[] = {a, b}, *call = NULL;
    return weir_expr_call(&built_in, name, args, b ? 2 : 1, &call, p->err) == WEIR_OK ? call : NULL;
}

const char *sql_call_text(sql_planner *p, const sql_rel *input, const sql_call *call) {
    weir_bytes text = {0};
    weir_bytes_printf(
        &text, "%s(%s%s", weir_aggregate_name(call->function), call->distinct ? "DISTINCT " : "",
        call->args.count == 0 && !weir_aggregate_needs_over(call->function) ? "*" : "");
    for (size_t i = 0; i < call->args.count; i++)
        weir_bytes_printf(&text, "%s%s", i > 0 ? ", " : "",
                          sql_expr_name(p, input, call->args.items[i]));
    weir_bytes_printf(&text, ")");
    /* A user's function may be rebuilt with another state, which must not take over the old one. */
    if (call->function->context)
        weir_bytes_printf(&text, " in %u bytes", call->function->kernel->bytes);
    if (call->filter)
        weir_bytes_printf(&text, " FILTER (WHERE %s)", sql_expr_name(p, input, call->filter));
    const char *copy = weir_arena_string(p->arena, weir_bytes_text(&text));
    weir_bytes_free(&text);
    return copy;
}
