/* group.h: copies the offsets of completed checkpoints to a consumer group, for tools that watch
 * lag, and for a job that takes over from this one.
 *   (1) Weir never resumes from them, so no failure here holds the job up or stops it.
 *   (2) A commit is sent in one step, and its answer picked up in a later one. */
#ifndef WEIR_KAFKA_GROUP_H
#define WEIR_KAFKA_GROUP_H

#include "connectors/kafka/source/cluster.h"
#include "connectors/kafka/source/source.h"

/* Zeroed, it is ready. */
typedef struct {
    rd_kafka_queue_t *answers; /* NULL unless a commit is in flight. */
    int64_t sent_ns;
    uint64_t sent_version, committed_version;
    unsigned failures; /* In a row. */
} weir_kafka_group;

/* Moves the group towards the partitions' durable offsets. `version` rises when those change.
 * Returns when to call again. */
int64_t weir_kafka_group_step(weir_kafka_group *group, weir_kafka_source *source,
                              weir_kafka_cluster *cluster, uint64_t version, bool urgent);
/* Whether commits have failed for longer than a coordinator takes to move. */
bool weir_kafka_group_is_failing(const weir_kafka_group *group);
/* Gives up on a commit in flight. Call it before the cluster disconnects. */
void weir_kafka_group_abandon(weir_kafka_group *group);

#endif
