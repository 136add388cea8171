/* positions.h: how far a subtask has read each of its files, and how that is saved.
 *   (1) A file belongs to the subtask that its path hashes to, and is saved by its path. So
 *       subtasks need not agree on a listing, and any parallelism can restore.
 *   (2) Files that were read to their end are kept for ever, in a log whose pieces are written only
 *       once. A later entry replaces an earlier one. Those being read are in every checkpoint. */
#ifndef WEIR_FILE_POSITIONS_H
#define WEIR_FILE_POSITIONS_H

#include "connectors/file/lines.h"
#include "connectors/file/walk.h"
#include "connectors/index.h"

/* What a file was like when it was last read to its end. */
typedef struct {
    int64_t size_bytes, modified_ms;
    uint64_t inode;
    uint32_t head_bytes, head_crc; /* Of its start, as it is stored. */
} weir_file_stamp;

typedef struct {
    weir_found_file found; /* Only its path, until it is listed. */
    weir_place place;
    weir_file_stamp stamp;
    bool at_end;        /* The place has not moved since the stamp was taken. */
    bool has_grown;     /* Lines were added to it after it had been read. */
    bool has_open_line; /* It ends in part of a line, after the place. */
    bool is_unplaced;   /* Format 1 says that it was read, but not how long it was. */

    /* The rest is not saved. */
    uint64_t listed_in;   /* The last listing that had it. */
    weir_split *split;    /* While it is being read. */
    int64_t resume_at_ms; /* It is left alone until then. */
    weir_content content;
    weir_extent extent;
} weir_input_file;

typedef WEIR_VEC(weir_input_file *) weir_input_files;

/* Zero it, and set the first. */
typedef struct {
    const weir_env *env;
    weir_arena arena;
    weir_index paths;
    weir_input_files files; /* By their number in `paths`. */
    WEIR_VEC(weir_piece *) log;
    weir_bytes log_tail;
    size_t entry_count;
} weir_file_positions;

/* The file with this path, which is added if need be; NULL if it is another subtask's. */
weir_input_file *weir_file_positions_find(weir_file_positions *positions, weir_text path);
/* Call it whenever a file that is at its end has changed in what is saved. */
void weir_file_positions_log(weir_file_positions *positions, const weir_input_file *file);

weir_status weir_file_positions_restore(weir_file_positions *positions, const weir_part *part,
                                        weir_error *err);
/* `open` has the files that are being read, and may have NULLs. */
void weir_file_positions_save(const weir_file_positions *positions, const weir_input_files *open,
                              weir_snapshot *into);
void weir_file_positions_free(weir_file_positions *positions);

#endif
