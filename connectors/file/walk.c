/* walk.c: lists a tree of folders that others may be changing.
 *   (1) What vanishes between being listed and being looked at was never there. */
#include "connectors/file/walk.h"

#include <errno.h>
#include <sys/stat.h>

#define DEPTH_MAX 32

static weir_status visit(const char *path, int depth, weir_arena *arena, weir_found_files *files,
                         weir_error *err) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct stat info;
    if (stat(path, &info) != 0) return weir_file_error(err, errno, "read", path);
    if (S_ISREG(info.st_mode)) {
        int64_t modified_ms = info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1000000;
        WEIR_ARENA_PUSH(arena, *files,
                        (weir_found_file){path, name, info.st_size, modified_ms, info.st_ino});
        return WEIR_OK;
    }
    if (!S_ISDIR(info.st_mode)) {
        if (depth > 0) return WEIR_OK;
        weir_error_set(err, WEIR_ERR_USAGE, "\"%s\" is neither a file nor a folder", path);
        return weir_error_hint(err, "Input must be there to read again after a crash.");
    }
    if (depth > 0 && weir_name_is_hidden(name) && !strchr(name, '=')) return WEIR_OK;
    if (depth == DEPTH_MAX) {
        weir_error_set(err, WEIR_ERR_USAGE, "folders are nested more than %d deep at \"%s\"",
                       DEPTH_MAX, path);
        return weir_error_hint(err, "Look for a link that leads back to a folder above it.");
    }
    weir_names names = {0};
    WEIR_TRY(weir_folder_list(path, arena, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *child = weir_arena_format(arena, "%s/%s", path, names.items[i]);
        weir_status status = visit(child, depth + 1, arena, files, err);
        if (status != WEIR_ERR_NOT_FOUND) WEIR_TRY(status);
    }
    return WEIR_OK;
}

static int by_path(const void *a, const void *b) {
    return strverscmp(((const weir_found_file *)a)->path, ((const weir_found_file *)b)->path);
}

weir_status weir_walk(const char *root, weir_arena *arena, weir_found_files *files,
                      weir_error *err) {
    WEIR_TRY(visit(root, 0, arena, files, err));
    if (files->count > 1) qsort(files->items, files->count, sizeof *files->items, by_path);
    return WEIR_OK;
}
