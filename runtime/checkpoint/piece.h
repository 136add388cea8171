/* piece.h: the checkpoint writer's side of a piece: where its bytes are, and where they went. */
#ifndef WEIR_PIECE_H
#define WEIR_PIECE_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/checkpoint/snapshot.h"
#include "runtime/checkpoint/store.h"

typedef struct {
    weir_fs *store; /* NULL until it is stored. */
    const char *file;
    uint64_t offset;
    bool whole_file;
    uint32_t crc;
} weir_place;

struct weir_piece {
    atomic_uint references;
    uint64_t size_bytes;
    weir_piece_life life;
    char *path;     /* A local copy, or NULL. */
    bool owns_path; /* Otherwise it is a copy that an earlier run may have left. */

    /* Only the checkpoint writer changes these, so it alone reads them without the lock. */
    pthread_mutex_t lock;
    weir_bytes memory;
    weir_place place;
};

/* The error for a stored file that is "missing", or "damaged" in some way. */
weir_status weir_store_unsound(const weir_fs *store, const char *file, const char *how,
                               weir_error *err);

/* A piece that a manifest names. Copies place->file. */
weir_piece *weir_piece_at(const weir_place *place, uint64_t size_bytes);
/* Records that the piece is stored, and gives a lasting piece's memory back. A zeroed place says
 * that a transient piece is not stored after all. */
void weir_piece_set_place(weir_piece *piece, const weir_place *place);

#endif
