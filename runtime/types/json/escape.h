/* escape.h: writes text as a JSON string, escaping only what Flink escapes.
 *   (1) The text is valid UTF-8.
 *   (2) Flink's sinks write characters beyond U+FFFF as `surrogates`, and its functions do not. */
#ifndef WEIR_JSON_ESCAPE_H
#define WEIR_JSON_ESCAPE_H

#include "runtime/base/bytes.h"
#include "runtime/types/json/scan.h"

/* No character grows by more when it is escaped. */
#define WEIR_JSON_ESCAPE_GROWTH 6

/* With its quotes. */
void weir_json_write_string(weir_bytes *out, weir_text text, bool surrogates);

char *weir_json_copy_escaped(char *to, weir_text text, bool surrogates);

/* For a text of `size` bytes, which is 4 or 8, up to twice as many. */
WEIR_INLINE bool weir_json_copy_ends(char *to, weir_text text, size_t size) {
    uint64_t first = 0, last = 0;
    memcpy(&first, text.data, size);
    memcpy(&last, text.data + text.size - size, size);
    memcpy(to, &first, size);
    memcpy(to + text.size - size, &last, size);
    return size == 8 ? !weir_json_word_unplain(first) && !weir_json_word_unplain(last)
                     : !weir_json_word_unplain(first | last << 32);
}

WEIR_INLINE uint32_t weir_json_copy_block(char *to, weir_text text, size_t at) {
    char block[WEIR_BLOCK_BYTES];
    memcpy(block, text.data + at, sizeof block);
    memcpy(to + at, block, sizeof block);
    return weir_json_unplain(block);
}

/* Copies and checks at once, by pieces that may overlap. Returns whether nothing needed escaping.
 * Its steps are those of weir_json_plain_end(), for the same reason. */
WEIR_INLINE bool weir_json_copy_plain(char *to, weir_text text) {
    if (text.size >= WEIR_BLOCK_BYTES) {
        size_t last = text.size - WEIR_BLOCK_BYTES;
        uint32_t unplain = weir_json_copy_block(to, text, 0) | weir_json_copy_block(to, text, last);
        for (size_t at = WEIR_BLOCK_BYTES; at < last;) {
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++, at += WEIR_BLOCK_BYTES)
                unplain |= weir_json_copy_block(to, text, WEIR_MIN(at, last));
        }
        return unplain == 0;
    }
    if (text.size >= 8) return weir_json_copy_ends(to, text, 8);
    if (text.size >= 4) return weir_json_copy_ends(to, text, 4);
    for (size_t i = 0; i < text.size; i++) {
        to[i] = text.data[i];
        if ((int8_t)to[i] < ' ' || to[i] == '"' || to[i] == '\\') return false;
    }
    return true;
}

/* weir_json_write_string(), for a caller that has made room. Returns the end. */
WEIR_INLINE char *weir_json_put_string(char *to, weir_text text, bool surrogates) {
    *to++ = '"';
    to = weir_json_copy_plain(to, text) ? to + text.size
                                        : weir_json_copy_escaped(to, text, surrogates);
    *to++ = '"';
    return to;
}

#endif
