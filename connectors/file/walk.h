/* walk.h: finds the files under a table's path. */
#ifndef WEIR_WALK_H
#define WEIR_WALK_H

#include "runtime/base/files.h"

typedef struct {
    const char *path, *name;
    int64_t size_bytes, modified_ms;
    uint64_t inode;
} weir_found_file;

typedef WEIR_VEC(weir_found_file) weir_found_files;

/* By custom such a file is not data, or not yet. */
static inline bool weir_name_is_hidden(const char *name) {
    return name[0] == '.' || name[0] == '_';
}

/* Adds every file in or below `root`, which may itself be a file, in the order that people number
 * them. Hidden files are found, but hidden folders are not entered. */
weir_status weir_walk(const char *root, weir_arena *arena, weir_found_files *files,
                      weir_error *err);

#endif
