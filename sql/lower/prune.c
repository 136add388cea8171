/* prune.c: works out, from the sinks back, what the readers of each relation need of it: which
 * columns, and how much of a retraction. What a scan is not asked for, its decoder skips.
 *   (1) An aggregation keeps all of its calls, so its state does not depend on what follows.
 *   (2) A step that remembers what it emitted needs the columns that tell its input's rows apart,
 *       whether or not anything else reads them. */
#include "sql/lower/lowering.h"

/* What one step needs of one of its inputs. */
typedef struct {
    sql_lowered *of;
    bool remembers; /* (2) */
} needs;

static sql_lowered *lowered(sql_lowering *l, const sql_rel *rel) {
    sql_lowered *result = &l->rels[rel->id];
    if (result->needed) return result;
    result->needed = WEIR_NEW(l->arena, bool, rel->columns.count);
    result->exact = WEIR_NEW(l->arena, bool, rel->columns.count);
    return result;
}

static void need_column(sql_lowered *of, size_t column, bool exactly) {
    of->needed[column] = true;
    of->exact[column] |= exactly;
}

static void need(needs *n, const weir_expr *expr, bool exactly) {
    if (!expr) return;
    weir_expr_mark_columns(expr, n->of->needed);
    if (!exactly) return;
    weir_expr_mark_columns(expr, n->of->exact);
    n->remembers |= sql_expr_varies(expr);
}

static void need_all(needs *n, const sql_exprs *exprs) {
    for (size_t i = 0; i < exprs->count; i++) need(n, exprs->items[i], true);
}

/* What a step reads of one input, apart from the columns that it passes along. */
static void need_reads(needs *n, const sql_rel *rel, const sql_input *input) {
    need_all(n, &input->keys);
    /* Of a processing time, a step reads its own clock and not the column. */
    if (input->time)
        need(n, input->time, sql_column_read(input->rel, input->time).role != SQL_ROLE_PROCTIME);
    n->remembers |= sql_remembers_times(input);
    need(n, input->start, true);
    need(n, input->end, true);
    need(n, rel->change, false);
    for (size_t i = 0; i < rel->grouping.calls.count; i++) {
        need_all(n, &rel->grouping.calls.items[i].args);
        need(n, rel->grouping.calls.items[i].filter, true);
    }
    for (size_t i = 0; i < rel->frame.order.count; i++)
        need(n, rel->frame.order.items[i].value, true);
    if (rel->kind == SQL_REL_FILTER) need(n, rel->condition, true);
    if (rel->kind == SQL_REL_UNNEST) need_all(n, &rel->values);
}

static void need_join_side(sql_lowering *l, needs *n, const sql_rel *join, size_t side) {
    const sql_rel *left = join->inputs.items[0].rel, *right = join->inputs.items[1].rel;
    bool *both = WEIR_NEW(l->arena, bool, left->columns.count + right->columns.count);
    memcpy(both, l->rels[join->id].needed, join->columns.count * sizeof *both);
    if (join->residual) weir_expr_mark_columns(join->residual, both);
    if (side == 1) both += left->columns.count;
    for (size_t i = 0; i < join->inputs.items[side].rel->columns.count; i++)
        if (both[i]) need_column(n->of, i, true);
    if (sql_is_versioned(join))
        n->remembers |= side == 0;
    else if (join->residual)
        n->remembers |= sql_expr_varies(join->residual);
}

static void need_for_sink(needs *n, const sql_rel *sink, const sql_rel *input) {
    bool by_key = sql_sink_knows_by_key(sink, input);
    for (size_t i = 0; i < input->columns.count; i++) need_column(n->of, i, !by_key);
    for (uint32_t i = 0; by_key && i < sink->table->table.primary_key_count; i++)
        need_column(n->of, sink->table->table.primary_key[i], true);
}

