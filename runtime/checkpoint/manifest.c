/* manifest.c: the stored form of a manifest: a header, the handles kept inside it, and a body.
 *   (1) The header is the same in every format version, so any release can name a newer one.
 *   (2) The header and the body each have a checksum, and the body has one for every handle.
 *   (3) It is binary, since a job with a long chain of deltas writes many of them a second. */
#include "runtime/checkpoint/manifest.h"

#include <inttypes.h>
#include <stddef.h>

#include "runtime/base/hash.h"
#include "runtime/types/codec.h"

typedef struct {
    char magic[8];
    uint32_t version, body_crc;
    uint64_t run, number, body_offset;
    uint32_t body_size, header_crc;
} header;

_Static_assert(sizeof(header) == 48, "the header is stored as it lies in memory");

#define MAGIC                                                                                      \
    { 'W', 'E', 'I', 'R', 'C', 'K', 'P', 'T' }

static const size_t strings[] = {
    offsetof(weir_manifest, job_id),  offsetof(weir_manifest, lineage),
    offsetof(weir_manifest, owner),   offsetof(weir_manifest, process),
    offsetof(weir_manifest, address), offsetof(weir_manifest, origin),
    offsetof(weir_manifest, parent),  offsetof(weir_manifest, name),
    offsetof(weir_manifest, message),
};

void weir_manifest_free(weir_manifest *manifest) {
    weir_snapshot_free(&manifest->snapshot);
    *manifest = (weir_manifest){0};
}

uint64_t weir_snapshot_size(const weir_snapshot *snapshot, const char *owner) {
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        if (owner && strcmp(part->owner, owner) != 0) continue;
        size_bytes += part->data.size;
        for (size_t k = 0; k < part->handle_count; k++) size_bytes += part->handles[k]->size_bytes;
    }
    return size_bytes;
}

static void encode_position(const weir_part_position *position, weir_bytes *into) {
    weir_bytes_put_u8(into, position->topic != NULL);
    if (!position->topic) return;
    weir_bytes_put_string(into, position->topic);
    weir_bytes_put_i64(into, position->partition);
    weir_bytes_put_i64(into, position->offset);
}

static weir_part_position decode_position(weir_reader *reader, weir_arena *arena) {
    weir_part_position position = {0};
    if (weir_reader_u8(reader) == 0) return position;
    position.topic = weir_reader_string(reader, arena);
    position.partition = weir_reader_i64(reader);
    position.offset = weir_reader_i64(reader);
    return position;
}

/* Format 1 has a position only inside a Kafka source's part, which is known by its layout. */
static weir_part_position position_in_format_1(const weir_part *part, weir_arena *arena) {
    weir_reader reader = weir_reader_of(part->data);
    uint8_t version = weir_reader_u8(&reader);
    weir_text topic = weir_reader_text(&reader);
    int64_t partition = weir_reader_u32(&reader);
    weir_reader_text(&reader); /* The cluster's id. */
    weir_reader_text(&reader); /* The topic's id. */
    int64_t offset = weir_reader_i64(&reader);
    weir_reader_take(&reader, 4 + 8 + 8); /* The epoch, the end, and the records skipped. */
    if (version != 1 || !part->summary[0] || !weir_reader_done(&reader))
        return (weir_part_position){0};
    return (weir_part_position){weir_arena_string(arena, topic), partition, offset};
}

void weir_parts_encode(const weir_snapshot *snapshot, weir_bytes *into) {
    weir_bytes_put_varint(into, snapshot->parts.count);
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        weir_bytes_put_string(into, part->owner);
        weir_bytes_put_string(into, part->name);
        weir_bytes_put_string(into, part->summary ? part->summary : "");
        weir_bytes_put_u32(into, part->subtask);
        weir_bytes_put_u32(into, part->parallelism);
        weir_bytes_put_text(into, part->data);
        encode_position(&part->position, into);
        weir_bytes_put_varint(into, part->handle_count);
        for (size_t k = 0; k < part->handle_count; k++) {
            const weir_stored_range *place = &part->handles[k]->place;
            weir_bytes_put_string(into, place->file);
            weir_bytes_put_u8(into, place->whole_file);
            weir_bytes_put_varint(into, place->offset);
            weir_bytes_put_varint(into, part->handles[k]->size_bytes);
            weir_bytes_put_u32(into, place->crc);
        }
    }
}

