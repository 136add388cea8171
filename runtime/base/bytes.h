/* bytes.h: a growing byte buffer, and the checked reader that takes its contents apart again.
 *   (1) Stored integers are little-endian; a varint is unsigned LEB128.
 *   (2) After a read fails, every later one gives zero or empty. So a decoder reads straight down
 *       and tests `failed` before it acts. */
#ifndef WEIR_BYTES_H
#define WEIR_BYTES_H

#include "runtime/base/arena.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored formats are little-endian");

/* Zeroed, it is empty. */
typedef struct {
    char *data;
    size_t size, capacity;
} weir_bytes;

void weir_bytes_grow(weir_bytes *bytes, size_t more);
void weir_bytes_free(weir_bytes *bytes); /* Leaves it empty. */

/* Returns room for `more` bytes at the end. The caller adds what it used to `size`. */
static inline char *weir_bytes_reserve(weir_bytes *bytes, size_t more) {
    if (more >= bytes->capacity - bytes->size) weir_bytes_grow(bytes, more);
    return bytes->data + bytes->size;
}

static inline void weir_bytes_append(weir_bytes *bytes, const void *data, size_t size) {
    if (size == 0) return;
    memcpy(weir_bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

static inline void weir_bytes_put_u8(weir_bytes *b, uint8_t v) { weir_bytes_append(b, &v, 1); }
static inline void weir_bytes_put_u32(weir_bytes *b, uint32_t v) { weir_bytes_append(b, &v, 4); }
static inline void weir_bytes_put_u64(weir_bytes *b, uint64_t v) { weir_bytes_append(b, &v, 8); }
static inline void weir_bytes_put_i64(weir_bytes *b, int64_t v) { weir_bytes_append(b, &v, 8); }

static inline void weir_bytes_put_varint(weir_bytes *bytes, uint64_t value) {
    char *out = weir_bytes_reserve(bytes, 10);
    for (; value >= 0x80; value >>= 7) *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    bytes->size = (size_t)(out - bytes->data);
}

/* A varint length, then the bytes. */
static inline void weir_bytes_put_text(weir_bytes *bytes, weir_text text) {
    weir_bytes_put_varint(bytes, text.size);
    weir_bytes_append(bytes, text.data, text.size);
}

static inline void weir_bytes_put_string(weir_bytes *bytes, const char *string) {
    weir_bytes_put_text(bytes, weir_text_of(string));
}

/* Appends text, and keeps a NUL just beyond `size`. */
void weir_bytes_printf(weir_bytes *bytes, const char *format, ...) WEIR_PRINTF(2);

static inline weir_text weir_bytes_text(const weir_bytes *bytes) {
    return (weir_text){bytes->data ? bytes->data : "", bytes->size};
}

typedef struct {
    const char *data;
    size_t size, offset;
    bool failed;
} weir_reader;

static inline weir_reader weir_reader_of(weir_text text) {
    return (weir_reader){.data = text.data ? text.data : "", .size = text.size};
}

static inline size_t weir_reader_left(const weir_reader *r) {
    return r->failed ? 0 : r->size - r->offset;
}

/* Whether everything was read, and nothing more. */
static inline bool weir_reader_done(const weir_reader *r) {
    return !r->failed && r->offset == r->size;
}

static inline weir_text weir_reader_take(weir_reader *r, size_t size) {
    if (size > r->size - r->offset) r->failed = true; /* A sum could wrap. */
    if (r->failed) return (weir_text){"", 0};
    r->offset += size;
    return (weir_text){r->data + r->offset - size, size};
}

static inline uint64_t weir_reader_fixed(weir_reader *r, size_t size) {
    uint64_t value = 0;
    weir_text taken = weir_reader_take(r, size);
    if (!r->failed) memcpy(&value, taken.data, size);
    return value;
}

static inline uint8_t weir_reader_u8(weir_reader *r) { return (uint8_t)weir_reader_fixed(r, 1); }
static inline uint32_t weir_reader_u32(weir_reader *r) { return (uint32_t)weir_reader_fixed(r, 4); }
static inline uint64_t weir_reader_u64(weir_reader *r) { return weir_reader_fixed(r, 8); }
static inline int64_t weir_reader_i64(weir_reader *r) { return (int64_t)weir_reader_fixed(r, 8); }

static inline uint64_t weir_reader_varint(weir_reader *r) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = weir_reader_u8(r);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return r->failed ? 0 : value;
    }
    r->failed = true;
    return 0;
}

/* A varint count of items that take at least a byte each, so it is safe to allocate for. */
static inline size_t weir_reader_count(weir_reader *r) {
    uint64_t count = weir_reader_varint(r);
    if (count > weir_reader_left(r)) r->failed = true;
    return r->failed ? 0 : (size_t)count;
}

static inline weir_text weir_reader_text(weir_reader *r) {
    return weir_reader_take(r, weir_reader_count(r));
}

static inline const char *weir_reader_string(weir_reader *r, weir_arena *arena) {
    return weir_arena_string(arena, weir_reader_text(r));
}

#endif
