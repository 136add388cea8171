/* encode.c: base64, digits in other bases, and character sets. */
#include "operators/expr/functions/families.h"
#include "operators/expr/scan.h"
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
enum { UTF8, ASCII, LATIN1, UTF16, UTF16_BIG, UTF16_LITTLE, CHARSET_COUNT };

static int charset_of(weir_call *call, uint32_t row) {
    weir_text name = weir_arg_text(call, 1, row);
    int charset = weir_word_index(CHARSET_NAMES "|UTF8|ASCII|LATIN1|UTF16", name);
    if (charset < 0)
        weir_call_fail(call, row, "the character set '%s' is not one of " CHARSET_NAMES,
                       weir_call_quote(call, name));
    return charset % CHARSET_COUNT;
}

static void put_unit(weir_bytes *out, uint32_t unit, int charset) {
    weir_bytes_put_u8(out, (uint8_t)(charset == UTF16_LITTLE ? unit : unit >> 8));
    weir_bytes_put_u8(out, (uint8_t)(charset == UTF16_LITTLE ? unit >> 8 : unit));
}

static void encode(weir_call *call, uint32_t row) {
    weir_text s = weir_arg_text(call, 0, row);
    call->result.text[row] = s;
    int charset = charset_of(call, row);
    if (charset <= UTF8) return;
    if (charset == UTF16 && s.size > 0) put_unit(call->buffer, 0xfeff, charset);
    for (size_t at = 0; at < s.size;) {
        uint32_t c = weir_utf8_next(s, &at);
        if (charset < UTF16) {
            weir_bytes_put_u8(call->buffer,
                              (uint8_t)(c < (charset == ASCII ? 128 : 256) ? c : '?'));
            continue;
        }
        if (c > 0xffff) put_unit(call->buffer, 0xd800 + ((c - 0x10000) >> 10), charset);
        put_unit(call->buffer, c > 0xffff ? 0xdc00 + (c & 0x3ff) : c, charset);
    }
    weir_return_buffer(call, row);
}

static uint32_t read_unit(weir_reader *r, int charset) {
    uint16_t unit = (uint16_t)weir_reader_fixed(r, 2);
    return charset == UTF16_LITTLE ? unit : __builtin_bswap16(unit);
}

static uint32_t read_character(weir_reader *r, int charset) {
    if (charset < UTF16) {
        uint8_t byte = weir_reader_u8(r);
        return charset == ASCII && byte > 127 ? 0xfffd : byte;
    }
    uint32_t unit = read_unit(r, charset), low = unit >> 10 == 0x36 ? read_unit(r, charset) : 0;
    if (low >> 10 == 0x37) return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
    return r->failed || unit >> 11 == 0x1b ? 0xfffd : unit;
}

static void decode(weir_call *call, uint32_t row) {
    weir_scanner s = weir_scanner_of(weir_arg_text(call, 0, row));
    int charset = charset_of(call, row);
    if (charset == UTF8) call->result.text[row] = weir_utf8_repair(call->arena, weir_scan_rest(&s));
    if (charset <= UTF8) return;
    if (charset == UTF16 && !weir_scan_word(&s, "\xfe\xff") && weir_scan_word(&s, "\xff\xfe"))
        charset = UTF16_LITTLE;
    for (weir_reader r = weir_reader_of(weir_scan_rest(&s)); !r.failed && !weir_reader_done(&r);) {
        char bytes[4];
        weir_call_put(call,
                      weir_text_between(bytes, weir_utf8_put(bytes, read_character(&r, charset))));
    }
    weir_return_buffer(call, row);
}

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
     .row = encode, .flags = WEIR_MAY_FAIL},
    {"DECODE", "BYTES b, STRING charset -> STRING",
     "The reverse, with U+FFFD for bytes that are malformed.", .row = decode,
     .flags = WEIR_MAY_FAIL},
    {0},
};
