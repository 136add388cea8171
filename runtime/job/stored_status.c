/* stored_status.c: the files `question` and `status`, and what a manifest says of a job without
 * them. `status` is a CRC-32C of the rest, a run's number, and a job status, which has its own
 * version. */
#include "runtime/job/stored_status.h"

#include "runtime/base/hash.h"
#include "runtime/dataflow/channel/channel.h"
#include "runtime/dataflow/time/timekeeper.h"
#include "runtime/status/fields.h"

#define QUESTION_FILE "question"
#define STATUS_FILE "status"

enum { STATUS_BYTES_MAX = 64 << 20 };

weir_status weir_job_status_ask(weir_fs *store, weir_error *err) {
    weir_status status = store->create(store, QUESTION_FILE, &(weir_text){"?", 1}, 1, false, err);
    return status == WEIR_ERR_EXISTS ? WEIR_OK : status;
}

bool weir_job_status_take_question(weir_fs *store) {
    weir_error ignored;
    weir_bytes bytes = {0};
    bool asked = store->read(store, QUESTION_FILE, 0, 1, &bytes, &ignored) == WEIR_OK;
    weir_bytes_free(&bytes);
    return asked && store->remove(store, QUESTION_FILE, &ignored) == WEIR_OK;
}

void weir_job_status_store(const weir_job_status *job_status, weir_fs *store, uint64_t run) {
    weir_error ignored; /* The asker makes do with the last checkpoint. */
    weir_bytes body = {0};
    weir_bytes_put_u64(&body, run);
    weir_job_status_encode(job_status, &body);
    uint32_t crc = weir_crc32c(0, body.data, body.size);
    const weir_text parts[] = {{(const char *)&crc, sizeof crc}, weir_bytes_text(&body)};
    if (store->remove(store, STATUS_FILE, &ignored) == WEIR_OK)
        store->create(store, STATUS_FILE, parts, WEIR_COUNT(parts), false, &ignored);
    weir_bytes_free(&body);
}

static weir_text rest_of(weir_reader reader) {
    return weir_reader_take(&reader, weir_reader_left(&reader));
}

bool weir_job_status_load(weir_fs *store, uint64_t run, weir_job_status *job_status) {
    weir_error ignored;
    weir_bytes bytes = {0};
    store->read(store, STATUS_FILE, 0, STATUS_BYTES_MAX, &bytes, &ignored);
    weir_reader reader = weir_reader_of(weir_bytes_text(&bytes));
    uint32_t crc = weir_reader_u32(&reader);
    weir_text body = rest_of(reader);
    bool sound = crc == weir_crc32c(0, body.data, body.size) && weir_reader_u64(&reader) >= run &&
                 weir_job_status_decode(rest_of(reader), job_status);
    if (!sound) weir_job_status_free(job_status);
    weir_bytes_free(&bytes);
    return sound;
}

weir_checkpoint_status weir_checkpoint_of(const weir_manifest *manifest) {
    const weir_snapshot *snapshot = &manifest->snapshot;
    return (weir_checkpoint_status){.id = (int64_t)snapshot->checkpoint_id,
                                    .time_ms = manifest->time_ms,
                                    .duration_ms = WEIR_UNKNOWN,
                                    .size_bytes = (int64_t)weir_snapshot_size(snapshot, NULL),
                                    .in_flight_bytes =
                                        (int64_t)weir_snapshot_size(snapshot, WEIR_IN_FLIGHT)};
}

static const char *copy_of(weir_job_status *job_status, const char *string) {
    return weir_arena_string(&job_status->arena, weir_text_of(string));
}

static void add_partitions(weir_job_status *job_status, const weir_operator_status *source,
                           const weir_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->parts.count; i++) {
        const weir_part *part = &snapshot->parts.items[i];
        if (strcmp(part->owner, source->state_name) != 0 || !part->position.topic) continue;
        weir_partition_status partition = {
            .source = source->id,
            .name = copy_of(job_status, part->name),
            .topic = copy_of(job_status, part->position.topic),
            .number = part->position.partition,
            .path = "",
            .worker = WEIR_UNKNOWN,
            .state = WEIR_PARTITION_STOPPED,
            .since_ms = WEIR_TIME_MIN,
            .first_offset = WEIR_UNKNOWN,
            .offset = part->position.offset,
            .end_offset = WEIR_UNKNOWN,
            .lag = WEIR_UNKNOWN,
            .watermark_ms = weir_splits_saved_watermark_ms(snapshot, part->owner, part->name)};
        WEIR_ARENA_PUSH(&job_status->arena, job_status->partitions, partition);
    }
}

static const weir_figure *operator_figures(void) {
    const weir_figure *figure = weir_job_status_figures;
    while (figure->offset != offsetof(weir_job_status, operators)) figure++;
    return figure->item;
}

void weir_job_status_of_manifest(const weir_manifest *manifest, weir_job_status *job_status) {
    weir_figures_blank(weir_job_status_figures, job_status);
    job_status->job_id = copy_of(job_status, manifest->job_id);
    job_status->time_ms = manifest->time_ms;
    job_status->parallelism = manifest->parallelism;
    job_status->phase = manifest->mark == WEIR_MARK_FINISHED  ? WEIR_PHASE_FINISHED
                        : manifest->mark == WEIR_MARK_STOPPED ? WEIR_PHASE_STOPPED
                                                              : WEIR_PHASE_CRASHED;
    if (manifest->snapshot.checkpoint_id > 0)
        WEIR_ARENA_PUSH(&job_status->arena, job_status->checkpoints, weir_checkpoint_of(manifest));
    WEIR_ARENA_PUSH(&job_status->arena, job_status->workers,
                    (weir_worker_status){0, copy_of(job_status, manifest->process),
                                         copy_of(job_status, manifest->address), manifest->time_ms,
                                         WEIR_UNKNOWN, WEIR_UNKNOWN, WEIR_UNKNOWN, WEIR_UNKNOWN});
    for (size_t i = 0; i < manifest->description.states.count; i++) {
        const weir_state_entry *state = &manifest->description.states.items[i];
        weir_operator_status op = {.is_source = state->is_source, .is_sink = state->commits};
        weir_figures_blank(operator_figures(), &op);
        op.id = op.task = (int64_t)i;
        op.label = op.state_name = copy_of(job_status, state->name);
        op.state_bytes = (int64_t)weir_snapshot_size(&manifest->snapshot, state->name);
        WEIR_ARENA_PUSH(&job_status->arena, job_status->operators, op);
        if (op.is_source) add_partitions(job_status, &op, &manifest->snapshot);
    }
}
