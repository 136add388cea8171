/* shelf.c: packs pieces into files.
 *   (1) A piece counts as stored only when its whole file is, so a failure loses nothing.
 *   (2) Lasting and transient pieces never share a file: a small delta must not keep megabytes of
 *       committed output in the store.
 *   (3) A piece from another store is checked and copied, never linked, so the two stores cannot
 *       be damaged together. */
#include "runtime/checkpoint/shelf.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/hash.h"

enum { PACK_BYTES_MAX = 64 << 20, COPIED_BYTES_MAX = 8 << 20 };

typedef WEIR_VEC(weir_piece *) piece_list;

static const char *next_file(weir_shelf *shelf) {
    WEIR_VEC_PUSH(shelf->written, weir_format("%s-%" PRIu64, shelf->prefix, ++shelf->file_count));
    return shelf->written.items[shelf->written.count - 1];
}

static weir_status put_pack(weir_shelf *shelf, weir_piece *const *pieces, size_t count,
                            weir_error *err) {
    weir_text *contents = weir_calloc(count, sizeof *contents);
    weir_bytes *copies = weir_calloc(count, sizeof *copies);
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++) {
        contents[i] = weir_bytes_text(&pieces[i]->memory);
        if (!pieces[i]->memory.data)
            status = weir_piece_read(pieces[i], &copies[i], &contents[i], err);
    }
    weir_place place = {.store = shelf->store, .file = next_file(shelf), .whole_file = count == 1};
    if (status == WEIR_OK)
        status = shelf->store->put(shelf->store, place.file, contents, count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WEIR_OK) {
            place.crc = weir_crc32c(0, contents[i].data, contents[i].size);
            weir_piece_set_place(pieces[i], &place);
            place.offset += contents[i].size;
        }
        weir_bytes_free(&copies[i]);
    }
    free(copies);
    free(contents);
    return status;
}

static weir_status put_packs(weir_shelf *shelf, const piece_list *pieces, weir_error *err) {
    for (size_t first = 0, end = 0; first < pieces->count; first = end) {
        for (uint64_t size_bytes = 0; end < pieces->count; end++) {
            const weir_piece *piece = pieces->items[end];
            size_bytes += piece->size_bytes;
            if (end > first &&
                size_bytes >
                    (piece->place.store || piece->owns_path ? COPIED_BYTES_MAX : PACK_BYTES_MAX))
                break;
        }
        WEIR_TRY(put_pack(shelf, pieces->items + first, end - first, err));
    }
    return WEIR_OK;
}

static nlink_t link_count(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 ? found.st_nlink : 0;
}

static weir_status put_file(weir_shelf *shelf, weir_piece *piece, weir_error *err) {
    weir_place place = {.store = shelf->store, .file = next_file(shelf), .whole_file = true};
    uint64_t size_bytes = 0;
    WEIR_TRY(weir_file_checksum(piece->path, &size_bytes, &place.crc, err));
    if (size_bytes != piece->size_bytes)
        return weir_error_set(err, WEIR_ERR_IO, "%s has changed in size", piece->path);
    nlink_t links = link_count(piece->path);
    WEIR_TRY(shelf->store->put_file(shelf->store, place.file, piece->path, err));
    weir_piece_set_place(piece, &place);
    /* A store that took the file by linking it has the local copy already. */
    if (shelf->kept_dir && link_count(piece->path) <= links) {
        char *kept = weir_format("%s/%s", shelf->kept_dir, place.file);
        int ignored = link(piece->path, kept);
        (void)ignored;
        free(kept);
    }
    return WEIR_OK;
}

weir_status weir_shelf_put(weir_shelf *shelf, const weir_snapshot *snapshot, uint64_t leave_bytes,
                           weir_error *err) {
    piece_list lasting = {0}, transient = {0};
    uint64_t transient_bytes = 0;
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        for (size_t k = 0; k < part->piece_count && status == WEIR_OK; k++) {
            weir_piece *piece = part->pieces[k];
            if (piece->place.store == shelf->store) continue;
            piece_list *list = piece->life == WEIR_PIECE_LASTING ? &lasting : &transient;
            bool listed = false;
            for (size_t n = 0; n < list->count && !listed; n++) listed = list->items[n] == piece;
            if (piece->owns_path && list == &lasting)
                status = put_file(shelf, piece, err);
            else if (!listed)
                WEIR_VEC_PUSH(*list, piece);
            if (list == &transient) transient_bytes += piece->size_bytes + 1;
            if (list == &transient && piece->owns_path) leave_bytes = 0;
        }
    }
    if (status == WEIR_OK) status = put_packs(shelf, &lasting, err);
    if (status == WEIR_OK && transient_bytes > leave_bytes)
        status = put_packs(shelf, &transient, err);
    free(lasting.items);
    free(transient.items);
    return status;
}

static void remove_kept(const weir_shelf *shelf, const char *file) {
    if (!shelf->kept_dir) return;
    char *kept = weir_format("%s/%s", shelf->kept_dir, file);
    unlink(kept);
    free(kept);
}

void weir_shelf_reuse(const weir_shelf *shelf, const weir_snapshot *restored) {
    for (size_t i = 0; i < restored->parts.count; i++) {
        const weir_part *part = &restored->parts.items[i];
        for (size_t k = 0; k < part->piece_count; k++) {
            weir_piece *piece = part->pieces[k];
            if (piece->place.whole_file && !piece->path)
                piece->path = weir_format("%s/%s", shelf->kept_dir, piece->place.file);
        }
    }
}

void weir_shelf_prune(const weir_shelf *shelf, const weir_snapshot *snapshot) {
    weir_file_list needed = weir_snapshot_files(snapshot);
    weir_arena arena = {0};
    weir_names kept = {0};
    weir_error ignored;
    weir_folder_list(shelf->kept_dir, &arena, &kept, &ignored);
    for (size_t i = 0; i < kept.count; i++)
        if (!weir_file_list_has(&needed, kept.items[i])) remove_kept(shelf, kept.items[i]);
    weir_arena_free(&arena);
    weir_file_list_free(&needed);
}

weir_status weir_shelf_remove(const weir_shelf *shelf, const char *file, weir_error *err) {
    remove_kept(shelf, file);
    return shelf->store->remove(shelf->store, file, err);
}

void weir_shelf_destroy(weir_shelf *shelf) { weir_file_list_free(&shelf->written); }

static int compare_files(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

weir_file_list weir_snapshot_files(const weir_snapshot *snapshot) {
    weir_file_list files = {0};
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        for (size_t k = 0; k < part->piece_count; k++)
            if (part->pieces[k]->place.file)
                WEIR_VEC_PUSH(files, (char *)part->pieces[k]->place.file);
    }
    if (files.count > 0) qsort(files.items, files.count, sizeof *files.items, compare_files);
    size_t distinct = 0;
    for (size_t i = 0; i < files.count; i++)
        if (distinct == 0 || strcmp(files.items[distinct - 1], files.items[i]) != 0)
            files.items[distinct++] = weir_strdup(files.items[i]);
    files.count = distinct;
    return files;
}

bool weir_file_list_has(const weir_file_list *sorted, const char *file) {
    return sorted->count > 0 &&
           bsearch(&file, sorted->items, sorted->count, sizeof *sorted->items, compare_files);
}

void weir_file_list_free(weir_file_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->items[i]);
    free(list->items);
    *list = (weir_file_list){0};
}
