/* worker.h: one process's share of one run: its tasks and services, built from a checkpoint. It
 * carries out the coordinator's orders and reports back. Only the job's supervisor calls it. */
#ifndef WEIR_WORKER_H
#define WEIR_WORKER_H

#include "runtime/checkpoint/coordinator.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/dataflow/task/task.h"
#include "runtime/job/job.h"

typedef struct {
    weir_env env;
    weir_counters counters;
    void *self;
    uint64_t prepared_id;
} weir_service;

typedef struct {
    weir_run run; /* Its maker fills in who and where this run is. */
    weir_layout layout;
    weir_pool pool;
    weir_channel *channels;
    uint32_t channel_count;
    WEIR_VEC(weir_task *) tasks;
    weir_service *services; /* By node id. */
    weir_arena arena, service_scratch;

    weir_orders orders;
    int64_t ordered_ns;     /* When the last checkpoint was. */
    weir_snapshot prepared; /* Its supervisor takes this once a report names it. */
    uint64_t prepared_id;
} weir_worker;

/* Subtask s of every node runs on worker s modulo the number of workers. */
static inline uint32_t weir_worker_of(const weir_run *run, uint32_t subtask) {
    return subtask % run->worker_count;
}

weir_worker *weir_worker_new(const weir_graph *graph, const weir_settings *settings,
                             uint32_t parallelism, const weir_host *host);
/* Builds and restores every task and service; none moves until it has orders. `peers` has, for each
 * other worker, the mailbox that leads to it. The checkpoint outlives the worker. */
weir_status weir_worker_open(weir_worker *worker, const weir_manifest *checkpoint,
                             weir_mailbox *const *peers, weir_error *err);

/* In place of that: has each service end what the checkpoint's run left open. Blocks. */
weir_status weir_worker_abandon(weir_worker *worker, const weir_manifest *checkpoint,
                                weir_error *err);

void weir_worker_order(weir_worker *worker, const weir_orders *orders);
/* Fails if any part of the run has. */
weir_status weir_worker_report(weir_worker *worker, weir_report *report, weir_error *err);
/* In the coordinator, shows its services a checkpoint with all the workers' parts. */
weir_status weir_worker_collect(weir_worker *worker, weir_snapshot *whole, weir_error *err);
/* The lowest of the operators that act on it, if there are any. Before them, a subtask's own may
 * run ahead of an empty partition, or be left behind with an idle one. Any thread may call it. */
int64_t weir_worker_watermark_ms(const weir_worker *worker);
/* Adds to the counts of rows, and sets the watermark. Any thread may call this one too. */
void weir_worker_measure(const weir_worker *worker, weir_job_figures *figures);

/* Stops every task at once, wherever it is. */
void weir_worker_halt(weir_worker *worker);
void weir_worker_free(weir_worker *worker);

#endif
