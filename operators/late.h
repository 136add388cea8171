/* late.h: what every operator does with a row that came too late for its right answer.
 *   (1) The row is counted.
 *   (2) If the node has late ports, the row also leaves by the one after its input's number, with
 *       one more column: the watermark that it missed. */
#ifndef WEIR_LATE_H
#define WEIR_LATE_H

#include "runtime/dataflow/graph/graph.h"

/* Call it once the node has all of its inputs. */
void weir_late_ports_add(weir_graph *graph, weir_node *node, const weir_type *time_type);
weir_status weir_late_rows_report(weir_env *env, uint32_t input, const weir_batch *batch,
                                  const uint32_t *rows, uint32_t row_count, weir_output *out,
                                  weir_error *err);

enum { WEIR_HORIZON_BUCKETS = 2048 };

/* A horizon: for each key, an event time beyond which the operator has neither emitted nor
 * forgotten anything. A row that is behind the watermark but beyond this can still get its right
 * answer. Keys share buckets and nothing is saved, so it may be too high, but it is never too
 * low. */
typedef struct {
    int64_t times_ms[WEIR_HORIZON_BUCKETS];
} weir_horizon;

/* `time_ms` bounds what happened before the operator was opened. */
void weir_horizon_start(weir_horizon *horizon, int64_t time_ms);

static inline int64_t weir_horizon_ms(const weir_horizon *horizon, uint64_t key_hash) {
    return horizon->times_ms[key_hash % WEIR_HORIZON_BUCKETS];
}

static inline void weir_horizon_raise(weir_horizon *horizon, uint64_t key_hash, int64_t time_ms) {
    int64_t *bucket_ms = &horizon->times_ms[key_hash % WEIR_HORIZON_BUCKETS];
    *bucket_ms = WEIR_MAX(*bucket_ms, time_ms);
}

#endif
