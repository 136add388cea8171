/* sink.h: the tables of a script whose 'connector' is 'callback'. */
#ifndef WEIR_API_SINK_H
#define WEIR_API_SINK_H

#include "connectors/connector.h"

/* Adds the table's sink, to which weir_sql_sink() later gives its callback. `context` is unused. */
weir_status api_sink_plan(void *context, weir_graph *graph, const weir_table *table,
                          weir_node **node, weir_error *err);

#endif
