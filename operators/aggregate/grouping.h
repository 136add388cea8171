/* grouping.h: what the functions that add aggregating nodes to a graph have in common. */
#ifndef WEIR_GROUPING_H
#define WEIR_GROUPING_H

#include "operators/aggregate/aggregate.h"

typedef WEIR_VEC(weir_field) weir_fields;

uint32_t *weir_columns_copy(weir_arena *arena, const uint32_t *columns, uint32_t count);
/* The ROW of the given columns. NULL means the first `count`. */
const weir_type *weir_columns_type(weir_arena *arena, const weir_type *row_type,
                                   const uint32_t *columns, uint32_t count);
void weir_fields_append(weir_arena *arena, weir_fields *fields, const weir_type *row_type);
const weir_type *weir_fields_type(weir_arena *arena, const weir_fields *fields);
/* "BIGINT, STRING", for a state's shape. */
const char *weir_columns_shape(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count);
/* "auction, bidder", for a node's detail. */
const char *weir_columns_words(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count);

/* Drops a DISTINCT that changes nothing, as in MAX(DISTINCT x). */
weir_grouping weir_grouping_copy(weir_arena *arena, const weir_grouping *grouping);
/* Appends a field for each call. */
void weir_grouping_fields(weir_arena *arena, const weir_grouping *grouping, weir_fields *fields);
/* The keys and accumulators in words, for a state's shape. */
const char *weir_grouping_shape(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type);
/* The same for an operator that refits its accumulators (roster.h): the calls are left out, and
 * named in `members` instead. Unless their names would not tell them apart, or the input retracts,
 * since a new call would then be told to take back rows that it never had. */
const char *weir_grouping_outline(weir_arena *arena, const weir_grouping *grouping,
                                  const weir_type *input_type, weir_names *members);
const char *weir_grouping_words(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type);

/* Adds a node that keeps keyed state, fed by a shuffle on `keys`. */
weir_node *weir_keyed_node_add(weir_graph *graph, const weir_operator_class *operator_class,
                               const void *config, const weir_type *row_type, weir_node *input,
                               const uint32_t *keys, uint32_t key_count);

#endif
