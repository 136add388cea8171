/* catalog.c: what a checkpoint says of its job's state, and the graph that is rebuilt from that.
 *
 *   catalog  = u8 version, (SCRIPT script | FUNCTION function...)
 *   script   = text, count, (key, value)..., table...
 *   table    = u8 changelog, u8 bounded, u8 stood in for, columns of its metadata
 *   function = name of the state, its shape, name of the view, i64 TTL, columns of its key
 *
 *   (1) It can hold no password and no address: the text has no comment, no option of any table,
 *       and only the planner's settings. What connectors made of their options is kept instead.
 *   (2) So the rebuilt graph has every stateful step of the job, and sources and sinks that can do
 *       nothing. Building it touches nothing outside. */
#include "sql/catalog.h"

#include "operators/function_state.h"
#include "operators/spell.h"
#include "operators/view.h"
#include "sql/parse/lexer.h"

enum { FORMAT_VERSION = 1 };
enum { SCRIPT, FUNCTION };

/* Writing */

static bool is_planners(const char *key) {
    return weir_starts_with(key, "table.") || strcmp(key, "execution.runtime-mode") == 0;
}

static bool is(const sql_token *token, const char *text) {
    return (token->kind == SQL_TOKEN_WORD || token->kind == SQL_TOKEN_SYMBOL) &&
           strcasecmp(token->text.data, text) == 0;
}

static const sql_token *skip_to(const sql_token *token, const char *symbol) {
    while (token->kind != SQL_TOKEN_END && !is(token, symbol)) token++;
    return token;
}

/* In CREATE ... WITH, in ALTER TABLE ... SET, and in a hint. */
static bool opens_options(const sql_token *token, bool in_hint) {
    bool announces = in_hint ? is(token, "OPTIONS") : is(token, "WITH") || is(token, "SET");
    return announces && is(token + 1, "(");
}

static void put_setting(weir_bytes *text, const sql_option *setting) {
    if (setting->key && !is_planners(setting->key)) return;
    weir_bytes_printf(text, setting->value ? "SET " : "RESET ");
    if (setting->key) weir_spell_quoted(text, weir_text_of(setting->key), '\'');
    if (setting->value) {
        weir_bytes_printf(text, " = ");
        weir_spell_quoted(text, weir_text_of(setting->value), '\'');
    }
    weir_bytes_printf(text, "; ");
}

static void put_script(weir_bytes *out, const sql_token *tokens, const sql_statements *statements) {
    weir_bytes text = {0};
    size_t next = 0;
    bool in_hint = false;
    for (const sql_token *token = tokens; token->kind != SQL_TOKEN_END;) {
        while (next < statements->count && statements->items[next]->at < token->at) next++;
        const sql_statement *begun =
            next < statements->count && statements->items[next]->at == token->at
                ? statements->items[next]
                : NULL;
        in_hint = is(token, "/*+") || (in_hint && !is(token, "*/"));
        if (begun && (begun->kind == SQL_SET || begun->kind == SQL_JAR)) {
            if (begun->kind == SQL_SET) put_setting(&text, &begun->setting);
            token = skip_to(token, ";");
            if (token->kind != SQL_TOKEN_END) token++;
        } else if (opens_options(token, in_hint)) {
            /* A list may not be empty, and LIKE may refuse a key that two lists have. */
            weir_bytes_printf(&text, "%s ('%td' = '' ", token->text.data, token - tokens);
            token = skip_to(token, ")");
        } else {
            sql_token_write(token++, &text);
            weir_bytes_put_u8(&text, ' ');
        }
    }
    weir_bytes_put_text(out, weir_bytes_text(&text));
    weir_bytes_free(&text);
}

/* `row_type` may be NULL. */
static void put_columns(weir_bytes *out, const weir_type *row_type) {
    uint32_t count = row_type ? row_type->field_count : 0;
    weir_bytes_put_varint(out, count);
    for (uint32_t i = 0; i < count; i++) {
        weir_bytes type = {0};
        weir_spell_type(&type, row_type->fields[i].type);
        weir_bytes_put_string(out, row_type->fields[i].name);
        weir_bytes_put_text(out, weir_bytes_text(&type));
        weir_bytes_put_u8(out, row_type->fields[i].type->not_null);
        weir_bytes_free(&type);
    }
}

