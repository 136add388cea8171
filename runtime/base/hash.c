/* hash.c: CRC-32C, by the processor's instruction where it has one. */
#include "runtime/base/hash.h"

#include <pthread.h>

#if defined(__x86_64__)
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) static uint32_t crc_by_sse(uint32_t crc, const char *data,
                                                             size_t size) {
    uint64_t wide = crc;
    for (; size >= 8; size -= 8, data += 8) wide = _mm_crc32_u64(wide, weir_hash_load(data, 8));
    crc = (uint32_t)wide;
    for (; size > 0; size--) crc = _mm_crc32_u8(crc, (uint8_t)*data++);
    return crc;
}
#endif

/* Written once, and the same for every job. */
static uint32_t remainders[256];
static pthread_once_t remainders_once = PTHREAD_ONCE_INIT;

static void fill_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
        remainders[byte] = crc;
    }
}

static uint32_t crc_by_table(uint32_t crc, const char *data, size_t size) {
    pthread_once(&remainders_once, fill_remainders);
    for (size_t i = 0; i < size; i++) crc = crc >> 8 ^ remainders[(crc ^ (uint8_t)data[i]) & 0xff];
    return crc;
}

uint32_t weir_crc32c(uint32_t crc, const void *data, size_t size) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("sse4.2")) return ~crc_by_sse(~crc, data, size);
#endif
    return ~crc_by_table(~crc, data, size);
}
