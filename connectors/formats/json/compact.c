/* compact.c: the text that a STRING column gets for an object or an array.
 *   (1) As in Flink, space goes and the escapes of strings are respelt.
 *   (2) Nothing else changes: a number keeps its digits, and an object all of its members. */
#include "connectors/formats/json/json.h"

/* A string that has no spelling in UTF-8 keeps its escapes. */
static const char *put_string(weir_json_lexer *lexer, const char *at, weir_bytes *out) {
    weir_text text;
    const char *after = weir_json_string(lexer, at, &text);
    if (after) {
        weir_json_write_string(out, text, false);
        return after;
    }
    lexer->fault = NULL;
    after = weir_json_string(lexer, at, NULL);
    if (after) weir_bytes_append(out, at, (size_t)(after - at));
    return after;
}

static const char *put_value(weir_json_lexer *lexer, const char *at, uint32_t depth,
                             weir_bytes *out) {
    if (at < lexer->end && *at == '"') return put_string(lexer, at, out);
    weir_json_token token;
    at = weir_json_next(lexer, at, &token);
    if (!at) return NULL;
    weir_bytes_append(out, token.text.data, token.text.size);
    if (token.kind < WEIR_JSON_OBJECT) return at;

    bool keyed = token.kind == WEIR_JSON_OBJECT, closed;
    weir_text key;
    at = weir_json_descend(lexer, at, depth);
    for (bool first = true; at; first = false) {
        at = weir_json_item(lexer, at, first, keyed ? &key : NULL, &closed);
        if (!at || closed) break;
        if (!first) weir_bytes_put_u8(out, ',');
        if (keyed) {
            weir_json_write_string(out, key, false);
            weir_bytes_put_u8(out, ':');
        }
        at = put_value(lexer, at, depth + 1, out);
    }
    weir_bytes_put_u8(out, keyed ? '}' : ']');
    return at;
}

const char *weir_json_compact(weir_json_lexer *lexer, const char *at, uint32_t depth,
                              weir_bytes *buffer, weir_text *text) {
    buffer->size = 0;
    at = put_value(lexer, at, depth, buffer);
    if (at)
        *text =
            (weir_text){weir_arena_copy(lexer->arena, buffer->data, buffer->size), buffer->size};
    return at;
}
