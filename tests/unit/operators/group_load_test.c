/* GROUP BY under more rows than it emits at once: combiners, waiting keys and distinct sets. */
#include "operators/aggregate/combiner.h"
#include "runtime/base/hash.h"
#include "tests/support/calls.h"
#include "tests/support/harness.h"

#define FIELDS "k INT, v BIGINT, s STRING, odd BOOLEAN"

static weir_graph *graph_of(const char *calls, bool retracts, int64_t ttl_ms) {
    weir_graph *graph = weir_graph_new();
    weir_node *input = harness_input(graph, FIELDS), *node = NULL;
    weir_group_plan plan = {calls_grouping(&graph->arena, input->row_type, "k", calls),
                            .ttl_ms = ttl_ms};
    plan.grouping.retracts = retracts;
    weir_error err;
    assert_ok(weir_group_add(graph, input, &plan, &node, &err));
    return graph;
}

/* Rows that are pushed a full batch at a time, with no restore in between. */
typedef struct {
    harness *h;
    const weir_type *row_type;
    weir_arena arena;
    weir_batch batch;
} feeder;

static feeder feeder_of(const weir_graph *graph, harness_mode mode) {
    return (feeder){harness_new(graph, mode), .row_type = graph->nodes.items[0]->row_type};
}

static void push(feeder *f) {
    if (f->batch.row_count > 0) harness_push(f->h, 0, &f->batch);
    f->batch.row_count = 0;
    weir_arena_clear(&f->arena);
}

static void feed(feeder *f, int64_t key, int64_t value, bool retracts) {
    if (f->batch.row_count == 0) f->batch = weir_batch_new(&f->arena, f->row_type, WEIR_BATCH_ROWS);
    if (retracts && !f->batch.kinds) f->batch.kinds = WEIR_NEW(&f->arena, uint8_t, WEIR_BATCH_ROWS);
    uint32_t row = f->batch.row_count++;
    weir_column *columns = f->batch.columns;
    columns[0].i64[row] = key;
    columns[1].i64[row] = value;
    columns[2].text[row] =
        weir_text_of(value ? weir_arena_format(&f->arena, "%lld", (long long)value) : "");
    columns[3].i64[row] = value & 1;
    if (retracts) f->batch.kinds[row] = WEIR_DELETE;
    if (f->batch.row_count == WEIR_BATCH_ROWS) push(f);
}

static void finish(feeder *f, weir_graph *graph) {
    harness_free(f->h);
    weir_arena_free(&f->arena);
    weir_graph_free(graph);
}

enum { KEYS = 5, VALUES = 3000 };

/* Key 0's values are dense, and each later key's are further apart. */
static int64_t value_of(int key, int index) {
    static const int64_t strides[KEYS] = {1, 7, 301, 65537, INT64_C(1) << 40};
    return (index - 300) * strides[key];
}

static void check_table(harness *h, int copies[KEYS][VALUES]) {
    weir_bytes text = {0};
    for (int key = 0; key < KEYS; key++) {
        long long count = 0, distinct = 0, odd = 0, sum = 0;
        for (int i = 0; i < VALUES; i++) {
            if (copies[key][i] == 0) continue;
            count += copies[key][i];
            distinct++;
            odd += value_of(key, i) & 1;
            sum += value_of(key, i);
        }
        if (count > 0)
            weir_bytes_printf(&text, "%d, %lld, %lld, %lld, %lld, %lld, %lld\n", key, count,
                              distinct, odd, sum, distinct, distinct);
    }
    harness_sort_lines(&text);
    assert_string_equal(harness_take_table(h), text.data);
    weir_bytes_free(&text);
}

#define DISTINCT_CALLS                                                                             \
    "COUNT(); COUNT(DISTINCT v); COUNT(DISTINCT v) FILTER odd; SUM(DISTINCT v); "                  \
    "COUNT(DISTINCT s); COUNT(DISTINCT s, v)"

static void distinct_values_are_counted_however_they_lie(void **state) {
    (void)state;
    for (uint64_t run = 0, seed = 3; run < 4; run++) {
        bool retracts = run % 2;
        weir_graph *graph = graph_of(DISTINCT_CALLS, retracts, run / 2 ? 1000000 : 0);
        feeder f = feeder_of(graph, HARNESS_RESCALING);
        int copies[KEYS][VALUES] = {0};
        for (int step = 1; step <= 4; step++) {
            for (int row = 0; row < 9000; row++) {
                int key = (int)weir_random_below(&seed, KEYS),
                    i = (int)weir_random_below(&seed, VALUES);
                bool going = retracts && copies[key][i] > 0 && weir_random_below(&seed, 2);
                copies[key][i] += going ? -1 : 1;
                feed(&f, key, value_of(key, i), going);
            }
            push(&f);
            harness_step(f.h, "clock %d", step * 60);
        }
        harness_step(f.h, "end");
        check_table(f.h, copies);
        finish(&f, graph);
    }
}

