/* distinct_set.h: the values that each key has seen, for the DISTINCT calls that share some
 * arguments.
 *
 * Each of those calls has a place in a value's mark: a bit, or a count if rows may be retracted.
 *   (1) A row is news to a call when the value's place there leaves or reaches zero. */
#ifndef WEIR_AGGREGATE_DISTINCT_SET_H
#define WEIR_AGGREGATE_DISTINCT_SET_H

#include "operators/aggregate/accumulator_layout.h"
#include "operators/entries.h"

typedef struct {
    uint32_t table; /* Of the owner's state. */
    bool retracts;
    const weir_aggregate_call *call; /* Any of them. */
    uint32_t tag, position_count;
    bool any_change; /* With retractions: all rows are news, but for those that find nothing. */
} weir_distinct_set;

#define WEIR_DISTINCT_SET_VALUE_BYTES 16

/* `positions` has a bit for each call that a row counts in. Only those to which it is news stay.
 * `prefixes` has, for each key, what the names of its parts start with. */
void weir_distinct_set_filter(weir_stateful *owner, const weir_distinct_set *set,
                              const weir_batch *batch, const weir_touched *keys,
                              const weir_text *prefixes, uint8_t *positions);

#endif
