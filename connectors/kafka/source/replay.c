/* replay.c: works out the offsets between which a replay reads each partition.
 *   (1) Retention shows as a log that starts too late. Compaction shows only when the records have
 *       been counted, against the number that the job had read.
 *   (2) Where only recent rows are needed, it starts at an offset from the partition's time index.
 *       That says nothing of offsets before the job's own first. */
#include "connectors/kafka/source/replay.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/dataflow/time/time_index.h"

typedef struct {
    weir_kafka_cluster *cluster;
    const weir_kafka_scan *scan;
    const weir_replay *replay;
    const weir_kafka_survey *survey;
    weir_arena *arena;
    weir_replay_size *size;
} placer;

static const weir_kafka_position *find(const weir_kafka_saved *saved,
                                       const weir_kafka_position *like) {
    for (size_t i = 0; i < saved->positions.count; i++) {
        const weir_kafka_position *position = &saved->positions.items[i];
        if (position->partition == like->partition && strcmp(position->topic, like->topic) == 0)
            return position;
    }
    return NULL;
}

static const char *name_of(const placer *p, const weir_kafka_position *position) {
    return weir_kafka_partition_name(p->arena, position->topic, position->partition);
}

static void note_gone(const placer *p, const char *what) {
    if (!p->size->gone[0]) snprintf(p->size->gone, sizeof p->size->gone, "%s", what);
}

/* Format 1 did not say where a job began. Some startup modes still do. */
static bool mode_tells_first(const weir_kafka_scan *scan) {
    return scan->start.mode == WEIR_KAFKA_TIMESTAMP || scan->start.mode == WEIR_KAFKA_SPECIFIC;
}

/* (2) */
static bool find_mark(const placer *p, const weir_kafka_position *until, int64_t first,
                      weir_time_mark *mark) {
    const weir_replay *replay = p->replay;
    return replay->start == WEIR_REPLAY_FROM_FIRST && first >= until->first &&
           weir_time_index_find(until->time_index, replay->clock, replay->since_ms, mark) &&
           mark->offset >= first;
}

/* With its limit, and at its first offset unless the startup mode is to give that. */
static weir_kafka_position begin(const placer *p, const weir_kafka_position *until,
                                 const weir_kafka_saved *first, bool has_ended) {
    const weir_kafka_position *began = find(first, until);
    weir_kafka_position position = *until;
    position.first = began ? began->first : until->first;
    weir_time_mark mark;
    bool has_mark = find_mark(p, until, position.first, &mark);
    if (position.first == WEIR_KAFKA_UNKNOWN && !has_mark && !mode_tells_first(p->scan)) {
        position.first = 0;
        if (p->scan->start.mode != WEIR_KAFKA_OUTERMOST &&
            p->replay->start == WEIR_REPLAY_FROM_FIRST)
            note_gone(p,
                      weir_arena_format(
                          p->arena,
                          "an earlier release began to read %s, and did not record at which offset",
                          name_of(p, until)));
    }
    if (p->replay->start == WEIR_REPLAY_FROM_STARTUP) position.first = WEIR_KAFKA_UNKNOWN;
    position.offset = has_mark ? mark.offset : position.first;
    position.epoch = WEIR_KAFKA_NO_EPOCH;
    position.skipped = 0;
    position.record_count = has_mark ? mark.record_count : 0;
    position.end = until->offset;
    position.is_limit = !has_ended;
    return position;
}

static weir_status skip_what_is_gone(const placer *p, weir_kafka_positions *positions,
                                     weir_error *err) {
    weir_kafka_addresses addresses = {0};
    for (size_t i = 0; i < positions->count; i++)
        WEIR_ARENA_PUSH(
            p->arena, addresses,
            (weir_kafka_address){positions->items[i].topic, positions->items[i].partition});
    const int64_t *low = NULL;
    WEIR_TRY(weir_kafka_cluster_offsets(p->cluster, &addresses, RD_KAFKA_OFFSET_BEGINNING, p->arena,
                                        &low, err));
    p->size->records = 0;
    for (size_t i = 0; i < positions->count; i++) {
        weir_kafka_position *position = &positions->items[i];
        int64_t kept = WEIR_MIN(low[i], position->end);
        if (kept > position->offset) {
            note_gone(p, weir_arena_format(
                             p->arena, "offsets %" PRId64 " to %" PRId64 " of %s have been deleted",
                             position->offset, kept - 1, name_of(p, position)));
            position->offset = kept;
            position->epoch = WEIR_KAFKA_NO_EPOCH;
        }
        p->size->records += position->end - position->offset;
    }
    return WEIR_OK;
}

