/* escape.c: the strings that are not plain ASCII. */
#include "runtime/types/json/escape.h"

#include "runtime/types/encoding.h"

static char *put_unit(char *out, uint32_t unit) {
    const char big_endian[] = {(char)(unit >> 8), (char)unit};
    return weir_hex_encode(mempcpy(out, "\\u", 2), (weir_text){big_endian, 2}, true);
}

/* Writes the character at `*offset`, which the scan has stopped at. */
static char *put_unusual(char *out, weir_text text, size_t *offset, bool surrogates) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    uint32_t point = weir_utf8_next(text, offset);
    if (point > 0xffff && surrogates)
        return put_unit(put_unit(out, 0xd7c0 + (point >> 10)), 0xdc00 + (point & 0x3ff));
    if (point >= 0x80) return weir_utf8_put(out, point);
    const char *meaning = memchr(meanings, (int)point, sizeof meanings - 1);
    if (!meaning) return put_unit(out, point);
    *out++ = '\\';
    *out++ = letters[meaning - meanings];
    return out;
}

char *weir_json_copy_escaped(char *to, weir_text text, bool surrogates) {
    for (size_t offset = 0; offset < text.size;) {
        const char *at = text.data + offset;
        size_t plain = (size_t)(weir_json_plain_end(text.data, at, text.data + text.size) - at);
        to = mempcpy(to, at, plain);
        offset += plain;
        if (offset < text.size) to = put_unusual(to, text, &offset, surrogates);
    }
    return to;
}

void weir_json_write_string(weir_bytes *out, weir_text text, bool surrogates) {
    char *to = weir_bytes_reserve(out, text.size * WEIR_JSON_ESCAPE_GROWTH + 2);
    out->size = (size_t)(weir_json_put_string(to, text, surrogates) - out->data);
}
