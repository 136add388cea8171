/* error.c: builds and shows errors, in fixed space, so that reporting a fault cannot fail. */
#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/text.h"

__attribute__((format(printf, 3, 0))) static void
format_printable(char *out, size_t out_size, const char *format, va_list args) {
    char raw[2048];
    vsnprintf(raw, sizeof raw, format, args);
    weir_text_printable(weir_text_of(raw), out, out_size);
}

__attribute__((format(printf, 3, 0))) static void begin(weir_error *err, weir_status status,
                                                        const char *format, va_list args) {
    format_printable(err->message, sizeof err->message, format, args);
    err->status = status;
    err->excerpt[0] = err->context[0] = err->hint[0] = '\0';
}

weir_status weir_error_set(weir_error *err, weir_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    begin(err, status, format, args);
    va_end(args);
    return status;
}

weir_status weir_error_errno(weir_error *err, int errnum, const char *format, ...) {
    va_list args;
    va_start(args, format);
    begin(err, WEIR_ERR_IO, format, args);
    va_end(args);
    char words[128];
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, ": %s",
             strerror_r(errnum, words, sizeof words));
    return err->status;
}

weir_status weir_error_hint(weir_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    format_printable(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return err->status;
}

weir_status weir_error_context(weir_error *err, const char *format, ...) {
    char line[512];
    va_list args;
    va_start(args, format);
    format_printable(line, sizeof line, format, args);
    va_end(args);
    size_t used = strlen(err->context);
    snprintf(err->context + used, sizeof err->context - used, "\n  while %s", line);
    return err->status;
}

const char *weir_error_text(const weir_error *err, char text[WEIR_ERROR_TEXT_SIZE]) {
    snprintf(text, WEIR_ERROR_TEXT_SIZE, "%s%s%s%s%s%s", err->message, err->excerpt[0] ? "\n" : "",
             err->excerpt, err->context, err->hint[0] ? "\n  hint: " : "", err->hint);
    return text;
}

_Noreturn void weir_panic(const char *file, int line, const char *what) {
    fprintf(stderr, "weir: internal error at %s:%d: %s\n", file, line, what);
    abort();
}