static void need_passed(sql_lowering *l, needs *n, const sql_rel *rel, size_t k) {
    const sql_rel *input = rel->inputs.items[k].rel;
    const sql_lowered *own = &l->rels[rel->id];
    if (rel->kind == SQL_REL_SINK) {
        need_for_sink(n, rel, input);
    } else if (rel->kind == SQL_REL_JOIN) {
        need_join_side(l, n, rel, k);
    } else if (rel->kind == SQL_REL_PROJECT) {
        for (size_t i = 0; i < rel->values.count; i++)
            if (own->needed[i]) need(n, rel->values.items[i], own->exact[i]);
    } else if (rel->kind == SQL_REL_LATE) {
        n->of->late[rel->side] = rel;
        for (size_t i = 0; i + 1 < rel->columns.count; i++)
            if (own->needed[i])
                need_column(lowered(l, input->inputs.items[rel->side].rel), i, true);
    } else if (rel->kind == SQL_REL_UNION || sql_extends_input(rel)) {
        /* The others may keep rows, and find them again by all that they hold. */
        bool stateless = rel->kind == SQL_REL_UNION || rel->kind == SQL_REL_FILTER ||
                         rel->kind == SQL_REL_UNNEST;
        for (size_t i = 0; i < input->columns.count; i++)
            if (own->needed[i]) need_column(n->of, i, own->exact[i] || !stateless);
    }
}

static void need_identity(sql_lowering *l, const sql_rel *rel) {
    const bool *identity = sql_identity_of(l->planner, rel);
    for (size_t i = 0; i < rel->columns.count; i++)
        if (identity[i]) need_column(&l->rels[rel->id], i, true);
}

static void need_changes(sql_lowering *l, sql_lowered *of, const sql_rel *rel, size_t k) {
    const sql_rel *input = rel->inputs.items[k].rel;
    const sql_lowered *own = &l->rels[rel->id];
    if (rel->kind == SQL_REL_SINK) {
        of->needs_before |= !sql_sink_shares_key(rel, input);
        of->needs_old_rows |= !sql_sink_takes_as_upserts(rel, input);
        of->feeds_upserts |= rel->table && rel->table->traits.changelog == WEIR_UPSERTS;
        return;
    }
    bool calculates = rel->kind == SQL_REL_PROJECT || rel->kind == SQL_REL_FILTER;
    bool keeps_versions = rel->kind == SQL_REL_JOIN && rel->method == SQL_BY_VERSION && k == 1;
    of->needs_before |= rel->kind != SQL_REL_PROJECT || own->needs_before;
    of->needs_old_rows |= calculates ? own->needs_old_rows : !keeps_versions;
    of->feeds_upserts |= own->feeds_upserts;
    of->feeds_versions |= keeps_versions || own->feeds_versions;
}

static void prune_scan(sql_lowering *l, const sql_rel *scan) {
    sql_lowered *own = &l->rels[scan->id];
    bool remembers = false;
    for (uint32_t i = 0; i < sql_width(scan); i++)
        remembers |= own->exact[i] && sql_scan_varies(scan, i);
    if (remembers && scan->changelog == WEIR_RETRACTS) need_identity(l, scan);
    if (!scan->watermark) return;
    weir_expr_mark_columns(scan->watermark, own->needed);
    for (size_t i = 0; i < scan->columns.count; i++)
        own->needed[i] |= scan->columns.items[i].role == SQL_ROLE_ROWTIME;
}

static void prune(sql_lowering *l, const sql_rel *rel) {
    lowered(l, rel);
    if (rel->kind == SQL_REL_SCAN) prune_scan(l, rel);
    for (size_t k = 0; k < rel->inputs.count; k++) {
        const sql_input *input = &rel->inputs.items[k];
        needs n = {.of = lowered(l, input->rel)};
        n.of->readers++;
        need_reads(&n, rel, input);
        need_passed(l, &n, rel, k);
        need_changes(l, n.of, rel, k);
        if (n.remembers && input->rel->changelog == WEIR_RETRACTS) need_identity(l, input->rel);
    }
}

void sql_prune(sql_lowering *l) {
    const sql_planner *p = l->planner;
    /* A sink gains inputs after it is made, so it alone may have a lower id than they. */
    for (size_t i = 0; i < p->sinks.count; i++) prune(l, p->sinks.items[i]);
    for (size_t id = p->rels.count; id-- > 0;)
        if (l->rels[id].readers > 0) prune(l, p->rels.items[id]);
}
