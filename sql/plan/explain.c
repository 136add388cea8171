/* explain.c: prints the logical plan, a relation on each line above its inputs. */
#include <inttypes.h>

#include "operators/aggregate/grouping.h"
#include "sql/plan/class.h"

enum { OUTLINE_LEVELS = 3, LINE_BYTES_MAX = 1024 };

typedef struct {
    sql_planner *planner;
    weir_bytes *text;
    bool *printed; /* By id; NULL to print a shared relation each time. */
} printer;

static const weir_type *type_of_all_inputs(sql_planner *p, const sql_rel *rel) {
    weir_fields fields = {0};
    for (size_t i = 0; i < rel->inputs.count; i++)
        weir_fields_append(p->arena, &fields, sql_row_type(p, rel->inputs.items[i].rel));
    return weir_fields_type(p->arena, &fields);
}

static const char *value_text(sql_planner *p, const sql_rel *rel, const sql_property *property) {
    if (property->kind == SQL_PARAMETER)
        return property->word ? property->word
                              : weir_arena_format(p->arena, "%" PRId64, property->number);
    if (property->input == SQL_ALL_INPUTS)
        return weir_expr_sql(p->arena, property->expr, type_of_all_inputs(p, rel));
    const sql_rel *input = rel->inputs.items[property->input].rel;
    if (property->call) return sql_call_text(p, input, property->call);
    const char *sql = sql_expr_name(p, input, property->expr);
    if (property->kind != SQL_OUTPUT || rel->columns.count == 0) return sql;
    const char *name = rel->columns.items[property->number].name;
    return strcmp(name, sql) == 0 ? sql : weir_arena_format(p->arena, "%s AS %s", sql, name);
}

/* `: keys = a, b; size_ms = 1000; attached` */
static void print_properties(sql_planner *p, const sql_rel *rel, weir_bytes *line) {
    sql_properties list = sql_properties_of(p, rel);
    for (size_t i = 0; i < list.count && line->size < LINE_BYTES_MAX; i++) {
        const sql_property *property = &list.items[i];
        const char *value = value_text(p, rel, property);
        if (i > 0 && property[-1].input == property->input &&
            strcmp(property[-1].name, property->name) == 0) {
            weir_bytes_printf(line, ", %s", value);
            continue;
        }
        weir_bytes_printf(line, i == 0 ? ": " : "; ");
        if (rel->rel_class->passes == SQL_PASSES_ALL_INPUTS && property->input != SQL_ALL_INPUTS)
            weir_bytes_printf(line, property->input == 0 ? "left " : "right ");
        weir_bytes_printf(line, "%s%s%s", property->name, value[0] ? " = " : "", value);
    }
}

/* ` [retracts, key (id)]` */
static void print_changelog(const sql_rel *rel, weir_bytes *line) {
    if (rel->changelog == WEIR_APPENDS || rel->columns.count == 0) return; /* A draft, or a sink. */
    weir_bytes_printf(line, " [%s", rel->changelog == WEIR_UPSERTS ? "upserts" : "retracts");
    if (rel->keyed) weir_bytes_printf(line, ", key (");
    for (size_t i = 0; rel->keyed && i < rel->key.count; i++)
        weir_bytes_printf(line, "%s%s", i > 0 ? ", " : "",
                          rel->columns.items[rel->key.items[i]].name);
    weir_bytes_printf(line, rel->keyed ? ")]" : "]");
}

static void print_tree(printer *out, const sql_rel *rel, int indent, uint32_t levels) {
    bool repeats = out->printed && out->printed[rel->id] && rel->inputs.count > 0;
    weir_bytes line = {0};
    weir_bytes_printf(&line, "%s", rel->rel_class->name);
    print_properties(out->planner, rel, &line);
    print_changelog(rel, &line);
    char printable[LINE_BYTES_MAX];
    weir_text_printable(weir_bytes_text(&line), printable, sizeof printable);
    weir_bytes_printf(out->text, "%*s%s%s\n", indent, "", printable,
                      repeats ? " (shared with the one above)" : "");
    weir_bytes_free(&line);
    if (out->printed) out->printed[rel->id] = true;
    for (size_t i = 0; !repeats && levels > 1 && i < rel->inputs.count; i++)
        print_tree(out, rel->inputs.items[i].rel, indent + 2, levels - 1);
}

const char *sql_outline(sql_planner *p, const sql_rel *rel) {
    weir_bytes text = {0};
    print_tree(&(printer){p, &text, NULL}, rel, 4, OUTLINE_LEVELS);
    const char *copy = weir_arena_string(p->arena, weir_bytes_text(&text));
    weir_bytes_free(&text);
    return copy;
}

void sql_explain(sql_planner *p, weir_bytes *text) {
    for (size_t i = 0; i < p->rewrites.count; i++) {
        const sql_rewrite *rewrite = &p->rewrites.items[i];
        weir_bytes_printf(text, "rule %s\n  before\n%s  after\n%s\n", rewrite->rule,
                          rewrite->before, rewrite->after);
    }
    printer out = {p, text, WEIR_NEW(p->arena, bool, p->rels.count)};
    weir_bytes_printf(text, "logical plan\n");
    for (size_t i = 0; i < p->sinks.count; i++) print_tree(&out, p->sinks.items[i], 2, UINT32_MAX);
}
