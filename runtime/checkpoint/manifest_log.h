/* manifest_log.h: a store's numbered log of manifests, which is how processes agree on who owns a
 * job. */
#ifndef WEIR_MANIFEST_LOG_H
#define WEIR_MANIFEST_LOG_H

#include "runtime/checkpoint/file_writer.h"
#include "runtime/checkpoint/manifest.h"

/* One process's place in the log. Zero it, and set file writer.store and `owner`. */
typedef struct {
    weir_checkpoint_writer writer;
    const char *owner;
    uint64_t run, number; /* Of its takeover, and of its last manifest. */
    uint64_t witnessed;   /* The last manifest that has a witness. */
    bool swept;           /* Of what earlier runs left. */
} weir_manifest_log;

/* The newest manifest, or WEIR_ERR_NOT_FOUND if the log is empty. */
weir_status weir_manifest_log_latest(weir_fs *store, weir_manifest *manifest, weir_error *err);
weir_status weir_manifest_log_last_number(weir_fs *store, uint64_t *number, weir_error *err);
uint64_t weir_manifest_log_last_listed(const weir_fs_listing *files); /* Or 0. */
weir_status weir_manifest_log_read(weir_fs *store, uint64_t number, weir_manifest *manifest,
                                   weir_error *err);

/* An idle job still writes this often where that is its only sign of life, and else less often. */
#define WEIR_HEARTBEAT_MS 1000
#define WEIR_LOCKED_HEARTBEAT_MS 30000
/* An owner whose log stands still for this long is taken to be gone. A mistake costs a restart. */
#define WEIR_SILENCE_MS (6 * WEIR_HEARTBEAT_MS)

typedef enum { WEIR_OWNER_GONE, WEIR_OWNER_ALIVE, WEIR_OWNER_UNKNOWN } weir_liveness;
/* Of the process that wrote `latest`. If it is unknown, watch whether the log advances. */
weir_liveness weir_manifest_log_owner(weir_fs *store, const weir_manifest *latest);

/* Begins the `owner` of a takeover that only notes something in the log, and starts no run. */
#define WEIR_NOTE_OWNER "note"
/* Ends the `owner` of a command that has found no process running the job, and takes it over only
 * for a moment. A worker that was merely slow takes the job back afterwards. */
#define WEIR_BORROWER_SUFFIX "-borrower"
bool weir_manifest_log_is_borrowed(const weir_manifest *latest);
/* Whether a person has stopped the whole job, and no worker has started it since. */
bool weir_manifest_log_was_stopped(const weir_manifest *latest);

/* Begins a run, with `manifest` as the next after number `after`. WEIR_ERR_EXISTS if that is no
 * longer the newest. */
weir_status weir_manifest_log_take_over(weir_manifest_log *manifest_log, weir_manifest *manifest,
                                        uint64_t after, weir_error *err);
/* For a worker that another process coordinates: lets it use the file writer for that run. */
void weir_manifest_log_follow(weir_manifest_log *manifest_log, uint64_t run);
/* Stores a checkpoint. WEIR_ERR_FENCED if another run has begun. */
weir_status weir_manifest_log_append(weir_manifest_log *manifest_log, weir_manifest *manifest,
                                     weir_error *err);
/* Removes what `manifest`, which was just appended, no longer needs. */
weir_status weir_manifest_log_sweep(weir_manifest_log *manifest_log, const weir_manifest *manifest,
                                    weir_error *err);

/* WEIR_ERR_FENCED if another run has begun. The first is for the manifest log's own thread, and
 * cheap; the second is for any. */
weir_status weir_manifest_log_check_next(const weir_manifest_log *manifest_log, weir_error *err);
weir_status weir_manifest_log_check_run(weir_fs *store, uint64_t run, weir_error *err);
weir_status weir_manifest_log_fenced(const weir_manifest *rival, weir_error *err);

#endif
