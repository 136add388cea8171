/* diagnose.h: says in sentences what holds a job up. These are pure functions of a job status. */
#ifndef WEIR_DIAGNOSE_H
#define WEIR_DIAGNOSE_H

#include "runtime/status/job_status.h"

/* The code of a wait for the store of checkpoints. */
#define WEIR_STORE_UNAVAILABLE "store_unavailable"

/* Replaces the job status's diagnoses. */
void weir_diagnose(weir_job_status *job_status);

/* Whether a sink has had no rows, or nothing has been committed, for a while. */
bool weir_job_status_stands_still(const weir_job_status *job_status);
bool weir_job_status_waits_for_store(const weir_job_status *job_status);

#endif
