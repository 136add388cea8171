/* alloc.c: heap allocation that does not fail. */
#include "runtime/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

static void *checked(void *memory) {
    if (!memory) weir_panic(__FILE__, __LINE__, "out of memory");
    return memory;
}

void *weir_malloc(size_t size_bytes) { return checked(malloc(WEIR_MAX(size_bytes, 1))); }

void *weir_calloc(size_t count, size_t size_bytes) {
    return checked(calloc(WEIR_MAX(count, 1), WEIR_MAX(size_bytes, 1)));
}

void *weir_realloc(void *memory, size_t size_bytes) {
    return checked(realloc(memory, WEIR_MAX(size_bytes, 1)));
}

char *weir_strdup(const char *string) { return checked(strdup(string)); }

char *weir_format(const char *format, ...) {
    char *string = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&string, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : string);
}

void *weir_vec_grow(void *items, size_t *capacity, size_t item_bytes) {
    *capacity = *capacity == 0 ? 8 : *capacity * 2;
    return checked(reallocarray(items, *capacity, item_bytes));
}

void weir_vec_remove(void *items, size_t *count, size_t item_bytes, size_t at, size_t n) {
    WEIR_ASSERT(at + n <= *count);
    if (n == 0) return;
    char *hole = (char *)items + at * item_bytes;
    memmove(hole, hole + n * item_bytes, (*count - at - n) * item_bytes);
    *count -= n;
}
