/* row.h: the rows that users read and fill, as views of a batch's columns.
 *   (1) No call on a row can fault. A misuse sets its `failure`, unless that is set already. */
#ifndef WEIR_API_ROW_H
#define WEIR_API_ROW_H

#include "runtime/types/batch.h"
#include "weir/weir.h"

struct weir_row {
    weir_column *columns;
    uint32_t column_count, index;
    uint32_t capacity; /* Of the columns, from weir_column_new(); 0 if they are only to be read. */
    weir_arena *arena; /* For the text that is set or got. */
    weir_error *failure;
    uint8_t kind; /* A weir_row_kind. */
};

static inline weir_row api_row_of(const weir_batch *batch, uint32_t index, weir_arena *arena,
                                  weir_error *failure) {
    return (weir_row){batch->columns, batch->column_count,          index, 0, arena,
                      failure,        weir_batch_kind(batch, index)};
}

/* Adds a row of NULLs to a batch from weir_batch_new(), and gives it to be filled. */
weir_row api_row_add(weir_batch *batch, uint32_t capacity, weir_arena *arena, weir_error *failure);

/* Sets WEIR_ERR_USAGE, unless there is a failure already. */
void api_misuse(weir_error *failure, const char *format, ...) WEIR_PRINTF(2);

#endif
