/* filter.c: moves a condition down to the step that needs to know of it. A join learns its keys
 * and time bounds that way, and ROW_NUMBER() learns that only the first few places matter. */
#include "sql/plan/plan.h"
#include "sql/sql.h"

static bool is_ranking(const sql_rel *rel) {
    return rel->kind == SQL_REL_OVER && rel->grouping.calls.count == 1 &&
           rel->grouping.calls.items[0].function == weir_aggregate_find("ROW_NUMBER");
}

/* Whether there is a join or a ranking below, with only deterministic steps in between. */
static bool has_taker(const sql_rel *rel) {
    for (;; rel = rel->inputs.items[0].rel) {
        if (rel->kind == SQL_REL_JOIN || is_ranking(rel)) return true;
        if (rel->kind != SQL_REL_PROJECT && rel->kind != SQL_REL_FILTER) return false;
        for (size_t i = 0; i < rel->values.count; i++)
            if (!rel->values.items[i]->deterministic &&
                !weir_expr_is_call(rel->values.items[i], "PROCTIME"))
                return false;
    }
}

static const weir_expr *without_cast(const weir_expr *expr) {
    return weir_expr_is_call(expr, "CAST") && weir_type_is_integer(expr->type) ? expr->args[0]
                                                                               : expr;
}

/* Narrows the places if the condition compares column `place` with a whole number. */
static bool narrow_places(const weir_expr *condition, uint32_t place, int64_t *first,
                          int64_t *last) {
    static const struct {
        const char *name;
        bool bounds_first, bounds_last;
        int strict;
    } comparisons[] = {{"=", true, true, 0},
                       {"<=", false, true, 0},
                       {"<", false, true, 1},
                       {">=", true, false, 0},
                       {">", true, false, 1}};
    for (size_t i = 0; i < WEIR_COUNT(comparisons); i++) {
        if (!weir_expr_is_call(condition, comparisons[i].name)) continue;
        bool mirrored = condition->args[0]->kind == WEIR_EXPR_LITERAL;
        const weir_expr *column = without_cast(condition->args[mirrored]);
        const weir_expr *bound = condition->args[!mirrored];
        if (column->kind != WEIR_EXPR_COLUMN || column->index != place ||
            bound->kind != WEIR_EXPR_LITERAL || !weir_type_is_integer(bound->type) ||
            weir_expr_is_null(bound) || bound->value.i64[0] < 0 || bound->value.i64[0] == INT64_MAX)
            return false;
        if (mirrored ? comparisons[i].bounds_last : comparisons[i].bounds_first)
            *first = WEIR_MAX(*first, bound->value.i64[0] + comparisons[i].strict);
        if (mirrored ? comparisons[i].bounds_first : comparisons[i].bounds_last)
            *last = WEIR_MIN(*last, bound->value.i64[0] - comparisons[i].strict);
        return true;
    }
    return false;
}

static sql_rel *filter_ranking(sql_planner *p, sql_rel *over, const weir_expr **condition) {
    int64_t first = 1, last = INT64_MAX;
    sql_exprs rest = {0}, conjuncts = sql_conjuncts(p, *condition);
    for (size_t i = 0; i < conjuncts.count; i++)
        if (!narrow_places(conjuncts.items[i], sql_width(over) - 1, &first, &last))
            WEIR_ARENA_PUSH(p->arena, rest, conjuncts.items[i]);
    if (last == INT64_MAX) return over;
    /* An empty range still needs a ranking that can run; the condition then drops all of it. */
    if (first <= last) *condition = sql_all_of(p, rest);
    return sql_rank(p, over->at, over->inputs.items[0].rel, over->frame, first <= last ? first : 1,
                    WEIR_MAX(last, 1));
}

static sql_rel *filter_projection(sql_planner *p, sql_rel *project, const weir_expr **condition) {
    const weir_expr *below = weir_expr_substitute(p->arena, *condition, project->values.items);
    if (!below) return project;
    *condition = NULL;
    const char **names = WEIR_NEW(p->arena, const char *, project->columns.count);
    for (size_t i = 0; i < project->columns.count; i++) names[i] = project->columns.items[i].name;
    return sql_project(p, sql_filter(p, project->inputs.items[0].rel, below), project->values,
                       names);
}

sql_rel *sql_filter(sql_planner *p, sql_rel *input, const weir_expr *condition) {
    if (!condition || weir_expr_is_true(condition)) return input;
    /* Shared inputs can double the work at each join, so stop once the script is too large. */
    if (p->steps <= WEIR_SQL_STEPS_MAX && has_taker(input)) {
        if (input->kind == SQL_REL_FILTER)
            return sql_filter(p, input->inputs.items[0].rel,
                              weir_expr_and(p->arena, input->condition, condition));
        input = input->kind == SQL_REL_PROJECT ? filter_projection(p, input, &condition)
                : input->kind == SQL_REL_JOIN  ? sql_filter_join(p, input, &condition)
                                               : filter_ranking(p, input, &condition);
        if (!condition) return input;
    }
    sql_rel *rel = sql_rel_new(p, SQL_REL_FILTER, input->at, input);
    rel->condition = condition;
    rel->keyed = input->keyed;
    rel->key = input->key;
    return rel;
}
