/* sink.h: a sink whose output goes through an outbox. A connector supplies how rows become records
 * and a broker to take them; the rest is here.
 *
 *   subtasks: encode ▸ outlet ─chunks─▶ outbox ─▶ relay ─▶ broker      one writer in each worker
 *                                          └─▶ checkpoint, spiller */
#ifndef WEIR_OUTBOX_SINK_H
#define WEIR_OUTBOX_SINK_H

#include "runtime/graph/graph.h"
#include "runtime/outbox/broker.h"
#include "runtime/outbox/latest.h"
#include "runtime/outbox/protocol.h"

typedef enum {
    WEIR_EXACTLY_ONCE,
    WEIR_AT_LEAST_ONCE, /* No transactions. Checkpoints hold what is not acknowledged. */
    WEIR_NO_GUARANTEE,  /* Nor do they hold that. */
} weir_guarantee;

/* Where one subtask puts its records. */
typedef struct {
    weir_record_limits limits;

    /* The rest is private. */
    weir_latest *latest; /* If records wait there before they join the chunk. */
    weir_bytes chunk;
    size_t chunk_bytes;
    uint32_t record_count;
    bool mid_update;
} weir_outlet;

void weir_outlet_hand_over(weir_outlet *outlet);

/* `kind` is that of the record's row. */
static inline void weir_outlet_put(weir_outlet *outlet, const weir_outgoing *record, uint8_t kind) {
    if (outlet->latest) {
        weir_latest_put(outlet->latest, record);
        return;
    }
    weir_outgoing_put(&outlet->chunk, record);
    outlet->record_count++;
    outlet->mid_update = kind == WEIR_UPDATE_BEFORE;
    if (outlet->chunk.size >= outlet->chunk_bytes) weir_outlet_hand_over(outlet);
}

/* A record or row that an operator could not take. */
typedef struct {
    const weir_node *node;
    const char *reason;
    const weir_record *record; /* NULL if it is no longer known. */
    const weir_origin *origin;
    const char *where;       /* The record's place and position, in words. */
    const weir_batch *batch; /* NULL if the record gave no row. */
    uint32_t row;
} weir_rejection;

/* One subtask's way from rows to records. It follows operator.h's rules. */
typedef struct {
    weir_status (*open)(const void *config, weir_env *env, void **self, weir_error *err);
    weir_status (*encode)(void *self, const weir_batch *batch, weir_outlet *outlet,
                          weir_error *err);
    /* For a graph's `dead_letters`, in place of `encode`. */
    void (*encode_rejection)(void *self, const weir_rejection *rejection, weir_outlet *outlet);
    void (*close)(void *self);
} weir_sink_encoder;

typedef struct {
    const weir_sink_encoder *encoder;
    const weir_broker_class *broker;
    const void *config; /* For both. */
    weir_guarantee guarantee;
    const char *id_prefix; /* Names the ids and the commit topic; NULL for the job's own id. */
    int64_t transaction_timeout_ms;
    /* Appends the dead letter, of about `size_bytes` at most, for a record that the broker has
     * refused. NULL if dead letters go to another broker. */
    void (*readdress)(const weir_env *env, const weir_outgoing *record, const char *reason,
                      uint64_t size_bytes, weir_bytes *into);

    /* Above 0, only the last record of each key is written. A subtask holds this many keys, for
     * this long, as far as its memory allows and never across a checkpoint. */
    int64_t latest_keys_max, latest_ms_max;

    /* weir_sink_add() fills those that are zero. */
    uint64_t transaction_bytes_max;
    size_t chunk_bytes;
    weir_decide *decide;
} weir_sink;

extern const weir_operator_class weir_sink_operator;

/* `context` is an env's `dead_letters`. */
void weir_sink_take_rejection(void *context, const weir_rejection *rejection);

/* Adds the node, with a copy of `sink` as its config. Transactional ids are made from `state_name`,
 * so it must say where the output goes. */
weir_node *weir_sink_add(weir_graph *graph, weir_sink sink, const char *label,
                         const char *state_name);

#endif
