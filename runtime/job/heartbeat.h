/* heartbeat.h: a sign of life from an owner that is too busy to write manifests or to answer, as
 * during a long upload or restore. It is for stores that have no locks. */
#ifndef WEIR_HEARTBEAT_H
#define WEIR_HEARTBEAT_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/dataflow/context/monitor.h"

#define WEIR_HEARTBEAT_FILE "heartbeat"

typedef struct weir_heartbeat weir_heartbeat;

/* The store outlives it. The next two calls accept NULL. */
weir_heartbeat *weir_heartbeat_new(weir_scheduler *scheduler, weir_fs *store);
void weir_heartbeat_free(weir_heartbeat *heartbeat);
/* The owner of `run` begins some work or, with 0, has ended it. */
void weir_heartbeat_busy(weir_heartbeat *heartbeat, uint64_t run);

/* Whether the process that wrote `latest` has beaten since the last call with this `*seen`, which
 * starts as 0. */
bool weir_heartbeat_heard(weir_fs *store, const weir_manifest *latest, uint64_t *seen);

#endif
