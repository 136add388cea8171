/* placement.h: decides where each partition is read from and to, and whether offsets that were
 * taken earlier still count in the same log.
 *   (1) Every offset that it gives is a number, so that a checkpoint can record it.
 *   (2) A saved position always wins over the startup mode.
 *   (3) A partition that appears after the job first started is read from its beginning. */
#ifndef WEIR_KAFKA_PLACEMENT_H
#define WEIR_KAFKA_PLACEMENT_H

#include "connectors/kafka/source/cluster.h"
#include "connectors/kafka/source/scan.h"

typedef WEIR_VEC(weir_kafka_position) weir_kafka_positions;

/* Places every partition at the start of a run. The result is in `arena`, or points into `saved`.
 * WEIR_ERR_NOT_FOUND if a topic is missing. */
weir_status weir_kafka_place_all(weir_kafka_cluster *cluster, const weir_kafka_scan *scan,
                                 const weir_kafka_survey *survey, const weir_kafka_saved *saved,
                                 weir_arena *arena, weir_kafka_positions *positions,
                                 weir_error *err);

/* Gives each position whose offset is unknown the one at which a new job would start. */
weir_status weir_kafka_place_by_mode(weir_kafka_cluster *cluster, const weir_kafka_scan *scan,
                                     weir_arena *arena, weir_kafka_positions *positions,
                                     weir_error *err);

/* Adds the survey's partitions that `positions` lacks, if it can place them all. */
weir_status weir_kafka_place_new(weir_kafka_cluster *cluster, const weir_kafka_survey *survey,
                                 weir_arena *arena, weir_kafka_positions *positions,
                                 weir_error *err);

/* WEIR_ERR_NOT_FOUND if the position's partition is gone, WEIR_ERR_REFUSED if it was replaced. */
weir_status weir_kafka_check_identity(const weir_kafka_survey *survey,
                                      const weir_kafka_position *position, weir_error *err);

#endif
