/* files.h: whole-file operations on the local disk. They block, and their errors name the path. */
#ifndef WEIR_FILES_H
#define WEIR_FILES_H

#include "runtime/base/bytes.h"

typedef WEIR_VEC(const char *) weir_names;

/* The error for a failed call on `path`: WEIR_ERR_NOT_FOUND, WEIR_ERR_EXISTS or WEIR_ERR_IO. */
weir_status weir_file_error(weir_error *err, int errnum, const char *verb, const char *path);

weir_status weir_file_write_all(int fd, weir_text data, const char *path, weir_error *err);
/* Appends up to `size` bytes from `offset` to `into`; fewer only where the file ends. */
weir_status weir_file_read(const char *path, uint64_t offset, size_t size, weir_bytes *into,
                           weir_error *err);
/* Creates or replaces the file. It is not synced. */
weir_status weir_file_write(const char *path, const weir_text *parts, size_t part_count,
                            weir_error *err);
/* Makes `to` a hard link if it can, else a copy. So neither may be changed afterwards. */
weir_status weir_file_clone(const char *from, const char *to, weir_error *err);
weir_status weir_file_checksum(const char *path, uint64_t *size_bytes, uint32_t *crc,
                               weir_error *err);
/* Makes a file's contents, or a folder's names, durable. */
weir_status weir_file_sync(const char *path, weir_error *err);

/* Creates a folder and those above it, durably. */
weir_status weir_folder_create(const char *path, weir_error *err);
/* Adds the names in a folder, sorted, to a vector in `arena`. */
weir_status weir_folder_list(const char *path, weir_arena *arena, weir_names *names,
                             weir_error *err);
/* Removes a folder with all that is in it, as far as it can. Follows no links. */
void weir_folder_remove(const char *path);

/* The path in a plain path or a file: URI, or NULL if the URI has another scheme. */
const char *weir_path_of_uri(const char *uri);
/* A form of a path or URI that means the same in any working folder. Its last name need not exist,
 * and is not followed if it is a link. Empty for a URI that could hold a login. */
const char *weir_absolute_uri(weir_arena *arena, const char *uri);

#endif
