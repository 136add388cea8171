/* order.h: an ORDER BY as bytes. The encoding is part of the stored format.
 *   (1) The strings order as their rows do, and none is a prefix of another. */
#ifndef WEIR_ORDER_H
#define WEIR_ORDER_H

#include "operators/rank/rank.h"

/* A string in `arena` for each row. */
weir_text *weir_order_encode(weir_arena *arena, const weir_batch *batch, const weir_order *order,
                             uint32_t order_count);
/* "price DESC, ts", with each column's name, or else its type. */
const char *weir_order_words(weir_arena *arena, const weir_type *row_type, const weir_order *order,
                             uint32_t order_count, bool as_types);

#endif
