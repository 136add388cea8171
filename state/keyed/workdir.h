/* workdir.h: names for one keyed state's local files, which no other state has had or will have. */
#ifndef WEIR_KEYED_WORKDIR_H
#define WEIR_KEYED_WORKDIR_H

#include "runtime/dataflow/graph/operator.h"

typedef struct {
    const char *folder;
    uint64_t tag;
    atomic_uint_fast64_t count;
} weir_workdir;

static inline void weir_workdir_init(weir_workdir *workdir, const weir_run *run) {
    workdir->folder = run->local_dir;
    workdir->tag = run->scheduler->seed(run->scheduler);
    atomic_init(&workdir->count, 0);
}

/* A fresh path, to be freed. From any thread. */
static inline char *weir_workdir_path(weir_workdir *workdir, const char *kind) {
    return weir_format("%s/state-%016llx-%llu.%s", workdir->folder,
                       (unsigned long long)workdir->tag,
                       (unsigned long long)atomic_fetch_add(&workdir->count, 1), kind);
}

#endif
