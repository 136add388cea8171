/* gauge.h: reads a worker's counters into a job status. It keeps a reading for each of the last few
 * seconds, to say what has happened recently. Its caller keeps two threads from using it at once.
 */
#ifndef WEIR_GAUGE_H
#define WEIR_GAUGE_H

#include "runtime/job/worker.h"
#include "runtime/status/job_status.h"

#define WEIR_GAUGE_EVERY_MS 1000

typedef struct weir_gauge weir_gauge;

/* The worker has been opened, and outlives the gauge. */
weir_gauge *weir_gauge_new(const weir_worker *worker);
void weir_gauge_free(weir_gauge *gauge); /* Accepts NULL. */

/* Call it every WEIR_GAUGE_EVERY_MS, or as soon after as may be. */
void weir_gauge_tick(weir_gauge *gauge);

/* Adds the layout's operators, with no rows yet. */
void weir_job_status_add_operators(weir_job_status *job_status, const weir_layout *layout);
/* Adds the worker's figures to those operators, and its partitions and memory. */
void weir_gauge_read(const weir_gauge *gauge, weir_job_status *job_status);

#endif
