/* Sums that overflow, and sums of doubles, in each operator that aggregates. */
#include <math.h>

#include "operators/over/over.h"
#include "operators/over/sorted.h"
#include "operators/window/window.h"
#include "runtime/base/hash.h"
#include "sql/lower/window_aggregate.h"
#include "tests/support/calls.h"
#include "tests/support/harness.h"

#define SMALL "k STRING, v TINYINT, ts TIMESTAMP(3)"
#define REAL "k STRING, v DOUBLE, ts TIMESTAMP(3)"
#define TIME_COLUMN 2

typedef struct {
    weir_graph *graph;
    weir_node *input;
    weir_grouping grouping;
} job;

/* It skips bad rows. */
static job job_of(const char *fields, const char *calls, bool retracts) {
    job j = {.graph = weir_graph_new()};
    j.graph->settings.bad_records = WEIR_BAD_SKIP;
    j.input = harness_input(j.graph, fields);
    j.grouping = calls_grouping(&j.graph->arena, j.input->row_type, "k", calls);
    j.grouping.retracts = retracts;
    return j;
}

static weir_graph *grouped(job j) {
    weir_node *node = NULL;
    weir_error err;
    assert_ok(
        weir_group_add(j.graph, j.input, &(weir_group_plan){.grouping = j.grouping}, &node, &err));
    return j.graph;
}

static weir_graph *windowed(job j, weir_window_kind kind, int64_t size_ms, int64_t step_ms,
                            bool early) {
    weir_window_aggregate_plan plan = {
        {kind, size_ms, step_ms, .time_column = TIME_COLUMN}, j.grouping, .emit = {.early = early}};
    weir_window_nodes nodes;
    weir_error err;
    assert_ok(weir_window_add_aggregate(j.graph, j.input, &plan, &nodes, &err));
    return j.graph;
}

/* Over each row and the one before it. */
static weir_graph *framed(job j) {
    weir_over_plan plan = {
        .grouping = j.grouping, .time_column = TIME_COLUMN, .by_rows = true, .preceding = 1};
    weir_node *node = NULL;
    weir_error err;
    assert_ok(weir_over_add(j.graph, j.input, &plan, &node, &err));
    return j.graph;
}

static void a_group_has_no_row_while_its_sum_does_not_fit(void **state) {
    (void)state;
    harness_check(grouped(job_of(SMALL, "SUM(v)", true)), "> a, 100, 0; b, 100, 0; b, 100, 0\n"
                                                          "< a, 100\n"
                                                          "> a, 90, 0\n"
                                                          "< -D a, 100\n"
                                                          "> a, 1, 0; -D b, 100, 0\n"
                                                          "< b, 100\n"
                                                          "> -D a, 100, 0\n"
                                                          "< a, 91\n");
}

static void an_overflow_is_a_fault_only_if_it_lasts(void **state) {
    (void)state;
    for (int by_clock = 0; by_clock < 2; by_clock++) {
        weir_graph *graph = grouped(job_of(SMALL, "SUM(v)", true));
        graph->settings.bad_records = WEIR_BAD_FAIL;
        harness *h = harness_new(graph, HARNESS_STRAIGHT);
        harness_error(h);
        harness_run(h, "> a, 100, 0; a, 90, 0\n"
                       "> -D a, 100, 0\n"
                       "< a, 90\n");
        harness_restore(h, 1);
        harness_run(h, "> b, 100, 0; b, 100, 0\n");
        assert_null(harness_error(h));
        if (by_clock)
            harness_step(h, "clock 20000");
        else
            harness_restore(h, 1);
        assert_non_null(strstr(harness_error(h)->message, "SUM does not fit in TINYINT"));
        assert_non_null(strstr(harness_error(h)->hint, "SUM(CAST(x AS BIGINT))"));
        harness_free(h);
        weir_graph_free(graph);
    }
}

static void only_the_window_that_overflows_is_left_out(void **state) {
    (void)state;
    harness_check(windowed(job_of(SMALL, "SUM(v)", false), WEIR_WINDOW_HOP, 20, 10, false),
                  "> a, 100, 1; a, 100, 2; a, -90, 11\n"
                  "end\n"
                  "< a, 110, 0, 20, 19; a, -90, 10, 30, 29\n");
    harness_check(windowed(job_of(SMALL, "SUM(v)", false), WEIR_WINDOW_SESSION, 10, 0, false),
                  "> a, 100, 1; a, 100, 2; b, 1, 1\n"
                  "end\n"
                  "< b, 1, 1, 11, 10\n");
    harness_check(windowed(job_of(SMALL, "SUM(v)", false), WEIR_WINDOW_TUMBLE, 10, 0, true),
                  "> a, 100, 1\n"
                  "< a, 100, 0, 10, 9\n"
                  "> a, 100, 2; b, 1, 2\n"
                  "< -D a, 100, 0, 10, 9; b, 1, 0, 10, 9\n"
                  "> a, -90, 3\n"
                  "< a, 110, 0, 10, 9\n");
}

