/* properties.c: lists a relation's parameters and expressions. */
#include "runtime/types/zone.h"
#include "sql/plan/class.h"

static void add(sql_description *d, sql_property property) {
    property.input = d->input;
    WEIR_ARENA_PUSH(d->arena, d->properties, property);
}

void sql_describe_number(sql_description *d, const char *name, int64_t number) {
    add(d, (sql_property){SQL_PARAMETER, name, .number = number});
}

void sql_describe_word(sql_description *d, const char *name, const char *word) {
    add(d, (sql_property){SQL_PARAMETER, name, .word = word});
}

void sql_describe_flag(sql_description *d, const char *name, bool is_set) {
    if (is_set) sql_describe_word(d, name, "");
}

void sql_describe_expr(sql_description *d, sql_property_kind kind, const char *name,
                       const weir_expr *expr) {
    if (expr) add(d, (sql_property){kind, name, .expr = expr});
}

void sql_describe_values(sql_description *d, const sql_exprs *values) {
    for (size_t i = 0; i < values->count; i++)
        add(d,
            (sql_property){SQL_OUTPUT, "values", .number = (int64_t)i, .expr = values->items[i]});
}

void sql_describe_calls(sql_description *d, const sql_calls *calls) {
    for (size_t i = 0; i < calls->count; i++)
        add(d, (sql_property){SQL_CALL, "calls", .call = &calls->items[i]});
}

void sql_describe_order(sql_description *d, const sql_sort_keys *order) {
    static const char *const directions[2][2] = {{"ASC NULLS FIRST", "ASC NULLS LAST"},
                                                 {"DESC NULLS FIRST", "DESC NULLS LAST"}};
    for (size_t i = 0; i < order->count; i++) {
        const sql_sort_key *key = &order->items[i];
        sql_describe_expr(d, SQL_EXPRESSION, "order", key->value);
        sql_describe_word(d, "direction", directions[key->descending][key->nulls_last]);
    }
}

static void describe_window(sql_description *d, const sql_input *input) {
    static const char *const kinds[] = {[WEIR_WINDOW_TUMBLE] = "TUMBLE",
                                        [WEIR_WINDOW_HOP] = "HOP",
                                        [WEIR_WINDOW_CUMULATE] = "CUMULATE",
                                        [WEIR_WINDOW_SESSION] = "SESSION"};
    const weir_window *window = input->window;
    sql_describe_word(d, "window", kinds[window->kind]);
    sql_describe_number(d, "size_ms", window->size_ms);
    if (window->step_ms != 0) sql_describe_number(d, "step_ms", window->step_ms);
    if (window->offset_ms != 0) sql_describe_number(d, "offset_ms", window->offset_ms);
    sql_describe_flag(d, "processing_time", window->processing_time);
    if (window->local)
        sql_describe_word(d, "zone", window->zone ? weir_zone_name(window->zone) : "UTC");
    sql_describe_flag(d, "attached", input->start != NULL);
    sql_describe_expr(d, SQL_EXPRESSION, "start", input->start);
    sql_describe_expr(d, SQL_EXPRESSION, "end", input->end);
}

sql_properties sql_properties_of(sql_planner *p, const sql_rel *rel) {
    sql_description d = {.arena = p->arena};
    for (; d.input < rel->inputs.count; d.input++) {
        const sql_input *input = &rel->inputs.items[d.input];
        for (size_t i = 0; i < input->keys.count; i++)
            sql_describe_expr(&d, SQL_KEY, "keys", input->keys.items[i]);
        /* For a processing time, a step reads its own clock and not the column. */
        bool by_clock = input->time && sql_is_processing_time(input, input->time);
        sql_describe_expr(&d, by_clock ? SQL_ANNOTATION : SQL_EXPRESSION, "time", input->time);
        if (input->window) describe_window(&d, input);
    }
    d.input = 0;
    if (rel->rel_class->describe) rel->rel_class->describe(rel, &d);
    return d.properties;
}
