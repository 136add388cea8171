/* bytes.c: the parts of a byte buffer that are off the fast path. */
#include "runtime/base/bytes.h"

#include <stdarg.h>
#include <stdio.h>

void weir_bytes_grow(weir_bytes *bytes, size_t more) {
    WEIR_ASSERT(more < SIZE_MAX / 4);
    size_t needed = WEIR_MAX(bytes->size + more + 1, 64);
    bytes->capacity = WEIR_MAX(bytes->capacity * 2, needed);
    bytes->data = weir_realloc(bytes->data, bytes->capacity);
}

void weir_bytes_free(weir_bytes *bytes) {
    free(bytes->data);
    *bytes = (weir_bytes){0};
}

void weir_bytes_printf(weir_bytes *bytes, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    WEIR_ASSERT(length >= 0);
    vsnprintf(weir_bytes_reserve(bytes, (size_t)length + 1), (size_t)length + 1, format, again);
    bytes->size += (size_t)length;
    va_end(again);
    va_end(args);
}
