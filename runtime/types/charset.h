/* charset.h: converts between UTF-8 and the other charsets, with iconv.
 *   (1) "UTF-16" and "UTF-32" are as in Java: big-endian unless a byte-order mark says otherwise,
 *       and written with one. */
#ifndef WEIR_CHARSET_H
#define WEIR_CHARSET_H

#include "runtime/base/bytes.h"

#define WEIR_UTF8_MARK "\xef\xbb\xbf"

static inline bool weir_has_utf8_mark(weir_text text) {
    return text.size >= 3 && memcmp(text.data, WEIR_UTF8_MARK, 3) == 0;
}

static inline weir_text weir_without_utf8_mark(weir_text text) {
    return weir_has_utf8_mark(text) ? (weir_text){text.data + 3, text.size - 3} : text;
}

static inline bool weir_has_utf16_mark(weir_text text) {
    return text.size >= 2 &&
           (memcmp(text.data, "\xff\xfe", 2) == 0 || memcmp(text.data, "\xfe\xff", 2) == 0);
}

bool weir_charset_is_utf8(const char *charset);

typedef enum { WEIR_TO_UTF8, WEIR_FROM_UTF8 } weir_direction;

/* For one thread at a time. */
typedef struct weir_converter weir_converter;

/* What is malformed, or is not in the charset, becomes `replacement`, which may be NULL.
 * WEIR_ERR_USAGE if the system does not know the charset. */
weir_status weir_converter_new(const char *charset, weir_direction direction,
                               const char *replacement, weir_converter **converter,
                               weir_error *err);
void weir_converter_free(weir_converter *converter); /* Accepts NULL. */
/* Whether its charset is named as a form of UTF-16, UTF-32, UCS-2 or UCS-4. */
bool weir_converter_is_wide(const weir_converter *converter);

/* Appends the converted text, and leaves in `*rest` a last character that has yet to end. After a
 * call that `ends` the text, the next begins another. With no replacement, a fault ends the text
 * too: that gives false, with the fault at the start of `*rest`. */
bool weir_convert(weir_converter *converter, weir_text *rest, bool ends, weir_bytes *out);

#endif
