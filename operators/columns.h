/* columns.h: what the functions that add nodes to a graph have in common: lists of columns, and
 * a shuffle by some of them. */
#ifndef WEIR_COLUMNS_H
#define WEIR_COLUMNS_H

#include "runtime/dataflow/graph/graph.h"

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

/* Adds a node that keeps keyed state, fed by a shuffle on `keys`. */
weir_node *weir_keyed_node_add(weir_graph *graph, const weir_operator_class *operator_class,
                               const void *config, const weir_type *row_type, weir_node *input,
                               const uint32_t *keys, uint32_t key_count);

#endif
