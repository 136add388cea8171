/* uptime.h: a clock that runs only while a worker reads its input. TTLs are measured by it, so that
 * a key whose rows wait to be read does not look idle.
 *   (1) Each source's task has a clock of its own, which runs on for WEIR_UPTIME_LEASE_MS after
 *       each tick. A task that is held back, or a process that is frozen, does not tick.
 *   (2) The worker's clock is the slowest of them. So it still moves under steady backpressure,
 *       when at any moment some source is waiting.
 *   (3) Only the difference of two readings in one run means anything. Any thread may call these.
 *       Each takes the processing time. */
#ifndef WEIR_UPTIME_H
#define WEIR_UPTIME_H

#include "runtime/dataflow/context/run.h"

#define WEIR_UPTIME_LEASE_MS 500

typedef struct weir_uptime weir_uptime;

weir_uptime *weir_uptime_of(weir_run *run);
/* The first reading makes the sources tick: a job that never reads the clock does not keep it. */
int64_t weir_uptime_read(weir_uptime *uptime, int64_t now_ms);

/* Returns the source's number. */
uint32_t weir_uptime_add_source(weir_uptime *uptime, int64_t now_ms);
bool weir_uptime_wants_ticks(const weir_uptime *uptime);
/* The source is free to read. */
void weir_uptime_tick(weir_uptime *uptime, uint32_t source, int64_t now_ms);
/* It has no more to read, so its clock runs without ticks. */
void weir_uptime_end_source(weir_uptime *uptime, uint32_t source, int64_t now_ms);

#endif