static weir_state_handle *decode_handle(weir_reader *reader, weir_fs *store, weir_arena *arena) {
    weir_stored_range place = {.store = store, .file = weir_reader_string(reader, arena)};
    /* A savepoint may come from anywhere, and must not lead out of its folder. */
    if (place.file[0] == '\0' || place.file[0] == '.' || strchr(place.file, '/'))
        reader->failed = true;
    place.whole_file = weir_reader_u8(reader) != 0;
    place.offset = weir_reader_varint(reader);
    uint64_t size_bytes = weir_reader_varint(reader);
    place.crc = weir_reader_u32(reader);
    return weir_state_handle_at(&place, size_bytes);
}

void weir_parts_decode(weir_reader *reader, uint32_t format, weir_fs *store, weir_snapshot *into) {
    weir_arena *arena = &into->arena;
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--) {
        weir_part part = {.owner = weir_reader_string(reader, arena)};
        part.name = weir_reader_string(reader, arena);
        part.summary = weir_reader_string(reader, arena);
        part.subtask = weir_reader_u32(reader);
        part.parallelism = weir_reader_u32(reader);
        part.data = weir_reader_text(reader);
        part.data.data = weir_arena_copy(arena, part.data.data, part.data.size);
        part.position =
            format == 1 ? position_in_format_1(&part, arena) : decode_position(reader, arena);
        if (part.subtask >= part.parallelism || part.parallelism > WEIR_KEY_GROUPS)
            reader->failed = true;
        size_t handle_count = weir_reader_count(reader);
        part.handles = WEIR_RAW(arena, weir_state_handle *, handle_count);
        while (part.handle_count < handle_count && !reader->failed)
            part.handles[part.handle_count++] = decode_handle(reader, store, arena);
        WEIR_ARENA_PUSH(arena, into->parts, part);
    }
}

static void encode_body(const weir_manifest *manifest, weir_bytes *body) {
    weir_bytes_put_u8(body, (uint8_t)manifest->mark);
    weir_bytes_put_i64(body, manifest->time_ms);
    weir_bytes_put_u64(body, manifest->snapshot.checkpoint_id);
    weir_bytes_put_u32(body, manifest->parallelism);
    weir_bytes_put_u32(body, manifest->worker_count);
    weir_bytes_put_u64(body, manifest->description.fingerprint);
    for (size_t i = 0; i < WEIR_COUNT(strings); i++) {
        const char *string = *(const char *const *)((const char *)manifest + strings[i]);
        weir_bytes_put_string(body, string ? string : "");
    }
    weir_bytes_put_u8(body, manifest->settled);
    weir_bytes_put_u8(body, manifest->decisions);
    weir_description_encode(&manifest->description, body);
    weir_parts_encode(&manifest->snapshot, body);
}

bool weir_manifest_decode(weir_text body, uint32_t format, weir_fs *store,
                          weir_manifest *manifest) {
    weir_arena *arena = &manifest->snapshot.arena;
    weir_reader reader = weir_reader_of(body);
    uint8_t mark = weir_reader_u8(&reader);
    manifest->mark = (weir_mark)WEIR_MIN(mark, WEIR_MARK_FINISHED);
    manifest->time_ms = weir_reader_i64(&reader);
    manifest->snapshot.checkpoint_id = weir_reader_u64(&reader);
    manifest->parallelism = weir_reader_u32(&reader);
    manifest->worker_count = weir_reader_u32(&reader);
    manifest->description.fingerprint = weir_reader_u64(&reader);
    for (size_t i = 0; i < WEIR_COUNT(strings); i++)
        *(const char **)((char *)manifest + strings[i]) = weir_reader_string(&reader, arena);
    manifest->settled = format == 1 ? mark >= WEIR_MARK_STOPPED : weir_reader_u8(&reader) != 0;
    manifest->decisions = format == 1 ? 0 : weir_reader_u8(&reader);
    weir_description_decode(&reader, format, arena, &manifest->description);
    weir_parts_decode(&reader, format, store, &manifest->snapshot);
    bool plain_id = manifest->job_id[strspn(manifest->job_id, "0123456789abcdef")] == '\0';
    return weir_reader_done(&reader) && mark == manifest->mark && plain_id &&
           manifest->parallelism <= WEIR_KEY_GROUPS;
}

