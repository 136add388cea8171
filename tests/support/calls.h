/* calls.h: groupings as the text in which tests write them. */
#ifndef WEIR_TEST_CALLS_H
#define WEIR_TEST_CALLS_H

#include "operators/aggregate/aggregate.h"

/* `keys` is like "a, b", and `calls` like "COUNT(); SUM(DISTINCT v) FILTER ok; ARRAY_AGG(v)
 * IGNORE". Fails the test if they do not suit the row type. */
weir_grouping calls_grouping(weir_arena *arena, const weir_type *row_type, const char *keys,
                             const char *calls);

#endif
