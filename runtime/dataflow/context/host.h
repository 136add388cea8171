/* host.h: what a job needs from the program around it. */
#ifndef WEIR_HOST_H
#define WEIR_HOST_H

#include "runtime/dataflow/context/memory.h"
#include "runtime/dataflow/context/monitor.h"
#include "runtime/dataflow/context/store.h"
#include "runtime/io/network.h"

/* All of it, and the graph, outlive the job. */
typedef struct {
    weir_scheduler *scheduler;
    weir_memory_pool *memory; /* May be NULL. The host has counted the job in. */
    weir_monitor *monitor;
    weir_stores stores;
    /* For a worker in a cluster: how it reaches the others, and words that are the same for every
     * worker with the same program and job. */
    weir_network *network;
    const char *identity;
    void (*on_end)(void *context); /* Called once, from one of the job's threads. May be NULL. */
    void *context;
} weir_host;

#endif
