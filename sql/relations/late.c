/* late.c: the rows that came too late for a step, for the hint LATE_ROWS.
 *   (1) An input of a step has at most one relation of late rows, which statements share.
 *   (2) Within a statement, a step's late rows go to the innermost hint above it. */
#include "sql/lower/lowering.h"
#include "sql/relations/relations.h"

const weir_type *sql_late_for_window(const sql_input *input) {
    if (input->window->processing_time) return NULL;
    return weir_type_of(input->window->local ? WEIR_TIMESTAMP_LTZ : WEIR_TIMESTAMP);
}

const weir_type *sql_late_for_time(const sql_input *input, const weir_expr *time) {
    if (!time || sql_column_read(input->rel, time).role != SQL_ROLE_ROWTIME) return NULL;
    return weir_type_of(time->type->id);
}

static uint32_t side_of(const sql_rel *rel) { return ((const sql_late_rel *)rel)->side; }

static sql_rel *find_late_rows(const sql_planner *p, const sql_rel *step, uint32_t side) {
    for (size_t id = step->id + 1; id < p->rels.count; id++) {
        sql_rel *rel = p->rels.items[id];
        if (rel->rel_class == &sql_late_class && sql_first_input(rel) == step &&
            side_of(rel) == side)
            return rel;
    }
    return NULL;
}

static sql_rel *new_late_rows(sql_planner *p, const char *at, sql_rel *step, uint32_t side,
                              const weir_type *time) {
    const sql_rel *input = step->inputs.items[side].rel;
    sql_late_rel *rows = sql_rel_new(p, &sql_late_class, at, step);
    sql_rel *late = &rows->rel;
    rows->side = side;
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
            if (!step->rel_class->late_time) continue;
            const weir_type *time = step->rel_class->late_time(step, &step->inputs.items[side]);
            if (!time) continue;
            any = true;
            sql_rel *late = find_late_rows(p, step, side);
            if (late && late->purpose == p->purpose) continue; /* (2) */
            WEIR_ARENA_PUSH(p->arena, *found, late ? late : new_late_rows(p, at, step, side, time));
        }
    }
    return any;
}

static void describe(const sql_rel *rel, sql_description *d) {
    sql_describe_number(d, "input", side_of(rel));
}

/* Its columns come from the step's input, not from the step's result. */
static void need_input(const sql_rel *rel, sql_needs *needs) {
    const sql_rel *input = sql_first_input(rel)->inputs.items[side_of(rel)].rel;
    needs->of->late[side_of(rel)] = rel;
    for (size_t i = 0; i < sql_width(input); i++)
        if (needs->own->needed[i]) sql_need_column(needs->lowering, input, i, true);
}

/* The step that the rows were late for has set the stream already. */
static weir_status lower(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    WEIR_ASSERT(out->node);
    const sql_rel *step = sql_first_input(rel);
    if (step->rel_class != &sql_over_class || l->rels[step->id].readers > 1) return WEIR_OK;
    /* Nothing reads the step's result, because a later filter has put a ranking in its place. */
    sql_report(l->planner->script, rel->at,
               "LATE_ROWS cannot keep the late rows of a ranking from within its subquery");
    return sql_hint(l->planner->script, "Move the hint to the outermost SELECT.");
}

const sql_rel_class sql_late_class = {
    .name = "late rows",
    .size = sizeof(sql_late_rel),
    .describe = describe,
    .need_input = need_input,
    .lower = lower,
};
