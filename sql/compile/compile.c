/* compile.c: compiles a script: parses it, binds its statements in turn, and lowers the plan.
 *   (1) The runtime's settings are those that hold at the end of the script, for the whole job.
 *       The planner's apply to the statements after their SET. */
#include "sql/sql.h"

#include "sql/bind/binder.h"
#include "sql/bind/dead_letters.h"
#include "sql/compile/catalog.h"
#include "sql/lower/lowering.h"
#include "sql/saved/saved.h"

typedef struct {
    sql_script script;
    sql_planner planner;
    sql_binder binder;
    const weir_sql_source *source;
    sql_statements statements;
    size_t definition_count;       /* So many of those come from the source's catalog. */
    weir_options public_overrides; /* Those that the job's saved script keeps. */
    sql_options set;               /* What the script has SET so far. */
    bool stale;                    /* The planner's settings no longer match `set`. */
} compiler;

static weir_options options_in_force(compiler *c) {
    weir_options options = {.arena = c->script.arena, .extensions = c->binder.host->extensions};
    for (size_t i = 0; i < c->set.count; i++)
        weir_options_set(&options, c->set.items[i].key, c->set.items[i].value);
    for (size_t i = 0; i < c->source->override_count; i++)
        weir_options_set(&options, c->source->overrides[i].key, c->source->overrides[i].value);
    return options;
}

/* Points at the SET that an error is about, unless the value came from an override. */
static weir_status locate_setting(compiler *c, const weir_options *options) {
    for (size_t i = 0; options->culprit && i < c->source->override_count; i++)
        if (strcmp(c->source->overrides[i].key, options->culprit) == 0)
            return sql_locate(&c->script, NULL);
    return sql_locate(&c->script, sql_option_place(&c->set, options->culprit));
}

static weir_status blame_setting(compiler *c, const weir_options *options) {
    sql_note_public(&c->set, options);
    return locate_setting(c, options);
}

static weir_status refresh_settings(compiler *c) {
    if (!c->stale) return WEIR_OK;
    weir_options options = options_in_force(c);
    sql_settings *settings = WEIR_NEW(c->script.arena, sql_settings, 1);
    if (sql_settings_read(&options, settings, c->script.err) != WEIR_OK)
        return blame_setting(c, &options);
    sql_note_public(&c->set, &options);
    c->planner.settings = settings;
    c->planner.exprs.zone = settings->zone;
    c->planner.steps += 256 + options.given.count * options.given.count / 16;
    c->stale = false;
    return WEIR_OK;
}

static void apply_set(compiler *c, const sql_option *setting) {
    c->stale = true;
    if (setting->value) {
        sql_set_option(&c->binder, &c->set, *setting);
        return;
    }
    for (size_t i = c->set.count; i-- > 0;)
        if (!setting->key || strcmp(c->set.items[i].key, setting->key) == 0)
            WEIR_VEC_REMOVE(c->set, i, 1);
}

static void keep_public_overrides(compiler *c, const weir_options *options) {
    for (size_t i = 0; i < options->given.count; i++) {
        const weir_setting *setting = &options->given.items[i];
        /* A worker's own options come as a set, and never shape a graph. */
        if (!weir_setting_is_public(setting) || weir_starts_with(setting->key, "weir.worker."))
            continue;
        for (size_t k = 0; k < c->source->override_count; k++)
            if (strcmp(c->source->overrides[k].key, setting->key) == 0)
                WEIR_ARENA_PUSH(c->script.arena, c->public_overrides.given, *setting);
    }
}

static weir_status read_job_settings(compiler *c) {
    weir_graph *graph = c->planner.graph;
    weir_error *err = c->script.err;
    weir_options options = options_in_force(c);
    /* This is the table API's own name for the parallelism, in which -1 means none. */
    const char *parallelism =
        weir_options_take(&options, "table.exec.resource.default-parallelism");
    if (parallelism && strcmp(parallelism, "-1") != 0 &&
        !weir_options_take(&options, "parallelism.default"))
        weir_options_set(&options, "parallelism.default", parallelism);

    sql_settings last = {0};
    if (weir_settings_read(&options, &graph->settings, err) != WEIR_OK ||
        sql_settings_read(&options, &last, err) != WEIR_OK)
        return blame_setting(c, &options);
    sql_note_public(&c->set, &options);
    keep_public_overrides(c, &options);
    for (size_t i = 0; i < options.given.count; i++) {
        weir_setting *setting = &options.given.items[i];
        if (setting->used || !sql_setting_is_harmless(setting->key)) continue;
        setting->used = true;
        sql_notice(&c->planner, "'%s' only tunes Flink, and has no effect", setting->key);
    }
    if (weir_options_refuse_rest(&options, "a job", err) == WEIR_OK) return WEIR_OK;
    return locate_setting(c, &options);
}

