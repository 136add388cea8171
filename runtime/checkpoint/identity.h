/* identity.h: what tells a job from the others that name the same checkpoint folder, and what
 * commands must know of it when its script cannot tell them. It is a file in the job's store. */
#ifndef WEIR_IDENTITY_H
#define WEIR_IDENTITY_H

#include "runtime/dataflow/context/store.h"
#include "runtime/dataflow/graph/graph.h"

typedef WEIR_VEC(uint64_t) weir_hashes;

/* A string that is not known is empty. */
typedef struct {
    const char *name;          /* 'pipeline.name' */
    const char *script;        /* The absolute path of its script or program. */
    const char *savepoint_dir; /* Only if that is outside the store. */
    const char *local_dir;
    weir_hashes sources, sinks; /* Of where it reads and writes. */
    weir_hashes sink_tables;    /* Of what it calls its sinks. */
    weir_text signatures;       /* As in its settings. */
} weir_job_identity;

/* `savepoints` may be NULL. The result's parts are in `arena`, or are the graph's. */
weir_job_identity weir_job_identity_of(const weir_graph *graph, const char *savepoints,
                                       weir_arena *arena);

/* The newest in a store that holds `files`. `*number` is its file's, or 0. WEIR_ERR_NOT_FOUND if
 * there is none or it is damaged, and WEIR_AGAIN if it has been replaced since the listing. */
weir_status weir_job_identity_read(weir_fs *store, const weir_fs_listing *files, weir_arena *arena,
                                   weir_job_identity *identity, uint64_t *number, weir_error *err);
/* Replaces file number `after`. WEIR_ERR_EXISTS if another process has done so first. */
weir_status weir_job_identity_create(weir_fs *store, const weir_job_identity *identity,
                                     uint64_t after, weir_error *err);
/* For the job's owner. Writes only if something has changed. */
weir_status weir_job_identity_update(weir_fs *store, const weir_graph *graph,
                                     const char *savepoints, weir_error *err);

void weir_job_identity_encode(const weir_job_identity *identity, weir_bytes *into);
/* WEIR_ERR_NOT_FOUND if it is damaged. */
weir_status weir_job_identity_decode(weir_text file, weir_arena *arena, weir_job_identity *identity,
                                     weir_error *err);

#endif
