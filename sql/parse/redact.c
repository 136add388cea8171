/* redact.c: writes a script's tokens out again, less its secrets.
 *   (1) Nothing between two tokens is copied but blanks.
 *   (2) The result is cut into the same tokens, apart from the values that are hidden. */
#include "sql/parse/redact.h"

#include <ctype.h>
#include <string.h>

#include "sql/parse/lexer.h"

static bool is(const sql_token *token, const char *symbol) {
    return token->kind == SQL_TOKEN_SYMBOL && strcmp(token->text.data, symbol) == 0;
}

static void put_gap(const sql_token *token, weir_bytes *out) {
    const sql_token *before = token - 1;
    const char *indent = token->at;
    while (indent > before->at && isblank((unsigned char)indent[-1])) indent--;
    size_t line_count = 0, size = out->size;
    for (const char *p = before->at; p < token->at; p++) line_count += *p == '\n';
    if (line_count > 0) weir_bytes_printf(out, line_count > 1 && is(before, ";") ? "\n\n" : "\n");
    weir_bytes_append(out, indent, (size_t)(token->at - indent));
    /* (2) The gap may have been a comment, or a space of another kind. */
    bool adjoins = before->kind == SQL_TOKEN_SYMBOL ? before->at + before->text.size == token->at
                                                    : token->kind == SQL_TOKEN_SYMBOL;
    if (out->size == size && !adjoins) weir_bytes_put_u8(out, ' ');
}

weir_status sql_redact(sql_script *script, weir_text *redacted) {
    const sql_token *first = NULL;
    WEIR_TRY(sql_tokenize(script, &first));
    weir_bytes out = {0};
    size_t next = 0;
    for (const sql_token *token = first; token->kind != SQL_TOKEN_END;) {
        if (token > first) put_gap(token, &out);
        const sql_value *value = next < script->values.count ? script->values.items[next] : NULL;
        if (value && value->at == token->at) next++;
        if (!value || value->at != token->at || value->is_public) {
            sql_token_write(token++, &out);
            continue;
        }
        weir_bytes_printf(&out, SQL_HIDDEN_VALUE);
        while (token->kind != SQL_TOKEN_END && token->at < value->end) token++;
    }
    *redacted = (weir_text){weir_arena_string(script->arena, weir_bytes_text(&out)), out.size};
    weir_bytes_free(&out);
    return WEIR_OK;
}
