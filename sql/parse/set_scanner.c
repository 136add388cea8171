/* set_scanner.c: finds SET statements in a script that may have syntax errors.
 *   (1) A script that cannot be cut into tokens is read a line at a time, so that a quote which
 *       never ends hides only its own line. */
#include "sql/parse/set_scanner.h"

#include "sql/parse/lexer.h"

static bool is(const sql_token *token, const char *text) {
    return (token->kind == SQL_TOKEN_WORD || token->kind == SQL_TOKEN_SYMBOL) &&
           strcasecmp(token->text.data, text) == 0;
}

static bool read_settings(weir_text text, weir_options *options) {
    weir_arena arena = {0};
    weir_error ignored;
    sql_script script = {.text = text, .name = "", .arena = &arena, .err = &ignored};
    const sql_token *t = NULL;
    bool readable = sql_tokenize(&script, &t) == WEIR_OK;
    for (; readable && t->kind != SQL_TOKEN_END; t++)
        if (is(t, "SET") && t[1].kind == SQL_TOKEN_STRING && is(t + 2, "=") &&
            t[3].kind == SQL_TOKEN_STRING)
            weir_options_set(options, t[1].text.data, t[3].text.data);
    weir_arena_free(&arena);
    return readable;
}

void weir_sql_scan_settings(weir_text script, weir_options *options) {
    if (script.size == 0 || read_settings(script, options)) return;
    for (size_t start = 0, size = 0; start < script.size; start += size + 1) {
        const char *line = script.data + start, *end = memchr(line, '\n', script.size - start);
        size = end ? (size_t)(end - line) : script.size - start;
        read_settings((weir_text){line, size}, options);
    }
}
