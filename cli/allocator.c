/* allocator.c: makes mimalloc the allocator of the whole process.
 * librdkafka allocates each record on one thread and frees it on another, which glibc does slowly.
 * Some builds of mimalloc replace malloc when linked and some do not, so the program does it.
 *   (1) Every function that makes or takes a heap pointer is here, or two heaps would mix.
 *   (2) They are exported, so that shared libraries and libc itself bind to them. */
#include "cli/allocator.h"

#include <malloc.h>
#include <mimalloc.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default"), used))
#define TIGHT_BUDGET_BYTES (INT64_C(384) << 20)
#define TIGHT_PURGE_DELAY_MS 10

/* Version 3 keeps freed pages for a second. That saves faults, and costs tens of megabytes. */
void cli_allocator_fit(int64_t budget_bytes) {
#if MI_MALLOC_VERSION >= 30000
    if (budget_bytes <= TIGHT_BUDGET_BYTES)
        mi_option_set(mi_option_purge_delay, TIGHT_PURGE_DELAY_MS);
#else
    (void)budget_bytes;
#endif
}

EXPORTED void *malloc(size_t size) { return mi_malloc(size); }
EXPORTED void *calloc(size_t count, size_t size) { return mi_calloc(count, size); }
EXPORTED void *realloc(void *block, size_t size) { return mi_realloc(block, size); }
EXPORTED void free(void *block) { mi_free(block); }

EXPORTED void *aligned_alloc(size_t align, size_t size) { return mi_aligned_alloc(align, size); }
EXPORTED void *memalign(size_t align, size_t size) { return mi_memalign(align, size); }
EXPORTED void *valloc(size_t size) { return mi_valloc(size); }
EXPORTED void *pvalloc(size_t size) { return mi_pvalloc(size); }
EXPORTED size_t malloc_usable_size(void *block) { return mi_usable_size(block); }

EXPORTED int posix_memalign(void **block, size_t align, size_t size) {
    return mi_posix_memalign(block, align, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size) {
    return mi_reallocarray(block, count, size);
}