static void retracting_every_value_leaves_no_state(void **state) {
    (void)state;
    weir_graph *graph = graph_of(DISTINCT_CALLS, true, 0);
    feeder f = feeder_of(graph, HARNESS_STRAIGHT);
    for (int going = 0; going < 2; going++)
        for (int i = 0; i < KEYS * VALUES; i++)
            feed(&f, i % KEYS, value_of(i % KEYS, i / KEYS), going);
    push(&f);
    harness_step(f.h, "end");
    assert_string_equal(harness_take_table(f.h), "");
    assert_int_equal(harness_rows_held(f.h), 0);
    finish(&f, graph);
}

static void more_calls_than_places_share_one_argument(void **state) {
    (void)state;
#define THREE "COUNT(DISTINCT v); COUNT(DISTINCT v) FILTER odd; SUM(DISTINCT v)"
    harness_check(graph_of(THREE ";" THREE ";" THREE ";" THREE, false, 0),
                  "> 1, 2, a, false; 1, 3, a, true; 1, 3, a, true\n"
                  "< 1, 2, 1, 5, 2, 1, 5, 2, 1, 5, 2, 1, 5\n");
}

static void a_busy_key_waits_for_the_interval_or_a_barrier(void **state) {
    (void)state;
    for (int by_barrier = 0; by_barrier < 2; by_barrier++) {
        weir_graph *graph = graph_of("COUNT(); MAX(s)", false, 0);
        feeder f = feeder_of(graph, HARNESS_STRAIGHT);
        for (int row = 0; row < 5 * WEIR_BATCH_ROWS; row++) feed(&f, 1, 7, false);
        harness_run(f.h, "< 1, 1024, 7\n"
                         "watermark 50\n"
                         "clock 99\n");
        assert_true(harness_watermark(f.h) < 50);
        if (by_barrier)
            harness_restore(f.h, 1);
        else
            harness_step(f.h, "clock 100");
        harness_run(f.h, "< -U 1, 1024, 7; +U 1, 5120, 7\n"
                         "clock 100\n");
        assert_int_equal(harness_watermark(f.h), 50);
        finish(&f, graph);
    }
}

/* More keys than a pre-aggregation buffer holds, and too many for a combiner to pay. LAST_VALUE
 * rules one out. */
static void combining_changes_no_result(void **state) {
    (void)state;
    enum { MANY = 34000 };
    weir_bytes expected = {0};
    for (int key = 0; key < MANY; key++)
        weir_bytes_printf(&expected, "%d, 2, %d, 1, 2, %d\n", key, 2 * key + 1, key + 1);
    harness_sort_lines(&expected);
    for (int combines = 0; combines < 2; combines++) {
#define SHARED "COUNT(); SUM(v); COUNT(s) FILTER odd; COUNT(DISTINCT s); "
        weir_graph *graph = graph_of(combines ? SHARED "MAX(v)" : SHARED "LAST_VALUE(v)", false, 0);
        assert_int_equal(graph->nodes.count, 2 + combines);
        feeder f = feeder_of(graph, HARNESS_STRAIGHT);
        for (int row = 0; row < 2 * MANY; row++)
            feed(&f, row % MANY, row % MANY + row / MANY, false);
        push(&f);
        harness_step(f.h, "end");
        assert_string_equal(harness_take_table(f.h), expected.data);
        finish(&f, graph);
    }
    weir_bytes_free(&expected);
}

/* How many rows come out for that many batches. With `skewed`, every other row has one key. */
static size_t rows_out(feeder *f, int batch_count, bool skewed) {
    for (int row = 0; row < batch_count * WEIR_BATCH_ROWS; row++)
        feed(f, skewed && row % 2 ? -1 : row, 0, false);
    harness_step(f->h, "clock %d", 0);
    size_t count = 0;
    for (const char *at = harness_take(f->h, false); *at; at++) count += *at == '\n';
    return count;
}

static void a_combiner_steps_aside_and_comes_back(void **state) {
    (void)state;
    weir_graph *graph = weir_graph_new();
    graph->settings.buffer_timeout_ms = 0;
    weir_node *input = harness_input(graph, FIELDS);
    const uint32_t key = 0;
    weir_combiner_plan plan = {{.keys = &key, .key_count = 1}, &key, 1};
    weir_combiner_add(graph, input, &weir_combiner_operator, &plan, &key, 1);
    feeder f = feeder_of(graph, HARNESS_STRAIGHT);
    const size_t folded = WEIR_BATCH_ROWS / 2 + 1;
    assert_int_equal(rows_out(&f, 40, true), 40 * folded);
    assert_int_equal(rows_out(&f, 40, false), 40 * WEIR_BATCH_ROWS);
    assert_int_equal(rows_out(&f, 1, true), WEIR_BATCH_ROWS);
    rows_out(&f, 512, true);
    assert_int_equal(rows_out(&f, 40, true), 40 * folded);
    finish(&f, graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distinct_values_are_counted_however_they_lie),
        cmocka_unit_test(retracting_every_value_leaves_no_state),
        cmocka_unit_test(more_calls_than_places_share_one_argument),
        cmocka_unit_test(a_busy_key_waits_for_the_interval_or_a_barrier),
        cmocka_unit_test(combining_changes_no_result),
        cmocka_unit_test(a_combiner_steps_aside_and_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
