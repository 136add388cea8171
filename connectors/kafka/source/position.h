/* position.h: how far one partition has been read, as a checkpoint keeps it.
 *   (1) An offset means nothing without the log that it counts in, so the ids of the cluster and
 *       the topic, and the leader's epoch, are saved with it. */
#ifndef WEIR_KAFKA_POSITION_H
#define WEIR_KAFKA_POSITION_H

#include "connectors/kafka/client/client.h"
#include "runtime/dataflow/context/snapshot.h"

#define WEIR_KAFKA_NO_END INT64_MAX
#define WEIR_KAFKA_NO_EPOCH (-1)
#define WEIR_KAFKA_UNKNOWN INT64_C(-1)

/* A topic's or a cluster's id, as text. Empty if the broker has none. */
typedef struct {
    char text[64];
} weir_kafka_id;

typedef struct {
    const char *topic;
    int32_t partition;
    weir_kafka_id cluster_id, topic_id;
    int64_t offset;  /* The next to read. */
    int32_t epoch;   /* Of the leader that wrote the offset before it. */
    int64_t end;     /* Bounded input stops before this offset. */
    int64_t skipped; /* Offsets that were deleted unread, with a person's consent. */
    /* Where reading began, and how many records have come since. Format 1 leaves both unknown. */
    int64_t first, record_count;
    weir_text time_index; /* As time_index.h saves it, or empty. */

    /* These are a replay's, and are not saved. */
    int64_t replayed_from;
    bool is_limit; /* `end` is only where the replay stops. */
    int64_t
        records_due; /* How many the job had read between `first` and `end`, if that is known. */
} weir_kafka_position;

/* All that a source saved. */
typedef struct {
    const char *end_words; /* The bound that the ends came from; NULL if it has never started. */
    WEIR_VEC(weir_kafka_position) positions;
} weir_kafka_saved;

/* Checkpoints store a partition's position and watermark under this. */
const char *weir_kafka_split_id(weir_arena *arena, const char *topic, int32_t partition);
/* For people: `topic "bids" partition 3`. */
const char *weir_kafka_partition_name(weir_arena *arena, const char *topic, int32_t partition);

void weir_kafka_save_position(weir_snapshot *into, const char *split_id,
                              const weir_kafka_position *position);
/* Records that the source has started, even if it has no partition yet. */
void weir_kafka_save_start(weir_snapshot *into, const char *end_words);

weir_status weir_kafka_saved_read(const weir_part *parts, size_t part_count, weir_arena *arena,
                                  weir_kafka_saved *saved, weir_error *err);

#endif
