/* savepoint.h: named copies of a checkpoint. Each is a store of its own, which can be moved. */
#ifndef WEIR_SAVEPOINT_H
#define WEIR_SAVEPOINT_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/dataflow/context/settings.h"

typedef struct {
    weir_fs *store;
    weir_manifest manifest;
} weir_savepoint;

/* The folder that holds a job's savepoints. */
const char *weir_savepoints_uri(weir_arena *arena, const weir_settings *settings);

/* Fails unless `name` is a plain name that no savepoint in `folder` has. */
weir_status weir_savepoint_check_name(const weir_stores *stores, const char *folder,
                                      const char *name, weir_error *err);
/* Copies a checkpoint of a job at rest, freshly read from its store, whose handles are then the
 * savepoint's. */
weir_status weir_savepoint_create(const weir_stores *stores, const char *folder, const char *name,
                                  const char *message, weir_manifest *checkpoint, weir_error *err);

/* The same for a job that no process runs, whose `latest` manifest is at rest. It also notes in the
 * job's log that this savepoint is the parent of the next. */
weir_status weir_savepoint_of_stopped(const weir_stores *stores, weir_fs *store, const char *folder,
                                      const char *name, const char *message, weir_manifest *latest,
                                      weir_error *err);

/* `name` is one in `folder` or, with a slash in it, a path or URI. Close it even after a failure.
 */
weir_status weir_savepoint_open(const weir_stores *stores, const char *folder, const char *name,
                                weir_savepoint *savepoint, weir_error *err);
void weir_savepoint_close(weir_savepoint *savepoint);
weir_status weir_savepoint_list(const weir_stores *stores, const char *folder, weir_arena *arena,
                                weir_names *names, weir_error *err);
/* Works on a damaged one too. */
weir_status weir_savepoint_delete(const weir_stores *stores, const char *folder, const char *name,
                                  weir_error *err);

/* Reads every handle, and checks it. */
weir_status weir_snapshot_verify(const weir_snapshot *snapshot, weir_error *err);

#endif
