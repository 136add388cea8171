/* weir.h: Weir as a library. docs/c-api.md is its manual.
 *
 * A flow is one job. Build it from streams, then run it.
 *   (1) A function that returns an int gives 0 for success, unless it says otherwise.
 *   (2) A flow's first error sticks. Every function accepts the NULL that a failed one returned, so
 *       it is enough to check weir_flow_run() and then print weir_flow_error().
 *   (3) Strings and arrays are copied. `user` pointers must last until the flow is freed.
 *   (4) Callbacks run on the flow's threads, several at once, and must not block. They are run
 *       again after a crash, so what they remember belongs in their state. */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef struct weir_flow weir_flow;
typedef struct weir_stream weir_stream;   /* Lasts as long as its flow. */
typedef struct weir_context weir_context; /* Lasts for one callback, as do its rows and data. */
typedef struct weir_row weir_row;

/* Flows */

weir_flow *weir_flow_new(void);
/* Abandons a flow that is still running, which is as safe as a crash. */
void weir_flow_free(weir_flow *flow);
/* What is wrong, and what to try; NULL if nothing is. */
const char *weir_flow_error(weir_flow *flow);

/* Any key that SQL's SET takes. Settings come before streams. */
int weir_flow_set(weir_flow *flow, const char *key, const char *value);
/* Receives the log, and the rows of `print` sinks, a line at a time. Otherwise they go nowhere. */
int weir_flow_log(weir_flow *flow, void (*log)(const char *line, void *user), void *user);

/* Starts the flow from its last checkpoint, if it has not been started, and returns. */
int weir_flow_start(weir_flow *flow);
/* The same, but waits until the input ends, the flow is stopped, or it fails. */
int weir_flow_run(weir_flow *flow);
/* Makes weir_flow_run() take a last checkpoint, commit it and return. It may be called from any
 * thread, or from a signal handler. */
void weir_flow_stop(weir_flow *flow);

/* Rows. Columns count from 0. A wrong column, type or value fails the flow. */

int weir_is_null(const weir_row *row, int column);
/* Also a BOOLEAN, a DATE in days, and a TIME or timestamp in milliseconds. NULL reads as 0. */
int64_t weir_get_int(const weir_row *row, int column);
/* Any number. NULL reads as 0. */
double weir_get_double(const weir_row *row, int column);
/* A string, bytes, or the exact digits of a DECIMAL, followed by a NUL. NULL reads as NULL. `size`
 * may be NULL. */
const char *weir_get_text(const weir_row *row, int column, size_t *size);

/* A new row is all NULLs. */
void weir_set_int(weir_row *row, int column, int64_t value);
void weir_set_double(weir_row *row, int column, double value);
void weir_set_text(weir_row *row, int column, const char *text);
void weir_set_bytes(weir_row *row, int column, const void *data, size_t size);
/* Between columns of one type, which may be any. */
void weir_set_from(weir_row *row, int column, const weir_row *from, int from_column);

/* Streams. `columns` are SQL's: "id BIGINT, tags ARRAY<STRING>". A `name` identifies a step's state
 * in checkpoints. `options` are a connector's keys and values in turn, and end with NULL. */

/* Its columns are as in CREATE TABLE, so they may be computed, metadata, or a WATERMARK. */
weir_stream *weir_read(weir_flow *flow, const char *name, const char *columns,
                       const char *const *options);
/* The table's columns are filled in order. With NULL, they are the stream's own. */
int weir_write(weir_stream *stream, const char *name, const char *columns,
               const char *const *options);

/* These say how rows reach the next step. `keys` names columns: "user, day". */
weir_stream *weir_key_by(weir_stream *stream, const char *keys);
weir_stream *weir_rebalance(weir_stream *stream);
weir_stream *weir_rescale(weir_stream *stream);
weir_stream *weir_broadcast(weir_stream *stream);
weir_stream *weir_union(weir_stream *stream, weir_stream *other);

/* Callbacks return 0, or else fail the flow. This one gives the reason: `return weir_fail(...)`. */
int weir_fail(weir_context *context, const char *message);
/* Adds a row to the step's output, or to the side output of that name. Fill it before the next. */
weir_row *weir_add_row(weir_context *context);
weir_row *weir_add_side_row(weir_context *context, const char *side);

typedef int (*weir_row_fn)(weir_context *context, const weir_row *row, void *user);

/* `keep` returns whether to keep the row. */
weir_stream *weir_filter(weir_stream *stream, weir_row_fn keep, void *user);
weir_stream *weir_map(weir_stream *stream, const char *columns,
                      int (*map)(weir_context *context, const weir_row *row, weir_row *result,
                                 void *user),
                      void *user);
weir_stream *weir_flat_map(weir_stream *stream, const char *columns, weir_row_fn on_row,
                           void *user);
/* Declares a side output of the map, flat map or process function that made `stream`. */
weir_stream *weir_side_output(weir_stream *stream, const char *side, const char *columns);

/* Process functions: flat maps with state and timers for each key. */

