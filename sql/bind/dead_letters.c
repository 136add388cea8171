/* dead_letters.c: opens the table for dead letters as an INSERT would, and has the kit plan it. */
#include "sql/bind/dead_letters.h"

#include "connectors/kit/dead_letters.h"

static weir_status open_table(sql_binder *b, const char *name, const char *at, sql_table **table) {
    sql_object *object = NULL;
    WEIR_TRY(sql_find_table(b, (sql_path){.name = name, .at = at}, &object));
    if (object->kind != SQL_OBJECT_TABLE)
        return sql_fail(b->script, at, "dead letters cannot go to view \"%s\"", name);
    /* If the job read its own letters, they could go round for ever. */
    for (size_t i = 0; i < b->planner->tables.count; i++)
        if (b->planner->tables.items[i]->at == object->path.at)
            return sql_fail(b->script, at,
                            "dead letters need a table of their own, but the job also uses \"%s\"",
                            name);
    WEIR_TRY(sql_open_table(b, object, &(sql_hints){0}, true, table));
    if ((*table)->side && (*table)->metadata.count == 0) return WEIR_OK;
    return sql_fail(b->script, at,
                    "a table for dead letters must have a connector, and no metadata to write");
}

weir_status sql_plan_dead_letters(sql_binder *b, const sql_options *set) {
    weir_graph *graph = b->planner->graph;
    weir_error *err = b->script->err;
    const char *name = graph->settings.dead_letter_table;
    if (!name || graph->settings.bad_records != WEIR_BAD_DEAD_LETTER) {
        if (weir_dead_letters_plan_topic(graph, err) == WEIR_OK) return WEIR_OK;
        return sql_locate(b->script, sql_option_place(set, "weir.bad-records"));
    }
    sql_table *table = NULL;
    WEIR_TRY(open_table(b, name, sql_option_place(set, "weir.dead-letter.table"), &table));
    if (weir_dead_letters_plan_table(graph, table->side, &table->table, err) == WEIR_OK &&
        weir_options_refuse_rest(table->table.options, "this table", err) == WEIR_OK)
        return WEIR_OK;
    return sql_table_fault(b->planner, table);
}
