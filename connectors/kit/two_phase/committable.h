/* committable.h: output that is durable but not yet visible, and how a checkpoint lists it.
 *
 * A committable is a few bytes by which any process can publish some output: the name of a finished
 * file, or the number of a prepared transaction. */
#ifndef WEIR_TWO_PHASE_COMMITTABLE_H
#define WEIR_TWO_PHASE_COMMITTABLE_H

#include "runtime/dataflow/context/snapshot.h"
#include "runtime/types/batch.h"

#define WEIR_COMMITTABLES_PART "committables"

typedef struct {
    uint64_t checkpoint_id; /* The first to list it. */
    uint64_t row_count;
    weir_bytes data; /* The connector's own. */
    bool done;       /* Set it once this one needs no further commit. */
} weir_committable;

typedef WEIR_VEC(weir_committable) weir_committables;

/* Copies `data`. */
void weir_committables_add(weir_committables *list, uint64_t checkpoint_id, uint64_t row_count,
                           weir_text data);
/* Removes those that are done, and returns how many rows they had. */
uint64_t weir_committables_remove_done(weir_committables *list);
void weir_committables_free(weir_committables *list); /* Leaves it empty. */

/* How far some writers have come, in a time of the connector's choosing. */
typedef struct {
    int64_t time_ms;
    bool idle; /* They get no rows and hold none, so they follow the other writers. */
} weir_sink_progress;

/* Of writers that have ended, or keep no time. */
#define WEIR_SINK_ENDED ((weir_sink_progress){.time_ms = WEIR_TIME_MAX})

/* As with watermarks: the lowest of those that are active or, if both are idle, the highest. */
weir_sink_progress weir_sink_progress_merge(weir_sink_progress a, weir_sink_progress b);

/* Adds a part, unless it would say nothing. */
void weir_committables_save(const weir_committables *list, weir_sink_progress progress,
                            const char *lineage, weir_snapshot *into);
/* Adds the part's committables to `list`, which stays in the order of their checkpoints, and merges
 * its progress in. A part of another lineage is from before a rollback or a fork, and adds
 * nothing. */
weir_status weir_committables_load(const weir_part *part, const char *lineage,
                                   weir_committables *list, weir_sink_progress *progress,
                                   weir_error *err);

#endif
