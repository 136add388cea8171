/* offload.h: runs an operator whose calls wait, such as a projection with a slow function, on
 * threads of its own behind the asynchronous operator. Rows keep their order. */
#ifndef WEIR_OFFLOAD_H
#define WEIR_OFFLOAD_H

#include "operators/async/async.h"

/* The node has its input already. Its operator has no state and no timers, and finishes each batch
 * in one call, with at most one push. */
void weir_offload(weir_graph *graph, weir_node *node, const char *callee, weir_async_limits limits);

/* The node as it was before weir_offload(), if that was applied to it. */
const weir_node *weir_offloaded_node(const weir_node *node);

#endif
