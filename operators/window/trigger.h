/* trigger.h: windows in general. An assigner puts each row in some windows, a grouping aggregates
 * the rows of each key and window, and a trigger says when to emit the result.
 *
 * Sessions and early or late firing are built from these, as a user's own windows may be. Windows
 * on a grid that fire once take the faster way of sliced.h.
 *   (1) A window closes when its time passes its last millisecond, and expires `lateness_ms` later.
 *       A row all of whose windows have expired is late.
 *   (2) Assigners and triggers are shared by all subtasks, so they keep nothing in `context`. */
#ifndef WEIR_WINDOW_TRIGGER_H
#define WEIR_WINDOW_TRIGGER_H

#include "operators/window/window.h"

typedef struct {
    int64_t start_ms, end_ms; /* In local time. The end is not part of it. */
} weir_window_range;

/* The one window of a key that only the end of the input closes, for windows by count. */
#define WEIR_SPAN_ENDLESS ((weir_window_range){WEIR_TIME_MIN, WEIR_TIME_MAX})

typedef WEIR_VEC(weir_window_range) weir_spans;

typedef struct {
    /* Adds the row's windows, which may be none, with WEIR_VEC_PUSH. */
    weir_status (*assign)(const void *context, const weir_env *env, const weir_batch *batch,
                          uint32_t row, int64_t local_ms, weir_spans *windows, weir_error *err);
    bool merges; /* A key's windows that overlap or touch become one. */
    const void *context;
} weir_assigner;

typedef enum { WEIR_EVENT_TIME, WEIR_PROCESSING_TIME, WEIR_TIME_DOMAINS } weir_time_domain;

/* What a trigger sees of one key's window. It may change `timers_ms` and what `state` points to. */
typedef struct {
    weir_window_range span;
    bool closed;
    int64_t timers_ms[WEIR_TIME_DOMAINS]; /* WEIR_TIME_MAX for none. */
    void *state;                          /* Aligned. Zeroed at first, and saved as plain bytes. */
    const weir_env *env;                  /* For the watermark and the clock. */
    weir_error *failure;                  /* Set it to fail the job. */
} weir_trigger_view;

/* A verdict is 0, or some of these. Purging forgets the rows, but not the trigger's state. */
enum { WEIR_FIRE = 1, WEIR_PURGE = 2 };

/* Any callback may be NULL. */
typedef struct {
    /* The row has been added. */
    unsigned (*on_row)(const void *context, weir_trigger_view *window, const weir_batch *batch,
                       uint32_t row);
    /* The timer has been cleared. It may be set again, to a later time. */
    unsigned (*on_timer)(const void *context, weir_trigger_view *window, weir_time_domain domain,
                         int64_t time_ms);
    unsigned (*on_close)(const void *context, weir_trigger_view *window);
    /* `into` has taken over `from`'s rows, and the earlier of each of their timers. */
    void (*on_merge)(const void *context, weir_trigger_view *into, const weir_trigger_view *from);
    uint32_t state_bytes;
    const void *context;
} weir_trigger;

/* Its rows are those of a weir_window_aggregate_plan. */
typedef struct {
    /* Says which time rows have, and in which zone. Its kind only describes the node: it is
     * WEIR_WINDOW_CUSTOM for an assigner of the user's own. */
    weir_window window;
    weir_assigner assigner;
    weir_trigger trigger;
    weir_grouping grouping;
    int64_t lateness_ms;
    /* A result replaces the window's last one, and is left out if it is the same. A window then
     * also fires as it expires. Otherwise every result is an insert. */
    bool updates;
    bool late_port;
    const char *state_name;
} weir_triggered_plan;

weir_status weir_window_add_triggered(weir_graph *graph, weir_node *input,
                                      const weir_triggered_plan *plan, weir_window_nodes *nodes,
                                      weir_error *err);

/* The built-in assigner and trigger for a plan, with their contexts in `arena`. */
weir_status weir_triggered_plan_of(weir_arena *arena, const weir_window_aggregate_plan *plan,
                                   weir_triggered_plan *triggered, weir_error *err);

#endif
