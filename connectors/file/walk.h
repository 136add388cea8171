/* walk.h: finds the files under a table's path. */
#ifndef WEIR_WALK_H
#define WEIR_WALK_H

#include "runtime/io/file_system.h"

typedef struct {
    const char *path; /* The file system's URI, and then the name below it. */
    const char *name; /* Its last part. */
    int64_t size_bytes, modified_ms;
    uint64_t inode;
} weir_found_file;

typedef WEIR_VEC(weir_found_file) weir_found_files;

/* By custom such a file is not data, or not yet. */
static inline bool weir_name_is_hidden(const char *name) {
    return name[0] == '.' || name[0] == '_';
}

/* What a file system calls the file with this path, which is below its URI. */
static inline const char *weir_name_in(const weir_fs *fs, const char *path) {
    const char *rest = path + strlen(fs->uri);
    return rest + (*rest == '/');
}

/* Adds every file below a file system's URI, which may itself be a file, in the order that people
 * number them. Hidden files are found, but hidden folders are not entered. */
weir_status weir_walk(weir_fs *fs, weir_arena *arena, weir_found_files *files, weir_error *err);

#endif
