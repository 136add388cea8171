/* harness.h: runs a small graph of operators in one thread, with a manual clock and outputs that
 * are full after one batch. It makes every operator test a recovery test too.
 *
 *     weir_graph *graph = weir_graph_new();
 *     weir_node *bids = harness_input(graph, "k STRING, price BIGINT, ts TIMESTAMP(3)");
 *     ... add the nodes under test; the last one's output is what is checked ...
 *     harness_check(graph, "> a, 5, 1000; b, 7, 2000\n"
 *                          "watermark 9999\n"
 *                          "< a, 5; b, 7\n");
 *
 * A script has a step on each line. Rows are written as rowtext.h says.
 *     > ROWS          one batch for the first input; `>1 ROWS` for the second
 *     watermark MS    on every input; `watermark1 MS` on the second alone
 *     begin MS        the same, but each node gets one call, so that firing is left unfinished
 *     clock MS        processing time, which starts at 0
 *     down MS         the job is stopped, and starts again at that processing time
 *     end             the input ends
 *     < ROWS          output that is due by now, in any order; `<1 ROWS` on port 1. Output that
 *                     no such line expects before the next step fails the test.
 *     ordered         from here on, order counts too, when there is one subtask
 *     late N          rows counted as late so far
 *     held N          entries in state */
#ifndef WEIR_TEST_HARNESS_H
#define WEIR_TEST_HARNESS_H

#include "runtime/dataflow/graph/graph.h"
#include "tests/support/check.h"
#include "tests/support/rowtext.h"

/* Adds a node that stands for the rows of the test. Inputs are numbered as they are added. */
weir_node *harness_input(weir_graph *graph, const char *fields);

typedef enum {
    HARNESS_STRAIGHT,
    HARNESS_RESTORING, /* After each step, and while a call is unfinished. */
    HARNESS_RESCALING, /* The same, each time at another parallelism. */
    HARNESS_MODES,
} harness_mode;

/* Runs the script in each mode, and frees the graph. */
void harness_check(weir_graph *graph, const char *script);

/* The rest is for tests that compute their input. */
typedef struct harness harness;

/* It obeys graph->settings. The graph is only lent. */
harness *harness_new(const weir_graph *graph, harness_mode mode);
void harness_free(harness *h);

/* Fails the test when an output row's time in this column is at or before the watermark that its
 * subtask has already passed on. */
void harness_watch_time(harness *h, uint32_t column);
/* From now on an error of an operator is kept, and not a failure of the test. NULL if none yet. */
const weir_error *harness_error(harness *h);

void harness_run(harness *h, const char *script);
void harness_step(harness *h, const char *format, ...) WEIR_PRINTF(2);
/* Not a step: no restore follows. */
void harness_push(harness *h, uint32_t input, const weir_batch *batch);
/* Snapshots, closes and opens every node, in any mode. */
void harness_restore(harness *h, uint32_t parallelism);

/* Takes the output so far, as lines that last until the next call. */
const char *harness_take(harness *h, bool sorted);
/* The table that the output so far leaves, as sorted lines. Retracting an absent row fails. */
const char *harness_take_table(harness *h);
/* The least that the last node's subtasks have passed on. */
int64_t harness_watermark(const harness *h);
/* Sums over all nodes. Late rows are summed over all restores too. */
int64_t harness_rows_late(const harness *h);
int64_t harness_rows_held(const harness *h);

/* Sorts the lines of `text` in place, to compare with the above. */
void harness_sort_lines(weir_bytes *text);

#endif
