/* window.h: windows as a planner sees them. Each function adds the nodes and shuffles that one
 * relational step needs, names their state, and gives back the node whose rows are the result.
 *
 * A window is attached if an earlier step has assigned it, so that each row has its window's bounds
 * among its columns.
 *   (1) Descriptions and their arrays are copied. Strings, types, zones and expressions must live
 *       as long as the graph.
 *   (2) window_start and window_end are TIMESTAMP(3) NOT NULL, in local time. window_time is the
 *       window's last millisecond, with the type of the time column.
 *   (3) No row that a window emits on time is late for the next, so windows cascade.
 *   (4) What cannot be done is refused with WEIR_ERR_USAGE. */
#ifndef WEIR_WINDOW_H
#define WEIR_WINDOW_H

#include "operators/aggregate/aggregate.h"
#include "operators/join/join.h"
#include "operators/rank/rank.h"

struct weir_expr;
struct weir_zone;

typedef enum {
    WEIR_WINDOW_TUMBLE,
    WEIR_WINDOW_HOP,
    WEIR_WINDOW_CUMULATE,
    WEIR_WINDOW_SESSION,
    /* Each row names its own window, because it came from an earlier step. */
    WEIR_WINDOW_ATTACHED,
    WEIR_WINDOW_CUSTOM, /* Only for trigger.h. */
} weir_window_kind;

typedef struct {
    weir_window_kind kind;
    int64_t size_ms; /* CUMULATE's largest size; SESSION's gap. */
    int64_t step_ms; /* HOP's slide, which need not divide its size; CUMULATE's step. */
    int64_t offset_ms;

    bool processing_time;
    bool
        remembers_times; /* In processing time: a retraction has its row's time in `time_column`. */
    uint32_t time_column;              /* Else not for processing time, nor for attached windows. */
    uint32_t start_column, end_column; /* Of attached windows. */
    /* Whether time is a TIMESTAMP_LTZ, as processing time is. Windows then follow the clocks of
     * `zone`, which is NULL for UTC. Attached windows keep both from the step that made them. */
    bool local;
    const struct weir_zone *zone;
} weir_window;

/* Sizes that are not positive, or that do not fit each other. The functions below check too. */
weir_status weir_window_check(const weir_window *window, weir_error *err);

/* `table.exec.emit.*`. Zeroed, a window fires once, when the watermark passes it. */
typedef struct {
    bool early, late;
    int64_t early_delay_ms, late_delay_ms; /* Of processing time; 0 fires on every row. */
    int64_t lateness_ms;                   /* How long a window is kept after it has fired. */
} weir_window_emit;

/* Whether the result is a changelog, with both halves of each update. */
static inline bool weir_window_emit_updates(const weir_window_emit *emit) {
    return emit->early || emit->late || emit->lateness_ms > 0;
}

/* A row that is too late for any of its windows is counted. With `late_port` it also
 * leaves on port 1: the input's columns, then the `watermark` that it missed, typed as
 * window_time. */
typedef struct {
    weir_node *rows;
    weir_node *late_rows; /* Whose port 1 that is; NULL without `late_port`, or if none is late. */
} weir_window_nodes;

/* A window table function alone: the input's columns, then window_start, window_end and
 * window_time, once for each window of each row. Only SESSION keeps state, and uses `keys`. */
typedef struct {
    weir_window window;
    const uint32_t *keys; /* PARTITION BY */
    uint32_t key_count;
    bool retracts; /* The input has updates or deletes. */
    bool late_port;
    const char *state_name;
} weir_window_table_plan;

weir_status weir_window_add_table(weir_graph *graph, weir_node *input,
                                  const weir_window_table_plan *plan, weir_window_nodes *nodes,
                                  weir_error *err);

/* A window aggregate in either syntax. Its input is the table function's input, not its output.
 * Its rows are the keys, the calls, window_start, window_end and window_time. Sessions are by the
 * grouping's keys. Where that will not do (a key, argument or filter that reads the window's
 * bounds; a session partitioned by other keys), add the table function and attach the windows. */
typedef struct {
    weir_window window;
    weir_grouping grouping; /* Without the window's own columns. */
    weir_window_emit emit;
    bool late_port;
    const char *state_name;
} weir_window_aggregate_plan;

/* What the planner has chosen for a sliced aggregate. */
typedef struct {
    /* For each call, whether the values that it has seen are a set in keyed state. It lives in the
     * graph's arena, and is NULL if none has one. */
    const bool *distinct_sets;
    bool pre_aggregates; /* Rows are added up before the shuffle too. */
} weir_slicing;

/* Folds each row into one slice. The windows must lie on a grid, and fire once. */
weir_status weir_window_add_sliced(weir_graph *graph, weir_node *input,
                                   const weir_window_aggregate_plan *plan, weir_slicing slicing,
                                   weir_window_nodes *nodes, weir_error *err);
/* Keeps an accumulator for each window, as sessions and early or late firing need. */
weir_status weir_window_add_unsliced(weir_graph *graph, weir_node *input,
                                     const weir_window_aggregate_plan *plan,
                                     weir_window_nodes *nodes, weir_error *err);

/* Window Top-N over attached windows: the input's columns, then ROW_NUMBER() as a BIGINT, for the
 * places `first` to `last`, counted from 1. Deduplication is place 1 in order of time. Rows that
 * tie keep their order of arrival, or the reverse with `latest_first`. */
typedef struct {
    weir_window window;
    const uint32_t *keys; /* Without the window's own columns. */
    uint32_t key_count;
    const weir_order *order;
    uint32_t order_count;
    int64_t first, last;
    bool latest_first;
    bool late_port;
    const char *state_name;
} weir_window_rank_plan;

weir_status weir_window_add_rank(weir_graph *graph, weir_node *input,
                                 const weir_window_rank_plan *plan, weir_window_nodes *nodes,
                                 weir_error *err);

/* Joins the rows of equal attached windows, in event time. Its rows are the left's columns and
 * then, unless it is a semi or anti join, the right's. */
typedef struct {
    weir_join_kind kind;
    weir_window windows[2];
    const uint32_t *keys[2]; /* Pairwise of one type; without the windows' own columns. */
    uint32_t key_count;
    const bool *null_safe; /* For each key, whether NULL matches NULL. May be NULL. */
    /* The rest of ON, over the left's columns and then the right's. May be NULL. */
    const struct weir_expr *condition;
    const char *state_name;
} weir_window_join_plan;

weir_status weir_window_add_join(weir_graph *graph, weir_node *left, weir_node *right,
                                 const weir_window_join_plan *plan, weir_node **node,
                                 weir_error *err);

#endif