enum {
    WEIR_ON_WATERMARK, /* A timer in event time. */
    WEIR_ON_CLOCK,     /* A timer in processing time. */
    WEIR_ON_ROW,       /* The rest are for triggers. */
    WEIR_ON_CLOSE,
    WEIR_ON_MERGE
};

typedef int (*weir_timer_fn)(weir_context *context, int event, int64_t time_ms, void *user);

/* `on_timer` may be NULL. */
weir_stream *weir_process(weir_stream *keyed, const char *name, const char *columns,
                          weir_row_fn on_row, weir_timer_fn on_timer, void *user);
/* The second stream has keys of the same types as the first, or is broadcast. */
weir_stream *weir_process_two(weir_stream *first, weir_stream *second, const char *name,
                              const char *columns, weir_row_fn on_first, weir_row_fn on_second,
                              weir_timer_fn on_timer, void *user);
/* Each value or item of a process function's keyed state expires this long after it was put. */
weir_stream *weir_state_ttl(weir_stream *processed, int64_t ttl_ms);

const weir_row *weir_key(weir_context *context);
int64_t weir_watermark(weir_context *context); /* INT64_MIN at first; INT64_MAX at the end. */
int64_t weir_clock(weir_context *context);

/* `event` is WEIR_ON_WATERMARK or WEIR_ON_CLOCK. */
void weir_timer_set(weir_context *context, int event, int64_t time_ms);
void weir_timer_cancel(weir_context *context, int event, int64_t time_ms);

/* State holds plain bytes. What is read is a copy, aligned for any type and followed by a NUL, or
 * has NULL as its `data` if there is none. */
typedef struct {
    const void *data;
    size_t size;
} weir_data;

weir_data weir_value_get(weir_context *context, const char *name);
void weir_value_put(weir_context *context, const char *name, const void *value, size_t size);
void weir_list_add(weir_context *context, const char *name, const void *value, size_t size);
weir_data weir_map_get(weir_context *context, const char *name, const void *key, size_t key_size);
void weir_map_put(weir_context *context, const char *name, const void *key, size_t key_size,
                  const void *value, size_t size);
/* Also removes a list's item, by the key that weir_state_next() gave. */
void weir_map_remove(weir_context *context, const char *name, const void *key, size_t key_size);
/* Steps through a list, or a map in the order of its keys' bytes. Zero `key` to start. Returns 1
 * with an item, and 0 after the last. */
int weir_state_next(weir_context *context, const char *name, weir_data *key, weir_data *value);
void weir_state_clear(weir_context *context, const char *name);

/* These choose whose state the calls above use, for the rest of the callback. At first it is the
 * row's key's; for a broadcast row it is the broadcast state, which only such rows may change. */
void weir_use_own_key(weir_context *context);
void weir_use_broadcast(weir_context *context);
/* State under a secondary key is shared by all the keys of one partition. */
void weir_use_key(weir_context *context, const void *key, size_t key_size);

/* Windows. `time` names a timestamp column, or is NULL for processing time. */

weir_stream *weir_tumble(weir_stream *keyed, const char *time, int64_t size_ms);
weir_stream *weir_hop(weir_stream *keyed, const char *time, int64_t size_ms, int64_t slide_ms);
weir_stream *weir_cumulate(weir_stream *keyed, const char *time, int64_t size_ms, int64_t step_ms);
weir_stream *weir_sessions(weir_stream *keyed, const char *time, int64_t gap_ms);
weir_stream *weir_count_windows(weir_stream *keyed, int64_t row_count);
/* `assign` calls weir_assign() for each of the row's windows. If `merging`, a key's windows that
 * overlap or touch become one. */
weir_stream *weir_windows(weir_stream *keyed, const char *time, int merging,
                          int (*assign)(weir_context *context, const weir_row *row, int64_t time_ms,
                                        void *user),
                          void *user);
void weir_assign(weir_context *context, int64_t start_ms, int64_t end_ms);

enum { WEIR_TRIGGER_FIRE = 1, WEIR_TRIGGER_PURGE = 2 };

/* Returns 0, or some of the above. `state` is the window's own, zeroed at first. `detail` is the
 * row for WEIR_ON_ROW, and the other window's state for WEIR_ON_MERGE. A window has one timer of
 * each kind. */
typedef int (*weir_trigger_fn)(weir_context *context, int event, void *state, const void *detail,
                               void *user);

/* Takes the place of the usual trigger, which fires on closing and for each later row. */
weir_stream *weir_with_trigger(weir_stream *windows, weir_trigger_fn trigger, size_t state_size,
                               void *user);
/* Keeps windows this long after they close. */
weir_stream *weir_with_lateness(weir_stream *windows, int64_t lateness_ms);
/* In a trigger, its window's bounds. */
int64_t weir_span_start(weir_context *context);
int64_t weir_span_end(weir_context *context);

/* `calls` is like "COUNT(*) AS n, SUM(price) AS total", of built-in functions or the flow's own.
 * The result has the keys, the calls, window_start, window_end and window_time. Unless `late` is
 * NULL, it receives the stream of late rows, each followed by the watermark that it missed. */
weir_stream *weir_aggregate(weir_stream *windows, const char *name, const char *calls,
                            weir_stream **late);

/* Sources and sinks of your own */

