/* json.c: checks JSON, steps through it, and writes it again. */
#include "operators/expr/json.h"

#include <inttypes.h>

#include "runtime/types/encoding.h"

static const char escape_letters[] = "\"\\/bfnrt", escape_meanings[] = "\"\\/\b\f\n\r\t";

static bool is_space(char c) {
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r');
}

static inline void skip_space(weir_scanner *s) {
    while (is_space(weir_scan_peek(s))) s->next++;
}

static bool skip_digits(weir_scanner *s) {
    const char *start = s->next;
    while (weir_is_digit(weir_scan_peek(s))) s->next++;
    return s->next > start;
}

/* The four digits after \u, or -1. */
static int32_t read_unit(weir_scanner *s) {
    int32_t unit = 0;
    for (int i = 0; i < 4; i++, s->next++) {
        int digit = weir_hex_digit(weir_scan_peek(s));
        if (digit < 0) return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

static bool skip_string(weir_scanner *s) {
    if (!weir_scan_char(s, '"')) return false;
    for (;;) {
        const char *p = s->next, *end = s->end;
        while (p < end && *p != '"' && *p != '\\' && (uint8_t)*p >= ' ') p++;
        if (p == end) return false;
        char c = *p;
        s->next = p + 1;
        if (c != '\\') return c == '"';
        c = weir_scan_peek(s);
        if (c && strchr(escape_letters, c))
            s->next++;
        else if (!weir_scan_char(s, 'u') || read_unit(s) < 0)
            return false;
    }
}

static bool skip_number(weir_scanner *s) {
    weir_scan_char(s, '-');
    if (!weir_scan_char(s, '0') && !skip_digits(s)) return false;
    if (weir_scan_char(s, '.') && !skip_digits(s)) return false;
    if (!weir_scan_char(s, 'e') && !weir_scan_char(s, 'E')) return true;
    if (!weir_scan_char(s, '-')) weir_scan_char(s, '+');
    return skip_digits(s);
}

static inline bool accept(weir_scanner *s, char c) {
    skip_space(s);
    return weir_scan_char(s, c);
}

static bool skip_value(weir_scanner *s, int depth) {
    skip_space(s);
    char c = weir_scan_peek(s);
    if (c == '"') return skip_string(s);
    if (c == 't' || c == 'f' || c == 'n')
        return weir_scan_word(s, "true") || weir_scan_word(s, "false") || weir_scan_word(s, "null");
    if (c != '[' && c != '{') return skip_number(s);
    if (depth == WEIR_DOC_DEPTH_MAX) return false;
    s->next++;
    char close = c == '[' ? ']' : '}';
    if (accept(s, close)) return true;
    do {
        skip_space(s);
        if (c == '{' && !(skip_string(s) && accept(s, ':'))) return false;
        if (!skip_value(s, depth + 1)) return false;
    } while (accept(s, ','));
    return accept(s, close);
}

static weir_text take_value(weir_scanner *s) {
    skip_space(s);
    const char *start = s->next;
    return skip_value(s, 0) ? weir_text_between(start, s->next) : (weir_text){0};
}

weir_text weir_doc_read(weir_text text) {
    weir_scanner s = weir_scanner_of(text);
    weir_text value = take_value(&s);
    skip_space(&s);
    return weir_scan_done(&s) ? value : (weir_text){0};
}

bool weir_doc_is_too_deep(weir_text text) {
    weir_scanner s = weir_scanner_of(text);
    int64_t depth = 0;
    while (!weir_scan_done(&s) && depth <= WEIR_DOC_DEPTH_MAX) {
        if (*s.next == '"') {
            if (!skip_string(&s)) return false;
            continue;
        }
        char c = *s.next++;
        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    }
    return depth > WEIR_DOC_DEPTH_MAX;
}

bool weir_doc_next(weir_doc_cursor *cursor) {
    if (weir_doc_is_scalar(cursor->parent)) return false;
    weir_scanner s = weir_scanner_of(cursor->parent);
    s.next = cursor->value.data ? cursor->value.data + cursor->value.size : s.next + 1;
    if (accept(&s, ']') || accept(&s, '}')) return false;
    accept(&s, ',');
    if (weir_doc_is_object(cursor->parent)) {
        cursor->key = take_value(&s);
        accept(&s, ':');
    }
    cursor->value = take_value(&s);
    return cursor->value.data != NULL;
}

/* Half a surrogate pair becomes a question mark, as in Java. */
static uint32_t read_escaped_character(weir_scanner *s) {
    uint32_t unit = (uint32_t)read_unit(s);
    if (unit >> 11 != 0x1b) return unit;
    weir_scanner after = *s;
    uint32_t low = weir_scan_word(&after, "\\u") ? (uint32_t)read_unit(&after) : 0;
    if (unit >> 10 != 0x36 || low >> 10 != 0x37) return '?';
    *s = after;
    return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
}

weir_text weir_doc_unquote(weir_arena *arena, weir_text string) {
    WEIR_ASSERT(string.data && string.size >= 2);
    weir_text inner = {string.data + 1, string.size - 2};
    if (!memchr(inner.data, '\\', inner.size)) return inner;
    char *start = weir_arena_alloc(arena, inner.size), *out = start;
    for (weir_scanner s = weir_scanner_of(inner); !weir_scan_done(&s);) {
        if (!weir_scan_char(&s, '\\'))
            *out++ = *s.next++;
        else if (weir_scan_char(&s, 'u'))
            out = weir_utf8_put(out, read_escaped_character(&s));
        else
            *out++ = escape_meanings[strchr(escape_letters, *s.next++) - escape_letters];
    }
    return weir_text_between(start, out);
}

void weir_doc_put_string(weir_bytes *out, weir_text text) {
    weir_bytes_put_u8(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = (uint8_t)text.data[i];
        if (c >= ' ' && c != '"' && c != '\\') {
            weir_bytes_put_u8(out, c);
            continue;
        }
        const char *known = c ? strchr(escape_meanings, c) : NULL;
        if (known)
            weir_bytes_printf(out, "\\%c", escape_letters[known - escape_meanings]);
        else
            weir_bytes_printf(out, "\\u%04X", c);
    }
    weir_bytes_put_u8(out, '"');
}

static void put_number(weir_bytes *out, weir_text text) {
    weir_numeral n;
    weir_numeral_scan(text, &n);
    size_t first = 0, end = n.whole.size + n.fraction.size;
    while (first + 1 < end && weir_numeral_digit(&n, first) == 0) first++;
    int64_t scale = (int64_t)n.fraction.size - n.exponent,
            exponent = (int64_t)(end - first) - 1 - scale;
    bool plain = scale >= 0 && exponent >= -6;
    int64_t whole = plain ? exponent + 1 : 1;
    if (n.negative && weir_numeral_digit(&n, first) != 0) weir_bytes_put_u8(out, '-');
    if (whole <= 0) weir_bytes_printf(out, "0.%.*s", (int)-whole, "000000");
    for (size_t i = first; i < end; i++) {
        if (i > first && (int64_t)(i - first) == whole) weir_bytes_put_u8(out, '.');
        weir_bytes_put_u8(out, (uint8_t)('0' + weir_numeral_digit(&n, i)));
    }
    if (!plain) weir_bytes_printf(out, "E%+" PRId64, exponent);
}

typedef struct {
    weir_text key, value;
} member;

static int order_members(const void *a, const void *b) {
    const member *x = a, *y = b;
    int order = weir_text_compare(x->key, y->key);
    return order ? order : (x->value.data > y->value.data) - (x->value.data < y->value.data);
}

static void put_members(weir_bytes *out, weir_arena *arena, weir_text object) {
    WEIR_VEC(member) members = {0};
    for (weir_doc_cursor c = {.parent = object}; weir_doc_next(&c);)
        WEIR_ARENA_PUSH(arena, members, (member){weir_doc_unquote(arena, c.key), c.value});
    if (members.count > 1) qsort(members.items, members.count, sizeof(member), order_members);
    for (size_t i = 0; i < members.count; i++) {
        bool last = i + 1 == members.count;
        if (!last && weir_text_equal(members.items[i].key, members.items[i + 1].key)) continue;
        weir_doc_put_string(out, members.items[i].key);
        weir_bytes_put_u8(out, ':');
        weir_doc_put(out, arena, members.items[i].value);
        if (!last) weir_bytes_put_u8(out, ',');
    }
}

void weir_doc_put(weir_bytes *out, weir_arena *arena, weir_text value) {
    char first = value.data[0];
    if (first == '"') {
        weir_doc_put_string(out, weir_doc_unquote(arena, value));
    } else if (first == '-' || weir_is_digit(first)) {
        put_number(out, value);
    } else if (weir_doc_is_scalar(value)) {
        weir_bytes_append(out, value.data, value.size);
    } else {
        weir_bytes_put_u8(out, (uint8_t)first);
        size_t start = out->size;
        if (first == '{') put_members(out, arena, value);
        for (weir_doc_cursor c = {.parent = value}; first == '[' && weir_doc_next(&c);) {
            if (out->size > start) weir_bytes_put_u8(out, ',');
            weir_doc_put(out, arena, c.value);
        }
        weir_bytes_put_u8(out, (uint8_t)value.data[value.size - 1]);
    }
}
