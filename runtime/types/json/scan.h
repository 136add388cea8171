/* scan.h: looks at sixteen bytes of JSON at once, with SSE2, NEON or plain C.
 *   (1) Bit i of a mask is about byte i.
 *   (2) The portable functions are the definition, which the others are tested against. */
#ifndef WEIR_JSON_SCAN_H
#define WEIR_JSON_SCAN_H

#include "runtime/base/text.h"

#define WEIR_BLOCK_BYTES 16
#define WEIR_INLINE __attribute__((always_inline)) static inline

typedef struct {
    uint32_t stops;   /* Quotes and backslashes. */
    uint32_t unusual; /* Control characters, and all that is not ASCII. */
} weir_json_marks;

/* Of the first `size` bytes, which are at most a block. */
static inline weir_json_marks weir_json_mark_portably(const char *bytes, size_t size) {
    weir_json_marks marks = {0, 0};
    for (size_t i = 0; i < size; i++) {
        marks.stops |= (uint32_t)(bytes[i] == '"' || bytes[i] == '\\') << i;
        marks.unusual |= (uint32_t)((int8_t)bytes[i] < ' ') << i;
    }
    return marks;
}

static inline uint32_t weir_block_matches_portably(const char *a, const char *b) {
    uint32_t matches = 0;
    for (size_t i = 0; i < WEIR_BLOCK_BYTES; i++) matches |= (uint32_t)(a[i] == b[i]) << i;
    return matches;
}

#if defined(__SSE2__) && !defined(WEIR_PORTABLE)
#include <emmintrin.h>

static inline __m128i weir_block_load(const char *block) {
    return _mm_loadu_si128((const __m128i *)(const void *)block);
}

static inline weir_json_marks weir_json_mark(const char *block) {
    __m128i bytes = weir_block_load(block);
    __m128i stops = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                 _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    __m128i unusual = _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '));
    return (weir_json_marks){(uint32_t)_mm_movemask_epi8(stops),
                             (uint32_t)_mm_movemask_epi8(unusual)};
}

static inline uint32_t weir_block_matches(const char *a, const char *b) {
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(weir_block_load(a), weir_block_load(b)));
}

/* Flipping one bit moves the quote, but not the space, next to the control characters. */
static inline uint32_t weir_json_unplain(const char *block) {
    __m128i bytes = weir_block_load(block);
    __m128i low = _mm_cmpgt_epi8(_mm_set1_epi8(' ' + 1), _mm_xor_si128(bytes, _mm_set1_epi8(2)));
    __m128i slashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    return (uint32_t)_mm_movemask_epi8(_mm_or_si128(low, slashes));
}

#elif defined(__aarch64__) && !defined(WEIR_PORTABLE)
#include <arm_neon.h>

static inline uint32_t weir_block_mask(uint8x16_t flags) {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bits = vandq_u8(flags, weights);
    return (uint32_t)vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

static inline weir_json_marks weir_json_mark(const char *block) {
    uint8x16_t bytes = vld1q_u8((const uint8_t *)block);
    uint8x16_t stops =
        vorrq_u8(vceqq_u8(bytes, vdupq_n_u8('"')), vceqq_u8(bytes, vdupq_n_u8('\\')));
    uint8x16_t unusual = vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8(' '));
    return (weir_json_marks){weir_block_mask(stops), weir_block_mask(unusual)};
}

static inline uint32_t weir_block_matches(const char *a, const char *b) {
    return weir_block_mask(vceqq_u8(vld1q_u8((const uint8_t *)a), vld1q_u8((const uint8_t *)b)));
}

static inline uint32_t weir_json_unplain(const char *block) {
    uint8x16_t bytes = vld1q_u8((const uint8_t *)block);
    int8x16_t flipped = vreinterpretq_s8_u8(veorq_u8(bytes, vdupq_n_u8(2)));
    return weir_block_mask(
        vorrq_u8(vcltq_s8(flipped, vdupq_n_s8(' ' + 1)), vceqq_u8(bytes, vdupq_n_u8('\\'))));
}

#else
static inline weir_json_marks weir_json_mark(const char *block) {
    return weir_json_mark_portably(block, WEIR_BLOCK_BYTES);
}

static inline uint32_t weir_block_matches(const char *a, const char *b) {
    return weir_block_matches_portably(a, b);
}

/* The stops and the unusual bytes together. */
static inline uint32_t weir_json_unplain(const char *block) {
    weir_json_marks marks = weir_json_mark(block);
    return marks.stops | marks.unusual;
}
#endif

/* Whether any of eight bytes is a stop or unusual. Each subtraction borrows from a top bit. */
static inline bool weir_json_word_unplain(uint64_t word) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t low = (word ^ ones * 2) - ones * (' ' + 1), slashes = (word ^ ones * '\\') - ones;
    return ((word | low | slashes) & ones * 0x80) != 0;
}

/* Marks the less than a block that is left from `at`, without reading outside `start` to `end`. */
static inline weir_json_marks weir_json_mark_tail(const char *start, const char *at,
                                                  const char *end) {
    if (end - start < WEIR_BLOCK_BYTES) return weir_json_mark_portably(at, (size_t)(end - at));
    weir_json_marks marks = weir_json_mark(end - WEIR_BLOCK_BYTES);
    ptrdiff_t seen = WEIR_BLOCK_BYTES - (end - at);
    return (weir_json_marks){marks.stops >> seen, marks.unusual >> seen};
}

/* weir_json_unplain() of two or four blocks from `at`. Where they would pass `end` it looks at
 * those that stop there, so that many bytes must lie before it. */
WEIR_INLINE uint64_t weir_json_unplain_span(const char *at, const char *end, ptrdiff_t size) {
    ptrdiff_t seen = WEIR_MAX(size - (end - at), 0);
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < size; i += WEIR_BLOCK_BYTES)
        bits |= (uint64_t)weir_json_unplain(at - seen + i) << i;
    return bits >> seen;
}

/* The first byte from `at` that is a stop or unusual, or else `end`. The strings of one field vary
 * in length, so few long steps beat many short ones, whose last the processor cannot foresee. */
WEIR_INLINE const char *weir_json_plain_end(const char *start, const char *at, const char *end) {
    enum { FIRST_STEP = 2 * WEIR_BLOCK_BYTES, STEP = 4 * WEIR_BLOCK_BYTES };
    if (__builtin_expect(end - start >= STEP, 1)) {
        uint64_t bits = weir_json_unplain_span(at, end, FIRST_STEP);
        for (ptrdiff_t step = FIRST_STEP; bits == 0; step = STEP) {
            if (end - at <= step) return end;
            at += step;
            bits = weir_json_unplain_span(at, end, STEP);
        }
        return at + __builtin_ctzll(bits);
    }
    for (; end - at >= WEIR_BLOCK_BYTES; at += WEIR_BLOCK_BYTES) {
        uint32_t bits = weir_json_unplain(at);
        if (bits) return at + __builtin_ctz(bits);
    }
    weir_json_marks marks = weir_json_mark_tail(start, at, end);
    return at + __builtin_ctz(marks.stops | marks.unusual |
                              UINT32_C(1) << (size_t)(end - at) % WEIR_BLOCK_BYTES);
}

#endif
