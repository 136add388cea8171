/* stored.c: the files `question` and `status`, and what a manifest says of a job without them.
 * `status` is a CRC-32C of the rest, a run's number, and a picture, which has its own version. */
#include "runtime/picture/stored.h"

#include "runtime/base/hash.h"
#include "runtime/channel/channel.h"
#include "runtime/picture/fields.h"
#include "runtime/time/timekeeper.h"

#define QUESTION_FILE "question"
#define STATUS_FILE "status"

enum { STATUS_BYTES_MAX = 64 << 20 };

weir_status weir_picture_ask(weir_fs *store, weir_error *err) {
    weir_status status = store->create(store, QUESTION_FILE, &(weir_text){"?", 1}, 1, false, err);
    return status == WEIR_ERR_EXISTS ? WEIR_OK : status;
}

bool weir_picture_take_question(weir_fs *store) {
    weir_error ignored;
    weir_bytes bytes = {0};
    bool asked = store->read(store, QUESTION_FILE, 0, 1, &bytes, &ignored) == WEIR_OK;
    weir_bytes_free(&bytes);
    return asked && store->remove(store, QUESTION_FILE, &ignored) == WEIR_OK;
}

void weir_picture_store(const weir_picture *picture, weir_fs *store, uint64_t run) {
    weir_error ignored; /* The asker makes do with the last checkpoint. */
    weir_bytes body = {0};
    weir_bytes_put_u64(&body, run);
    weir_picture_encode(picture, &body);
    uint32_t crc = weir_crc32c(0, body.data, body.size);
    const weir_text parts[] = {{(const char *)&crc, sizeof crc}, weir_bytes_text(&body)};
    if (store->remove(store, STATUS_FILE, &ignored) == WEIR_OK)
        store->create(store, STATUS_FILE, parts, WEIR_COUNT(parts), false, &ignored);
    weir_bytes_free(&body);
}

static weir_text rest_of(weir_reader reader) {
    return weir_reader_take(&reader, weir_reader_left(&reader));
}

bool weir_picture_load(weir_fs *store, uint64_t run, weir_picture *picture) {
    weir_error ignored;
    weir_bytes bytes = {0};
    store->read(store, STATUS_FILE, 0, STATUS_BYTES_MAX, &bytes, &ignored);
    weir_reader reader = weir_reader_of(weir_bytes_text(&bytes));
    uint32_t crc = weir_reader_u32(&reader);
    weir_text body = rest_of(reader);
    bool sound = crc == weir_crc32c(0, body.data, body.size) && weir_reader_u64(&reader) >= run &&
                 weir_picture_decode(rest_of(reader), picture);
    if (!sound) weir_picture_free(picture);
    weir_bytes_free(&bytes);
    return sound;
}

weir_picture_checkpoint weir_checkpoint_of(const weir_manifest *manifest) {
    const weir_snapshot *snapshot = &manifest->snapshot;
    return (weir_picture_checkpoint){.id = (int64_t)snapshot->checkpoint_id,
                                     .time_ms = manifest->time_ms,
                                     .duration_ms = WEIR_UNKNOWN,
                                     .size_bytes = (int64_t)weir_snapshot_size(snapshot, NULL),
                                     .in_flight_bytes =
                                         (int64_t)weir_snapshot_size(snapshot, WEIR_IN_FLIGHT)};
}

static const char *copy_of(weir_picture *picture, const char *string) {
    return weir_arena_string(&picture->arena, weir_text_of(string));
}

static void add_partitions(weir_picture *picture, const weir_picture_operator *source,
                           const weir_snapshot *snapshot) {
    static const char lead[] = "offset ";
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        if (strcmp(part->owner, source->state_name) != 0 || !weir_starts_with(part->summary, lead))
            continue;
        weir_picture_partition partition = {
            .source = source->id,
            .name = copy_of(picture, part->name),
            .worker = WEIR_UNKNOWN,
            .state = WEIR_PARTITION_STOPPED,
            .since_ms = WEIR_TIME_MIN,
            .first_offset = WEIR_UNKNOWN,
            .offset = strtoll(part->summary + strlen(lead), NULL, 10),
            .end_offset = WEIR_UNKNOWN,
            .lag = WEIR_UNKNOWN,
            .watermark_ms = weir_splits_saved_watermark_ms(snapshot, part->owner, part->name)};
        weir_partition_split_name(&partition, &picture->arena);
        WEIR_ARENA_PUSH(&picture->arena, picture->partitions, partition);
    }
}

static const weir_figure *operator_figures(void) {
    const weir_figure *figure = weir_picture_figures;
    while (figure->offset != offsetof(weir_picture, operators)) figure++;
    return figure->item;
}

void weir_picture_of_manifest(const weir_manifest *manifest, weir_picture *picture) {
    weir_figures_blank(weir_picture_figures, picture);
    picture->job_id = copy_of(picture, manifest->job_id);
    picture->time_ms = manifest->time_ms;
    picture->parallelism = manifest->parallelism;
    picture->phase = manifest->mark == WEIR_MARK_FINISHED  ? WEIR_PHASE_FINISHED
                     : manifest->mark == WEIR_MARK_STOPPED ? WEIR_PHASE_STOPPED
                                                           : WEIR_PHASE_CRASHED;
    if (manifest->snapshot.checkpoint_id > 0)
        WEIR_ARENA_PUSH(&picture->arena, picture->checkpoints, weir_checkpoint_of(manifest));
    WEIR_ARENA_PUSH(&picture->arena, picture->workers,
                    (weir_picture_worker){0, copy_of(picture, manifest->process),
                                          copy_of(picture, manifest->address), manifest->time_ms,
                                          WEIR_UNKNOWN, WEIR_UNKNOWN, WEIR_UNKNOWN, WEIR_UNKNOWN});
    for (size_t i = 0; i < manifest->description.states.count; i++) {
        const weir_state_entry *state = &manifest->description.states.items[i];
        weir_picture_operator op = {.is_source = state->is_source, .is_sink = state->commits};
        weir_figures_blank(operator_figures(), &op);
        op.id = op.task = (int64_t)i;
        op.label = op.state_name = copy_of(picture, state->name);
        op.state_bytes = (int64_t)weir_snapshot_size(&manifest->snapshot, state->name);
        WEIR_ARENA_PUSH(&picture->arena, picture->operators, op);
        if (op.is_source) add_partitions(picture, &op, &manifest->snapshot);
    }
}
