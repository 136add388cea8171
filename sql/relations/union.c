/* union.c: UNION ALL. */
#include "sql/lower/lowering.h"
#include "sql/relations/relations.h"

/* The order of the branches makes no difference. */
static void mean(sql_lowering *l, const sql_rel *rel) {
    sql_meaning *own = sql_meaning_of(l, rel);
    const bool *needed = l->rels[rel->id].needed;
    weir_meanings branches = {0};
    for (size_t i = 0; i < rel->inputs.count; i++) {
        sql_feed feed = sql_feed_of(l, rel->inputs.items[i].rel, needed);
        WEIR_ARENA_PUSH(l->arena, branches, sql_mean_feed(&feed));
    }
    own->rows = sql_mean(l, sql_digest_word(rel->rel_class->name), branches, true);
    for (size_t i = 0, position = 0; i < rel->columns.count; i++)
        if (needed[i]) own->columns[i] = sql_mean_column(l, "column", position++, own->rows);
}

static weir_status lower(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const bool *needed = l->rels[rel->id].needed;
    weir_node **inputs = WEIR_NEW(l->arena, weir_node *, rel->inputs.count);
    sql_feed feed = {0};
    for (size_t i = 0; i < rel->inputs.count; i++) {
        feed = sql_feed_of(l, rel->inputs.items[i].rel, needed);
        inputs[i] = sql_feed_node(&feed);
    }
    WEIR_VEC(weir_field) fields = {0};
    for (size_t i = 0; i < rel->columns.count; i++)
        if (needed[i])
            WEIR_ARENA_PUSH(l->arena, fields,
                            (weir_field){rel->columns.items[i].name, rel->columns.items[i].type});
    const weir_type *type = weir_type_row(l->arena, fields.items, (uint32_t)fields.count);
    *out = sql_stream_of(l, sql_unite(l, rel, inputs, type), rel->columns.count);
    sql_stream_pass(out, 0, &feed, 0);
    return WEIR_OK;
}

static const sql_rel_class union_class = {
    .name = "union",
    .size = sizeof(sql_rel),
    .passes = SQL_PASSES_EACH_INPUT,
    .is_stateless = true,
    .lower = lower,
    .mean = mean,
};

static bool same_window(const weir_window *a, const weir_window *b) {
    return a && b && a->kind == b->kind && a->size_ms == b->size_ms && a->step_ms == b->step_ms &&
           a->offset_ms == b->offset_ms && a->processing_time == b->processing_time &&
           a->local == b->local;
}

sql_rel *sql_union(sql_planner *p, const char *at, sql_rels inputs) {
    sql_rel *rel = sql_rel_new(p, &union_class, at, NULL);
    for (size_t i = 0; i < inputs.count; i++) sql_add_input(p, rel, inputs.items[i]);
    for (size_t c = 0; c < inputs.items[0]->columns.count; c++) {
        sql_column column = inputs.items[0]->columns.items[c];
        for (size_t i = 1; i < inputs.count; i++) {
            sql_column other = inputs.items[i]->columns.items[c];
            if (!other.type->not_null) column.type = other.type;
            if (!same_window(column.window, other.window)) column.window = NULL;
            if (other.role != column.role || (!sql_is_time(column) && !column.window))
                column.role = SQL_ROLE_PLAIN;
        }
        WEIR_ARENA_PUSH(p->arena, rel->columns, column);
    }
    return rel;
}
