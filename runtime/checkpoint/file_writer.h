/* file_writer.h: puts a snapshot's new handles into a store, in few files. */
#ifndef WEIR_FILE_WRITER_H
#define WEIR_FILE_WRITER_H

#include "runtime/dataflow/context/state_handle.h"

typedef WEIR_VEC(char *) weir_file_list;

/* Zero it, and set the first two. */
typedef struct {
    weir_fs *store;
    char prefix[64]; /* Of its files' names; no other writer has it. */
    /* A local folder in which to keep a link to each file that is uploaded, so that a restart need
     * not download it. May be NULL. */
    const char *kept_dir;
    uint64_t file_count;
    weir_file_list written; /* Every file that it has tried to write; its user empties this. */
} weir_checkpoint_writer;

/* Stores each handle that is not in this store yet, those in another store too. Transient handles
 * are left for the manifest to hold, if all of them come to no more than `leave_bytes`. */
weir_status weir_checkpoint_writer_put(weir_checkpoint_writer *writer,
                                       const weir_snapshot *snapshot, uint64_t leave_bytes,
                                       weir_error *err);
/* Tells restored handles where their kept copies would be. */
void weir_checkpoint_writer_reuse(const weir_checkpoint_writer *writer,
                                  const weir_snapshot *restored);
/* Removes the kept copies that a snapshot has no use for. */
void weir_checkpoint_writer_prune(const weir_checkpoint_writer *writer,
                                  const weir_snapshot *snapshot);
/* Removes a file from the store, and its kept copy. */
weir_status weir_checkpoint_writer_remove(const weir_checkpoint_writer *writer, const char *file,
                                          weir_error *err);
void weir_checkpoint_writer_destroy(weir_checkpoint_writer *writer);

/* The distinct files that hold a snapshot's stored handles, in order. */
weir_file_list weir_snapshot_files(const weir_snapshot *snapshot);
bool weir_file_list_has(const weir_file_list *sorted, const char *file);
void weir_file_list_free(weir_file_list *list); /* Leaves it empty. */

#endif
