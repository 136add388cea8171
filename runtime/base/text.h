/* text.h: a view of bytes that somebody else owns. It need not end in NUL. */
#ifndef WEIR_TEXT_H
#define WEIR_TEXT_H

#include <string.h>

#include "runtime/base/error.h"

typedef struct {
    const char *data;
    size_t size;
} weir_text;

/* For "%.*s". */
#define WEIR_TEXT_ARGS(text) (int)(text).size, (text).data

static inline weir_text weir_text_of(const char *string) {
    return (weir_text){string, strlen(string)};
}

static inline bool weir_text_equal(weir_text a, weir_text b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by unsigned bytes. */
static inline int weir_text_compare(weir_text a, weir_text b) {
    size_t shared = WEIR_MIN(a.size, b.size);
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool weir_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Copies what fits into `out`, with control characters and stray bytes spelt as \xNN so that a
 * user's text cannot steer a terminal or forge a log line. Ends with "..." if cut short. Returns
 * `out`. */
char *weir_text_printable(weir_text text, char *out, size_t out_size);

/* Finds the nearest name to a misspelt one: zero it, set `given`, and offer every candidate. */
typedef struct {
    const char *given;
    const char *nearest; /* NULL while nothing is near enough. */
    size_t distance;
} weir_suggestion;

void weir_suggestion_offer(weir_suggestion *suggestion, const char *candidate);
/* Sets the hint "Did you mean ...?" if a name was near. Returns the error's status. */
weir_status weir_suggestion_hint(const weir_suggestion *suggestion, weir_error *err);

#endif
