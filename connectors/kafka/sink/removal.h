/* removal.h: deletes the commit topic of a job that is gone for good. */
#ifndef WEIR_KAFKA_REMOVAL_H
#define WEIR_KAFKA_REMOVAL_H

#include "runtime/dataflow/graph/graph.h"

typedef enum {
    WEIR_COMMIT_TOPIC_ABSENT,
    WEIR_COMMIT_TOPIC_OWN,
    WEIR_COMMIT_TOPIC_SHARED, /* Another job, or a later copy of this one, has a marker there. */
} weir_commit_topic_use;

/* The brokers that a node writes to, or NULL if it is no Kafka sink. */
const char *weir_kafka_sink_brokers(const weir_node *node);

/* Reads a commit topic on a sink's cluster. `run` has the job's id, lineage and last checkpoint.
 * Both calls block, and give up on a cluster that does not answer. */
weir_status weir_kafka_commit_topic_examine(weir_run *run, const weir_node *sink, const char *topic,
                                            weir_commit_topic_use *use, weir_error *err);
weir_status weir_kafka_commit_topic_delete(weir_run *run, const weir_node *sink, const char *topic,
                                           weir_error *err);

#endif