weir_status weir_manifest_create(const weir_manifest *manifest, weir_fs *store, const char *file,
                                 bool hold, weir_error *err) {
    header head = {.magic = MAGIC,
                   .version = WEIR_FORMAT_VERSION,
                   .run = manifest->run,
                   .number = manifest->number,
                   .body_offset = sizeof head};
    WEIR_VEC(weir_text) contents = {0};
    WEIR_VEC(weir_state_handle *) inside = {0};
    WEIR_VEC_PUSH(contents, (weir_text){(const char *)&head, sizeof head});
    for (size_t i = 0; i < manifest->snapshot.parts.count; i++) {
        const weir_part *part = &manifest->snapshot.parts.items[i];
        for (size_t k = 0; k < part->handle_count; k++) {
            weir_state_handle *handle = part->handles[k];
            if (handle->place.store == store) continue;
            WEIR_ASSERT(handle->life == WEIR_HANDLE_TRANSIENT);
            weir_text bytes = weir_bytes_text(&handle->memory);
            weir_state_handle_set_place(
                handle, &(weir_stored_range){store, file, head.body_offset, false,
                                             weir_crc32c(0, bytes.data, bytes.size)});
            head.body_offset += bytes.size;
            WEIR_VEC_PUSH(contents, bytes);
            WEIR_VEC_PUSH(inside, handle);
        }
    }
    weir_bytes body = {0};
    encode_body(manifest, &body);
    WEIR_ASSERT(body.size <= UINT32_MAX);
    head.body_size = (uint32_t)body.size;
    head.body_crc = weir_crc32c(0, body.data, body.size);
    head.header_crc = weir_crc32c(0, &head, offsetof(header, header_crc));
    WEIR_VEC_PUSH(contents, weir_bytes_text(&body));

    weir_status status = store->create(store, file, contents.items, contents.count, hold, err);
    for (size_t i = 0; status != WEIR_OK && i < inside.count; i++)
        weir_state_handle_set_place(inside.items[i], &(weir_stored_range){0});
    weir_bytes_free(&body);
    free(contents.items);
    free(inside.items);
    return status;
}

static weir_status damaged(const weir_fs *store, const char *file, weir_error *err) {
    return weir_store_unsound(store, file, "damaged: it is cut short or its checksum is wrong",
                              err);
}

static weir_status read_header(weir_fs *store, const char *file, header *head, weir_error *err) {
    weir_bytes bytes = {0};
    weir_status status = store->read(store, file, 0, sizeof *head, &bytes, err);
    *head = (header){0};
    if (bytes.size == sizeof *head) memcpy(head, bytes.data, sizeof *head);
    weir_bytes_free(&bytes);
    if (status != WEIR_OK) return status;
    if (memcmp(head->magic, (const char[])MAGIC, sizeof head->magic) != 0 ||
        head->header_crc != weir_crc32c(0, head, offsetof(header, header_crc)))
        return damaged(store, file, err);
    return WEIR_OK;
}

weir_status weir_manifest_read_run(weir_fs *store, const char *file, uint64_t *run,
                                   weir_error *err) {
    header head;
    WEIR_TRY(read_header(store, file, &head, err));
    *run = head.run;
    return WEIR_OK;
}

weir_status weir_manifest_read(weir_fs *store, const char *file, weir_manifest *manifest,
                               weir_error *err) {
    header head;
    WEIR_TRY(read_header(store, file, &head, err));
    if (head.version > WEIR_FORMAT_VERSION) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "%s/%s has format version %" PRIu32 ", and this Weir reads up to %d",
                       store->uri, file, head.version, WEIR_FORMAT_VERSION);
        return weir_error_hint(err, "Run it with the release that wrote it, or a later one.");
    }
    *manifest = (weir_manifest){.number = head.number, .run = head.run};
    weir_bytes body = {0};
    weir_status status = store->read(store, file, head.body_offset, head.body_size, &body, err);
    if (status == WEIR_OK &&
        (body.size != head.body_size || weir_crc32c(0, body.data, body.size) != head.body_crc ||
         !weir_manifest_decode(weir_bytes_text(&body), head.version, store, manifest)))
        status = damaged(store, file, err);
    if (status != WEIR_OK) weir_manifest_free(manifest);
    weir_bytes_free(&body);
    return status;
}
