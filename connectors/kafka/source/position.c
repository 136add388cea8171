/* position.c: the stored form of a Kafka source: a part for each partition, and one for its start.
 * Each begins with the format's version. */
#include "connectors/kafka/source/position.h"

#include <inttypes.h>
#include <stdio.h>

#define FORMAT_VERSION 2
#define START_PART "start"

/* Format 1 gave it this form. Unlike the name, it cannot be reworded. */
const char *weir_kafka_split_id(weir_arena *arena, const char *topic, int32_t partition) {
    return weir_arena_format(arena, "topic \"%s\" partition %" PRId32, topic, partition);
}

const char *weir_kafka_partition_name(weir_arena *arena, const char *topic, int32_t partition) {
    return weir_arena_format(arena, "topic \"%s\" partition %" PRId32, topic, partition);
}

void weir_kafka_save_position(weir_snapshot *into, const char *split_id,
                              const weir_kafka_position *position) {
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, FORMAT_VERSION);
    weir_bytes_put_string(&data, position->topic);
    weir_bytes_put_u32(&data, (uint32_t)position->partition);
    weir_bytes_put_string(&data, position->cluster_id.text);
    weir_bytes_put_string(&data, position->topic_id.text);
    weir_bytes_put_i64(&data, position->offset);
    weir_bytes_put_u32(&data, (uint32_t)position->epoch);
    weir_bytes_put_i64(&data, position->is_limit ? WEIR_KAFKA_NO_END : position->end);
    weir_bytes_put_i64(&data, position->skipped);
    weir_bytes_put_i64(&data, position->first);
    weir_bytes_put_i64(&data, position->record_count);
    weir_bytes_put_text(&data, position->time_index);
    weir_part *part = weir_snapshot_add(into, split_id, weir_bytes_text(&data), NULL, 0);
    part->position =
        (weir_part_position){weir_arena_string(&into->arena, weir_text_of(position->topic)),
                             position->partition, position->offset};

    data.size = 0;
    weir_bytes_printf(&data, "offset %" PRId64, position->offset);
    if (position->end != WEIR_KAFKA_NO_END) weir_bytes_printf(&data, " of %" PRId64, position->end);
    if (position->skipped)
        weir_bytes_printf(&data, ", %" PRId64 " deleted unread", position->skipped);
    part->summary = weir_arena_string(&into->arena, weir_bytes_text(&data));
    weir_bytes_free(&data);
}

void weir_kafka_save_start(weir_snapshot *into, const char *end_words) {
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, FORMAT_VERSION);
    weir_bytes_put_string(&data, end_words);
    weir_snapshot_add(into, START_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
}

static weir_kafka_id read_id(weir_reader *r) {
    weir_kafka_id id = {0};
    weir_text text = weir_reader_text(r);
    if (text.size < sizeof id.text)
        memcpy(id.text, text.data, text.size);
    else
        r->failed = true;
    return id;
}

static weir_kafka_position read_position(weir_reader *r, unsigned version, weir_arena *arena) {
    weir_kafka_position position = {.topic = weir_reader_string(r, arena)};
    position.partition = (int32_t)weir_reader_u32(r);
    position.cluster_id = read_id(r);
    position.topic_id = read_id(r);
    position.offset = weir_reader_i64(r);
    position.epoch = (int32_t)weir_reader_u32(r);
    position.end = weir_reader_i64(r);
    position.skipped = weir_reader_i64(r);
    position.first = version == 1 ? WEIR_KAFKA_UNKNOWN : weir_reader_i64(r);
    position.record_count = version == 1 ? WEIR_KAFKA_UNKNOWN : weir_reader_i64(r);
    if (version > 1) {
        weir_text index = weir_reader_text(r);
        position.time_index = (weir_text){weir_arena_string(arena, index), index.size};
    }
    /* librdkafka gives negative offsets meanings of their own. */
    if (position.partition < 0 || position.offset < 0 || position.first < WEIR_KAFKA_UNKNOWN)
        r->failed = true;
    return position;
}

weir_status weir_kafka_saved_read(const weir_part *parts, size_t part_count, weir_arena *arena,
                                  weir_kafka_saved *saved, weir_error *err) {
    *saved = (weir_kafka_saved){0};
    for (const weir_part *part = parts; part_count-- > 0; part++) {
        if (weir_starts_with(part->name, "weir.")) continue;
        weir_reader r = weir_reader_of(part->data);
        unsigned version = weir_reader_u8(&r);
        if (version > FORMAT_VERSION) {
            weir_error_set(err, WEIR_ERR_REFUSED,
                           "the checkpoint has Kafka offsets in format %u, and this Weir reads up "
                           "to %d",
                           version, FORMAT_VERSION);
            return weir_error_hint(err, "Run the job with the newer Weir that wrote it.");
        }
        if (strcmp(part->name, START_PART) == 0)
            saved->end_words = weir_reader_string(&r, arena);
        else
            WEIR_ARENA_PUSH(arena, saved->positions, read_position(&r, version, arena));
        if (!weir_reader_done(&r))
            return weir_error_set(err, WEIR_ERR_CORRUPT, "the saved position of %s is malformed",
                                  part->name);
    }
    return WEIR_OK;
}
