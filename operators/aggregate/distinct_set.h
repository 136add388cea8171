/* distinct_set.h: the values that each key has seen, for the DISTINCT calls that share some
 * arguments.
 *
 * The calls may have different FILTERs, so each value has a counter for each call, at that call's
 * position (accumulator_layout.h). A counter is a single bit unless rows may be retracted.
 *   (1) A row reaches a call only if it takes that call's counter from zero, or to zero. */
#ifndef WEIR_AGGREGATE_DISTINCT_SET_H
#define WEIR_AGGREGATE_DISTINCT_SET_H

#include "operators/aggregate/accumulator_layout.h"
#include "operators/entries.h"

typedef struct {
    uint32_t table; /* Of the owner's state. */
    bool retracts;
    const weir_aggregate_call *call; /* Any of them. */
    uint32_t tag, position_count;
    /* Lets every row pass, except a retraction whose counter is zero already. */
    bool any_change;
} weir_distinct_set;

#define WEIR_DISTINCT_SET_VALUE_BYTES 16

/* Updates the counters. For each row, `positions` has a bit for each call that the row counts in,
 * and this clears the bits of the calls that the row must not reach. `prefixes` has, for each key,
 * what the keys of its separate entries start with (key_generation.h). */
void weir_distinct_set_filter(weir_stateful *owner, const weir_distinct_set *set,
                              const weir_batch *batch, const weir_touched *keys,
                              const weir_text *prefixes, uint8_t *positions);

#endif
