/* committer.h: the service that makes a sink's files durable before their checkpoint completes,
 * and visible after. Subtasks leave it chores at their barriers, so that none waits for a disk. */
#ifndef WEIR_FILE_COMMITTER_H
#define WEIR_FILE_COMMITTER_H

#include "runtime/graph/graph.h"

typedef struct weir_file_committer weir_file_committer;

extern const weir_service_class weir_file_committer_service;

typedef enum {
    WEIR_CHORE_SYNC,     /* The hidden file has grown. */
    WEIR_CHORE_SYNC_NEW, /* It is new, and so may be the folders above it. */
    WEIR_CHORE_PUBLISH,  /* It is finished. `amount` is its rows. */
    WEIR_CHORE_MARK,     /* Its partition is complete when all subtasks' clocks reach `amount`. */
} weir_chore_kind;

/* The table's folder, as an absolute path, and the tag of this run's files. */
const char *weir_committer_root(const weir_file_committer *committer);
uint64_t weir_committer_tag(const weir_file_committer *committer);

/* `path` is the file's once it is published. */
void weir_committer_add(weir_file_committer *committer, weir_chore_kind kind, const char *path,
                        int64_t amount, uint64_t checkpoint_id);
/* The subtask has finished all of its files in the partitions that are due by `clock_ms`. */
void weir_committer_set_clock(weir_file_committer *committer, uint32_t subtask, int64_t clock_ms);
/* The highest that has been set, short of the end of time. */
int64_t weir_committer_highest_clock_ms(weir_file_committer *committer);
/* Whether some partition falls due after the subtask's clock as last set, and by `clock_ms`. */
bool weir_committer_falls_due(weir_file_committer *committer, uint32_t subtask, int64_t clock_ms);
/* The files of all checkpoints up to this one are durably published. */
uint64_t weir_committer_published_id(weir_file_committer *committer);

#endif
