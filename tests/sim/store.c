/* store.c: a checkpoint store in memory that promises no more than file_system.h does.
 *   (1) Any call may stall, fail before or after it takes effect, or be its process's last.
 *   (2) A power cut may lose or shorten what was not synced, and bring back what was removed. */
#include "tests/sim/sim.h"

#include "runtime/base/files.h"

typedef struct handle handle;

typedef struct {
    char *folder, *name;
    weir_bytes contents;
    const handle *holder;
    bool unsynced;
    bool atomic; /* Never seen in part. */
} file;

typedef WEIR_VEC(file) files;

struct handle {
    weir_fs store;
    sim_process *process;
    sim_disk *disk;
};

struct sim_disk {
    sim_world *world;
    bool has_locks;
    files present, removed, backup;
    weir_arena handles; /* They outlive their closing, so that files can name them. */
};

static void file_free(file *f) {
    free(f->folder);
    free(f->name);
    weir_bytes_free(&f->contents);
}

static void clear(files *list) {
    for (size_t i = 0; i < list->count; i++) file_free(&list->items[i]);
    list->count = 0;
}

static void copy_durable(const files *from, files *to) {
    clear(to);
    for (const file *f = from->items; f && f < from->items + from->count; f++) {
        if (f->unsynced) continue;
        file copy = {.folder = weir_strdup(f->folder), .name = weir_strdup(f->name)};
        weir_bytes_append(&copy.contents, f->contents.data, f->contents.size);
        WEIR_VEC_PUSH(*to, copy);
    }
}

static file *find(const sim_disk *disk, const char *folder, const char *name) {
    for (size_t i = disk->present.count; i-- > 0;) {
        file *f = &disk->present.items[i];
        if (strcmp(f->name, name) == 0 && strcmp(f->folder, folder) == 0) return f;
    }
    return NULL;
}

/* A moment in a call, at which time may pass and a fault may strike. */
static weir_status pass(const handle *h, weir_error *err) {
    sim_process *process = h->process;
    sim_world *world = process->world;
    if (!process->dead && sim_strikes(world, SIM_STORE_STALLS, 60)) {
        int64_t stall_ns = sim_between(world, 50, 3000) * SIM_MS;
        sim_trace(world, "process %u stalls in the store", process->number);
        sim_pause(world, stall_ns);
    } else if (!process->dead && sim_one_in(world, 3)) {
        sim_pause(world, sim_between(world, 100, 4000) * SIM_US);
    }
    if (!process->dead && sim_strikes(world, SIM_KILL, 300)) {
        sim_trace(world, "process %u is killed in the store", process->number);
        process->dead = true;
    }
    if (process->dead || sim_strikes(world, SIM_STORE_ERRORS, 80))
        return weir_error_set(err, WEIR_ERR_IO, "%s has failed", h->store.uri);
    return WEIR_OK;
}

static file *add(const handle *h, const char *name, const weir_text *parts, size_t part_count) {
    file f = {.folder = weir_strdup(h->store.uri), .name = weir_strdup(name), .unsynced = true};
    for (size_t i = 0; i < part_count; i++)
        weir_bytes_append(&f.contents, parts[i].data, parts[i].size);
    WEIR_VEC_PUSH(h->disk->present, f);
    return &h->disk->present.items[h->disk->present.count - 1];
}

static weir_status sync_file(const handle *h, const char *name, weir_error *err) {
    WEIR_TRY(pass(h, err));
    const sim_mutant *mutant = h->disk->world->options->mutant;
    if (mutant && mutant->never_syncs) return WEIR_OK;
    /* Syncing a folder makes all of its names durable, and a created file lacks only that. */
    for (size_t i = 0; i < h->disk->present.count; i++) {
        file *f = &h->disk->present.items[i];
        if (f->unsynced && strcmp(f->folder, h->store.uri) == 0)
            f->unsynced = !f->atomic && strcmp(f->name, name) != 0;
    }
    clear(&h->disk->removed);
    return WEIR_OK;
}

static weir_status put(weir_fs *store, const char *name, const weir_text *parts, size_t part_count,
                       weir_error *err) {
    const handle *h = (handle *)store;
    WEIR_TRY(pass(h, err));
    if (find(h->disk, store->uri, name)) sim_fail(h->disk->world, "%s was written twice", name);
    add(h, name, parts, part_count);
    return sync_file(h, name, err);
}

static weir_status put_file(weir_fs *store, const char *name, const char *path, weir_error *err) {
    weir_bytes contents = {0};
    weir_status status = weir_file_read(path, 0, SIZE_MAX, &contents, err);
    weir_text text = weir_bytes_text(&contents);
    if (status == WEIR_OK) status = put(store, name, &text, 1, err);
    weir_bytes_free(&contents);
    return status;
}

static void let_go(const handle *h) {
    files *present = &h->disk->present;
    for (size_t i = 0; i < present->count; i++)
        if (present->items[i].holder == h) present->items[i].holder = NULL;
}

static weir_status create(weir_fs *store, const char *name, const weir_text *parts,
                          size_t part_count, bool hold, weir_error *err) {
    const handle *h = (handle *)store;
    WEIR_TRY(pass(h, err));
    if (find(h->disk, store->uri, name))
        return weir_error_set(err, WEIR_ERR_EXISTS, "%s/%s exists", store->uri, name);
    if (hold) let_go(h);
    file *f = add(h, name, parts, part_count);
    f->atomic = true;
    if (hold) f->holder = h;
    return sync_file(h, name, err);
}

