/* local.c: the file system of a folder on a local or shared disk.
 *   (1) A created file is written and synced under a name of its own, then linked to its real one.
 *       link() fails if that is taken, on NFS too.
 *   (2) A failed sync is never repeated, since a second would succeed on pages that were dropped.
 *   (3) A held file carries an flock(), which ends with its process, however that ends. Locks
 *       are trusted only on a local disk: a shared file system may keep each machine's to itself.
 *   (4) A large file bypasses the page cache, at a third of the CPU. Most are never read.
 *   (5) The folder's permissions decide who may read the files, which may be hard links. A folder
 *       that exists keeps its own.
 *   (6) An upload is a hidden file beside its real name, to which it is renamed. */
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
#include "runtime/io/file_system.h"

enum { BLOCK_BYTES = 1 << 20, PAGE_BYTES = 4096 };

typedef struct {
    weir_fs base;
    char *folder;
    bool is_private;
    atomic_int held_fd;
} local_fs;

typedef struct {
    char
        string[PATH_MAX + NAME_MAX + 2]; /* One that is too long stays so, for the kernel to say. */
} path_buffer;

static path_buffer path_of(const weir_fs *fs, const char *name) {
    path_buffer path;
    snprintf(path.string, sizeof path.string, "%s%s%s", fs->uri,
             *name && strcmp(fs->uri, "/") != 0 ? "/" : "", name);
    return path;
}

/* (5) */
static weir_status create_private_folder(const char *path, bool inherits_access, weir_error *err) {
    struct stat found;
    if (stat(path, &found) == 0 && S_ISDIR(found.st_mode)) return WEIR_OK;
    char *copy = weir_strdup(path);
    const char *parent = dirname(copy);
    weir_status status = inherits_access ? create_private_folder(parent, false, err)
                                         : weir_folder_create(parent, err);
    mode_t mode = 0700;
    if (inherits_access && stat(parent, &found) == 0) mode |= found.st_mode & 0077;
    if (status == WEIR_OK && mkdir(path, mode) != 0)
        status = errno == EEXIST ? weir_folder_create(path, err) /* Refuses a file. */
                                 : weir_file_error(err, errno, "create the folder", path);
    if (status == WEIR_OK) status = weir_file_sync(parent, err);
    free(copy);
    return status;
}

static weir_status create_root(const weir_fs *fs, weir_error *err) {
    return ((const local_fs *)fs)->is_private
               ? create_private_folder(fs->uri, fs->inherits_access, err)
               : weir_folder_create(fs->uri, err);
}

