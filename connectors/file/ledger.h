/* ledger.h: how a sink's files are named, and what a checkpoint says about them.
 *
 * A file is written as `.part-TAG-RUN-SUBTASK-NUMBER.inprogress`, and published by renaming it to
 * `part-TAG-RUN-SUBTASK-NUMBER`. The tag tells this sink's files from all others in the folder.
 *   (1) Each subtask numbers its files upwards, so a ledger tells of any file whether it was begun
 *       before the checkpoint or after.
 *   (2) A file that was begun before it, and is not listed, has been published. */
#ifndef WEIR_LEDGER_H
#define WEIR_LEDGER_H

#include "runtime/checkpoint/snapshot.h"

#define WEIR_LEDGER_PART "ledger"

typedef struct {
    uint64_t tag, run, subtask, number;
} weir_file_id;

/* These three allocate; release the result with free(). */
char *weir_part_path(const char *folder, weir_file_id id);
char *weir_hidden_path(const char *path);
char *weir_folder_of(const char *path);
/* Of a name in either form. False if it is not one of a sink's. */
bool weir_part_name_parse(const char *name, weir_file_id *id);

typedef struct {
    const char *path; /* As it is once published. */
    uint64_t size_bytes;
    uint32_t crc;
    bool finished; /* If not, its writer has gone on adding to it after the checkpoint. */
} weir_ledger_entry;

/* One subtask's. */
typedef struct {
    const char *lineage, *root;
    weir_file_id next;
    WEIR_VEC(weir_ledger_entry) entries;
} weir_ledger;

void weir_ledger_save(const weir_ledger *ledger, weir_snapshot *into);
weir_status weir_ledger_load(const weir_part *part, weir_arena *arena, weir_ledger *ledger,
                             weir_error *err);

#endif
