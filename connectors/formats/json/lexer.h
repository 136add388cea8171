/* lexer.h: the grammar of JSON, a token at a time.
 *   (1) Each function takes a position in the message and returns the one after what it read, or
 *       NULL when it has recorded a fault.
 *   (2) It accepts RFC 8259 and, as Flink does, control characters inside strings. What it skips
 *       is checked as closely as what it reads.
 *   (3) Every string that it gives is valid UTF-8: half a surrogate pair becomes "?", as in Java.
 */
#ifndef WEIR_JSON_LEXER_H
#define WEIR_JSON_LEXER_H

#include "connectors/formats/json/scan.h"
#include "runtime/base/arena.h"

#define WEIR_JSON_DEPTH_MAX 1000

typedef struct {
    const char *start, *end; /* The message. */
    weir_arena *arena;       /* For strings that have escapes. */
    const char *fault;       /* What was wrong, as a phrase. */
    const char *fault_at;
} weir_json_lexer;

typedef enum {
    WEIR_JSON_STRING,
    WEIR_JSON_INTEGER,
    WEIR_JSON_REAL,
    WEIR_JSON_BOOLEAN,
    WEIR_JSON_NULL,
    WEIR_JSON_OBJECT, /* Of these two, a token is just the opening bracket. */
    WEIR_JSON_ARRAY,
} weir_json_kind;

typedef struct {
    weir_json_kind kind;
    weir_text text; /* A string's value; for the others, their spelling. */
} weir_json_token;

static inline const char *weir_json_fail(weir_json_lexer *lexer, const char *at,
                                         const char *fault) {
    lexer->fault = fault;
    lexer->fault_at = at;
    return NULL;
}

static inline const char *weir_json_skip_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) at++;
    return at;
}

/* From `at` on, the string that began at `first` is not plain ASCII. */
const char *weir_json_string_rest(weir_json_lexer *lexer, const char *first, const char *at,
                                  weir_text *value);

/* `at` is the opening quote. */
__attribute__((always_inline)) static inline const char *
weir_json_string(weir_json_lexer *lexer, const char *at, weir_text *value) {
    const char *first = at + 1, *stop = weir_json_plain_end(lexer->start, first, lexer->end);
    if (stop == lexer->end || *stop != '"') return weir_json_string_rest(lexer, first, stop, value);
    *value = (weir_text){first, (size_t)(stop - first)};
    return stop + 1;
}

/* Reads an integer of up to 18 digits. For anything else it gives NULL, and records no fault. */
static inline const char *weir_json_short_integer(const char *at, const char *end, int64_t *value) {
    bool negative = at < end && *at == '-';
    const char *first = at += negative;
    uint64_t sum = 0, word;
    if (end - at >= 8) {
        /* Shift out what follows the digits, then add them up in pairs, fours and eights. */
        memcpy(&word, at, 8);
        word ^= 0x3030303030303030;
        uint64_t others = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
        int count = others ? __builtin_ctzll(others) / 8 : 8;
        if (count == 0) return NULL;
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        sum = (word * 10000 + (word >> 32)) & 0xffffffff;
        at += count;
    }
    for (; at < end && (uint8_t)(*at - '0') < 10; at++) sum = sum * 10 + (uint8_t)(*at - '0');
    if (at == first || at - first > 18 || (*first == '0' && at - first > 1)) return NULL;
    if (at == end || *at == '.' || (*at | 0x20) == 'e') return NULL;
    *value = negative ? -(int64_t)sum : (int64_t)sum;
    return at;
}

/* Reads the token that starts a value, after any space. */
const char *weir_json_next(weir_json_lexer *lexer, const char *at, weir_json_token *token);

/* Steps to the next item of an array, or with `key` to the next value of an object, and past any
 * space before it. At the closing bracket it steps past that, and sets `*closed`. */
const char *weir_json_item(weir_json_lexer *lexer, const char *at, bool first, weir_text *key,
                           bool *closed);

/* Fails if a value at `depth` may not open an object or an array. */
const char *weir_json_descend(weir_json_lexer *lexer, const char *at, uint32_t depth);
/* Skips a whole value, which `depth` objects and arrays enclose. */
const char *weir_json_skip(weir_json_lexer *lexer, const char *at, uint32_t depth);

#endif
