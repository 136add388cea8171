/* grouping.h: copies and describes the keys and calls of an aggregating node. */
#ifndef WEIR_GROUPING_H
#define WEIR_GROUPING_H

#include "operators/aggregate/aggregate.h"
#include "operators/columns.h"

/* Drops a DISTINCT that changes nothing, as in MAX(DISTINCT x). */
weir_grouping weir_grouping_copy(weir_arena *arena, const weir_grouping *grouping);
/* Appends a field for each call. */
void weir_grouping_fields(weir_arena *arena, const weir_grouping *grouping, weir_fields *fields);
/* The keys and accumulators in words, for a state's shape. */
const char *weir_grouping_shape(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type);
/* The same for an operator that migrates its accumulators (accumulator_layout.h): the calls are
 * left out of the shape, and named in `members` instead. They stay in the shape if their names
 * would not tell them apart, or if the input retracts, since a new call would then be told to take
 * back rows that it never had. */
const char *weir_grouping_outline(weir_arena *arena, const weir_grouping *grouping,
                                  const weir_type *input_type, weir_names *members);
const char *weir_grouping_words(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type);

#endif
