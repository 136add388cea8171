/* prune.c: works out, from the sinks back, which columns of each relation anything reads. What a
 * scan is not asked for, its decoder skips.
 *   (1) An aggregation keeps all of its calls, so its state does not depend on what follows. */
#include "sql/lower/lowering.h"

static void mark(const weir_expr *expr, bool *needed) {
    if (expr) weir_expr_mark_columns(expr, needed);
}

static void mark_all(const sql_exprs *exprs, bool *needed) {
    for (size_t i = 0; i < exprs->count; i++) mark(exprs->items[i], needed);
}

static bool *needs_of(sql_lowering *l, const sql_rel *rel) {
    sql_lowered *lowered = &l->rels[rel->id];
    if (!lowered->needed) lowered->needed = WEIR_NEW(l->arena, bool, rel->columns.count);
    return lowered->needed;
}

static void pass_down(const bool *needed, size_t count, bool *below) {
    for (size_t i = 0; i < count; i++) below[i] |= needed[i];
}

static void prune_join(sql_lowering *l, const sql_rel *rel, const bool *needed) {
    const sql_rel *left = rel->inputs.items[0].rel, *right = rel->inputs.items[1].rel;
    bool *both = WEIR_NEW(l->arena, bool, left->columns.count + right->columns.count);
    pass_down(needed, rel->columns.count, both);
    mark(rel->residual, both);
    pass_down(both, left->columns.count, needs_of(l, left));
    pass_down(both + left->columns.count, right->columns.count, needs_of(l, right));
}

/* What a step reads of one input, apart from the columns that it passes along. */
static void mark_reads(const sql_rel *rel, const sql_input *input, bool *below) {
    mark_all(&input->keys, below);
    mark(input->time, below);
    mark(input->start, below);
    mark(input->end, below);
    for (size_t i = 0; i < rel->grouping.calls.count; i++) {
        mark_all(&rel->grouping.calls.items[i].args, below);
        mark(rel->grouping.calls.items[i].filter, below);
    }
    for (size_t i = 0; i < rel->frame.order.count; i++)
        mark(rel->frame.order.items[i].value, below);
    if (rel->kind == SQL_REL_FILTER) mark(rel->condition, below);
    if (rel->kind == SQL_REL_UNNEST) mark_all(&rel->values, below);
}

static bool needs_before(const sql_lowering *l, const sql_rel *rel, const sql_rel *input) {
    if (rel->kind == SQL_REL_PROJECT) return l->rels[rel->id].needs_before;
    if (rel->kind != SQL_REL_SINK || !rel->table) return true;
    const weir_table *table = &rel->table->table;
    return rel->table->traits.changelog != WEIR_UPSERTS ||
           rel->settings->materialize == SQL_MATERIALIZE_FORCE ||
           input->key.count != table->primary_key_count ||
           !sql_key_within(input, table->primary_key, table->primary_key_count);
}

static void prune(sql_lowering *l, const sql_rel *rel) {
    bool *needed = needs_of(l, rel);
    if (rel->watermark) {
        mark(rel->watermark, needed);
        for (size_t i = 0; i < rel->columns.count; i++)
            needed[i] |= rel->columns.items[i].role == SQL_ROLE_ROWTIME;
    }
    if (rel->kind == SQL_REL_JOIN) prune_join(l, rel, needed);
    for (size_t k = 0; k < rel->inputs.count; k++) {
        const sql_input *input = &rel->inputs.items[k];
        bool *below = needs_of(l, input->rel);
        size_t width = input->rel->columns.count;
        l->rels[input->rel->id].readers++;
        l->rels[input->rel->id].needs_before |= needs_before(l, rel, input->rel);
        mark_reads(rel, input, below);
        if (rel->kind == SQL_REL_SINK) {
            memset(below, true, width);
        } else if (rel->kind == SQL_REL_PROJECT) {
            for (size_t i = 0; i < rel->values.count; i++)
                if (needed[i]) mark(rel->values.items[i], below);
        } else if (rel->kind == SQL_REL_LATE) {
            l->rels[input->rel->id].late = rel;
            pass_down(needed, rel->columns.count - 1, needs_of(l, input->rel->inputs.items[0].rel));
        } else if (rel->kind == SQL_REL_UNION || (sql_extends_input(rel) && k == 0)) {
            pass_down(needed, width, below);
        }
    }
}

void sql_prune(sql_lowering *l) {
    const sql_planner *p = l->planner;
    /* A sink gains inputs after it is made, so it alone may have a lower id than they. */
    for (size_t i = 0; i < p->sinks.count; i++) prune(l, p->sinks.items[i]);
    for (size_t id = p->rels.count; id-- > 0;)
        if (l->rels[id].readers > 0) prune(l, p->rels.items[id]);
}
