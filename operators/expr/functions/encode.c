/* encode.c: base64, digits in other bases, and character sets. */
#include "operators/expr/functions/families.h"
#include "operators/expr/scan.h"
#include "runtime/types/charset.h"
#include "runtime/types/encoding.h"

static void to_base64(weir_call *call, uint32_t row) {
    weir_text bytes = weir_arg_text(call, 0, row);
    if (!weir_call_allows(call, row, weir_base64_size(bytes.size))) return;
    char *out = weir_arena_alloc(call->arena, weir_base64_size(bytes.size));
    weir_return_span(call, row, out, weir_base64_encode(out, bytes));
}

static void from_base64(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    char *out = weir_arena_alloc(call->arena, text.size), *end = weir_base64_decode(out, text);
    if (!end)
        weir_call_fail(call, row, "'%s' is not base64", weir_call_quote(call, text));
    else if (!weir_utf8_valid(weir_text_between(out, end)))
        weir_call_fail(call, row, "the bytes that '%s' spells are not UTF-8, so they are no STRING",
                       weir_call_quote(call, text));
    else
        weir_return_span(call, row, out, end);
}

/* The variant is the number of bits in a digit. */
static void digits(weir_call *call, uint32_t row) {
    int bits = weir_call_variant(call);
    uint64_t n = (uint64_t)call->args[0].i64[row];
    char text[64], *end = text + sizeof text, *start = end;
    do *--start = "0123456789ABCDEF"[n & ((1U << bits) - 1)];
    while (n >>= bits);
    weir_return_copy(call, row, weir_text_between(start, end));
}

static void to_hex(weir_call *call, uint32_t row) {
    weir_text bytes = weir_arg_text(call, 0, row);
    if (!weir_call_allows(call, row, bytes.size * 2)) return;
    char *out = weir_arena_alloc(call->arena, bytes.size * 2);
    weir_return_span(call, row, out, weir_hex_encode(out, bytes, true));
}

static void from_hex(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    size_t odd = text.size % 2;
    bool valid = !odd || weir_hex_digit(text.data[0]) >= 0;
    if (odd) weir_bytes_put_u8(call->buffer, (uint8_t)weir_hex_digit(text.data[0]));
    for (size_t i = odd; valid && i < text.size; i += 2) {
        int high = weir_hex_digit(text.data[i]), low = weir_hex_digit(text.data[i + 1]);
        valid = high >= 0 && low >= 0;
        weir_bytes_put_u8(call->buffer, (uint8_t)(high * 16 + low));
    }
    if (valid)
        weir_return_buffer(call, row);
    else
        weir_return_null(call, row);
}

#define CHARSET_NAMES "UTF-8|US-ASCII|ISO-8859-1|UTF-16|UTF-16BE|UTF-16LE"
static const char *const charsets[] = {"UTF-8",  "US-ASCII", "ISO-8859-1",
                                       "UTF-16", "UTF-16BE", "UTF-16LE"};

/* Each is opened when a row first names its charset. */
typedef struct {
    weir_converter *of[WEIR_COUNT(charsets)];
} converters;

static void release_converters(void *state) {
    converters *all = state;
    for (size_t i = 0; i < WEIR_COUNT(all->of); i++) weir_converter_free(all->of[i]);
}

/* The variant is a weir_direction. */
static void convert(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row), name = weir_arg_text(call, 1, row);
    bool decodes = weir_call_variant(call) == WEIR_TO_UTF8;
    int word = weir_word_index(CHARSET_NAMES "|UTF8|ASCII|LATIN1|UTF16", name);
    if (word < 0) {
        weir_call_fail(call, row, "the character set '%s' is not one of " CHARSET_NAMES,
                       weir_call_quote(call, name));
        return;
    }
    size_t charset = (size_t)word % WEIR_COUNT(charsets);
    if (charset == 0) {
        call->result.text[row] = decodes ? weir_utf8_repair(call->arena, text) : text;
        return;
    }
    weir_converter **converter = &((converters *)call->state)->of[charset];
    weir_error err;
    if (!*converter &&
        weir_converter_new(charsets[charset], decodes ? WEIR_TO_UTF8 : WEIR_FROM_UTF8,
                           decodes ? "\ufffd" : "?", converter, &err) != WEIR_OK) {
        weir_call_fail(call, row, "%s", err.message);
        return;
    }
    weir_convert(*converter, &text, true, call->buffer);
    weir_return_buffer(call, row);
}

#define CONVERSION(direction)                                                                      \
    .row = convert, .variant = (direction), .state_size = sizeof(converters),                      \
    .release = release_converters, .flags = WEIR_MAY_FAIL

const weir_function weir_encode_functions[] = {
    {"TO_BASE64", "STRING s -> STRING", "Its UTF-8 in base64.", .row = to_base64},
    {"TO_BASE64", "BYTES b -> STRING", "The bytes in base64.", .row = to_base64},
    {"FROM_BASE64", "STRING s -> STRING",
     "The reverse. Malformed base64 fails, and so do bytes that are not UTF-8.", .row = from_base64,
     .flags = WEIR_MAY_FAIL},
    {"FROM_BASE64", "BYTES b -> STRING", "The same.", .row = from_base64, .flags = WEIR_MAY_FAIL},
    {"BIN", "INT n -> STRING", "In binary; a negative number as 64 bits.", .row = digits,
     .variant = 1},
    {"HEX", "INT n -> STRING", "In hexadecimal.", .row = digits, .variant = 4},
    {"HEX", "STRING s -> STRING", "Its UTF-8 in hexadecimal.", .row = to_hex},
    {"UNHEX", "STRING s -> BYTES", "The bytes that hexadecimal digits spell, or NULL.",
     .row = from_hex, .flags = WEIR_NULLABLE},
    {"ENCODE", "STRING s, STRING charset -> BYTES",
     "Its bytes in UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE or UTF-16LE, with `?` for a "
     "character that the set lacks.",
     CONVERSION(WEIR_FROM_UTF8)},
    {"DECODE", "BYTES b, STRING charset -> STRING",
     "The reverse, with U+FFFD for bytes that are malformed.", CONVERSION(WEIR_TO_UTF8)},
    {0},
};
