/* progress.h: how far a rebuild has come. Its sources are read side by side, so it has come as far
 * as the last of them, and takes as long as the slowest. */
#ifndef WEIR_PROGRESS_H
#define WEIR_PROGRESS_H

#include "runtime/status/job_status.h"

/* Sets the percentage and the time left, from the operators of the whole job. */
void weir_progress_estimate(weir_job_status *job_status);
/* As in "reading the input again, 42% done, about 3 min left". It is in the job status's arena. */
const char *weir_progress_words(weir_job_status *job_status);

#endif