static void put_table(weir_bytes *out, const sql_table *table) {
    weir_bytes_put_u8(out, (uint8_t)table->traits.changelog);
    weir_bytes_put_u8(out, table->traits.bounded);
    weir_bytes_put_u8(out, table->stand_in.plan != NULL);
    put_columns(out, table->metadata.count > 0 ? table->traits.metadata : NULL);
}

static weir_bytes begin_record(const weir_graph *graph, uint8_t tag) {
    weir_bytes catalog = {0};
    weir_bytes_append(&catalog, graph->catalog.data, graph->catalog.size);
    if (catalog.size == 0) weir_bytes_put_u8(&catalog, FORMAT_VERSION);
    weir_bytes_put_u8(&catalog, tag);
    return catalog;
}

static void end_record(weir_graph *graph, weir_bytes *catalog) {
    graph->catalog =
        (weir_text){weir_arena_copy(&graph->arena, catalog->data, catalog->size), catalog->size};
    weir_bytes_free(catalog);
}

static bool has_views(const weir_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->views.count > 0) return true;
    return false;
}

weir_status sql_write_catalog(const sql_planner *planner, const sql_statements *statements,
                              const weir_setting *overrides, size_t override_count) {
    weir_graph *graph = planner->graph;
    if (graph->ephemeral || !has_views(graph)) return WEIR_OK;
    const sql_token *tokens = NULL;
    WEIR_TRY(sql_tokenize(planner->script, &tokens));
    weir_bytes out = begin_record(graph, SCRIPT);
    put_script(&out, tokens, statements);
    size_t kept_count = 0;
    for (size_t i = 0; i < override_count; i++) kept_count += is_planners(overrides[i].key);
    weir_bytes_put_varint(&out, kept_count);
    for (size_t i = 0; i < override_count; i++) {
        if (!is_planners(overrides[i].key)) continue;
        weir_bytes_put_string(&out, overrides[i].key);
        weir_bytes_put_string(&out, overrides[i].value);
    }
    for (size_t i = 0; i < planner->tables.count; i++) put_table(&out, planner->tables.items[i]);
    end_record(graph, &out);
    return WEIR_OK;
}

void weir_sql_catalog_function(weir_graph *graph, const weir_node *node, const char *name,
                               const weir_type *key_type, int64_t ttl_ms) {
    weir_bytes out = begin_record(graph, FUNCTION);
    weir_bytes_put_string(&out, node->state_name);
    weir_bytes_put_string(&out, node->state_shape);
    weir_bytes_put_string(&out, name);
    weir_bytes_put_i64(&out, ttl_ms);
    put_columns(&out, key_type);
    end_record(graph, &out);
}

/* Reading */

static weir_status malformed(weir_error *err) {
    return weir_error_set(err, WEIR_ERR_CORRUPT, "the checkpoint's catalog is malformed");
}

static const weir_type *read_columns(weir_reader *reader, weir_arena *arena) {
    size_t count = weir_reader_count(reader);
    weir_field *fields = WEIR_NEW(arena, weir_field, count);
    for (size_t i = 0; i < count; i++) {
        weir_error ignored;
        const weir_type *type = NULL;
        fields[i].name = weir_reader_string(reader, arena);
        if (weir_sql_parse_type(arena, weir_reader_string(reader, arena), &type, &ignored) !=
            WEIR_OK) {
            reader->failed = true;
            return NULL;
        }
        fields[i].type = weir_type_with_not_null(arena, type, weir_reader_u8(reader) != 0);
    }
    return weir_type_row(arena, fields, (uint32_t)count);
}

static const weir_operator_class inert_class = {.name = "table"};

static weir_status plan_inert(weir_graph *graph, const weir_table_use *use, weir_node **node,
                              weir_error *err) {
    (void)err;
    const sql_table *table =
        (const sql_table *)((const char *)use->table - offsetof(sql_table, table));
    *node = weir_table_add_node(
        graph, use->table, &inert_class, NULL,
        table->is_written ? NULL : weir_table_use_type(&graph->arena, use, &table->traits),
        WEIR_OPTION_UNSET);
    if (!table->is_written) weir_graph_name_state(graph, *node, (*node)->label, NULL);
    return WEIR_OK;
}

static weir_status plan_inert_stand_in(void *context, weir_graph *graph, const weir_table *table,
                                       weir_node **node, weir_error *err) {
    (void)context;
    return plan_inert(graph, &(weir_table_use){.table = table}, node, err);
}

