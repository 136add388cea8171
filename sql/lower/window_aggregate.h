/* window_aggregate.h: chooses the operators for a window aggregate, for SQL and for the C API. */
#ifndef WEIR_SQL_WINDOW_AGGREGATE_H
#define WEIR_SQL_WINDOW_AGGREGATE_H

#include "operators/window/window.h"

/* Adds the nodes and shuffles, as the functions of window.h do. */
weir_status weir_window_add_aggregate(weir_graph *graph, weir_node *input,
                                      const weir_window_aggregate_plan *plan,
                                      weir_window_nodes *nodes, weir_error *err);

#endif
