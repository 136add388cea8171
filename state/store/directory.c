/* directory.c: a store in a folder of a local or shared file system.
 *   (1) A created file is written and synced under a name of its own, then linked to its real one.
 *       link() fails if that is taken, on NFS too.
 *   (2) A failed sync is never repeated, since a second would succeed on pages that were dropped.
 *   (3) A held file carries an flock(), which ends with its process, however that ends. Locks
 *       are trusted only on a local disk: a shared file system may keep each machine's to itself.
 *   (4) A large file bypasses the page cache, at a third of the CPU. Most are never read.
 *   (5) The folder's permissions decide who may read the files, which may be hard links. A folder
 *       that exists keeps its own. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "state/store/stores.h"

enum { BLOCK_BYTES = 1 << 20, PAGE_BYTES = 4096 };

typedef struct {
    weir_store base;
    char *folder;
    atomic_int held_fd;
} directory;

typedef struct {
    char
        string[PATH_MAX + NAME_MAX + 2]; /* One that is too long stays so, for the kernel to say. */
} path_buffer;

static path_buffer path_of(const weir_store *store, const char *name) {
    path_buffer path;
    snprintf(path.string, sizeof path.string, "%s/%s", ((const directory *)store)->folder, name);
    return path;
}

/* (5) */
static weir_status create_folder(const char *path, bool inherits_access, weir_error *err) {
    struct stat found;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode)) return WEIR_OK;
    char *copy = weir_strdup(path);
    const char *parent = dirname(copy);
    weir_status status =
        inherits_access ? create_folder(parent, false, err) : weir_folder_create(parent, err);
    mode_t mode = 0700;
    if (inherits_access && stat(parent, &found) == 0) mode |= found.st_mode & 0077;
    if (status == WEIR_OK && mkdir(path, mode) != 0)
        status = errno == EEXIST ? weir_folder_create(path, err) /* Refuses a file. */
                                 : weir_file_error(err, errno, "create the folder", path);
    if (status == WEIR_OK) status = weir_file_sync(parent, err);
    free(copy);
    return status;
}

/* Where the file system or a size does not allow a direct write, the rest are ordinary ones. */
static weir_status write_block(int fd, weir_text block, const char *path, weir_error *err) {
    ssize_t written = write(fd, block.data, block.size);
    if (written == (ssize_t)block.size) return WEIR_OK;
    if (written < 0 && errno != EINVAL && errno != EINTR)
        return weir_file_error(err, errno, "write", path);
    fcntl(fd, F_SETFL, 0);
    size_t done = written < 0 ? 0 : (size_t)written;
    return weir_file_write_all(fd, (weir_text){block.data + done, block.size - done}, path, err);
}

/* (4) */
static weir_status write_directly(int fd, const weir_text *parts, size_t part_count,
                                  const char *path, weir_error *err) {
    char *room = weir_malloc(BLOCK_BYTES + PAGE_BYTES);
    char *block = room + -(uintptr_t)room % PAGE_BYTES;
    size_t filled = 0;
    weir_status status = WEIR_OK;
    fcntl(fd, F_SETFL, O_DIRECT);
    for (size_t i = 0; i < part_count; i++) {
        for (size_t done = 0; done < parts[i].size && status == WEIR_OK;) {
            size_t size = WEIR_MIN(parts[i].size - done, BLOCK_BYTES - filled);
            memcpy(block + filled, parts[i].data + done, size);
            done += size;
            filled = (filled + size) % BLOCK_BYTES;
            if (filled == 0) status = write_block(fd, (weir_text){block, BLOCK_BYTES}, path, err);
        }
    }
    if (status == WEIR_OK) status = write_block(fd, (weir_text){block, filled}, path, err);
    free(room);
    return status;
}

/* Writes a new file's contents, and syncs them. */
static weir_status fill(int fd, const weir_text *parts, size_t part_count, const char *path,
                        weir_error *err) {
    size_t size_bytes = 0;
    for (size_t i = 0; i < part_count; i++) size_bytes += parts[i].size;
    if (size_bytes >= BLOCK_BYTES)
        WEIR_TRY(write_directly(fd, parts, part_count, path, err));
    else
        for (size_t i = 0; i < part_count; i++)
            WEIR_TRY(weir_file_write_all(fd, parts[i], path, err));
    return fsync(fd) == 0 ? WEIR_OK : weir_file_error(err, errno, "sync", path);
}

