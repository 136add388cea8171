/* harness.h: runs a graph of operators for a test: in one thread, with a manual clock, and with
 * outputs that are full after one batch. Each subtask is in a chain, as it is in a job.
 *   (1) A batch is offered to the next operators within the call that emits it.
 *   (2) A restore keeps nothing but the snapshots, the watermarks and the clock.
 *   (3) As in a job, the parallelism changes only when no rows are in flight.
 *   (4) After an operator has failed, no more is done. */
#ifndef WEIR_HARNESS_H
#define WEIR_HARNESS_H

#include "runtime/dataflow/graph/graph.h"

typedef struct weir_harness weir_harness;

/* For the nodes that stand for a test's rows. No node may be a source, or have a service. */
extern const weir_operator_class weir_harness_input;

typedef enum {
    WEIR_HARNESS_STRAIGHT,
    WEIR_HARNESS_RESTORING, /* After each step, and while a call is unfinished. */
    WEIR_HARNESS_RESCALING, /* The same, each time at another parallelism. */
} weir_harness_mode;

typedef struct {
    const weir_node *node;
    uint32_t port;
    const weir_batch *batch;
    int64_t watermark_ms; /* What their subtask has passed on before them. */
} weir_harness_rows;

/* `on_rows` sees all that any node emits. The graph and the empty folder are only lent. */
weir_harness *weir_harness_new(const weir_graph *graph, weir_harness_mode mode, const char *folder,
                               void (*on_rows)(void *context, const weir_harness_rows *rows),
                               void *context);
void weir_harness_free(weir_harness *harness);
const weir_error *weir_harness_failure(const weir_harness *harness); /* NULL if there is none. */

/* What the operators leave of it is parked, until they are next given calls. */
void weir_harness_push(weir_harness *harness, const weir_node *input, const weir_batch *batch);
/* With no `input`, on all of them; WEIR_TIME_MAX then ends them too. Nodes hear of it, and of the
 * clock, when they are next given calls. */
void weir_harness_set_watermark(weir_harness *harness, const weir_node *input,
                                int64_t watermark_ms);
void weir_harness_set_clock(weir_harness *harness, int64_t now_ms);
/* Takes a snapshot now, and restores it at that processing time. */
void weir_harness_stop_until(weir_harness *harness, int64_t now_ms);

/* Gives calls until no rows are parked or kept, except by operators that are blocked. */
void weir_harness_finish_rows(weir_harness *harness);
/* Gives calls until no node has more to do. */
void weir_harness_settle(weir_harness *harness);
/* The same, with the mode's restore after it. */
void weir_harness_step(weir_harness *harness);
/* Gives each node only one call before that restore. */
void weir_harness_half_step(weir_harness *harness);
/* Snapshots, closes and opens every node, in any mode. */
void weir_harness_restore(weir_harness *harness, uint32_t parallelism);

/* The least that the node's subtasks have passed on. */
int64_t weir_harness_watermark_ms(const weir_harness *harness, const weir_node *node);
/* Sums over all nodes. Late rows are summed over all restores too. */
int64_t weir_harness_rows_late(const weir_harness *harness);
int64_t weir_harness_rows_held(const weir_harness *harness);

#endif