static weir_status bind_statement(compiler *c, const sql_statement *statement) {
    sql_binder *b = &c->binder;
    WEIR_TRY(refresh_settings(c));
    b->statement = statement;
    if (statement->kind == SQL_INSERT) return sql_bind_insert(b, statement);
    if (statement->kind == SQL_SELECT) return sql_bind_print(b, statement);
    if (statement->kind != SQL_JAR) return sql_bind_definition(b, statement);
    sql_notice(&c->planner, "JARs have no effect: connectors and formats are built in");
    return WEIR_OK;
}

static weir_status bind_script(compiler *c) {
    const weir_sql_table *table = c->source->table;
    WEIR_TRY(table ? sql_parse_table(&c->script, table, &c->statements)
                   : sql_parse(&c->script, &c->statements));
    sql_catalog_open(&c->binder);
    for (size_t i = 0; i < c->binder.host->function_count; i++)
        sql_add_function(&c->binder, c->binder.host->functions[i]);
    WEIR_TRY(sql_add_module_functions(&c->binder));
    for (size_t i = 0; i < c->statements.count; i++) {
        const sql_statement *statement = c->statements.items[i];
        WEIR_TRY(sql_check_limits(&c->binder, statement->at, NULL));
        c->binder.dry_run = i < c->definition_count;
        if (statement->kind == SQL_SET)
            apply_set(c, &statement->setting);
        else
            WEIR_TRY(bind_statement(c, statement));
        if (c->planner.graph->ephemeral && c->planner.sinks.count > 1) {
            sql_report(&c->script, statement->at, "a bare SELECT must be the script's only query");
            return sql_hint(&c->script, "To see more than one, insert them into 'print' tables.");
        }
    }
    return read_job_settings(c);
}

static weir_status make_job(compiler *c) {
    const sql_statements *statements = &c->statements;
    if (c->planner.sinks.count == 0)
        return sql_fail(&c->script,
                        statements->count > 0 ? statements->items[statements->count - 1]->at
                                              : c->script.text.data,
                        "the script has no INSERT or SELECT, so there is nothing to run");
    if (c->binder.host->logical_plan) sql_explain(&c->planner, c->binder.host->logical_plan);
    WEIR_TRY(sql_lower(&c->planner));
    if (!c->binder.host->owns_dead_letters) WEIR_TRY(sql_plan_dead_letters(&c->binder, &c->set));
    if (c->source->table) return WEIR_OK; /* It is only part of a job. */
    for (size_t i = 0; i < c->planner.tables.count; i++) {
        const sql_table *table = c->planner.tables.items[i];
        sql_note_public(&table->written, table->table.options);
    }
    return sql_save_script(&c->binder, &c->public_overrides, c->definition_count);
}

static weir_text whole_text(const weir_sql_source *source, weir_arena *arena) {
    weir_text text = source->text.data ? source->text : weir_text_of("");
    size_t size = source->catalog ? source->catalog->text.size : 0;
    if (size == 0) return text;
    char *whole = WEIR_RAW(arena, char, size + text.size);
    memcpy(mempcpy(whole, source->catalog->text.data, size), text.data, text.size);
    return (weir_text){whole, size + text.size};
}

weir_status weir_sql_execute(const weir_sql_host *host, const weir_sql_source *source,
                             weir_sql_catalog *catalog, weir_graph **graph, weir_error *err) {
    *graph = weir_graph_new();
    weir_arena *arena = &(*graph)->arena;
    const weir_sql_catalog *before = source->catalog ? source->catalog : &(weir_sql_catalog){0};
    compiler c = {.source = source, .definition_count = before->statement_count, .stale = true};
    c.script = (sql_script){.text = whole_text(source, arena),
                            .name = source->name,
                            .catalog_size = before->text.size,
                            .arena = arena,
                            .err = err};
    c.planner = (sql_planner){.script = &c.script,
                              .arena = arena,
                              .err = err,
                              .graph = *graph,
                              .exprs = {.arena = arena},
                              .records_rewrites = host->logical_plan != NULL};
    c.binder =
        (sql_binder){.planner = &c.planner, .host = host, .script = &c.script, .arena = arena};
    weir_sql_host for_saved_scripts = *host;
    for_saved_scripts.logical_plan = NULL;
    weir_sql_add_loader(*graph, &for_saved_scripts);
    weir_status status = bind_script(&c);
    bool is_job = !catalog || c.planner.sinks.count > 0;
    if (status == WEIR_OK && is_job) status = make_job(&c);
    for (size_t i = c.definition_count; catalog && status == WEIR_OK && i < c.statements.count; i++)
        sql_catalog_record(catalog, c.statements.items[i]);
    if (status != WEIR_OK || !is_job) {
        weir_graph_free(*graph);
        *graph = NULL;
    }
    return status;
}

weir_status weir_sql_compile_in(const weir_sql_host *host, const weir_sql_source *source,
                                weir_graph **graph, weir_error *err) {
    return weir_sql_execute(host, source, NULL, graph, err);
}

weir_status weir_sql_compile(weir_text script, const char *script_name,
                             const weir_setting *overrides, size_t override_count,
                             weir_graph **graph, weir_error *err) {
    weir_sql_source source = {script, script_name, overrides, override_count, .catalog = NULL};
    return weir_sql_compile_in(&(weir_sql_host){0}, &source, graph, err);
}
