/* lexer.c: the parts of JSON's grammar that are too rare to be worth inlining. */
#include "runtime/types/json/lexer.h"

#include "runtime/types/encoding.h"

/* The UTF-16 unit of a \u escape at `at`, or -1 if there is none. */
static int32_t escaped_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = weir_hex_digit(at[i]);
        if (digit < 0) return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* What a letter means after a backslash, or 0. */
static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                   ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

/* Undoes the valid \u escape at `at`, and the one that completes it. NULL if none does. */
static const char *unescape_point(const char *at, const char *end, char **out) {
    int32_t point = escaped_unit(at, end);
    at += 6;
    if (point >= 0xd800 && point < 0xe000) {
        int32_t low = point < 0xdc00 ? escaped_unit(at, end) : -1;
        if (low < 0xdc00 || low >= 0xe000) return NULL;
        point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
        at += 6;
    }
    *out = weir_utf8_put(*out, (uint32_t)point);
    return at;
}

/* The escapes of `text` are valid. It is copied by blocks, as far as the message has them. */
static bool unescape(const weir_json_lexer *lexer, weir_text text, weir_text *value) {
    const char *at = text.data, *end = at + text.size;
    char *copy = weir_arena_alloc(lexer->arena, text.size + WEIR_BLOCK_BYTES), *out = copy;
    while (at < end) {
        if (*at == '\\' && at[1] == 'u') {
            const char *after = unescape_point(at, end, &out);
            if (!after && !lexer->for_function) return false;
            if (!after) *out++ = '?';
            at = after ? after : at + 6;
        } else if (*at == '\\') {
            *out++ = meanings[(uint8_t)at[1]];
            at += 2;
        } else if (lexer->end - at < WEIR_BLOCK_BYTES) {
            *out++ = *at++;
        } else {
            int size = __builtin_ctz(weir_json_mark(at).stops | 1 << WEIR_BLOCK_BYTES);
            memcpy(out, at, WEIR_BLOCK_BYTES);
            out += size;
            at += size;
        }
    }
    *value = (weir_text){copy, (size_t)(out - copy)};
    return true;
}

static bool has_control(const char *at, const char *end) {
    while (at < end && (uint8_t)*at >= ' ') at++;
    return at < end;
}

const char *weir_json_string_rest(weir_json_lexer *lexer, const char *first, const char *at,
                                  weir_text *value) {
    const char *end = lexer->end, *bad_escape = NULL, *unplain = at;
    bool escaped = false, unusual = false;
    for (;;) {
        bool whole = end - at >= WEIR_BLOCK_BYTES;
        weir_json_marks marks =
            whole ? weir_json_mark(at) : weir_json_mark_tail(lexer->start, at, end);
        unusual |= (marks.unusual & (marks.stops - 1)) != 0;
        if (marks.stops == 0 && whole) {
            at += WEIR_BLOCK_BYTES;
            continue;
        }
        if (marks.stops != 0) at += __builtin_ctz(marks.stops);
        if (marks.stops != 0 && *at == '"') break;
        if (marks.stops == 0 || end - at < 2)
            return weir_json_fail(lexer, first - 1, "a string has no closing quote");
        if (!meanings[(uint8_t)at[1]] && !bad_escape && escaped_unit(at, end) < 0) bad_escape = at;
        escaped = true;
        at += 2;
    }
    if (unusual && !weir_utf8_valid((weir_text){unplain, (size_t)(at - unplain)}))
        return weir_json_fail(lexer, first - 1, "a string is not valid UTF-8");
    if (unusual && lexer->for_function && has_control(unplain, at))
        return weir_json_fail(lexer, first - 1, "a string has a control character");
    if (bad_escape) return weir_json_fail(lexer, bad_escape, "an escape is not valid");
    weir_text text = {first, (size_t)(at - first)};
    if (value) *value = text;
    if (value && escaped && lexer->arena && !unescape(lexer, text, value))
        return weir_json_fail(lexer, first - 1, "a string has half a surrogate pair");
    return at + 1;
}

