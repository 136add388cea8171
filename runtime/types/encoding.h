/* encoding.h: UTF-8, base64 and hexadecimal. A writer returns the end of what it wrote. */
#ifndef WEIR_ENCODING_H
#define WEIR_ENCODING_H

#include "runtime/base/arena.h"

bool weir_utf8_valid(weir_text text);
size_t weir_utf8_malformed_bytes(weir_text text);
/* The text itself if it is valid; else a copy with U+FFFD for each malformed sequence. */
weir_text weir_utf8_repair(weir_arena *arena, weir_text text);
/* Writes up to four bytes. */
char *weir_utf8_put(char *out, uint32_t code_point);

/* These three need valid text. */
size_t weir_utf8_length(weir_text text);
/* The size in bytes of the first `count` characters, or of all if there are fewer. */
size_t weir_utf8_skip(weir_text text, size_t count);
/* Reads the character at `*offset`, and steps past it. */
uint32_t weir_utf8_next(weir_text text, size_t *offset);

static inline size_t weir_base64_size(size_t size) { return (size + 2) / 3 * 4; }
char *weir_base64_encode(char *out, weir_text bytes);
/* `out` has room for text.size bytes. Padding is optional. NULL if the text is malformed. */
char *weir_base64_decode(char *out, weir_text text);

char *weir_hex_encode(char *out, weir_text bytes, bool upper_case);
/* The value of a digit, or -1. */
int weir_hex_digit(char c);

#endif