/* The script opens its tables in the order in which it did before. */
static weir_status recall_table(void *context, weir_graph *graph, const weir_table *table,
                                bool for_writing, weir_sql_stand_in *stand_in, weir_error *err) {
    static const weir_connector_side inert_side = {.plan = plan_inert};
    (void)for_writing;
    weir_reader *reader = context;
    uint8_t changelog = weir_reader_u8(reader);
    stand_in->bounded = weir_reader_u8(reader) != 0;
    if (weir_reader_u8(reader) != 0)
        stand_in->plan = plan_inert_stand_in;
    else
        stand_in->side = &inert_side;
    stand_in->metadata = read_columns(reader, &graph->arena);
    if (reader->failed || changelog > WEIR_RETRACTS || !table->name) return malformed(err);
    stand_in->changelog = (weir_changelog)changelog;
    table->options->given.count = 0;
    weir_options_set(table->options, "connector", "none");
    return WEIR_OK;
}

static weir_status read_script(weir_sql_host host, weir_reader *reader, weir_graph **graph,
                               weir_error *err) {
    weir_arena arena = {0};
    weir_text script = weir_reader_text(reader);
    size_t override_count = weir_reader_count(reader);
    weir_setting *overrides = WEIR_NEW(&arena, weir_setting, override_count);
    for (size_t i = 0; i < override_count; i++) {
        overrides[i].key = weir_reader_string(reader, &arena);
        overrides[i].value = weir_reader_string(reader, &arena);
    }
    host.find_stand_in = recall_table;
    host.table_context = reader;
    host.owns_dead_letters = true;
    weir_status status = reader->failed
                             ? malformed(err)
                             : weir_sql_compile_in(&host, script, "the job's script", overrides,
                                                   override_count, graph, err);
    weir_arena_free(&arena);
    if (status != WEIR_OK) err->excerpt[0] = '\0'; /* It is all one line. */
    return status;
}

static void read_function(weir_reader *reader, weir_graph *graph) {
    weir_arena *arena = &graph->arena;
    const char *state_name = weir_reader_string(reader, arena);
    const char *shape = weir_reader_string(reader, arena);
    const char *name = weir_reader_string(reader, arena);
    int64_t ttl_ms = weir_reader_i64(reader);
    const weir_type *key_type = read_columns(reader, arena);
    if (ttl_ms < 0) reader->failed = true;
    if (reader->failed) return;
    weir_node *node = weir_function_state_add(graph, key_type, ttl_ms);
    weir_graph_name_state(graph, node, state_name, shape);
    node->views.items[0]->name = name;
}

static weir_status read_records(const weir_sql_host *host, weir_reader *reader, weir_graph **graph,
                                weir_error *err) {
    uint8_t version = weir_reader_u8(reader);
    if (version > FORMAT_VERSION) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "the catalog has format version %d, and this Weir reads up to %d", version,
                       FORMAT_VERSION);
        return weir_error_hint(err, "Read it with the release that wrote it, or a later one.");
    }
    uint8_t tag = weir_reader_u8(reader);
    if (tag == SCRIPT) {
        WEIR_TRY(read_script(*host, reader, graph, err));
    } else {
        for (*graph = weir_graph_new(); tag == FUNCTION; tag = weir_reader_u8(reader)) {
            read_function(reader, *graph);
            if (weir_reader_left(reader) == 0) break;
        }
    }
    return weir_reader_done(reader) ? WEIR_OK : malformed(err);
}

static weir_status study(const weir_graph *graph, weir_text catalog, weir_graph **other,
                         weir_error *err) {
    weir_reader reader = weir_reader_of(catalog);
    *other = NULL;
    if (read_records(graph->recall_context, &reader, other, err) == WEIR_OK) return WEIR_OK;
    weir_graph_free(*other);
    *other = NULL;
    return err->status;
}

void weir_sql_allow_study(weir_graph *graph, const weir_sql_host *host) {
    weir_sql_host *copy = weir_arena_copy(&graph->arena, host, sizeof *host);
    copy->functions = weir_arena_copy(&graph->arena, host->functions,
                                      host->function_count * sizeof *host->functions);
    graph->study = study;
    graph->recall_context = copy; /* recall.c may put a struct here that begins with the same. */
}