static bool is_held(weir_fs *store, const char *name) {
    const file *f = find(((handle *)store)->disk, store->uri, name);
    return f && f->holder && !f->holder->process->dead;
}

static weir_status read_file(weir_fs *store, const char *name, uint64_t offset, size_t size,
                             weir_bytes *into, weir_error *err) {
    const handle *h = (handle *)store;
    WEIR_TRY(pass(h, err));
    const file *f = find(h->disk, store->uri, name);
    if (!f) return weir_error_set(err, WEIR_ERR_NOT_FOUND, "%s/%s is absent", store->uri, name);
    if (offset < f->contents.size)
        weir_bytes_append(into, f->contents.data + offset,
                          WEIR_MIN(size, f->contents.size - offset));
    return WEIR_OK;
}

static weir_status get_file(weir_fs *store, const char *name, const char *path, weir_error *err) {
    weir_bytes contents = {0};
    weir_status status = read_file(store, name, 0, SIZE_MAX, &contents, err);
    weir_text text = weir_bytes_text(&contents);
    if (status == WEIR_OK) status = weir_file_write(path, &text, 1, err);
    weir_bytes_free(&contents);
    return status;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const weir_fs_entry *)a)->name, ((const weir_fs_entry *)b)->name);
}

static weir_status list(weir_fs *store, const char *folder, weir_arena *arena,
                        weir_fs_listing *listing, weir_error *err) {
    const handle *h = (handle *)store;
    WEIR_ASSERT(!*folder); /* A store is flat. */
    WEIR_TRY(pass(h, err));
    for (size_t i = 0; i < h->disk->present.count; i++) {
        const file *f = &h->disk->present.items[i];
        if (strcmp(f->folder, store->uri) != 0) continue;
        weir_fs_entry entry = {.name = weir_arena_string(arena, weir_text_of(f->name)),
                               .is_file = true,
                               .size_bytes = (int64_t)f->contents.size};
        WEIR_ARENA_PUSH(arena, *listing, entry);
    }
    if (listing->count > 0)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_entries);
    return WEIR_OK;
}

static weir_status remove_file(weir_fs *store, const char *name, weir_error *err) {
    const handle *h = (handle *)store;
    WEIR_TRY(pass(h, err));
    file *f = find(h->disk, store->uri, name);
    if (!f) return WEIR_OK;
    f->holder = NULL;
    WEIR_VEC_PUSH(h->disk->removed, *f);
    WEIR_VEC_REMOVE(h->disk->present, (size_t)(f - h->disk->present.items), 1);
    return WEIR_OK;
}

static void close_store(weir_fs *store) { let_go((handle *)store); }

static weir_status open_store(void *context, const char *uri, weir_fs **store, weir_error *err) {
    (void)err;
    sim_process *process = context;
    sim_disk *disk = process->world->disk;
    handle *h = WEIR_NEW(&disk->handles, handle, 1);
    *h = (handle){.store = {.uri = weir_arena_string(&disk->handles, weir_text_of(uri)),
                            .put = put,
                            .put_file = put_file,
                            .create = create,
                            .is_held = disk->has_locks ? is_held : NULL,
                            .read = read_file,
                            .get_file = get_file,
                            .list_folder = list,
                            .remove = remove_file,
                            .close = close_store},
                  .process = process,
                  .disk = disk};
    *store = &h->store;
    return WEIR_OK;
}

weir_stores sim_stores(sim_process *process) { return (weir_stores){open_store, process}; }

sim_disk *sim_disk_new(sim_world *world, bool has_locks) {
    sim_disk *disk = weir_malloc(sizeof *disk);
    *disk = (sim_disk){.world = world, .has_locks = has_locks};
    return disk;
}

void sim_disk_free(sim_disk *disk) {
    files *lists[] = {&disk->present, &disk->removed, &disk->backup};
    for (size_t i = 0; i < WEIR_COUNT(lists); i++) {
        clear(lists[i]);
        free(lists[i]->items);
    }
    weir_arena_free(&disk->handles);
    free(disk);
}

void sim_disk_cut_power(sim_disk *disk) {
    sim_world *world = disk->world;
    for (size_t i = disk->removed.count; i-- > 0;) {
        const file *f = &disk->removed.items[i];
        if (find(disk, f->folder, f->name) || sim_one_in(world, 2)) continue;
        WEIR_VEC_PUSH(disk->present, *f);
        WEIR_VEC_REMOVE(disk->removed, i, 1);
    }
    clear(&disk->removed);
    for (size_t i = disk->present.count; i-- > 0;) {
        file *f = &disk->present.items[i];
        if (!f->unsynced) continue;
        f->unsynced = false;
        if (!f->atomic) f->contents.size = (size_t)sim_between(world, 0, (int64_t)f->contents.size);
        if (sim_one_in(world, 3)) continue;
        file_free(f);
        WEIR_VEC_REMOVE(disk->present, i, 1);
    }
}

void sim_disk_back_up(sim_disk *disk) { copy_durable(&disk->present, &disk->backup); }

void sim_disk_restore(sim_disk *disk) {
    clear(&disk->removed);
    copy_durable(&disk->backup, &disk->present);
}
