/* walk.c: lists a tree of folders that others may be changing.
 *   (1) A file that is removed between being listed and being examined is ignored. */
#include "connectors/file/walk.h"

#define DEPTH_MAX 32

static weir_status visit(weir_fs *fs, const char *path, weir_fs_entry entry, int depth,
                         weir_arena *arena, weir_found_files *files, weir_error *err) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    /* A listing does not say why it could not look at something. */
    if (!entry.is_file && !entry.is_folder)
        WEIR_TRY(fs->stat(fs, weir_name_in(fs, path), &entry, err));
    if (entry.is_file) {
        WEIR_ARENA_PUSH(
            arena, *files,
            (weir_found_file){path, name, entry.size_bytes, entry.modified_ms, entry.inode});
        return WEIR_OK;
    }
    if (!entry.is_folder) {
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
    weir_fs_listing listing = {0};
    WEIR_TRY(fs->list_folder(fs, weir_name_in(fs, path), arena, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        const char *child = weir_arena_format(arena, "%s/%s", path, listing.items[i].name);
        weir_status status = visit(fs, child, listing.items[i], depth + 1, arena, files, err);
        if (status != WEIR_ERR_NOT_FOUND) WEIR_TRY(status);
    }
    return WEIR_OK;
}

static int by_path(const void *a, const void *b) {
    return strverscmp(((const weir_found_file *)a)->path, ((const weir_found_file *)b)->path);
}

weir_status weir_walk(weir_fs *fs, weir_arena *arena, weir_found_files *files, weir_error *err) {
    const char *root = weir_arena_string(arena, weir_text_of(fs->uri));
    WEIR_TRY(visit(fs, root, (weir_fs_entry){0}, 0, arena, files, err));
    if (files->count > 1) qsort(files->items, files->count, sizeof *files->items, by_path);
    return WEIR_OK;
}
