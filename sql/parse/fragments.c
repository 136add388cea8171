/* fragments.c: parses the pieces of SQL that the C API takes in place of statements.
 *   (1) A name or an option that a program gives never passes through the lexer. */
#include "sql/parse/parser.h"
#include "sql/sql.h"

#define STREAM_TABLE "$stream"

static sql_statement *add_statement(sql_parser *p, sql_statements *statements,
                                    sql_statement_kind kind, const char *table) {
    sql_statement *s = WEIR_NEW(p->arena, sql_statement, 1);
    *s = (sql_statement){.kind = kind, .object = SQL_OBJECT_TABLE, .path.name = table};
    WEIR_ARENA_PUSH(p->arena, *statements, s);
    return s;
}

static sql_query *select_all(sql_parser *p, const char *table) {
    sql_query *query = WEIR_NEW(p->arena, sql_query, 1);
    query->from = WEIR_NEW(p->arena, sql_from, 1);
    *query->from = (sql_from){.kind = SQL_FROM_TABLE, .table.name = table};
    WEIR_ARENA_PUSH(p->arena, query->items, sql_term_new(p, SQL_TERM_STAR, NULL, ""));
    return query;
}

/* What is inferred about a stream's NULLs must not reach a table, whose encoding it can change. */
static const weir_type *nullable(weir_arena *arena, const weir_type *type) {
    if (type->id == WEIR_ARRAY) return weir_type_array(arena, nullable(arena, type->element));
    if (type->id == WEIR_MULTISET)
        return weir_type_multiset(arena, nullable(arena, type->element->fields[0].type));
    if (type->id == WEIR_MAP)
        return weir_type_map(arena, nullable(arena, type->element->fields[0].type),
                             nullable(arena, type->element->fields[1].type));
    if (type->id != WEIR_ROW) return weir_type_with_not_null(arena, type, false);
    weir_field *fields = WEIR_NEW(arena, weir_field, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++)
        fields[i] = (weir_field){type->fields[i].name, nullable(arena, type->fields[i].type)};
    return weir_type_row(arena, fields, type->field_count);
}

/* A stream's own columns are numbered, as two of them may have one name. */
static void add_columns(sql_parser *p, const weir_type *row_type, bool numbered,
                        sql_table_def *def) {
    for (uint32_t i = 0; i < row_type->field_count; i++) {
        const weir_field *field = &row_type->fields[i];
        sql_column_def column = {.name.text = numbered ? weir_arena_format(p->arena, "column %u", i)
                                                       : field->name,
                                 .type = nullable(p->arena, field->type)};
        WEIR_ARENA_PUSH(p->arena, def->columns, column);
    }
}

weir_status sql_parse_table(sql_script *script, const weir_sql_table *table,
                            sql_statements *statements) {
    sql_parser parser, *p = &parser;
    WEIR_TRY(sql_parser_open(script, p));
    sql_table_def *def = &add_statement(p, statements, SQL_CREATE, table->name)->table;
    if (table->stream && script->text.size == 0)
        add_columns(p, table->stream, false, def);
    else
        sql_parse_table_elements(p, def);
    if (p->token != p->end) sql_expected(p, "\",\" or the end of the columns");
    for (size_t i = 0; i < table->options->given.count; i++) {
        const weir_setting *option = &table->options->given.items[i];
        WEIR_ARENA_PUSH(p->arena, def->options, (sql_option){option->key, .value = option->value});
    }
    if (table->stream) {
        add_columns(p, table->stream, true,
                    &add_statement(p, statements, SQL_CREATE, STREAM_TABLE)->table);
        add_statement(p, statements, SQL_INSERT, table->name)->query = select_all(p, STREAM_TABLE);
    } else {
        add_statement(p, statements, SQL_SELECT, NULL)->query = select_all(p, table->name);
    }
    script->parsed = !p->failed;
    return p->failed ? WEIR_ERR_USAGE : WEIR_OK;
}

/* Here no word is reserved. */
static const char *parse_word(sql_parser *p) {
    if (p->token->kind != SQL_TOKEN_WORD && p->token->kind != SQL_TOKEN_QUOTED)
        sql_expected(p, "a name");
    return sql_advance(p)->text.data;
}

static weir_sql_call parse_call(sql_parser *p) {
    weir_sql_call call = {.function = parse_word(p)};
    sql_expect(p, "(");
    call.distinct = sql_accept(p, "DISTINCT");
    sql_accept(p, "*");
    const char *first = p->token->at;
    while (p->token != p->end && !sql_sees(p, ")")) sql_advance(p);
    call.columns = (weir_text){first, (size_t)(p->token->at - first)};
    sql_expect(p, ")");
    if (sql_accept(p, "AS")) call.alias = parse_word(p);
    return call;
}

weir_status weir_sql_parse_calls(weir_arena *arena, const char *text, weir_sql_calls *calls,
                                 weir_error *err) {
    sql_script script = {.text = weir_text_of(text), .name = "calls", .arena = arena, .err = err};
    sql_parser p;
    WEIR_TRY(sql_parser_open(&script, &p));
    while (p.token != p.end) {
        WEIR_ARENA_PUSH(arena, *calls, parse_call(&p));
        if (p.token != p.end) sql_expect(&p, ",");
    }
    return p.failed ? WEIR_ERR_USAGE : WEIR_OK;
}