/* Makes the name of this file durable. */
static weir_status sync_name(path_buffer path, weir_error *err) {
    return weir_file_sync(dirname(path.string), err);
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

static weir_status put(weir_fs *fs, const char *name, const weir_text *parts, size_t part_count,
                       weir_error *err) {
    path_buffer path = path_of(fs, name);
    WEIR_TRY(create_root(fs, err));
    unlink(path.string); /* It may be a hard link to something that must not change. */
    int fd = open(path.string, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return weir_file_error(err, errno, "create", path.string);
    weir_status status = fill(fd, parts, part_count, path.string, err);
    close(fd);
    if (status == WEIR_OK) return sync_name(path, err);
    unlink(path.string);
    return status;
}

static weir_status put_file(weir_fs *fs, const char *name, const char *from, weir_error *err) {
    path_buffer path = path_of(fs, name);
    WEIR_TRY(create_root(fs, err));
    WEIR_TRY(weir_file_clone(from, path.string, err));
    WEIR_TRY(weir_file_sync(path.string, err));
    return sync_name(path, err);
}

/* A path beside this one that no other process will use. */
static char *draft_of(const char *path) {
    uint64_t unique = 0;
    WEIR_ASSERT(getentropy(&unique, sizeof unique) == 0);
    return weir_format("%s.%016" PRIx64, path, unique);
}

static weir_status create(weir_fs *fs, const char *name, const weir_text *parts, size_t part_count,
                          bool hold, weir_error *err) {
    local_fs *d = (local_fs *)fs;
    WEIR_TRY(create_root(fs, err));
    path_buffer path = path_of(fs, name);
    char *draft = draft_of(path.string);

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
    if (status == WEIR_OK) status = sync_name(path, err);
    if (status == WEIR_OK && hold) fd = atomic_exchange(&d->held_fd, fd);
    if (fd >= 0) close(fd);
    return status;
}

static bool is_held(weir_fs *fs, const char *name) {
    int fd = open(path_of(fs, name).string, O_RDONLY | O_CLOEXEC);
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

static weir_status read_part(weir_fs *fs, const char *name, uint64_t offset, size_t size,
                             weir_bytes *into, weir_error *err) {
    return weir_file_read(path_of(fs, name).string, offset, size, into, err);
}

static weir_status get_file(weir_fs *fs, const char *name, const char *to, weir_error *err) {
    return weir_file_clone(path_of(fs, name).string, to, err);
}

static weir_status stat_file(weir_fs *fs, const char *name, weir_fs_entry *entry, weir_error *err) {
    path_buffer path = path_of(fs, name);
    struct stat found;
    *entry = (weir_fs_entry){.name = name};
    if (stat(path.string, &found) != 0) return weir_file_error(err, errno, "read", path.string);
    *entry = (weir_fs_entry){name,
                             S_ISDIR(found.st_mode),
                             S_ISREG(found.st_mode),
                             found.st_size,
                             found.st_mtim.tv_sec * 1000 + found.st_mtim.tv_nsec / 1000000,
                             found.st_ino};
    return WEIR_OK;
}

static weir_status list(weir_fs *fs, const char *folder, weir_arena *arena,
                        weir_fs_listing *listing, weir_error *err) {
    weir_names names = {0};
    weir_status status = weir_folder_list(path_of(fs, folder).string, arena, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        weir_fs_entry entry;
        weir_error ignored; /* It is then neither a file nor a folder. */
        stat_file(fs, *folder ? weir_arena_format(arena, "%s/%s", folder, name) : name, &entry,
                  &ignored);
        entry.name = name;
        WEIR_ARENA_PUSH(arena, *listing, entry);
    }
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

const char *weir_upload_hidden_name(weir_arena *arena, const char *name) {
    const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
    return weir_arena_format(arena, "%.*s.%s" WEIR_UPLOAD_SUFFIX, (int)(last - name), name, last);
}

/* (6) */
static path_buffer hidden_path_of(const weir_fs *fs, const weir_upload *upload) {
    weir_arena arena = {0};
    path_buffer path = path_of(fs, weir_upload_hidden_name(&arena, upload->name));
    weir_arena_free(&arena);
    return path;
}

/* With the folders that it is in. `sync` makes those durable. */
static int create_hidden(const weir_fs *fs, char *path) {
    for (char *slash = path + strlen(fs->uri); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int result = mkdir(path, 0777);
        *slash = '/';
        if (result != 0 && errno != EEXIST) return -1;
    }
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static weir_status write_hidden(weir_fs *fs, weir_upload *upload, weir_text data, weir_error *err) {
    path_buffer path = hidden_path_of(fs, upload);
    if (upload->size_bytes == 0) WEIR_TRY(create_root(fs, err));
    int fd = upload->size_bytes > 0 ? open(path.string, O_WRONLY | O_APPEND | O_CLOEXEC)
                                    : create_hidden(fs, path.string);
    if (fd < 0) return weir_file_error(err, errno, "write", path.string);
    weir_status status = weir_file_write_all(fd, data, path.string, err);
    if (close(fd) != 0 && status == WEIR_OK)
        status = weir_file_error(err, errno, "write", path.string);
    upload->size_bytes += data.size;
    return status;
}

static weir_status append(weir_fs *fs, weir_upload *upload, weir_text data, weir_error *err) {
    return data.size > 0 ? write_hidden(fs, upload, data, err) : WEIR_OK;
}

static weir_status finish(weir_fs *fs, weir_upload *upload, weir_error *err) {
    return upload->size_bytes > 0 ? WEIR_OK : write_hidden(fs, upload, weir_text_of(""), err);
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Syncs the uploads' folders, each once. With `of_new`, that is for the uploads that were never
 * synced, and takes in the folders above, which may be as new. */
static weir_status sync_folders(const weir_fs *fs, const weir_upload *uploads, size_t count,
                                bool of_new, weir_error *err) {
    weir_arena arena = {0};
    weir_names folders = {0};
    for (size_t i = 0; i < count; i++) {
        if (of_new && uploads[i].synced_bytes > 0) continue;
        weir_text name = weir_text_of(uploads[i].name);
        do {
            const char *slash = memrchr(name.data, '/', name.size);
            name.size = slash ? (size_t)(slash - name.data) : 0;
            WEIR_ARENA_PUSH(&arena, folders, weir_arena_string(&arena, name));
        } while (of_new && name.size > 0);
    }
    if (folders.count > 0)
        qsort(folders.items, folders.count, sizeof *folders.items, compare_strings);
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < folders.count && status == WEIR_OK; i++)
        if (i == 0 || strcmp(folders.items[i], folders.items[i - 1]) != 0)
            status = weir_file_sync(path_of(fs, folders.items[i]).string, err);
    weir_arena_free(&arena);
    return status;
}

static bool is_synced(const weir_upload *upload) {
    return upload->synced_bytes > 0 && upload->synced_bytes == upload->size_bytes;
}

static weir_status sync_uploads(weir_fs *fs, const weir_upload *uploads, size_t count,
                                weir_error *err) {
    /* All the writes start before any is waited for. The syncs report what goes wrong. */
    for (size_t i = 0; i < count && count > 1; i++) {
        if (is_synced(&uploads[i])) continue;
        int fd = open(hidden_path_of(fs, &uploads[i]).string, O_RDONLY | O_CLOEXEC);
        if (fd < 0) continue;
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        close(fd);
    }
    for (size_t i = 0; i < count; i++)
        if (!is_synced(&uploads[i]))
            WEIR_TRY(weir_file_sync(hidden_path_of(fs, &uploads[i]).string, err));
    return sync_folders(fs, uploads, count, true, err);
}

static weir_status rename_hidden(const char *hidden, const char *path, weir_error *err) {
    if (access(path, F_OK) == 0) {
        /* If another file has the name, rename() would destroy it without a word. */
        return access(hidden, F_OK) == 0 ? weir_file_error(err, EEXIST, "publish", path) : WEIR_OK;
    }
    if (rename(hidden, path) == 0) return WEIR_OK;
    int errnum = errno;
    /* A process that has yet to learn of its replacement may have been quicker. */
    return access(path, F_OK) == 0 ? WEIR_OK : weir_file_error(err, errnum, "rename", hidden);
}

static weir_status publish(weir_fs *fs, const weir_upload *uploads, size_t count, weir_error *err) {
    for (size_t i = 0; i < count; i++)
        WEIR_TRY(rename_hidden(hidden_path_of(fs, &uploads[i]).string,
                               path_of(fs, uploads[i].name).string, err));
    return sync_folders(fs, uploads, count, false, err);
}

static weir_status copy_start(const char *from, uint64_t size_bytes, const char *to,
                              weir_error *err) {
    int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return weir_file_error(err, errno, "create", to);
    weir_bytes block = {0};
    weir_status status = WEIR_OK;
    for (uint64_t offset = 0; status == WEIR_OK && offset < size_bytes; offset += BLOCK_BYTES) {
        size_t size = WEIR_MIN(size_bytes - offset, BLOCK_BYTES);
        block.size = 0;
        status = weir_file_read(from, offset, size, &block, err);
        if (status == WEIR_OK && block.size < size)
            status = weir_error_set(err, WEIR_ERR_IO, "%s shrank while it was being copied", from);
        if (status == WEIR_OK) status = weir_file_write_all(fd, weir_bytes_text(&block), to, err);
    }
    if (status == WEIR_OK && fsync(fd) != 0) status = weir_file_error(err, errno, "sync", to);
    weir_bytes_free(&block);
    close(fd);
    return status;
}

static weir_status publish_prefix(weir_fs *fs, const weir_upload *upload, weir_error *err) {
    path_buffer path = path_of(fs, upload->name), hidden = hidden_path_of(fs, upload);
    if (access(path.string, F_OK) == 0) return sync_name(path, err);
    char *copy = draft_of(hidden.string);
    weir_status status = copy_start(hidden.string, upload->size_bytes, copy, err);
    if (status == WEIR_OK && rename(copy, path.string) != 0)
        status = weir_file_error(err, errno, "rename", copy);
    if (status != WEIR_OK) unlink(copy);
    free(copy);
    return status == WEIR_OK ? sync_name(path, err) : status;
}

static weir_status remove_file(weir_fs *fs, const char *name, weir_error *err) {
    path_buffer path = path_of(fs, name);
    if (remove(path.string) == 0 || errno == ENOENT) return WEIR_OK;
    return weir_file_error(err, errno, "remove", path.string);
}

static void touch(weir_fs *fs, const char *name, const char *spare) {
    if (rename(path_of(fs, spare).string, path_of(fs, name).string) == 0) return;
    weir_error ignored;
    weir_file_write(path_of(fs, name).string, NULL, 0, &ignored);
}

static void close_fs(weir_fs *fs) {
    local_fs *d = (local_fs *)fs;
    if (d->held_fd >= 0) close(d->held_fd);
    free(d->folder);
    free(d);
}

weir_fs *weir_local_fs(const char *path, const weir_fs_options *options) {
    local_fs *d = weir_calloc(1, sizeof *d);
    d->folder = weir_strdup(path);
    for (size_t size = strlen(path); size > 1 && d->folder[size - 1] == '/';)
        d->folder[--size] = '\0';
    d->held_fd = -1;
    d->is_private = options->is_private;
    d->base = (weir_fs){.uri = d->folder,
                        .read = read_part,
                        .get_file = get_file,
                        .stat = stat_file,
                        .list_folder = list,
                        .put = put,
                        .put_file = put_file,
                        .create = create,
                        .is_held = options->holds_files && has_locks(d->folder) ? is_held : NULL,
                        .touch = touch,
                        .append = append,
                        .finish = finish,
                        .sync = sync_uploads,
                        .publish = publish,
                        .publish_prefix = publish_prefix,
                        .remove = remove_file,
                        .close = close_fs};
    return &d->base;
}
