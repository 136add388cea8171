/* retention.h: finds the steps whose rows last as long as those of a changing table.
 *
 * Such a table may update or delete any of its rows, however old, and then retracts it. A step that
 * had forgotten the row would drop that delete. What is computed from such tables alone shrinks
 * with them, so it needs no TTL.
 *   (1) Only the graph before a node decides. */
#ifndef WEIR_RETENTION_H
#define WEIR_RETENTION_H

#include "runtime/dataflow/graph/graph.h"

/* Whether the node's rows are computed from nothing but the present rows of changing tables. */
bool weir_follows_changing_tables(const weir_graph *graph, const weir_node *node);

#endif
