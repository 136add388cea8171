/* files.c: whole-file operations on the local disk. */
#include "runtime/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/hash.h"

enum { CHUNK_BYTES = 1 << 20 };

weir_status weir_file_error(weir_error *err, int errnum, const char *verb, const char *path) {
    weir_error_errno(err, errnum, "cannot %s %s", verb, path);
    if (errnum == ENOENT) err->status = WEIR_ERR_NOT_FOUND;
    if (errnum == EEXIST) err->status = WEIR_ERR_EXISTS;
    /* Trying again will not change a permission, or turn a file into a folder. */
    if (errnum == EACCES || errnum == ENOTDIR || errnum == EISDIR || errnum == EROFS)
        err->status = WEIR_ERR_REFUSED;
    if (errnum == ENOSPC || errnum == EDQUOT) weir_error_hint(err, "Free some space on that disk.");
    return err->status;
}

weir_status weir_file_write_all(int fd, weir_text data, const char *path, weir_error *err) {
    for (size_t done = 0; done < data.size;) {
        ssize_t written = write(fd, data.data + done, data.size - done);
        if (written < 0 && errno != EINTR) return weir_file_error(err, errno, "write", path);
        if (written > 0) done += (size_t)written;
    }
    return WEIR_OK;
}

weir_status weir_file_read(const char *path, uint64_t offset, size_t size, weir_bytes *into,
                           weir_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return weir_file_error(err, errno, "open", path);
    weir_status status = WEIR_OK;
    if (offset > 0 && lseek(fd, (off_t)offset, SEEK_SET) < 0)
        status = weir_file_error(err, errno, "seek in", path);
    while (status == WEIR_OK && size > 0) {
        size_t wanted = WEIR_MIN(size, CHUNK_BYTES);
        ssize_t got = read(fd, weir_bytes_reserve(into, wanted), wanted);
        if (got == 0) break;
        if (got < 0 && errno != EINTR) status = weir_file_error(err, errno, "read", path);
        if (got < 0) continue;
        into->size += (size_t)got;
        size -= (size_t)got;
    }
    close(fd);
    return status;
}

/* A new file, since the old one may be a hard link to something that must not change. */
static weir_status open_anew(const char *path, int *fd, weir_error *err) {
    unlink(path);
    *fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *fd < 0 ? weir_file_error(err, errno, "create", path) : WEIR_OK;
}

static weir_status close_written(int fd, const char *path, weir_status status, weir_error *err) {
    if (close(fd) != 0 && status == WEIR_OK) status = weir_file_error(err, errno, "write", path);
    if (status != WEIR_OK) unlink(path);
    return status;
}

weir_status weir_file_write(const char *path, const weir_text *parts, size_t part_count,
                            weir_error *err) {
    int fd = -1;
    WEIR_TRY(open_anew(path, &fd, err));
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < part_count && status == WEIR_OK; i++)
        status = weir_file_write_all(fd, parts[i], path, err);
    return close_written(fd, path, status, err);
}

/* Reads a file through, summing it, and copies it to `to_fd` unless that is negative. */
static weir_status pump(const char *from, int to_fd, const char *to, uint64_t *size_bytes,
                        uint32_t *crc, weir_error *err) {
    weir_bytes chunk = {0};
    weir_status status = WEIR_OK;
    *size_bytes = *crc = 0;
    do {
        chunk.size = 0;
        status = weir_file_read(from, *size_bytes, CHUNK_BYTES, &chunk, err);
        *size_bytes += chunk.size;
        *crc = weir_crc32c(*crc, chunk.data, chunk.size);
        if (status == WEIR_OK && to_fd >= 0)
            status = weir_file_write_all(to_fd, weir_bytes_text(&chunk), to, err);
    } while (status == WEIR_OK && chunk.size == CHUNK_BYTES);
    weir_bytes_free(&chunk);
    return status;
}

weir_status weir_file_clone(const char *from, const char *to, weir_error *err) {
    unlink(to);
    if (link(from, to) == 0) return WEIR_OK;
    int fd = -1;
    uint64_t size_bytes = 0;
    uint32_t crc = 0;
    WEIR_TRY(open_anew(to, &fd, err));
    return close_written(fd, to, pump(from, fd, to, &size_bytes, &crc, err), err);
}

weir_status weir_file_checksum(const char *path, uint64_t *size_bytes, uint32_t *crc,
                               weir_error *err) {
    return pump(path, -1, NULL, size_bytes, crc, err);
}

weir_status weir_file_sync(const char *path, weir_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return weir_file_error(err, errno, "open", path);
    weir_status status = fsync(fd) == 0 ? WEIR_OK : weir_file_error(err, errno, "sync", path);
    close(fd);
    return status;
}

weir_status weir_folder_create(const char *path, weir_error *err) {
    struct stat found;
    if (stat(path, &found) == 0)
        return S_ISDIR(found.st_mode) ? WEIR_OK : weir_file_error(err, ENOTDIR, "use", path);
    if (errno != ENOENT) return weir_file_error(err, errno, "create the folder", path);
    char *copy = weir_strdup(path);
    const char *parent = dirname(copy);
    weir_status status = strcmp(parent, path) == 0 ? WEIR_OK : weir_folder_create(parent, err);
    if (status == WEIR_OK && mkdir(path, 0777) != 0 && errno != EEXIST)
        status = weir_file_error(err, errno, "create the folder", path);
    if (status == WEIR_OK) status = weir_file_sync(parent, err);
    free(copy);
    return status;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

weir_status weir_folder_list(const char *path, weir_arena *arena, weir_names *names,
                             weir_error *err) {
    DIR *folder = opendir(path);
    if (!folder) return weir_file_error(err, errno, "list", path);
    size_t first = names->count;
    const struct dirent *entry = NULL;
    for (errno = 0; (entry = readdir(folder)); errno = 0) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        WEIR_ARENA_PUSH(arena, *names, weir_arena_string(arena, weir_text_of(entry->d_name)));
    }
    weir_status status = errno == 0 ? WEIR_OK : weir_file_error(err, errno, "list", path);
    closedir(folder);
    if (names->count > first)
        qsort(names->items + first, names->count - first, sizeof *names->items, compare_names);
    return status;
}

static int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *walk) {
    (void)found, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

void weir_folder_remove(const char *path) { nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

const char *weir_path_of_uri(const char *uri) {
    if (weir_starts_with(uri, "file://localhost/")) return uri + strlen("file://localhost");
    if (weir_starts_with(uri, "file://")) return uri + strlen("file://");
    if (weir_starts_with(uri, "file:")) return uri + strlen("file:");
    size_t scheme_size = strspn(uri, "abcdefghijklmnopqrstuvwxyz0123456789+");
    return scheme_size > 0 && weir_starts_with(uri + scheme_size, "://") ? NULL : uri;
}

const char *weir_absolute_uri(weir_arena *arena, const char *uri) {
    const char *path = weir_path_of_uri(uri);
    if (!path) return strpbrk(uri, "@?") ? "" : uri;
    char *folder = realpath(dirname(weir_arena_string(arena, weir_text_of(path))), NULL);
    const char *name = folder ? basename(weir_arena_string(arena, weir_text_of(path))) : path;
    if (!folder && path[0] != '/') folder = realpath(".", NULL);
    if (folder) path = weir_arena_format(arena, "%s/%s", folder[1] ? folder : "", name);
    free(folder);
    return path;
}
