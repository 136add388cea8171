/* replay.h: places the partitions of a source that reads its past again, as
 * runtime/dataflow/graph/replay.h describes, and finds out whether that past is still there. */
#ifndef WEIR_KAFKA_REPLAY_H
#define WEIR_KAFKA_REPLAY_H

#include "connectors/kafka/source/placement.h"

/* In place of weir_kafka_place_all(). Refuses if input is gone that the replay cannot do without.
 */
weir_status weir_kafka_place_replay(weir_kafka_cluster *cluster, const weir_node *node,
                                    const weir_kafka_survey *survey, const weir_kafka_saved *saved,
                                    weir_arena *arena, weir_kafka_positions *positions,
                                    weir_error *err);
/* For a partition that has reached its limit: refuses if compaction has removed records. */
weir_status weir_kafka_check_replayed(const weir_replay *replay, const char *name,
                                      const weir_kafka_position *position, weir_error *err);
/* For the operator's callback of that name. */
weir_status weir_kafka_measure(const weir_node *node, const weir_replay *replay, weir_run *run,
                               weir_replay_size *size, weir_error *err);

#endif
