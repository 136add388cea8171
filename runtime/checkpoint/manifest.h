/* manifest.h: the file that makes a checkpoint, a takeover or a savepoint exist. It holds every
 * part, and says where every handle is. */
#ifndef WEIR_MANIFEST_H
#define WEIR_MANIFEST_H

#include "runtime/base/files.h"
#include "runtime/checkpoint/description.h"
#include "runtime/dataflow/context/state_handle.h"

#define WEIR_FORMAT_VERSION 2

typedef enum {
    WEIR_MARK_RUNNING,
    WEIR_MARK_DRAINING, /* Time has been moved to its end, so the job can only finish. */
    WEIR_MARK_STOPPED,  /* Cleanly: no output is left to commit, and no row is in flight. */
    WEIR_MARK_FINISHED, /* The same, at the end of its input. */
} weir_mark;

static inline bool weir_mark_ends_time(weir_mark mark) {
    return mark == WEIR_MARK_DRAINING || mark == WEIR_MARK_FINISHED;
}

/* What the coordinator has decided about an edit, so that its workers plan the same one. */
enum {
    WEIR_KEEP_STATE = 1,    /* --keep-state */
    WEIR_ACCEPT_LOSS = 2,   /* --accept-state-loss */
    WEIR_INPUT_IS_GONE = 4, /* The rebuild goes without some of its input. */
    WEIR_SETTLE = 8,        /* This run is of the checkpoint's own script, if that can be had. */
    WEIR_FROM_INPUT = 16,   /* The rebuild reads the input even where a saved state would do. */
};

/* Zeroed, it is empty. Its strings and vectors are in the snapshot's arena, or outlive it. */
typedef struct {
    uint64_t number; /* Its place in the store's log. */
    uint64_t run;    /* The number of its run's takeover: its own, if it is one. */
    weir_mark mark;
    bool settled; /* No sink's part holds output that is not committed. */
    uint8_t decisions;
    int64_t time_ms;
    const char *job_id, *lineage;
    const char *owner;          /* A random token of the process that wrote it. */
    const char *process;        /* That process, for people. */
    const char *address;        /* Where it coordinates other workers, or empty. */
    const char *origin;         /* The savepoint that began this lineage, or empty. */
    const char *parent;         /* The last savepoint on the way here, or empty. */
    const char *name, *message; /* Of a savepoint. A last checkpoint names the one made from it. */
    uint32_t parallelism, worker_count;
    weir_description description;
    weir_snapshot snapshot;
} weir_manifest;

void weir_manifest_free(weir_manifest *manifest); /* Leaves it empty. */

/* Creates the file, if no other has. Handles that are not yet in `store` go inside it; they must be
 * transient. */
weir_status weir_manifest_create(const weir_manifest *manifest, weir_fs *store, const char *file,
                                 bool hold, weir_error *err);
weir_status weir_manifest_read(weir_fs *store, const char *file, weir_manifest *manifest,
                               weir_error *err);
/* Fills in all but the numbers from a body. False if it is malformed; free the manifest either way.
 */
bool weir_manifest_decode(weir_text body, uint32_t format, weir_fs *store, weir_manifest *manifest);
/* Reads only as far as `run`. */
weir_status weir_manifest_read_run(weir_fs *store, const char *file, uint64_t *run,
                                   weir_error *err);

/* Parts whose handles are stored, as a manifest holds them and a worker reports them. */
void weir_parts_encode(const weir_snapshot *snapshot, weir_bytes *into);
void weir_parts_decode(weir_reader *reader, uint32_t format, weir_fs *store, weir_snapshot *into);

/* The bytes of the parts that `owner` has, or of all if it is NULL. */
uint64_t weir_snapshot_size(const weir_snapshot *snapshot, const char *owner);

#endif
