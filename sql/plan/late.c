/* late.c: finds the steps of a query that can have late rows, for the hint LATE_ROWS.
 *   (1) An input of a step has at most one relation of late rows, which statements share.
 *   (2) Within a statement, a step's late rows go to the innermost hint above it. */
#include "sql/plan/plan.h"

/* The event time by which an input's rows can be late; NULL if they cannot. */
static const weir_type *time_type(const sql_rel *step, const sql_input *input) {
    if (input->window) {
        bool only_assigns =
            step->kind == SQL_REL_WINDOW && input->window->kind != WEIR_WINDOW_SESSION;
        if (input->window->processing_time || only_assigns) return NULL;
        return weir_type_of(input->window->local ? WEIR_TIMESTAMP_LTZ : WEIR_TIMESTAMP);
    }
    const weir_expr *time = NULL;
    if (step->kind == SQL_REL_JOIN &&
        (step->method == SQL_BY_INTERVAL || step->method == SQL_BY_VERSION))
        time = input->time;
    else if ((step->kind == SQL_REL_OVER && step->in_time_order) ||
             (step->kind == SQL_REL_RANK && step->deduplicates &&
              !step->frame.order.items[0].descending))
        time = step->frame.order.items[0].value;
    if (!time || sql_column_read(input->rel, time).role != SQL_ROLE_ROWTIME) return NULL;
    return weir_type_of(time->type->id);
}

static sql_rel *find_late_rows(const sql_planner *p, const sql_rel *step, uint32_t side) {
    for (size_t id = step->id + 1; id < p->rels.count; id++) {
        sql_rel *rel = p->rels.items[id];
        if (rel->kind == SQL_REL_LATE && rel->inputs.items[0].rel == step && rel->side == side)
            return rel;
    }
    return NULL;
}

static sql_rel *new_late_rows(sql_planner *p, const char *at, sql_rel *step, uint32_t side,
                              const weir_type *time) {
    const sql_rel *input = step->inputs.items[side].rel;
    sql_rel *late = sql_rel_new(p, SQL_REL_LATE, at, step);
    late->side = side;
    late->changelog = step->inputs.items[side].window ? input->changelog : WEIR_APPENDS;
    for (size_t i = 0; i < input->columns.count; i++)
        sql_add_column(p, late, input->columns.items[i].name, input->columns.items[i].type);
    sql_add_column(p, late, "watermark", weir_type_with_not_null(p->arena, time, true));
    return late;
}

bool sql_late_rows(sql_planner *p, const char *at, const sql_rel *query, sql_rels *found) {
    bool any = false, *feeds = WEIR_NEW(p->arena, bool, query->id + 1);
    feeds[query->id] = true;
    for (size_t id = query->id + 1; id-- > 0;) {
        sql_rel *step = p->rels.items[id];
        for (uint32_t side = 0; feeds[id] && side < step->inputs.count; side++) {
            feeds[step->inputs.items[side].rel->id] = true;
            const weir_type *time = time_type(step, &step->inputs.items[side]);
            if (!time) continue;
            any = true;
            sql_rel *late = find_late_rows(p, step, side);
            if (late && late->purpose == p->purpose) continue; /* (2) */
            WEIR_ARENA_PUSH(p->arena, *found, late ? late : new_late_rows(p, at, step, side, time));
        }
    }
    return any;
}