static weir_status place(const placer *p, const weir_kafka_saved *saved,
                         weir_kafka_positions *positions, weir_error *err) {
    weir_kafka_saved until, first;
    WEIR_TRY(weir_kafka_saved_read(p->replay->until.items, p->replay->until.count, p->arena, &until,
                                   err));
    WEIR_TRY(weir_kafka_saved_read(p->replay->first.items, p->replay->first.count, p->arena, &first,
                                   err));
    bool same_ends = until.end_words && strcmp(until.end_words, p->scan->end.words) == 0;
    *positions = (weir_kafka_positions){0};
    for (size_t i = 0; i < until.positions.count; i++) {
        const weir_kafka_position *limit = &until.positions.items[i], *resumed = find(saved, limit);
        if (!weir_kafka_table_has_topic(p->scan->table, limit->topic)) continue;
        weir_error why;
        if (weir_kafka_check_identity(p->survey, limit, &why) != WEIR_OK) {
            if (limit->offset != limit->first) note_gone(p, why.message);
            continue;
        }
        weir_kafka_position position =
            begin(p, limit, &first, same_ends && limit->offset >= limit->end);
        position.replayed_from = position.offset;
        if (resumed) {
            position.first = resumed->first;
            position.offset = resumed->offset;
            position.epoch = resumed->epoch;
            position.record_count = resumed->record_count;
        }
        position.records_due =
            position.first == limit->first ? limit->record_count : WEIR_KAFKA_UNKNOWN;
        WEIR_ARENA_PUSH(p->arena, *positions, position);
    }
    WEIR_TRY(weir_kafka_place_by_mode(p->cluster, p->scan, p->arena, positions, err));
    for (size_t i = 0; i < positions->count; i++) {
        weir_kafka_position *position = &positions->items[i];
        position->offset = WEIR_MIN(position->offset, position->end);
        if (position->first == WEIR_KAFKA_UNKNOWN) position->first = position->offset;
        if (position->replayed_from == WEIR_KAFKA_UNKNOWN)
            position->replayed_from = position->first;
        position->replayed_from = WEIR_MIN(position->replayed_from, position->offset);
    }
    return skip_what_is_gone(p, positions, err);
}

weir_status weir_kafka_place_replay(weir_kafka_cluster *cluster, const weir_node *node,
                                    const weir_kafka_survey *survey, const weir_kafka_saved *saved,
                                    weir_arena *arena, weir_kafka_positions *positions,
                                    weir_error *err) {
    weir_replay_size size = {0};
    WEIR_TRY(place(&(placer){cluster, node->config, node->replay, survey, arena, &size}, saved,
                   positions, err));
    return size.gone[0] ? weir_replay_go_without(node->replay, size.gone, err) : WEIR_OK;
}

/* (1) */
weir_status weir_kafka_check_replayed(const weir_replay *replay, const char *name,
                                      const weir_kafka_position *position, weir_error *err) {
    if (replay->keyed || position->record_count >= position->records_due) return WEIR_OK;
    weir_replay_size size;
    snprintf(size.gone, sizeof size.gone,
             "compaction has removed %" PRId64 " records between offsets %" PRId64 " and %" PRId64
             " of %s",
             position->records_due - position->record_count, position->first, position->end - 1,
             name);
    return weir_replay_go_without(replay, size.gone, err);
}

weir_status weir_kafka_measure(const weir_node *node, const weir_replay *replay, weir_run *run,
                               weir_replay_size *size, weir_error *err) {
    const weir_kafka_scan *scan = node->config;
    weir_kafka_cluster cluster = {run, scan->table, .who = node->label};
    weir_arena arena = {0};
    weir_kafka_survey survey = {0};
    weir_kafka_positions positions;
    weir_status status = weir_kafka_cluster_connect(&cluster, err);
    if (status == WEIR_OK) status = weir_kafka_cluster_survey(&cluster, &arena, &survey, err);
    if (status == WEIR_OK)
        status = place(&(placer){&cluster, scan, replay, &survey, &arena, size},
                       &(weir_kafka_saved){0}, &positions, err);
    weir_kafka_cluster_disconnect(&cluster);
    weir_arena_free(&arena);
    return status;
}
