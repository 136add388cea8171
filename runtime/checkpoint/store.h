/* store.h: a flat folder of files that outlives the process: a directory, or a prefix on S3.
 *   (1) A file is written once, whole, and never changed.
 *   (2) `create` is the only agreement that Weir needs: of all who create one name, one succeeds.
 *   (3) A write that succeeds is durable.
 *   (4) Every call blocks, and may be made from several threads at once. */
#ifndef WEIR_STORE_H
#define WEIR_STORE_H

#include "runtime/base/bytes.h"

typedef struct {
    const char *name;
    bool is_folder; /* It can be opened as a store of its own, at "URI/name". */
} weir_store_entry;

typedef WEIR_VEC(weir_store_entry) weir_store_listing;

/* The head of each store's own struct. */
typedef struct weir_store weir_store;
struct weir_store {
    const char *uri; /* For messages; with no secret in it. */

    /* A file's contents are its parts, end to end. */
    weir_status (*put)(weir_store *store, const char *name, const weir_text *parts,
                       size_t part_count, weir_error *err);
    weir_status (*put_file)(weir_store *store, const char *name, const char *path, weir_error *err);
    /* Atomic, and WEIR_ERR_EXISTS if another has the name. After any other error the file may or
     * may not exist. With `hold`, it is held until the next is, or the store closes or dies. */
    weir_status (*create)(weir_store *store, const char *name, const weir_text *parts,
                          size_t part_count, bool hold, weir_error *err);
    /* Whether a live process holds the file. NULL for a store that cannot tell. */
    bool (*is_held)(weir_store *store, const char *name);

    /* Appends up to `size` bytes from `offset`; fewer only where the file ends. SIZE_MAX reads it
     * all. This and `get_file` give WEIR_ERR_NOT_FOUND for an absent file. */
    weir_status (*read)(weir_store *store, const char *name, uint64_t offset, size_t size,
                        weir_bytes *into, weir_error *err);
    weir_status (*get_file)(weir_store *store, const char *name, const char *path, weir_error *err);
    /* Adds, sorted by name, at least every file that exists throughout the call. A store that was
     * never written to is empty. */
    weir_status (*list)(weir_store *store, weir_arena *arena, weir_store_listing *listing,
                        weir_error *err);
    /* An absent file is no error. */
    weir_status (*remove)(weir_store *store, const char *name, weir_error *err);
    void (*close)(weir_store *store);
    /* Makes an empty file if it can, with no promise that it lasts, and may use up the empty file
     * `spare` for it. NULL where that costs as much as a `put`. */
    void (*touch)(weir_store *store, const char *name, const char *spare);
    /* The folder that a store makes is private to its owner. Set this before the first write to
     * have it take the permissions of the folder above it, which is then the one made private. */
    bool inherits_access;
};

/* How a job reaches stores by URI. Opening one writes nothing. */
typedef struct {
    weir_status (*open)(void *context, const char *uri, weir_store **store, weir_error *err);
    void *context;
} weir_stores;

#endif
