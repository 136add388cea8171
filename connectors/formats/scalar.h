/* scalar.h: single values as the text formats spell them, which is not quite as CAST does.
 *   (1) What Flink's formats accept is accepted, with the same value.
 *   (2) Integers and decimals never pass through a double. */
#ifndef WEIR_SCALAR_H
#define WEIR_SCALAR_H

#include "connectors/formats/builder.h"
#include "runtime/base/bytes.h"

typedef struct {
    bool iso;            /* A "T", and not a space, parts the date from the time. */
    bool loose;          /* As in CSV: "2025-1-2" is a date, and a timestamp may be padded. */
    bool plain_decimals; /* "100.00", and not "1E+2". */
} weir_spelling;

typedef enum {
    WEIR_SCALAR_OK,
    WEIR_SCALAR_TOO_LARGE, /* For its DECIMAL, which makes it NULL and is no error. */
    WEIR_SCALAR_MALFORMED,
} weir_scalar_result;

/* The text must be valid UTF-8. A string points into it. */
weir_scalar_result weir_scalar_read(weir_text text, weir_spelling spelling, weir_arena *arena,
                                    weir_target target);
bool weir_scalar_fits(int64_t value, weir_type_id id);

/* Appends a cell that is not NULL, with no quotes or escapes. */
void weir_scalar_write(weir_bytes *out, const weir_column *column, uint32_t row,
                       weir_spelling spelling);
/* The same for a cell of any type, as Java's toString() has it: "2025-01-02T10:00", "[1, null]". */
void weir_value_write_java(weir_bytes *out, const weir_column *column, uint32_t row);

/* Without the spaces and control characters at its ends. */
weir_text weir_text_trimmed(weir_text text);

#endif
