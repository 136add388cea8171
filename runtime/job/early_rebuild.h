/* early_rebuild.h: under --takeover, rebuilds an edit's state while the other copy still runs.
 *
 * It goes in rounds. Each is a job of its own, with its checkpoints in a folder inside the store,
 * and reads up to the positions in the other copy's newest checkpoint. Once the rounds are short,
 * that copy is asked to stop, and an ordinary rebuild goes on from the last round's checkpoint.
 *   (1) Until then the other copy is not disturbed, whatever becomes of this process.
 *   (2) It only saves time. The ordinary rebuild needs nothing from it to be right. */
#ifndef WEIR_EARLY_REBUILD_H
#define WEIR_EARLY_REBUILD_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/job/job.h"

/* Zeroed, it has not begun. */
typedef struct {
    weir_job *round; /* Set under the job's lock. It points into the job's plan. */
    weir_graph *graph;
    int64_t began_ns, took_ns; /* Of the last round, or of the request to stop. */
    bool caught_up, over;
    const char *ticket; /* Of the request, until it is answered. */

    weir_fs *store;
    weir_manifest saved;
    uint64_t copied_in_run; /* The job's store has the handles of `saved` while this run lasts. */
} weir_early_rebuild;

/* Call it when an edit is decided on. WEIR_OK if the store is to be taken over now, or WEIR_AGAIN
 * if something has begun that is to be waited for. */
weir_status weir_early_rebuild_begin(weir_job *job, weir_error *err);
/* WEIR_OK once that has ended. A stop ends a round at once. */
weir_status weir_early_rebuild_wait(weir_job *job, weir_error *err);
/* Adds to the takeover what has been computed for the planned rebuild. Returns whether it did. */
bool weir_early_rebuild_adopt(weir_job *job);
void weir_early_rebuild_free(weir_job *job);

/* Deletes its checkpoints from the job's store, which is at `uri`. */
weir_status weir_early_rebuild_remove(const weir_stores *stores, const char *uri, weir_error *err);

#endif
