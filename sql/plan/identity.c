/* identity.c: what the planner knows of a changing row: which of its values would come out
 * differently for its retraction, and which tell it from the other rows. */
#include "operators/expr/function.h"
#include "sql/plan/plan.h"

bool sql_expr_varies(const weir_expr *expr) {
    if (!expr->deterministic) return true;
    if (expr->kind != WEIR_EXPR_CALL) return false;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (sql_expr_varies(expr->args[i])) return true;
    return expr->function->flags & WEIR_USERS_OWN;
}

bool sql_scan_varies(const sql_rel *scan, uint32_t column) {
    const weir_expr *value = scan->values.items[column];
    return sql_expr_varies(value) ||
           sql_expr_reads(value, scan->table->table.row_type->field_count, SIZE_MAX);
}

static bool reads_any(const weir_expr *expr, const bool *columns) {
    if (expr->kind == WEIR_EXPR_COLUMN) return columns[expr->index];
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (reads_any(expr->args[i], columns)) return true;
    return false;
}

/* `known` has the answers so far by id, since relations are shared. */
static const bool *identity_of(sql_planner *p, const sql_rel *rel, const bool **known) {
    if (known[rel->id]) return known[rel->id];
    bool *identity = WEIR_NEW(p->arena, bool, rel->columns.count);
    known[rel->id] = identity;
    if (rel->keyed) {
        for (size_t k = 0; k < rel->key.count; k++) identity[rel->key.items[k]] = true;
    } else if (rel->kind == SQL_REL_SCAN) {
        for (uint32_t i = 0; rel->changelog != WEIR_APPENDS && i < sql_width(rel); i++)
            identity[i] =
                rel->values.items[i]->kind == WEIR_EXPR_COLUMN && !sql_scan_varies(rel, i);
    } else if (rel->kind == SQL_REL_PROJECT) {
        const bool *below = identity_of(p, rel->inputs.items[0].rel, known);
        for (size_t i = 0; i < rel->values.count; i++)
            identity[i] = !rel->values.items[i]->can_fail &&
                          !sql_expr_varies(rel->values.items[i]) &&
                          reads_any(rel->values.items[i], below);
    } else if (rel->kind == SQL_REL_UNION || sql_extends_input(rel)) {
        size_t first = 0;
        for (size_t k = 0; k < rel->inputs.count; k++) {
            const sql_rel *input = rel->inputs.items[k].rel;
            const bool *below = identity_of(p, input, known);
            for (size_t i = 0; i < input->columns.count && first + i < rel->columns.count; i++)
                identity[first + i] |= below[i];
            if (rel->kind == SQL_REL_JOIN) first += input->columns.count;
        }
        for (size_t i = sql_width(rel->inputs.items[0].rel);
             rel->kind == SQL_REL_UNNEST && i < rel->columns.count; i++)
            identity[i] = true;
    }
    return identity;
}

const bool *sql_identity_of(sql_planner *p, const sql_rel *rel) {
    const bool **known = weir_calloc(rel->id + 1, sizeof *known);
    const bool *identity = identity_of(p, rel, known);
    free(known);
    return identity;
}