static weir_status put(weir_store *store, const char *name, const weir_text *parts,
                       size_t part_count, weir_error *err) {
    directory *d = (directory *)store;
    path_buffer path = path_of(store, name);
    WEIR_TRY(create_folder(d->folder, store->inherits_access, err));
    unlink(path.string); /* It may be a hard link to something that must not change. */
    int fd = open(path.string, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return weir_file_error(err, errno, "create", path.string);
    weir_status status = fill(fd, parts, part_count, path.string, err);
    close(fd);
    if (status == WEIR_OK) return weir_file_sync(d->folder, err);
    unlink(path.string);
    return status;
}

static weir_status put_file(weir_store *store, const char *name, const char *from,
                            weir_error *err) {
    directory *d = (directory *)store;
    path_buffer path = path_of(store, name);
    WEIR_TRY(create_folder(d->folder, store->inherits_access, err));
    WEIR_TRY(weir_file_clone(from, path.string, err));
    WEIR_TRY(weir_file_sync(path.string, err));
    return weir_file_sync(d->folder, err);
}

static weir_status create(weir_store *store, const char *name, const weir_text *parts,
                          size_t part_count, bool hold, weir_error *err) {
    directory *d = (directory *)store;
    WEIR_TRY(create_folder(d->folder, store->inherits_access, err));
    uint64_t unique = 0;
    if (getentropy(&unique, sizeof unique) != 0) return weir_error_errno(err, errno, "no entropy");
    path_buffer path = path_of(store, name);
    char *draft = weir_format("%s.%016" PRIx64, path.string, unique);

    int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    weir_status status = fd < 0 ? weir_file_error(err, errno, "create", path.string)
                                : fill(fd, parts, part_count, path.string, err);
    if (status == WEIR_OK && hold) (void)flock(fd, LOCK_EX | LOCK_NB);
    if (status == WEIR_OK && link(draft, path.string) != 0) {
        /* NFS may repeat a request whose reply was lost, and then report its own success. */
        int errnum = errno;
        struct stat drafted;
        if (fstat(fd, &drafted) != 0 || drafted.st_nlink != 2)
            status = weir_file_error(err, errnum, "create", path.string);
    }
    unlink(draft);
    free(draft);
    if (status == WEIR_OK) status = weir_file_sync(d->folder, err);
    if (status == WEIR_OK && hold) fd = atomic_exchange(&d->held_fd, fd);
    if (fd >= 0) close(fd);
    return status;
}

static bool is_held(weir_store *store, const char *name) {
    int fd = open(path_of(store, name).string, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool held = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    return held;
}

static bool is_local(const struct statfs *system) {
    static const uint32_t zfs = 0x2fc12fc1; /* It is not part of Linux, so no header names it. */
    const uint32_t types[] = {EXT4_SUPER_MAGIC,
                              XFS_SUPER_MAGIC,
                              BTRFS_SUPER_MAGIC,
                              F2FS_SUPER_MAGIC,
                              TMPFS_MAGIC,
                              OVERLAYFS_SUPER_MAGIC,
                              zfs};
    for (size_t i = 0; i < WEIR_COUNT(types); i++)
        if ((uint32_t)system->f_type == types[i]) return true;
    return false;
}

/* A sandbox may grant every lock that is asked for, or none. */
static bool locks_exclude(const char *folder) {
    int first = open(folder, O_RDONLY | O_CLOEXEC), second = open(folder, O_RDONLY | O_CLOEXEC);
    (void)flock(first, LOCK_SH | LOCK_NB);
    bool excluded = flock(second, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (first >= 0) close(first);
    if (second >= 0) close(second);
    return excluded;
}

/* (3) A folder that does not exist yet will be on the file system of the nearest above it. */
static bool has_locks(const char *folder) {
    char *copy = weir_strdup(folder), *path = copy;
    struct statfs system;
    int result = 0;
    while ((result = statfs(path, &system)) != 0 && strcmp(path, ".") != 0 &&
           strcmp(path, "/") != 0)
        path = dirname(path);
    bool trusted = result == 0 && is_local(&system) && locks_exclude(path);
    free(copy);
    return trusted;
}

static weir_status read_part(weir_store *store, const char *name, uint64_t offset, size_t size,
                             weir_bytes *into, weir_error *err) {
    return weir_file_read(path_of(store, name).string, offset, size, into, err);
}

static weir_status get_file(weir_store *store, const char *name, const char *to, weir_error *err) {
    return weir_file_clone(path_of(store, name).string, to, err);
}

static weir_status list(weir_store *store, weir_arena *arena, weir_store_listing *listing,
                        weir_error *err) {
    weir_names names = {0};
    weir_status status = weir_folder_list(((directory *)store)->folder, arena, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        struct stat found;
        bool is_folder =
            stat(path_of(store, names.items[i]).string, &found) == 0 && S_ISDIR(found.st_mode);
        WEIR_ARENA_PUSH(arena, *listing, (weir_store_entry){names.items[i], is_folder});
    }
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

static weir_status remove_file(weir_store *store, const char *name, weir_error *err) {
    path_buffer path = path_of(store, name);
    if (remove(path.string) == 0 || errno == ENOENT) return WEIR_OK;
    return weir_file_error(err, errno, "remove", path.string);
}

static void touch(weir_store *store, const char *name, const char *spare) {
    if (rename(path_of(store, spare).string, path_of(store, name).string) == 0) return;
    weir_error ignored;
    weir_file_write(path_of(store, name).string, NULL, 0, &ignored);
}

static void close_store(weir_store *store) {
    directory *d = (directory *)store;
    if (d->held_fd >= 0) close(d->held_fd);
    free(d->folder);
    free(d);
}

weir_store *weir_directory_store(const char *path) {
    directory *d = weir_calloc(1, sizeof *d);
    d->folder = weir_strdup(path);
    for (size_t size = strlen(path); size > 1 && d->folder[size - 1] == '/';)
        d->folder[--size] = '\0';
    d->held_fd = -1;
    d->base = (weir_store){.uri = d->folder,
                           .put = put,
                           .put_file = put_file,
                           .create = create,
                           .is_held = is_held,
                           .read = read_part,
                           .get_file = get_file,
                           .list = list,
                           .remove = remove_file,
                           .close = close_store,
                           .touch = touch};
    if (!has_locks(d->folder)) d->base.is_held = NULL;
    return &d->base;
}
