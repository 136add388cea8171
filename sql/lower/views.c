/* views.c: gives the views of a step's state, and their columns, the names that the script uses.
 *   (1) A view is named by the table that it feeds and its kind of state: `totals.aggregate`.
 *   (2) A column that a step only keeps has the name that it came with. One that the step computes
 *       has the first that the script gives it afterwards, or else its SQL. */
#include "operators/view.h"
#include "sql/lower/lowering.h"

static bool passes_on(const weir_expr *value, uint32_t column) {
    if (weir_expr_is_call(value, "CAST")) value = value->args[0];
    return value->kind == WEIR_EXPR_COLUMN && value->index == column;
}

static bool is_named(const char *name) { return name && !weir_starts_with(name, "EXPR$"); }

static const sql_rel *first_reader(const sql_lowering *l, const sql_rel *rel) {
    const sql_rel *const *late = l->rels[rel->id].late;
    for (size_t id = rel->id + 1; id < l->planner->rels.count; id++) {
        const sql_rel *reader = l->planner->rels.items[id];
        if (l->rels[id].readers > 0 && reader != late[0] && reader != late[1] &&
            reader->inputs.count > 0 && reader->inputs.items[0].rel == rel)
            return reader;
    }
    return NULL;
}

/* NULL if it gets none before another step takes it. */
static const char *later_name(const sql_lowering *l, const sql_rel *rel, uint32_t column) {
    while ((rel = first_reader(l, rel))) {
        if (!rel->rel_class->is_calculation) return NULL;
        const sql_exprs *values = sql_computed_columns(rel);
        if (!values) continue;
        uint32_t i = 0;
        while (i < sql_width(rel) && !passes_on(values->items[i], column)) i++;
        if (i == sql_width(rel)) return NULL;
        /* The binder's own projections only repeat the name of what they read. */
        const char *name = rel->columns.items[i].name;
        if (is_named(name) &&
            strcmp(name, rel->inputs.items[0].rel->columns.items[column].name) != 0)
            return name;
        column = i;
    }
    return NULL;
}

/* The name of one of the step's columns; NULL if it has none, or is not of that view. A join has a
 * view for each side. */
static const char *name_of(const sql_lowering *l, const sql_rel *rel, uint32_t column,
                           const weir_view *view) {
    const sql_rel *input = sql_first_input(rel);
    bool kept = sql_extends_input(rel) && column < sql_width(input);
    if (rel->rel_class->passes == SQL_PASSES_ALL_INPUTS) {
        if (kept == (view->part && strcmp(view->part, "right") == 0)) return NULL;
        if (!kept) return rel->inputs.items[1].rel->columns.items[column - sql_width(input)].name;
    }
    if (kept) return input->columns.items[column].name;
    const sql_column *own = &rel->columns.items[column];
    return is_named(own->name) && !own->named_by_sql ? own->name : later_name(l, rel, column);
}

static void name_columns(sql_lowering *l, const sql_rel *rel, const weir_node *node,
                         const weir_view *view, weir_field *fields) {
    const sql_stream *stream = &l->rels[rel->id].stream;
    for (uint32_t column = 0; stream->node == node && column < sql_width(rel); column++) {
        const weir_expr *value = stream->values[column];
        const char *name = value ? name_of(l, rel, column, view) : NULL;
        if (!is_named(name) || value->kind != WEIR_EXPR_COLUMN) continue;
        int32_t field =
            view->row_type == node->row_type
                ? (int32_t)value->index
                : weir_type_find_field(view->row_type, node->row_type->fields[value->index].name);
        if (field >= 0) fields[field].name = name;
    }
}

static const weir_type *named_type(sql_lowering *l, const sql_rel *rel, const weir_node *node,
                                   const weir_view *view) {
    uint32_t count = view->row_type->field_count;
    weir_field *fields = weir_arena_copy(l->arena, view->row_type->fields, count * sizeof *fields);
    if (!rel->rel_class->is_sink)
        name_columns(l, rel, node, view, fields);
    else if (sql_width(rel->inputs.items[0].rel) == count)
        for (uint32_t i = 0; i < count; i++)
            fields[i].name = rel->inputs.items[0].rel->columns.items[i].name;

    for (uint32_t i = 1; i < count; i++) {
        const weir_type before = {.fields = fields, .field_count = i};
        const char *name = fields[i].name;
        for (int number = 2; weir_type_find_field(&before, fields[i].name) >= 0; number++)
            fields[i].name = weir_arena_format(l->arena, "%s_%d", name, number);
    }
    return weir_type_row(l->arena, fields, count);
}

static bool is_taken(const weir_graph *graph, const char *name) {
    size_t size = strlen(name);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        const char *other = node->views.count > 0 ? node->views.items[0]->name : NULL;
        if (other && weir_starts_with(other, name) && (other[size] == '\0' || other[size] == '.'))
            return true;
    }
    return false;
}

/* `totals.window_aggregate` */
static const char *step_name(sql_lowering *l, const sql_rel *rel, const weir_node *node) {
    const char *words =
        sql_is_own_state(node) ? rel->rel_class->state_kind(rel) : SQL_REMEMBERED_STATE_KIND;
    char *kind = weir_arena_string(l->arena, weir_text_of(words));
    for (char *c = kind; (c = strchr(c, ' '));) *c = '_';
    const char *name = weir_arena_format(l->arena, "%s.%s", rel->purpose, kind);
    for (int number = 2; is_taken(l->graph, name); number++)
        name = weir_arena_format(l->arena, "%s.%s_%d", rel->purpose, kind, number);
    return name;
}

void sql_name_views(sql_lowering *l, const sql_rel *rel, size_t first_node) {
    for (size_t i = first_node; i < l->graph->nodes.count; i++) {
        const weir_node *node = l->graph->nodes.items[i];
        const char *name = node->views.count > 0 ? step_name(l, rel, node) : NULL;
        for (size_t k = 0; k < node->views.count; k++) {
            weir_view *view = node->views.items[k];
            view->name = view->part ? weir_arena_format(l->arena, "%s.%s", name, view->part) : name;
            view->row_type = named_type(l, rel, node, view);
            view->zone = rel->settings->zone;
        }
    }
}
