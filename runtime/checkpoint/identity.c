/* identity.c: the file `identity-N`: a CRC-32C of the rest, a format version, and the fields.
 *   (1) The highest number counts. A file is created only if absent, and before the one that it
 *       replaces is removed.
 *   (2) It holds no option of a table. Topics and paths are there only as hashes. */
#include "runtime/checkpoint/identity.h"

#include <inttypes.h>

#include "runtime/base/hash.h"
#include "runtime/dataflow/context/workspace.h"

#define FILE_PREFIX "identity-"

enum { FORMAT_VERSION = 1, FILE_BYTES_MAX = 16 << 20 };

static uint64_t hash_of(const char *string) { return weir_hash(weir_text_of(string)); }

/* Where a source or sink reads or writes. A state that is not named after its table says that. */
static const char *location_of(const weir_node *node, const char *id) {
    if (node->state_stem && strcmp(node->state_stem, id) != 0) return node->state_stem;
    return node->location ? node->location : id;
}

weir_job_identity weir_job_identity_of(const weir_graph *graph, const char *savepoints,
                                       weir_arena *arena) {
    const weir_settings *settings = &graph->settings;
    weir_job_identity identity = {
        .name = settings->name ? settings->name : "",
        .script = settings->script ? settings->script : "",
        .savepoint_dir =
            savepoints && settings->savepoint_dir ? weir_absolute_uri(arena, savepoints) : "",
        .local_dir = weir_absolute_uri(arena, weir_workspace_base(settings)),
        .signatures = settings->signatures};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        if (node == graph->dead_letters) continue; /* Unrelated jobs often share that topic. */
        const char *id = node->table ? weir_node_table_id(node, arena) : node->operator_class->name;
        uint64_t location = hash_of(location_of(node, id));
        if (node->inputs.count == 0) WEIR_ARENA_PUSH(arena, identity.sources, location);
        if (node->row_type) continue;
        WEIR_ARENA_PUSH(arena, identity.sinks, location);
        WEIR_ARENA_PUSH(arena, identity.sink_tables, hash_of(id));
    }
    return identity;
}

static void put_hashes(weir_bytes *into, const weir_hashes *hashes) {
    weir_bytes_put_varint(into, hashes->count);
    for (size_t i = 0; i < hashes->count; i++) weir_bytes_put_u64(into, hashes->items[i]);
}

static weir_hashes read_hashes(weir_reader *reader, weir_arena *arena) {
    weir_hashes hashes = {0};
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--)
        WEIR_ARENA_PUSH(arena, hashes, weir_reader_u64(reader));
    return hashes;
}

void weir_job_identity_encode(const weir_job_identity *identity, weir_bytes *into) {
    weir_bytes body = {0};
    weir_bytes_put_u8(&body, FORMAT_VERSION);
    weir_bytes_put_string(&body, identity->name);
    weir_bytes_put_string(&body, identity->script);
    weir_bytes_put_string(&body, identity->savepoint_dir);
    weir_bytes_put_string(&body, identity->local_dir);
    put_hashes(&body, &identity->sources);
    put_hashes(&body, &identity->sinks);
    put_hashes(&body, &identity->sink_tables);
    weir_bytes_put_text(&body, identity->signatures);
    weir_bytes_put_u32(into, weir_crc32c(0, body.data, body.size));
    weir_bytes_append(into, body.data, body.size);
    weir_bytes_free(&body);
}

