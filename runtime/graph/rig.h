/* rig.h: runs a graph of operators for a test: in one thread, with a manual clock, and with outputs
 * that are full after one batch.
 *   (1) A batch goes all the way downstream within the call that emits it.
 *   (2) A restore keeps nothing but the snapshots, the watermarks and the clock.
 *   (3) After an operator has failed, no more is done. */
#ifndef WEIR_RIG_H
#define WEIR_RIG_H

#include "runtime/graph/graph.h"

typedef struct weir_rig weir_rig;

/* For the nodes that stand for a test's rows. No node may be a source, or have a service. */
extern const weir_operator_class weir_rig_input;

typedef enum {
    WEIR_RIG_STRAIGHT,
    WEIR_RIG_RESTORING, /* After each step, and while an `advance` or `finish` is unfinished. */
    WEIR_RIG_RESCALING, /* The same, each time at another parallelism. */
} weir_rig_mode;

typedef struct {
    const weir_node *node;
    uint32_t port;
    const weir_batch *batch;
    int64_t watermark_ms; /* What their subtask has passed on before them. */
} weir_rig_rows;

/* `on_rows` sees all that any node emits. The graph and the empty folder are only lent. */
weir_rig *weir_rig_new(const weir_graph *graph, weir_rig_mode mode, const char *folder,
                       void (*on_rows)(void *context, const weir_rig_rows *rows), void *context);
void weir_rig_free(weir_rig *rig);
const weir_error *weir_rig_failure(const weir_rig *rig); /* NULL if there is none. */

void weir_rig_push(weir_rig *rig, const weir_node *input, const weir_batch *batch);
/* With no `input`, on all of them; WEIR_TIME_MAX then ends them too. Nodes hear of it, and of the
 * clock, when they are next given calls. */
void weir_rig_set_watermark(weir_rig *rig, const weir_node *input, int64_t watermark_ms);
void weir_rig_set_clock(weir_rig *rig, int64_t now_ms);
/* Takes a snapshot now, and restores it at that processing time. */
void weir_rig_stop_until(weir_rig *rig, int64_t now_ms);

/* Gives calls until no node has more to do. */
void weir_rig_settle(weir_rig *rig);
/* The same, with the mode's restore after it. */
void weir_rig_step(weir_rig *rig);
/* Gives each node only one call before that restore. */
void weir_rig_half_step(weir_rig *rig);
/* Snapshots, closes and opens every node, in any mode. */
void weir_rig_restore(weir_rig *rig, uint32_t parallelism);

/* The least that the node's subtasks have passed on. */
int64_t weir_rig_watermark_ms(const weir_rig *rig, const weir_node *node);
/* Sums over all nodes. Late rows are summed over all restores too. */
int64_t weir_rig_rows_late(const weir_rig *rig);
int64_t weir_rig_rows_held(const weir_rig *rig);

#endif
