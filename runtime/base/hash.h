/* hash.h: the hash that places keys, the checksum that guards stored bytes, and seeded randomness.
 *   (1) weir_hash and weir_crc32c are part of the stored format: their values never change. */
#ifndef WEIR_HASH_H
#define WEIR_HASH_H

#include "runtime/base/text.h"

static inline uint64_t weir_hash_fold(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t weir_hash_load(const char *data, size_t size) {
    uint64_t word = 0;
    memcpy(&word, data, size);
    return word;
}

/* Every bit of the result is well mixed. Keys of up to 16 bytes take no loop. */
static inline uint64_t weir_hash(weir_text text) {
    const uint64_t odd1 = 0x9e3779b97f4a7c15, odd2 = 0xc2b2ae3d27d4eb4f, odd3 = 0xd6e8feb86659fd93;
    const char *p = text.data;
    size_t n = text.size;
    uint64_t state = odd1 ^ n, a = 0, b = 0;
    for (; n > 16; n -= 16, p += 16)
        state += weir_hash_fold(weir_hash_load(p, 8) ^ odd2, weir_hash_load(p + 8, 8) ^ state);
    if (n >= 8) {
        a = weir_hash_load(p, 8);
        b = weir_hash_load(p + n - 8, 8);
    } else if (n >= 4) {
        a = weir_hash_load(p, 4);
        b = weir_hash_load(p + n - 4, 4);
    } else if (n > 0) {
        a = weir_hash_load(p, 1) << 8 | weir_hash_load(p + n / 2, 1);
        b = weir_hash_load(p + n - 1, 1);
    }
    return weir_hash_fold(weir_hash_fold(a ^ odd2, b ^ state) ^ state, odd3);
}

/* Start with 0, and pass each result to the call for the next bytes. */
uint32_t weir_crc32c(uint32_t crc, const void *data, size_t size);

/* The state is the seed; any value will do. */
static inline uint64_t weir_random(uint64_t *state) {
    *state += 0x9e3779b97f4a7c15;
    return weir_hash_fold(weir_hash_fold(*state, 0xc2b2ae3d27d4eb4f) ^ *state, 0xd6e8feb86659fd93);
}

/* From 0 up to, but not including, `bound`. */
static inline uint64_t weir_random_below(uint64_t *state, uint64_t bound) {
    return (uint64_t)(((__uint128_t)weir_random(state) * bound) >> 64);
}

#endif