static void only_the_frame_that_overflows_is_left_out(void **state) {
    (void)state;
    harness_check(framed(job_of(SMALL, "SUM(v)", false)), "> a, 100, 1; a, 90, 2; a, 1, 3\n"
                                                          "end\n"
                                                          "< a, 100, 1, 100; a, 1, 3, 91\n");
    job j = job_of(SMALL, "SUM(v)", true);
    weir_sorted_over_add(j.graph, j.input,
                         &(weir_sorted_over_plan){.grouping = j.grouping,
                                                  .order = &(weir_order){.column = TIME_COLUMN},
                                                  .order_count = 1,
                                                  .by_rows = true,
                                                  .from = -1,
                                                  .state_name = "over"});
    harness_check(j.graph, "> a, 90, 2\n"
                           "< a, 90, 2, 90\n"
                           "> a, 100, 1\n"
                           "< a, 100, 1, 100; -D a, 90, 2, 90\n"
                           "> -D a, 100, 1\n"
                           "< -D a, 100, 1, 100; a, 90, 2, 90\n");
}

static void a_frame_forgets_what_has_left_it(void **state) {
    (void)state;
    harness_check(framed(job_of(REAL, "SUM(v); VAR_POP(v)", false)),
                  "> a, NaN, 1; a, 1e20, 2; a, 1, 3\n"
                  "> a, 2, 4\n"
                  "end\n"
                  "< a, NaN, 1, NaN, NaN; a, 1.0E20, 2, NaN, NaN; a, 1.0, 3, 1.0E20, 2.5E39\n"
                  "< a, 2.0, 4, 3.0, 0.25\n");
}

static void merging_keeps_the_digits(void **state) {
    (void)state;
    for (int retracts = 0; retracts < 2; retracts++) {
        harness_check(
            windowed(job_of(REAL, "VAR_SAMP(v); AVG(v)", retracts), WEIR_WINDOW_CUMULATE, 20, 10,
                     false),
            "> a, 1000000000000001, 1; a, 1000000000000005, 11\n"
            "> a, 1000000000000003, 12\n"
            "end\n"
            "< a, NULL, 1.000000000000001E15, 0, 10, 9; a, 4.0, 1.000000000000003E15, 0, 20, 19\n");
        harness_check(windowed(job_of(REAL, "SUM(v)", retracts), WEIR_WINDOW_SESSION, 10, 0, false),
                      "> a, 1e20, 0; a, 1, 1; a, -1e20, 20; a, 2, 21\n"
                      "> a, 4, 10\n"
                      "end\n"
                      "< a, 7.0, 0, 31, 30\n");
    }
    harness_check(
        windowed(job_of(REAL, "SUM(v); STDDEV_POP(v)", true), WEIR_WINDOW_TUMBLE, 10, 0, false),
        "> a, 1e300, 1; a, 1, 2; a, NaN, 3\n"
        "> -D a, 1e300, 1; a, 2, 4; -D a, NaN, 3\n"
        "end\n"
        "< a, 3.0, 0.5, 0, 10, 9\n");
}

static void values_far_apart_have_a_finite_deviation(void **state) {
    (void)state;
    harness_check(grouped(job_of(REAL, "STDDEV_POP(v); VAR_POP(v)", false)),
                  "> a, 0, 0; b, -1.7976931348623157e308, 0\n< a, 0.0, 0.0; b, 0.0, 0.0\n"
                  "> a, 2e200, 0\n< -U a, 0.0, 0.0; +U a, 1.0E200, Infinity\n"
                  "> b, 1.7976931348623157e308, 0\n"
                  "< -U b, 0.0, 0.0; +U b, 1.7976931348623157E308, Infinity\n");
}

static void a_zero_is_retracted_with_its_sign(void **state) {
    (void)state;
    harness_check(grouped(job_of(REAL, "MIN(v)", false)), "> a, 0, 0\n"
                                                          "< a, 0.0\n"
                                                          "> a, -0.0, 0\n"
                                                          "< -U a, 0.0; +U a, -0.0\n");
}

static void any_doubles_leave_no_trace(void **state) {
    (void)state;
    uint64_t seed = 1;
    weir_graph *graph = grouped(job_of(REAL, "SUM(v); AVG(v); VAR_SAMP(v); STDDEV(v)", true));
    for (int round = 0; round < 5; round++) {
        double values[40];
        harness *h = harness_new(graph, HARNESS_RESCALING);
        for (size_t i = 0; i < WEIR_COUNT(values); i++) {
            uint64_t bits = weir_random(&seed);
            values[i] = ldexp((double)(int64_t)bits, (int)(weir_random(&seed) % 2090) - 1130);
            harness_step(h, "> a, %.17g, 0", values[i]);
            if (i == WEIR_COUNT(values) / 2) harness_step(h, "> a, 1, 0; a, 3, 0; a, 5, 0");
        }
        for (size_t left = WEIR_COUNT(values); left > 0; left--) {
            size_t at = weir_random(&seed) % left;
            harness_step(h, "> -D a, %.17g, 0", values[at]);
            values[at] = values[left - 1];
        }
        assert_string_equal(harness_take_table(h), "a, 9.0, 3.0, 4.0, 2.0\n");
        harness_free(h);
    }
    weir_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_has_no_row_while_its_sum_does_not_fit),
        cmocka_unit_test(an_overflow_is_a_fault_only_if_it_lasts),
        cmocka_unit_test(only_the_window_that_overflows_is_left_out),
        cmocka_unit_test(only_the_frame_that_overflows_is_left_out),
        cmocka_unit_test(a_frame_forgets_what_has_left_it),
        cmocka_unit_test(merging_keeps_the_digits),
        cmocka_unit_test(a_zero_is_retracted_with_its_sign),
        cmocka_unit_test(values_far_apart_have_a_finite_deviation),
        cmocka_unit_test(any_doubles_leave_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
