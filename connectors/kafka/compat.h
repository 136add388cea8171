/* compat.h: all that differs between the versions of librdkafka that Weir builds with, from 2.0.2
 * up. No other file asks which version it has. */
#ifndef WEIR_KAFKA_COMPAT_H
#define WEIR_KAFKA_COMPAT_H

#include <librdkafka/rdkafka.h>

#include "runtime/job/run.h"

#define WEIR_KAFKA_NO_EPOCH (-1)

/* Says what an old library lacks, once in a run. Opening a client calls it. */
void weir_kafka_warn_if_old(weir_run *run);

/* Without leader epochs, these give WEIR_KAFKA_NO_EPOCH or do nothing. */
int32_t weir_kafka_message_epoch(const rd_kafka_message_t *message);
int32_t weir_kafka_position_epoch(const rd_kafka_topic_partition_t *position);
/* Whether the position now has one. */
bool weir_kafka_position_set_epoch(rd_kafka_topic_partition_t *position, int32_t epoch);

/* From an error that says a position is not in the log: where the log forks from what was read,
 * which is -1 if they share nothing; or, if it was not cut, the offset that could not be fetched.
 */
int64_t weir_kafka_lost_offset(const rd_kafka_message_t *error);

/* A topic's or a cluster's id, as text. Empty if the library or the broker has none. */
typedef struct {
    char text[64];
} weir_kafka_id;

/* Asks the cluster for the id of each topic. */
rd_kafka_resp_err_t weir_kafka_topic_ids(rd_kafka_t *handle, const char **topics, size_t count,
                                         int timeout_ms, weir_kafka_id *ids);

#endif
