/* scalar.h: single values as the text formats spell them, which is not quite as CAST does.
 *   (1) A value is read as it is written, or refused. It is only ever rounded to the scale or the
 *       precision that its type declares.
 *   (2) Integers and decimals never pass through a double. */
#ifndef WEIR_SCALAR_H
#define WEIR_SCALAR_H

#include "connectors/formats/builder.h"
#include "runtime/base/bytes.h"
#include "runtime/types/datetime.h"

typedef struct {
    bool iso;            /* A "T", and not a space, parts the date from the time. */
    bool loose;          /* As in CSV: "2025-1-2" is a date, and a timestamp may be padded. */
    bool plain_decimals; /* "100.00", and not "1E+2". */
} weir_spelling;

typedef enum {
    WEIR_SCALAR_OK,
    WEIR_SCALAR_TOO_LARGE,
    WEIR_SCALAR_MALFORMED,
} weir_scalar_result;

/* The text must be valid UTF-8. A string points into it. */
weir_scalar_result weir_scalar_read(weir_text text, weir_spelling spelling, weir_arena *arena,
                                    weir_target target);
/* For a numeric column and a text that is known to be a numeral. An integer may then be written as
 * "12.0" or "1e3". */
weir_scalar_result weir_scalar_read_numeral(weir_text text, weir_arena *arena, weir_target target);
/* A TIME holds milliseconds. False if it is declared to hold more, and the value has more. */
bool weir_scalar_set_time(weir_target target, weir_timestamp since_midnight);
bool weir_scalar_fits(int64_t value, weir_type_id id);

/* Appends a cell that is not NULL, with no quotes or escapes. */
void weir_scalar_write(weir_bytes *out, const weir_column *column, uint32_t row,
                       weir_spelling spelling);
/* The same for a cell of any type, as Java's toString() has it: "2025-01-02T10:00", "[1, null]". */
void weir_value_write_java(weir_bytes *out, const weir_column *column, uint32_t row);

/* Without the spaces and control characters at its ends. */
weir_text weir_text_trimmed(weir_text text);

#endif
