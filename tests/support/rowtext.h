/* rowtext.h: types and rows as the text in which tests write them.
 *
 * A type is `k STRING, price DECIMAL(10,2), ts TIMESTAMP(3)`. A row is `a, 1.50, 1000`, after a
 * kind (`-U `, `+U `, `-D `) if it is not an insert. NULL is NULL, text is bare, dates and times
 * are their cells' numbers, a list prints as `[1 2]` and a nested row as `(a 1)`. */
#ifndef WEIR_TEST_ROWTEXT_H
#define WEIR_TEST_ROWTEXT_H

#include "runtime/base/bytes.h"
#include "runtime/types/batch.h"

/* Both fail the test on text that they cannot read. Rows are parted by semicolons. */
const weir_type *rowtext_type(weir_arena *arena, const char *fields);
weir_batch rowtext_batch(weir_arena *arena, const weir_type *row_type, weir_text rows);

void rowtext_print(weir_bytes *out, const weir_batch *batch, uint32_t row);

/* Takes what comes before the next `separator` off `rest`, without the spaces around it. */
weir_text rowtext_cut(weir_text *rest, char separator);

#endif
