/* operators.h: the operators that a rebuild adds to those of the job. They need keyed state, so the
 * planner lends them with its graph. */
#ifndef WEIR_EDIT_OPERATORS_H
#define WEIR_EDIT_OPERATORS_H

#include "runtime/dataflow/graph/graph.h"

/* What an input of a collector brings. */
typedef enum {
    WEIR_ROWS_WANTED,  /* Changes that add up to what the sink should hold. */
    WEIR_ROWS_WRITTEN, /* Changes that add up to what the job has written to it. */
    WEIR_KEYS_WRITTEN, /* The same, but only the keys can be relied on. */
} weir_collected;

typedef struct {
    const weir_graph_output *output; /* Any one of the sink's. */
    const weir_collected *inputs;
    bool holds_unknown_keys; /* No input says what is written, so every delete is kept. */
} weir_corrections_config;

/* The parts are a checkpoint's, of `node`. With no node it gives nothing. */
typedef struct {
    const weir_node *node;
    weir_parts parts;
    weir_names stored_members;
} weir_result_scan_config;

struct weir_rebuild_operators {
    /* Keeps, as its state, the rows that bring a sink from what is written to what is wanted. Its
     * inputs come by the sink's key, or by all columns if that takes retractions and has none. */
    const weir_operator_class *collect_corrections;
    /* A source that is restored from that state, with the same config, and empties it. */
    const weir_operator_class *emit_corrections;
    /* A source of the rows that a node's `traits.result` shows. */
    const weir_operator_class *scan_result;
};

#endif
