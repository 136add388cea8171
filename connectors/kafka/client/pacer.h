/* pacer.h: slows the fetcher down between checkpoints, when reading sooner would not make any
 * output visible sooner. A broker answers a fetch as soon as it has one record, so a trickle costs
 * a round trip and several wake-ups for each. librdkafka's settings trade that only against
 * latency, or against the cost of being idle. But a job whose output is all transactional needs a
 * row no sooner than its next checkpoint.
 *   (1) Only a run of small, quick answers is slowed, so never a backlog and never a quiet topic.
 *   (2) The fetcher is at full speed again in time to have everything before that checkpoint.
 *   (3) Each sleep is short, since it holds up all else on that broker's connection. */
#ifndef WEIR_KAFKA_PACER_H
#define WEIR_KAFKA_PACER_H

#include <librdkafka/rdkafka.h>

#include "runtime/dataflow/context/run.h"

/* Paces the client that `conf` is for. */
void weir_kafka_pacer_install(rd_kafka_conf_t *conf, weir_run *run);

#endif
