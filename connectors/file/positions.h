/* positions.h: how far a subtask has read each of its files, and how that is saved.
 *   (1) A file belongs to the subtask that its path hashes to, and is saved by its path. So
 *       subtasks need not agree on a listing, and any parallelism can restore.
 *   (2) Files that were read to their end are kept for ever, in a log whose state handles are
 *       written only once. A later entry replaces an earlier one. Those being read are in every
 *       checkpoint. */
#ifndef WEIR_FILE_POSITIONS_H
#define WEIR_FILE_POSITIONS_H

#include "connectors/file/walk.h"
#include "connectors/formats/file_format.h"
#include "connectors/index.h"

/* What a file was like when it was last read to its end. */
typedef struct {
    int64_t size_bytes, modified_ms;
    uint64_t inode;
    uint32_t head_bytes, head_crc; /* Of its start, as it is stored. */
} weir_file_stamp;

/* Notes the first `size_bytes` of a file in the stamp, or none if it cannot be read. */
void weir_file_stamp_head(weir_file_stamp *stamp, weir_fs *fs, const char *path,
                          uint64_t size_bytes);
bool weir_file_has_head(weir_fs *fs, const char *path, const weir_file_stamp *stamp);

/* How far a replay reads a file. */
typedef struct {
    uint64_t offset_bytes;
    uint64_t record_count; /* 0 if this and the next are not known. */
    uint32_t crc;
    bool is_all; /* The file has nothing after it. */
} weir_file_limit;

typedef struct {
    weir_found_file found; /* Only its path, until it is listed. */
    weir_file_position position;
    weir_file_stamp stamp;
    bool at_end;          /* The position has not moved since the stamp was taken. */
    bool has_grown;       /* Lines were added to it after it had been read. */
    bool has_open_record; /* It ends in part of a line, after the position. */
    bool lacks_position;  /* Format 1 says that it was read, but not how long it was. */
    bool was_replaced;    /* Lines of an earlier file were read under its path. */

    /* The rest is not saved. */
    uint64_t listed_in;   /* The last listing that had it. */
    weir_split *split;    /* While it is being read. */
    int64_t resume_at_ms; /* It is left alone until then. */
    weir_file_limit limit;
    weir_open_file open;
    weir_extent extent;
} weir_input_file;

/* It keeps its own copy of the path. */
static inline void weir_input_file_set_found(weir_input_file *file, weir_found_file found) {
    found.name = file->found.path + (found.name - found.path);
    found.path = file->found.path;
    file->found = found;
}

typedef WEIR_VEC(weir_input_file *) weir_input_files;

/* Zero it, and set the first. */
typedef struct {
    const weir_env *env;
    weir_arena arena;
    weir_index paths;
    weir_input_files files; /* By their number in `paths`. */
    WEIR_VEC(weir_state_handle *) log;
    weir_bytes log_tail;
    size_t entry_count;
} weir_file_positions;

/* The file with this path, which is added if need be; NULL if it is another subtask's. */
weir_input_file *weir_file_positions_find(weir_file_positions *positions, weir_text path);
/* Call it whenever a file that is at its end has changed in what is saved. */
void weir_file_positions_log(weir_file_positions *positions, const weir_input_file *file);

/* Passes over a part that is not of positions. */
weir_status weir_file_positions_restore(weir_file_positions *positions, const weir_part *part,
                                        weir_error *err);
/* `open` has the files that are being read, and may have NULLs. */
void weir_file_positions_save(const weir_file_positions *positions, const weir_input_files *open,
                              weir_snapshot *into);
void weir_file_positions_free(weir_file_positions *positions);

#endif
