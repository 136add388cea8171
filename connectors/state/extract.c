/* extract.c: copies state handles out of another job's store before that job removes them.
 *   (1) State handles never change, and a checkpoint shares most with the one before. So copies are
 *       kept from one attempt to the next, and each has less to fetch. */
#include "connectors/state/extract.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state/keyed/inspect.h"

enum { ATTEMPTS_MAX = 100, HELD_FILES_MAX = 256 };

typedef struct {
    weir_state_handle *stored, *local;
} copy;

typedef struct {
    weir_extract *extract;
    const char *folder;
    WEIR_VEC(copy) copies;
    weir_arena arena;
} extraction;

static bool is_same(const weir_state_handle *a, const weir_state_handle *b) {
    return a->place.crc == b->place.crc && a->place.offset == b->place.offset &&
           a->size_bytes == b->size_bytes && strcmp(a->place.file, b->place.file) == 0;
}

/* A link through /proc still leads to the file once its owner has removed it. */
static bool borrow(extraction *e, const weir_stored_range *place, const char *path) {
    const char *folder = weir_path_of_uri(place->store->uri);
    if (!e->extract->borrows || !folder || e->extract->held_fds.count == HELD_FILES_MAX)
        return false;
    int fd = open(weir_arena_format(&e->arena, "%s/%s", folder, place->file), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    WEIR_VEC_PUSH(e->extract->held_fds, fd);
    const char *held = weir_arena_format(&e->arena, "/proc/self/fd/%d", fd);
    return access(held, R_OK) == 0 && symlink(held, path) == 0;
}

static weir_status fetch_unchecked(extraction *e, const weir_state_handle *handle, const char *path,
                                   weir_error *err) {
    const weir_stored_range *place = &handle->place;
    weir_status status = borrow(e, place, path)
                             ? WEIR_OK
                             : place->store->get_file(place->store, place->file, path, err);
    if (status == WEIR_ERR_NOT_FOUND)
        return weir_store_unsound(place->store, place->file, "missing", err);
    struct stat found;
    if (status == WEIR_OK &&
        (stat(path, &found) != 0 || (uint64_t)found.st_size != handle->size_bytes))
        return weir_store_unsound(place->store, place->file, "damaged: its size is wrong", err);
    return status;
}

static weir_status copy_handle(extraction *e, weir_state_handle *stored, bool checks_itself,
                               weir_state_handle **local, weir_error *err) {
    for (size_t i = 0; i < e->copies.count; i++) {
        *local = e->copies.items[i].local;
        if (is_same(e->copies.items[i].stored, stored)) return WEIR_OK;
    }
    const char *path = weir_arena_format(&e->arena, "%s/piece-%zu", e->folder, e->copies.count);
    weir_status status = checks_itself && stored->place.whole_file
                             ? fetch_unchecked(e, stored, path, err)
                             : weir_state_handle_fetch(stored, path, err);
    if (status != WEIR_OK) {
        unlink(path);
        return status;
    }
    *local = weir_state_handle_of_file(path, stored->size_bytes);
    WEIR_ARENA_PUSH(&e->arena, e->copies, (copy){weir_state_handle_retain(stored), *local});
    return WEIR_OK;
}

static weir_status copy_parts(extraction *e, const weir_snapshot *from, const char *owner,
                              uint32_t key_group, weir_snapshot *into, weir_error *err) {
    for (size_t i = 0; i < from->parts.count; i++) {
        weir_part part = from->parts.items[i];
        if (strcmp(part.owner, owner) != 0 ||
            (key_group != WEIR_EVERY_GROUP && weir_part_is_keyed(&part) &&
             weir_key_group_owner(key_group, part.parallelism) != part.subtask))
            continue;
        weir_needed_handles needed = weir_part_needs(&part, &e->arena);
        part.handle_count = needed.count;
        weir_state_handle **local = WEIR_NEW(&e->arena, weir_state_handle *, part.handle_count);
        for (size_t k = 0; k < part.handle_count; k++)
            WEIR_TRY(copy_handle(e, part.handles[k], needed.tables[k], &local[k], err));
        part.handles = local;
        weir_snapshot_copy_part(into, &part);
    }
    return WEIR_OK;
}

/* WEIR_AGAIN if it failed, but there is now a newer checkpoint to try. */
static weir_status attempt(extraction *e, weir_catalog *catalog, const char *owner,
                           uint32_t key_group, weir_snapshot *into, weir_error *err) {
    if (copy_parts(e, &catalog->manifest.snapshot, owner, key_group, into, err) == WEIR_OK)
        return WEIR_OK;
    weir_snapshot_free(into);
    weir_error later;
    weir_status renewed = weir_catalog_renew(catalog, &later);
    if (renewed == WEIR_OK) return WEIR_AGAIN;
    if (renewed != WEIR_AGAIN) *err = later;
    return err->status;
}

weir_status weir_extract_take(weir_extract *extract, weir_catalog *catalog, const weir_node *node,
                              uint32_t key_group, const char *folder, weir_error *err) {
    extraction e = {extract, .folder = folder};
    weir_snapshot *into = &extract->snapshot;
    weir_status status = WEIR_AGAIN;
    for (int i = 0; i < ATTEMPTS_MAX && status == WEIR_AGAIN; i++)
        status = attempt(&e, catalog, node->state_name, key_group, into, err);
    if (status == WEIR_AGAIN) {
        status = err->status;
        weir_error_context(err, "copying each of %d checkpoints in turn", ATTEMPTS_MAX);
        weir_error_hint(err, "If the job removes its files too soon, read a savepoint of it.");
    }

    for (size_t i = 0; i < e.copies.count; i++) {
        weir_state_handle_release(e.copies.items[i].stored);
        weir_state_handle_release(e.copies.items[i].local);
    }
    weir_arena_free(&e.arena);
    return status;
}

void weir_extract_free(weir_extract *extract) {
    weir_snapshot_free(&extract->snapshot);
    for (size_t i = 0; i < extract->held_fds.count; i++) close(extract->held_fds.items[i]);
    free(extract->held_fds.items);
    *extract = (weir_extract){0};
}
