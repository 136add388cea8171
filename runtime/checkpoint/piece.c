/* piece.c: an immutable run of bytes that may be in memory, in a local file, or in a store.
 *   (1) Bytes that come back from a store, or from an earlier run's file, are checked first. */
#include "runtime/checkpoint/piece.h"

#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/hash.h"

static weir_piece *piece_new(uint64_t size_bytes, weir_piece_life life) {
    weir_piece *piece = weir_calloc(1, sizeof *piece);
    atomic_init(&piece->references, 1);
    pthread_mutex_init(&piece->lock, NULL);
    piece->size_bytes = size_bytes;
    piece->life = life;
    return piece;
}

weir_piece *weir_piece_of_bytes(weir_bytes *bytes, weir_piece_life life) {
    weir_piece *piece = piece_new(bytes->size, life);
    weir_bytes_reserve(bytes, 0); /* So that even an empty one is plainly in memory. */
    piece->memory = *bytes;
    *bytes = (weir_bytes){0};
    return piece;
}

weir_piece *weir_piece_of_file(const char *path, uint64_t size_bytes) {
    weir_piece *piece = piece_new(size_bytes, WEIR_PIECE_LASTING);
    piece->path = weir_strdup(path);
    piece->owns_path = true;
    return piece;
}

weir_piece *weir_piece_of_spill(const char *path, uint64_t size_bytes) {
    weir_piece *piece = weir_piece_of_file(path, size_bytes);
    piece->life = WEIR_PIECE_TRANSIENT;
    return piece;
}

weir_piece *weir_piece_at(const weir_place *place, uint64_t size_bytes) {
    weir_piece *piece = piece_new(size_bytes, WEIR_PIECE_LASTING);
    weir_piece_set_place(piece, place);
    return piece;
}

void weir_piece_set_place(weir_piece *piece, const weir_place *place) {
    pthread_mutex_lock(&piece->lock);
    free((char *)piece->place.file);
    piece->place = *place;
    if (place->file) piece->place.file = weir_strdup(place->file);
    if (piece->life == WEIR_PIECE_LASTING) weir_bytes_free(&piece->memory);
    pthread_mutex_unlock(&piece->lock);
}

weir_piece *weir_piece_retain(weir_piece *piece) {
    atomic_fetch_add_explicit(&piece->references, 1, memory_order_relaxed);
    return piece;
}

void weir_piece_release(weir_piece *piece) {
    if (!piece || atomic_fetch_sub_explicit(&piece->references, 1, memory_order_acq_rel) > 1)
        return;
    if (piece->owns_path) unlink(piece->path);
    free(piece->path);
    free((char *)piece->place.file);
    weir_bytes_free(&piece->memory);
    pthread_mutex_destroy(&piece->lock);
    free(piece);
}

uint64_t weir_piece_size(const weir_piece *piece) { return piece->size_bytes; }

/* A copy that stays valid while the writer moves the piece. Free its `file`. */
static weir_place place_of(weir_piece *piece) {
    pthread_mutex_lock(&piece->lock);
    weir_place place = piece->place;
    if (place.file) place.file = weir_strdup(place.file);
    pthread_mutex_unlock(&piece->lock);
    return place;
}

bool weir_piece_is_stored(weir_piece *piece) {
    pthread_mutex_lock(&piece->lock);
    bool stored = piece->place.store != NULL;
    pthread_mutex_unlock(&piece->lock);
    return stored;
}

weir_status weir_store_unsound(const weir_fs *store, const char *file, const char *how,
                               weir_error *err) {
    weir_error_set(err, WEIR_ERR_CORRUPT, "%s/%s is %s", store->uri, file, how);
    return weir_error_hint(err, "Put back a sound copy of that file, or start from a savepoint "
                                "with --from.");
}

static weir_status unsound(const weir_place *place, const char *how, weir_error *err) {
    return weir_store_unsound(place->store, place->file, how, err);
}

static weir_status read_stored(weir_piece *piece, weir_bytes *buffer, weir_error *err) {
    weir_place place = place_of(piece);
    weir_status status =
        place.store->read(place.store, place.file, place.offset, piece->size_bytes, buffer, err);
    if (status == WEIR_ERR_NOT_FOUND) status = unsound(&place, "missing", err);
    if (status == WEIR_OK && (buffer->size != piece->size_bytes ||
                              weir_crc32c(0, buffer->data, buffer->size) != place.crc))
        status = unsound(&place, "damaged: its checksum is wrong", err);
    free((char *)place.file);
    return status;
}

weir_status weir_piece_read(weir_piece *piece, weir_bytes *buffer, weir_text *contents,
                            weir_error *err) {
    if (piece->life == WEIR_PIECE_TRANSIENT && !piece->owns_path) {
        *contents = weir_bytes_text(&piece->memory);
        return WEIR_OK;
    }
    buffer->size = 0;
    pthread_mutex_lock(&piece->lock);
    bool in_memory = piece->memory.data != NULL;
    if (in_memory) weir_bytes_append(buffer, piece->memory.data, piece->memory.size);
    pthread_mutex_unlock(&piece->lock);

    if (piece->owns_path) {
        WEIR_TRY(weir_file_read(piece->path, 0, piece->size_bytes, buffer, err));
        if (buffer->size != piece->size_bytes)
            return weir_error_set(err, WEIR_ERR_IO, "%s has been cut short", piece->path);
    } else if (!in_memory) {
        WEIR_TRY(read_stored(piece, buffer, err));
    }
    *contents = weir_bytes_text(buffer);
    return WEIR_OK;
}

static bool is_sound_copy(const weir_piece *piece, const weir_place *place, const char *path) {
    weir_error ignored;
    uint64_t size_bytes = 0;
    uint32_t crc = 0;
    return weir_file_checksum(path, &size_bytes, &crc, &ignored) == WEIR_OK &&
           size_bytes == piece->size_bytes && crc == place->crc;
}

static weir_status fetch_whole_file(weir_piece *piece, const weir_place *place, const char *path,
                                    weir_error *err) {
    if (is_sound_copy(piece, place, path)) return WEIR_OK;
    if (piece->path && is_sound_copy(piece, place, piece->path))
        return weir_file_clone(piece->path, path, err);
    weir_status status = place->store->get_file(place->store, place->file, path, err);
    if (status == WEIR_ERR_NOT_FOUND) return unsound(place, "missing", err);
    if (status == WEIR_OK && !is_sound_copy(piece, place, path))
        return unsound(place, "damaged: its checksum is wrong", err);
    return status;
}

weir_status weir_piece_fetch(weir_piece *piece, const char *path, weir_error *err) {
    if (piece->owns_path) return weir_file_clone(piece->path, path, err);
    weir_place place = place_of(piece);
    weir_bytes buffer = {0};
    weir_text contents = {0};
    weir_status status = WEIR_OK;
    if (place.whole_file) {
        status = fetch_whole_file(piece, &place, path, err);
    } else {
        status = weir_piece_read(piece, &buffer, &contents, err);
        if (status == WEIR_OK) status = weir_file_write(path, &contents, 1, err);
    }
    weir_bytes_free(&buffer);
    free((char *)place.file);
    return status;
}
