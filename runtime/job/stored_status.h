/* stored_status.h: a job's status in its store, for whoever may use that, from any machine.
 *
 * An asker leaves the file `question`. The job removes it, and replaces the file `status`. It does
 * so once more as it ends. Any number of askers can share one answer, and no other file is made.
 *   (1) Nothing in a job depends on either file, so they may be lost or removed. */
#ifndef WEIR_STORED_STATUS_H
#define WEIR_STORED_STATUS_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/status/job_status.h"

/* For the job, in its run number `run`. */
bool weir_job_status_take_question(weir_fs *store);
void weir_job_status_store(const weir_job_status *job_status, weir_fs *store, uint64_t run);

weir_status weir_job_status_ask(weir_fs *store, weir_error *err);
/* Fills an empty job status, or leaves it empty and returns false if there is no sound one of this
 * version from that run or a later one. */
bool weir_job_status_load(weir_fs *store, uint64_t run, weir_job_status *job_status);

/* Fills an empty job status with as much as a checkpoint tells: an operator for each state. */
void weir_job_status_of_manifest(const weir_manifest *manifest, weir_job_status *job_status);
weir_checkpoint_status weir_checkpoint_of(const weir_manifest *manifest);

#endif
