/* rel.c: what all relations share, and the constructors of the simple ones. */
#include <stdarg.h>
#include <stdio.h>

#include "sql/plan/plan.h"

void sql_notice(sql_planner *p, const char *format, ...) {
    char text[400], printable[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    weir_text_printable(weir_text_of(text), printable, sizeof printable);
    weir_names *notices = &p->graph->notices;
    p->steps += notices->count / 16;
    for (size_t i = 0; i < notices->count; i++)
        if (strcmp(notices->items[i], printable) == 0) return;
    WEIR_ARENA_PUSH(p->arena, *notices, weir_arena_string(p->arena, weir_text_of(printable)));
}

weir_status sql_table_fault(sql_planner *p, const sql_table *table) {
    const char *at = sql_option_place(&table->written, table->table.options->culprit);
    weir_error_context(p->err, "defining table \"%s\"", table->table.name);
    return sql_locate(p->script, at ? at : table->at);
}

void sql_add_input(sql_planner *p, sql_rel *rel, sql_rel *input) {
    WEIR_ARENA_PUSH(p->arena, rel->inputs,
                    (sql_input){.rel = input, .ttl_ms = p->settings->ttl_ms});
    rel->depth = WEIR_MAX(rel->depth, input->depth + 1);
    rel->bounded &= input->bounded;
    rel->changelog = WEIR_MAX(rel->changelog, input->changelog);
}

sql_rel *sql_rel_new(sql_planner *p, sql_rel_kind kind, const char *at, sql_rel *input) {
    sql_rel *rel = WEIR_NEW(p->arena, sql_rel, 1);
    *rel = (sql_rel){.kind = kind,
                     .id = (uint32_t)p->rels.count,
                     .at = at,
                     .purpose = p->purpose,
                     .settings = p->settings,
                     .bounded = true};
    WEIR_ARENA_PUSH(p->arena, p->rels, rel);
    p->steps += 16; /* A relation takes as much memory as this many expressions. */
    if (!input) return rel;
    sql_add_input(p, rel, input);
    p->steps += input->columns.count;
    if (!sql_extends_input(rel)) return rel;
    for (size_t i = 0; i < input->columns.count; i++)
        WEIR_ARENA_PUSH(p->arena, rel->columns, input->columns.items[i]);
    return rel;
}

void sql_add_column(sql_planner *p, sql_rel *rel, const char *name, const weir_type *type) {
    if (!name) name = weir_arena_format(p->arena, "EXPR$%zu", rel->columns.count);
    WEIR_ARENA_PUSH(p->arena, rel->columns, (sql_column){.name = name, .type = type});
}

void sql_forget_times(sql_rel *rel, bool keep_windows) {
    for (size_t i = 0; i < rel->columns.count; i++) {
        sql_column *column = &rel->columns.items[i];
        if (keep_windows && column->window) continue;
        if (column->role != SQL_ROLE_PROCTIME) column->role = SQL_ROLE_PLAIN;
        column->window = NULL;
    }
}

void sql_set_key(sql_planner *p, sql_rel *rel, const sql_exprs *keys) {
    rel->keyed = true;
    for (size_t i = 0; i < keys->count; i++) {
        rel->keyed &= keys->items[i]->kind == WEIR_EXPR_COLUMN;
        WEIR_ARENA_PUSH(p->arena, rel->key, keys->items[i]->index);
    }
}

bool sql_key_survives(const sql_input *input) {
    const sql_rel *rel = input->rel;
    for (size_t i = 0; rel->keyed && i < input->keys.count; i++) {
        const weir_expr *key = input->keys.items[i];
        bool found = false;
        for (size_t k = 0; k < rel->key.count; k++)
            found |= key->kind == WEIR_EXPR_COLUMN && key->index == rel->key.items[k];
        if (!found) return false;
    }
    return rel->keyed;
}

bool sql_key_within(const sql_rel *rel, const uint32_t *columns, size_t count) {
    for (size_t k = 0; rel->keyed && k < rel->key.count; k++) {
        size_t i = 0;
        while (i < count && columns[i] != rel->key.items[k]) i++;
        if (i == count) return false;
    }
    return rel->keyed;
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

sql_rel *sql_project(sql_planner *p, sql_rel *input, sql_exprs values, const char *const *names) {
    sql_rel *rel = sql_rel_new(p, SQL_REL_PROJECT, input->at, input);
    rel->values = values;
    p->steps += values.count;
    for (size_t i = 0; i < values.count; i++) {
        sql_column read = sql_column_read(input, values.items[i]);
        sql_add_column(p, rel, names ? names[i] : read.name, values.items[i]->type);
        rel->columns.items[i].role = read.role;
        rel->columns.items[i].window = read.window;
    }
    rel->keyed = input->keyed;
    for (size_t k = 0; rel->keyed && k < input->key.count; k++) {
        uint32_t i = 0;
        while (i < values.count && !sql_preserves_column(values.items[i], input->key.items[k])) i++;
        rel->keyed = i < values.count;
        WEIR_ARENA_PUSH(p->arena, rel->key, i);
    }
    return rel;
}

sql_rel *sql_one_row(sql_planner *p, const char *at) {
    sql_rel *rel = sql_rel_new(p, SQL_REL_VALUES, at, NULL);
    WEIR_ARENA_PUSH(p->arena, rel->values, weir_expr_bool(p->arena, true));
    sql_add_column(p, rel, NULL, rel->values.items[0]->type);
    return rel;
}

static bool same_window(const weir_window *a, const weir_window *b) {
    return a && b && a->kind == b->kind && a->size_ms == b->size_ms && a->step_ms == b->step_ms &&
           a->offset_ms == b->offset_ms && a->processing_time == b->processing_time &&
           a->local == b->local;
}

sql_rel *sql_union(sql_planner *p, const char *at, sql_rels inputs) {
    sql_rel *rel = sql_rel_new(p, SQL_REL_UNION, at, NULL);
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

static sql_rel *copy_for_lookup(sql_planner *p, const sql_rel *rel, sql_rel **copies) {
    if (copies[rel->id]) return copies[rel->id];
    sql_input *inputs = WEIR_NEW(p->arena, sql_input, rel->inputs.count);
    for (size_t i = 0; i < rel->inputs.count; i++) {
        inputs[i] = rel->inputs.items[i];
        inputs[i].rel = copy_for_lookup(p, inputs[i].rel, copies);
    }
    sql_rel *copy = copies[rel->id] = sql_rel_new(p, rel->kind, rel->at, NULL);
    uint32_t id = copy->id;
    *copy = *rel;
    copy->id = id;
    copy->purpose = p->purpose;
    copy->inputs.items = inputs;
    copy->looked_up = true;
    return copy;
}

sql_rel *sql_for_lookup(sql_planner *p, const sql_rel *rel) {
    sql_rel **copies = weir_calloc(rel->id + 1, sizeof *copies);
    sql_rel *copy = copy_for_lookup(p, rel, copies);
    free(copies);
    return copy;
}

/* Whether the expression reads a column in which a database may leave an old value out. */
static bool reads_large_column(const weir_expr *expr) {
    if (expr->kind == WEIR_EXPR_COLUMN) return weir_type_shape(expr->type) >= WEIR_SHAPE_TEXT;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (reads_large_column(expr->args[i])) return true;
    return false;
}

/* Drops the column that describes the changes. A column that is computed from one which a change
 * may leave out is computed here, where the rows are whole. */
static sql_rel *whole_rows(sql_planner *p, sql_rel *normalized, const sql_rel *scan) {
    uint32_t width = sql_width(scan) - 1, physical_count = scan->table->table.row_type->field_count;
    uint32_t *column_of = WEIR_NEW(p->arena, uint32_t, physical_count);
    const char **names = WEIR_NEW(p->arena, const char *, width);
    for (uint32_t i = 0; i < physical_count; i++)
        while (strcmp(scan->columns.items[column_of[i]].name,
                      scan->table->table.row_type->fields[i].name) != 0)
            column_of[i]++;
    sql_exprs values = sql_columns_of(p, scan, width);
    for (uint32_t i = 0; i < width; i++) {
        const weir_expr *value = scan->values.items[i];
        names[i] = scan->columns.items[i].name;
        if (reads_large_column(value) && !sql_is_time(scan->columns.items[i]) &&
            !sql_expr_reads(value, physical_count, SIZE_MAX))
            values.items[i] = weir_expr_remap(p->arena, value, column_of);
    }
    return sql_project(p, normalized, values, names);
}

sql_rel *sql_normalize(sql_planner *p, sql_rel *input) {
    sql_rel *rel = sql_rel_new(p, SQL_REL_NORMALIZE, input->at, input);
    for (size_t i = 0; i < input->key.count; i++)
        WEIR_ARENA_PUSH(p->arena, rel->inputs.items[0].keys,
                        sql_column_of(p, input, input->key.items[i]));
    sql_set_key(p, rel, &rel->inputs.items[0].keys);
    rel->changelog = WEIR_RETRACTS;
    if (!input->table->traits.change_metadata) return rel;
    rel->change = sql_column_of(p, input, sql_width(input) - 1);
    return whole_rows(p, rel, input);
}

sql_rel *sql_unnest(sql_planner *p, const char *at, sql_rel *input, const weir_expr *items,
                    sql_join_kind join, bool ordinality) {
    sql_rel *rel = sql_rel_new(p, SQL_REL_UNNEST, at, input);
    WEIR_ARENA_PUSH(p->arena, rel->values, items);
    rel->join = join;
    rel->ordinality = ordinality;
    const weir_type *item = items->type->element;
    if (items->type->id == WEIR_MULTISET) item = item->fields[0].type;
    if (item) sql_add_column(p, rel, NULL, weir_type_with_not_null(p->arena, item, false));
    if (ordinality) sql_add_column(p, rel, "ORDINALITY", weir_type_of(WEIR_INT));
    return rel;
}
