/* alloc.h: the heap, and arrays that grow on it.
 *   (1) Allocation never returns NULL. Without memory the process dies, and recovers as it does
 *       from any other crash. */
#ifndef WEIR_ALLOC_H
#define WEIR_ALLOC_H

#include <stdlib.h>
#include <string.h>

#include "runtime/base/error.h"

/* Release all of these with free(). */
void *weir_malloc(size_t size_bytes) __attribute__((malloc, returns_nonnull));
void *weir_calloc(size_t count, size_t size_bytes) __attribute__((malloc, returns_nonnull));
void *weir_realloc(void *memory, size_t size_bytes) __attribute__((returns_nonnull));
char *weir_strdup(const char *string) __attribute__((returns_nonnull));
char *weir_format(const char *format, ...) WEIR_PRINTF(1) __attribute__((returns_nonnull));

/* A growing array; zeroed, it is empty. Release it with free(vec.items). */
#define WEIR_VEC(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define WEIR_VEC_PUSH(vec, ...)                                                                    \
    do {                                                                                           \
        if ((vec).count == (vec).capacity)                                                         \
            (vec).items = weir_vec_grow((vec).items, &(vec).capacity, sizeof *(vec).items);        \
        (vec).items[(vec).count] = (__VA_ARGS__);                                                  \
        (vec).count++;                                                                             \
    } while (0)

/* Removes `n` items from index `at`, keeping the order of the rest. */
#define WEIR_VEC_REMOVE(vec, at, n)                                                                \
    weir_vec_remove((vec).items, &(vec).count, sizeof *(vec).items, (at), (n))

void *weir_vec_grow(void *items, size_t *capacity, size_t item_bytes);
void weir_vec_remove(void *items, size_t *count, size_t item_bytes, size_t at, size_t n);

#endif