weir_status weir_job_identity_decode(weir_text file, weir_arena *arena, weir_job_identity *identity,
                                     weir_error *err) {
    weir_reader r = weir_reader_of(file);
    uint32_t crc = weir_reader_u32(&r);
    if (crc != weir_crc32c(0, r.data + r.offset, weir_reader_left(&r))) r.failed = true;
    uint8_t version = weir_reader_u8(&r);
    if (version > FORMAT_VERSION) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "a job's identity has format version %d, and this Weir reads up to %d",
                       version, FORMAT_VERSION);
        return weir_error_hint(err, "Use the release that wrote it, or a later one.");
    }
    weir_job_identity read = {.name = weir_reader_string(&r, arena)};
    read.script = weir_reader_string(&r, arena);
    read.savepoint_dir = weir_reader_string(&r, arena);
    read.local_dir = weir_reader_string(&r, arena);
    read.sources = read_hashes(&r, arena);
    read.sinks = read_hashes(&r, arena);
    read.sink_tables = read_hashes(&r, arena);
    read.signatures = weir_reader_text(&r);
    read.signatures.data = weir_arena_string(arena, read.signatures);
    if (!weir_reader_done(&r))
        return weir_error_set(err, WEIR_ERR_NOT_FOUND, "the job's identity is damaged");
    *identity = read;
    return WEIR_OK;
}

static const char *file_of(weir_arena *arena, uint64_t number) {
    return weir_arena_format(arena, FILE_PREFIX "%" PRIu64, number);
}

/* 0 if there is none. A store's draft of one does not count. */
static uint64_t newest_number(const weir_fs_listing *files, weir_arena *arena) {
    uint64_t newest = 0;
    for (size_t i = 0; i < files->count; i++) {
        const char *file = files->items[i].name;
        if (!weir_starts_with(file, FILE_PREFIX)) continue;
        uint64_t number = strtoull(file + strlen(FILE_PREFIX), NULL, 10);
        if (strcmp(file, file_of(arena, number)) == 0) newest = WEIR_MAX(newest, number);
    }
    return newest;
}

weir_status weir_job_identity_read(weir_fs *store, const weir_fs_listing *files, weir_arena *arena,
                                   weir_job_identity *identity, uint64_t *number, weir_error *err) {
    *identity = (weir_job_identity){.name = "", .script = "", .savepoint_dir = "", .local_dir = ""};
    *number = newest_number(files, arena);
    if (*number == 0) return weir_error_set(err, WEIR_ERR_NOT_FOUND, "the job has no identity");
    weir_bytes bytes = {0};
    weir_status status =
        store->read(store, file_of(arena, *number), 0, FILE_BYTES_MAX, &bytes, err);
    if (status == WEIR_ERR_NOT_FOUND) status = WEIR_AGAIN;
    if (status == WEIR_OK)
        status = weir_job_identity_decode(weir_bytes_text(&bytes), arena, identity, err);
    weir_bytes_free(&bytes);
    return status;
}

weir_status weir_job_identity_create(weir_fs *store, const weir_job_identity *identity,
                                     uint64_t after, weir_error *err) {
    weir_arena arena = {0};
    weir_bytes bytes = {0};
    weir_job_identity_encode(identity, &bytes);
    weir_text contents = weir_bytes_text(&bytes);
    weir_status status = store->create(store, file_of(&arena, after + 1), &contents, 1, false, err);
    if (status == WEIR_OK && after > 0) status = store->remove(store, file_of(&arena, after), err);
    weir_bytes_free(&bytes);
    weir_arena_free(&arena);
    return status;
}

weir_status weir_job_identity_update(weir_fs *store, const weir_graph *graph,
                                     const char *savepoints, weir_error *err) {
    weir_arena arena = {0};
    weir_fs_listing files = {0};
    weir_bytes stored = {0}, wanted = {0};
    weir_job_identity identity = weir_job_identity_of(graph, savepoints, &arena);
    weir_job_identity_encode(&identity, &wanted);
    weir_status status = store->list_folder(store, "", &arena, &files, err);
    uint64_t number = newest_number(&files, &arena);
    if (status == WEIR_OK && number > 0)
        status = store->read(store, file_of(&arena, number), 0, FILE_BYTES_MAX, &stored, err);
    if (status == WEIR_OK && !weir_text_equal(weir_bytes_text(&stored), weir_bytes_text(&wanted)))
        status = weir_job_identity_create(store, &identity, number, err);
    weir_bytes_free(&stored);
    weir_bytes_free(&wanted);
    weir_arena_free(&arena);
    /* Only a newer owner comes in between, and it writes its own. */
    return status == WEIR_ERR_EXISTS || status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}