/* `read` adds the split's next rows, if there are any yet, and keeps its position in state. Each of
 * the splits has its own state and watermark. `columns` are as for weir_read(). */
weir_stream *weir_source(weir_flow *flow, const char *name, const char *columns, int split_count,
                         int (*read)(weir_context *context, int split, void *user), void *user);
/* The split has no more rows, ever. */
void weir_source_end(weir_context *context);

enum {
    WEIR_SINK_WRITE,   /* Add the row to the transaction, where no reader sees it yet. */
    WEIR_SINK_PREPARE, /* Make the transaction durable, so that it can be committed after a crash.
                        */
    WEIR_SINK_COMMIT,  /* Make it visible. After a crash, this may come again. */
    WEIR_SINK_ABORT    /* At each start: discard every transaction that has not been committed. */
};

/* A two-phase-commit sink. Its calls come one at a time, on a thread of its own, and may block.
 * Transactions have rising numbers. After a failure the flow restarts from its last checkpoint, as
 * its settings allow. */
typedef int (*weir_sink_fn)(weir_context *context, int step, int64_t transaction,
                            const weir_row *row, void *user);

int weir_sink(weir_stream *stream, const char *name, weir_sink_fn sink, void *user);

/* SQL. Batches are those of Apache Arrow's C data interface: a struct array of the columns. */

struct ArrowSchema;
struct ArrowArray;

/* Takes rows of a table whose 'connector' is 'arrow', or of a bare SELECT, whose `table` is NULL. A
 * last column, $op, has +I, -U, +U or -D. Both structs are released afterwards, unless they have
 * been moved. Calls come one at a time. */
typedef int (*weir_batch_fn)(const char *table, struct ArrowSchema *schema,
                             struct ArrowArray *array, void *user);

/* Makes a script the job of a flow that has no streams yet. `on_batch` may be NULL. */
int weir_sql(weir_flow *flow, const char *script, weir_batch_fn on_batch, void *user);
/* Copies rows into an 'arrow' table, by column name; no `array` ends the table. Once the flow has
 * started, this waits while the job is behind. Call it on the thread that runs the flow. */
int weir_feed(weir_flow *flow, const char *table, const struct ArrowSchema *schema,
              const struct ArrowArray *array);
/* After weir_sql(), gives a table whose 'connector' is 'callback' its sink. With a primary key it
 * gets upserts and deletes by that key, and otherwise every change. */
int weir_sql_sink(weir_flow *flow, const char *table, weir_sink_fn sink, void *user);

enum {
    WEIR_CHANGE_INSERT,
    WEIR_CHANGE_UPDATE_BEFORE,
    WEIR_CHANGE_UPDATE_AFTER,
    WEIR_CHANGE_DELETE
};

/* What a row that such a sink is given does to its table. Every other row is an insert. */
int weir_get_change(const weir_row *row);

/* Functions for SQL, to be defined before their use. `parameters` are written as columns are, and
 * `result` has one column. The same arguments must give the same result, unless there are none. */
int weir_define_scalar(weir_flow *flow, const char *name, const char *parameters,
                       const char *result_type,
                       int (*scalar)(weir_context *context, const weir_row *arguments,
                                     weir_row *result, void *user),
                       void *user);
/* The same for a `scalar` that may block, such as one that asks a server. Several calls run at
 * once, on threads of their own, and one that fails is tried again. See
 * 'table.exec.async-scalar.*'. */
int weir_define_async_scalar(weir_flow *flow, const char *name, const char *parameters,
                             const char *result_type,
                             int (*scalar)(weir_context *context, const weir_row *arguments,
                                           weir_row *result, void *user),
                             void *user);
/* `table` calls weir_add_row() for each row that it gives. */
int weir_define_table(weir_flow *flow, const char *name, const char *parameters,
                      const char *columns, weir_row_fn table, void *user);
/* A group's state is up to 4096 plain bytes, at first zero. Rows with a NULL argument are left out.
 * `merge` may be NULL, at the cost of keeping the rows wherever states must be combined. */
int weir_define_aggregate(
    weir_flow *flow, const char *name, const char *parameters, const char *result_type,
    size_t state_size,
    int (*add)(weir_context *context, void *state, const weir_row *arguments, void *user),
    int (*merge)(weir_context *context, void *state, const void *other, void *user),
    int (*finish)(weir_context *context, const void *state, weir_row *result, void *user),
    void *user);

/* Testing, on the caller's thread and with a manual clock. Such a flow is stepped, not run. */

weir_stream *weir_test_input(weir_flow *flow, const char *columns);
/* Keeps the stream's rows for weir_test_next(). Call it before the first step. */
int weir_test_collect(weir_stream *stream);
/* Adds a row to the next step. */
weir_row *weir_test_row(weir_stream *input);
/* Sets the clock, sends the rows and then the watermark, and finally restores the whole flow from a
 * snapshot, at another parallelism. A watermark of INT64_MAX ends the input. */
int weir_test_step(weir_flow *flow, int64_t clock_ms, int64_t watermark_ms);
/* The next row that has come out, until the next call; or NULL. */
const weir_row *weir_test_next(weir_stream *collected);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