/* NULL if there are none. */
static const char *skip_digits(const char *at, const char *end) {
    const char *first = at;
    while (at < end && *at >= '0' && *at <= '9') at++;
    return at == first ? NULL : at;
}

static const char *skip_number(const char *at, const char *end, weir_json_kind *kind) {
    const char *first = at + (*at == '-');
    at = skip_digits(first, end);
    if (!at || (*first == '0' && at - first > 1)) return NULL;
    const char *whole_end = at;
    if (at < end && *at == '.') at = skip_digits(at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    *kind = at == whole_end ? WEIR_JSON_INTEGER : WEIR_JSON_REAL;
    return at;
}

static const char *skip_word(const char *at, const char *end, const char *word) {
    size_t size = strlen(word);
    return (size_t)(end - at) >= size && memcmp(at, word, size) == 0 ? at + size : NULL;
}

const char *weir_json_next(weir_json_lexer *lexer, const char *at, weir_json_token *token) {
    const char *end = lexer->end, *after = NULL;
    at = weir_json_skip_space(at, end);
    switch (at < end ? *at : '\0') {
    case '"': token->kind = WEIR_JSON_STRING; return weir_json_string(lexer, at, &token->text);
    case '{': token->kind = WEIR_JSON_OBJECT, after = at + 1; break;
    case '[': token->kind = WEIR_JSON_ARRAY, after = at + 1; break;
    case 't': token->kind = WEIR_JSON_BOOLEAN, after = skip_word(at, end, "true"); break;
    case 'f': token->kind = WEIR_JSON_BOOLEAN, after = skip_word(at, end, "false"); break;
    case 'n': token->kind = WEIR_JSON_NULL, after = skip_word(at, end, "null"); break;
    case '\0': break;
    default: after = skip_number(at, end, &token->kind);
    }
    if (!after) return weir_json_fail(lexer, at, "expected a value");
    token->text = (weir_text){at, (size_t)(after - at)};
    return after;
}

const char *weir_json_item(weir_json_lexer *lexer, const char *at, bool first, weir_text *key,
                           bool *closed) {
    const char *end = lexer->end;
    at = weir_json_skip_space(at, end);
    *closed = at < end && *at == (key ? '}' : ']');
    if (*closed) return at + 1;
    if (!first) {
        if (at == end || *at != ',')
            return weir_json_fail(lexer, at, key ? "expected ',' or '}'" : "expected ',' or ']'");
        at = weir_json_skip_space(at + 1, end);
    }
    if (!key) return at;
    if (at == end || *at != '"')
        return weir_json_fail(lexer, at, "expected a key in double quotes");
    at = weir_json_string(lexer, at, key);
    if (!at) return NULL;
    at = weir_json_skip_space(at, end);
    if (at == end || *at != ':') return weir_json_fail(lexer, at, "expected ':'");
    return weir_json_skip_space(at + 1, end);
}

const char *weir_json_descend(weir_json_lexer *lexer, const char *at, uint32_t depth) {
    _Static_assert(WEIR_JSON_DEPTH_MAX == 1000, "the message states the limit");
    if (depth < WEIR_JSON_DEPTH_MAX) return at;
    lexer->too_deep = true;
    return weir_json_fail(lexer, at, "objects and arrays are nested more than 1000 deep");
}

const char *weir_json_skip(weir_json_lexer *lexer, const char *at, uint32_t depth) {
    at = weir_json_skip_space(at, lexer->end);
    if (at < lexer->end && *at == '"') return weir_json_string(lexer, at, NULL);
    weir_json_token token;
    at = weir_json_next(lexer, at, &token);
    if (!at || token.kind < WEIR_JSON_OBJECT) return at;
    at = weir_json_descend(lexer, at, depth);
    weir_text *key = token.kind == WEIR_JSON_OBJECT ? &token.text : NULL;
    for (bool first = true, closed = false; at && !closed; first = false) {
        at = weir_json_item(lexer, at, first, key, &closed);
        if (at && !closed) at = weir_json_skip(lexer, at, depth + 1);
    }
    return at;
}
