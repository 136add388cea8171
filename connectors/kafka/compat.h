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
void weir_kafka_position_set_epoch(rd_kafka_topic_partition_t *position, int32_t epoch);

#define WEIR_KAFKA_TOPIC_ID_SIZE 32
/* Asks the cluster for a topic's id, which is empty if the library or the broker has none. */
rd_kafka_resp_err_t weir_kafka_topic_id(rd_kafka_t *handle, const char *topic, int timeout_ms,
                                        char id[WEIR_KAFKA_TOPIC_ID_SIZE]);

#endif
