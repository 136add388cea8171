/* scan.h: looks at sixteen bytes of JSON at once, with SSE2, NEON or plain C.
 *   (1) Bit i of a mask is about byte i.
 *   (2) The portable functions are the definition, which the others are tested against. */
#ifndef WEIR_JSON_SCAN_H
#define WEIR_JSON_SCAN_H

#include "runtime/base/text.h"

#define WEIR_BLOCK_BYTES 16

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

#else
static inline weir_json_marks weir_json_mark(const char *block) {
    return weir_json_mark_portably(block, WEIR_BLOCK_BYTES);
}

static inline uint32_t weir_block_matches(const char *a, const char *b) {
    return weir_block_matches_portably(a, b);
}
#endif

/* Marks the less than a block that is left from `at`, without reading outside `start` to `end`. */
static inline weir_json_marks weir_json_mark_tail(const char *start, const char *at,
                                                  const char *end) {
    if (end - start < WEIR_BLOCK_BYTES) return weir_json_mark_portably(at, (size_t)(end - at));
    weir_json_marks marks = weir_json_mark(end - WEIR_BLOCK_BYTES);
    ptrdiff_t seen = WEIR_BLOCK_BYTES - (end - at);
    return (weir_json_marks){marks.stops >> seen, marks.unusual >> seen};
}

/* The first byte from `at` that is a stop or unusual, or else `end`. */
__attribute__((always_inline)) static inline const char *
weir_json_plain_end(const char *start, const char *at, const char *end) {
    for (; end - at >= WEIR_BLOCK_BYTES; at += WEIR_BLOCK_BYTES) {
        weir_json_marks marks = weir_json_mark(at);
        if (marks.stops | marks.unusual) return at + __builtin_ctz(marks.stops | marks.unusual);
    }
    weir_json_marks marks = weir_json_mark_tail(start, at, end);
    return at + __builtin_ctz(marks.stops | marks.unusual | UINT32_C(1) << (end - at));
}

#endif
