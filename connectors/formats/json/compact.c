/* compact.c: the text that a STRING column gets for an object or an array.
 *   (1) Flink builds a tree and prints it. So space goes, strings and reals are respelt, and a
 *       repeated key keeps its first place and its last value. */
#include "connectors/formats/json/json.h"

#include <math.h>

#include "connectors/index.h"
#include "runtime/types/number.h"

/* Where a key and its value are in the output. */
typedef struct {
    size_t start, end;
} span;

static void put_scalar(weir_bytes *out, weir_json_token token) {
    char digits[WEIR_NUMBER_TEXT_SIZE];
    double real = 0;
    if (token.kind == WEIR_JSON_REAL && weir_double_parse(token.text, &real))
        token.text = (weir_text){digits, (size_t)(weir_double_print(digits, real) - digits)};
    if (token.kind == WEIR_JSON_INTEGER && weir_text_equal(token.text, weir_text_of("-0")))
        token.text = weir_text_of("0");
    if (token.kind == WEIR_JSON_STRING || isinf(real))
        weir_json_write_string(out, token.text, false);
    else
        weir_bytes_append(out, token.text.data, token.text.size);
}

/* Replaces all from `start` on by just these members. */
static void keep_members(weir_bytes *out, size_t start, const span *members, size_t count) {
    weir_bytes kept = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0) weir_bytes_put_u8(&kept, ',');
        weir_bytes_append(&kept, out->data + members[i].start, members[i].end - members[i].start);
    }
    out->size = start;
    weir_bytes_append(out, kept.data, kept.size);
    weir_bytes_free(&kept);
}

static const char *put_value(weir_json_lexer *lexer, const char *at, uint32_t depth,
                             weir_bytes *out) {
    weir_json_token token;
    at = weir_json_next(lexer, at, &token);
    if (!at) return NULL;
    put_scalar(out, token);
    if (token.kind < WEIR_JSON_OBJECT) return at;

    bool keyed = token.kind == WEIR_JSON_OBJECT, closed;
    WEIR_VEC(span) members = {0};
    weir_index keys = {0};
    weir_text key;
    size_t start = out->size, count = 0;
    for (at = weir_json_descend(lexer, at, depth); at; count++) {
        at = weir_json_item(lexer, at, count == 0, keyed ? &key : NULL, &closed);
        if (!at || closed) break;
        if (count > 0) weir_bytes_put_u8(out, ',');
        size_t member_start = out->size;
        if (keyed) {
            weir_json_write_string(out, key, false);
            weir_bytes_put_u8(out, ':');
        }
        at = put_value(lexer, at, depth + 1, out);
        if (!keyed) continue;
        uint32_t number = weir_index_add(&keys, lexer->arena, key);
        if (number >= members.count) WEIR_ARENA_PUSH(lexer->arena, members, (span){0});
        members.items[number] = (span){member_start, out->size};
    }
    if (keyed && members.count < count) keep_members(out, start, members.items, members.count);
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
