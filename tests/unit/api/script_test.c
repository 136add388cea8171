/* script_test.c: SQL from C, by way of Arrow, and C from SQL. */
#include <stdio.h>

#include "api/arrow.h"
#include "operators/expr/expr.h"
#include "sql/sql.h"
#include "tests/support/harness.h"
#include "weir/weir.h"

/* Prints the batches that it is given, a line for each row. */
typedef struct {
    const char *columns;
    weir_bytes lines;
    weir_error failure;
} reader;

static int print_batch(const char *table, struct ArrowSchema *schema, struct ArrowArray *array,
                       void *user) {
    reader *r = user;
    weir_arena arena = {0};
    const weir_type *type = NULL;
    weir_batch batch = {0};
    if (weir_sql_parse_columns(&arena, r->columns, &type, &r->failure) == WEIR_OK)
        weir_arrow_import(&arena, type, schema, array, 0, (uint32_t)array->length, &batch,
                          &r->failure);
    for (uint32_t row = 0; row < batch.row_count; row++) {
        if (table) weir_bytes_printf(&r->lines, "%s: ", table);
        for (uint32_t c = 0; c < batch.column_count; c++) {
            weir_cell_print(&r->lines, &batch.columns[c], row, NULL);
            weir_bytes_printf(&r->lines, c + 1 < batch.column_count ? "|" : "\n");
        }
    }
    weir_arena_free(&arena);
    return r->failure.status != WEIR_OK;
}

static void expect_lines(weir_flow *flow, reader *r, const char *lines) {
    if (weir_flow_run(flow) != 0) fail_msg("%s\n%s", weir_flow_error(flow), r->failure.message);
    harness_sort_lines(&r->lines);
    weir_bytes_printf(&r->lines, "%s", "");
    assert_string_equal(r->lines.data, lines);
    weir_bytes_free(&r->lines);
    weir_flow_free(flow);
}

static void expect_error(weir_flow *flow, const char *words) {
    assert_int_equal(weir_flow_run(flow), 1);
    if (!strstr(weir_flow_error(flow), words)) fail_msg("%s", weir_flow_error(flow));
    weir_flow_free(flow);
}

static void every_type_survives_arrow(void **state) {
    (void)state;
    reader r = {.columns =
                    "b BOOLEAN, t TINYINT, f FLOAT, d DECIMAL(9, 3), y BYTES, day DATE, at TIME, "
                    "ms TIMESTAMP(3), ns TIMESTAMP(9), span INTERVAL DAY, l ARRAY<STRING>, "
                    "m MAP<STRING, INT>, r ROW<x INT, y ARRAY<INT>>, n INT, `$op` STRING"};
    weir_flow *flow = weir_flow_new();
    weir_sql(
        flow,
        "SELECT TRUE b, CAST(-3 AS TINYINT) t, CAST(1.5 AS FLOAT) f, -12.34 d, x'41' y, "
        "DATE '1969-12-31' `day`, TIME '01:02:03' at, TIMESTAMP '1969-12-31 23:59:59.999' ms, "
        "TIMESTAMP '2025-01-02 03:04:05.123456789' ns, INTERVAL '2' DAY span, ARRAY['é', NULL] l, "
        "MAP['k', 1] m, CAST(ROW(7, ARRAY[8]) AS ROW<x INT, y ARRAY<INT>>) r, NULL n",
        print_batch, &r);
    expect_lines(
        flow, &r,
        "TRUE|-3|1.5|-12.340|A|1969-12-31|01:02:03|1969-12-31 23:59:59.999|"
        "2025-01-02 03:04:05.123456789|+2 00:00:00.000|[é, NULL]|{k=1}|(7, [8])|NULL|+I\n");
}

static void keep_schema(struct ArrowSchema *schema) { (void)schema; }
static void keep_array(struct ArrowArray *array) { (void)array; }

/* Feeds one column, laid out as another library would: here from an offset into its buffers. */
static int feed_column(weir_flow *flow, const char *format, const void **buffers, int64_t length) {
    struct ArrowSchema field = {.format = format, .name = "v"}, *fields[] = {&field};
    struct ArrowSchema schema = {
        .format = "+s", .n_children = 1, .children = fields, .release = keep_schema};
    struct ArrowArray column = {length, -1, 1, *format == 'u' ? 3 : 2, .buffers = buffers},
                      *columns[] = {&column};
    struct ArrowArray array = {
        length, 0, 0, 1, 1, (const void *[]){NULL}, columns, .release = keep_array};
    return weir_feed(flow, "numbers", &schema, &array);
}

static weir_flow *counting_flow(const char *type, reader *r) {
    weir_flow *flow = weir_flow_new();
    char *script =
        weir_format("SET 'execution.runtime-mode' = 'batch';"
                    "CREATE TABLE numbers (v %s) WITH ('connector' = 'arrow');"
                    "CREATE TABLE totals (n BIGINT, most STRING) WITH ('connector' = 'arrow');"
                    "INSERT INTO totals SELECT COUNT(v), CAST(MAX(v) AS STRING) FROM numbers",
                    type);
    assert_int_equal(weir_sql(flow, script, print_batch, r), 0);
    free(script);
    return flow;
}

static void a_running_script_is_fed_more_than_its_queue_holds(void **state) {
    (void)state;
    enum { ROWS = 3000, ROUNDS = 20 };
    int16_t values[1 + ROWS] = {9999};
    uint8_t valid[1 + ROWS / 8];
    memset(valid, 0xff, sizeof valid);
    valid[ROWS / 8] = 0; /* The last row is NULL. */
    for (int i = 1; i <= ROWS; i++) values[i] = (int16_t)i;
    reader r = {.columns = "n BIGINT, most STRING"};
    weir_flow *flow = counting_flow("BIGINT", &r);
    assert_int_equal(weir_flow_start(flow), 0);
    for (int i = 0; i < ROUNDS; i++)
        assert_int_equal(feed_column(flow, "s", (const void *[]){valid, values}, ROWS), 0);
    weir_feed(flow, "numbers", NULL, NULL);
    expect_lines(flow, &r, "totals: 59980|2999\n");
}

static int count_rows(const char *table, struct ArrowSchema *schema, struct ArrowArray *array,
                      void *user) {
    (void)table, (void)schema;
    *(int64_t *)user += array->length;
    return 0;
}

static void a_stop_reads_the_rows_that_were_fed(void **state) {
    (void)state;
    int64_t count = 0;
    weir_flow *flow = weir_flow_new();
    assert_int_equal(weir_sql(flow,
                              "CREATE TABLE numbers (v INT) WITH ('connector' = 'arrow');"
                              "SELECT v FROM numbers",
                              count_rows, &count),
                     0);
    for (int i = 0; i < 100; i++)
        assert_int_equal(feed_column(flow, "i", (const void *[]){NULL, (int32_t[]){0, i}}, 1), 0);
    weir_flow_stop(flow);
    assert_int_equal(weir_flow_run(flow), 0);
    assert_int_equal(count, 100);
    weir_flow_free(flow);
}

static void faulty_batches_are_refused(void **state) {
    (void)state;
    const int32_t words[] = {0, 0, 300};
    const struct {
        const char *type, *format, *words;
    } cases[] = {{"TINYINT", "i", "out of range for TINYINT"},
                 {"DATE", "f", "cannot be read as DATE"},
                 {"STRING", "u", "not UTF-8"}};
    char text[300];
    memset(text, 0xff, sizeof text);
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_flow *flow = counting_flow(cases[i].type, &(reader){0});
        assert_int_equal(feed_column(flow, cases[i].format, (const void *[]){NULL, words, text},
                                     *cases[i].format == 'u' ? 1 : 2),
                         1);
        expect_error(flow, cases[i].words);
    }
    weir_flow *flow = counting_flow("INT", &(reader){0});
    weir_feed(flow, "totals", NULL, NULL);
    expect_error(flow, "reads no 'arrow' table \"totals\"");
}

static int halve(weir_context *context, const weir_row *arguments, weir_row *result, void *user) {
    (void)user;
    if (weir_get_int(arguments, 0) % 2 != 0) return weir_fail(context, "that is odd");
    if (!weir_is_null(arguments, 0)) weir_set_int(result, 0, weir_get_int(arguments, 0) / 2);
    return 0;
}

/* Gives 1 to n; but for a negative n it fails, after giving as many. */
static int count_to(weir_context *context, const weir_row *arguments, void *user) {
    (void)user;
    int64_t last = weir_get_int(arguments, 0);
    for (int64_t i = 1; i <= llabs(last); i++) weir_set_int(weir_add_row(context), 0, i);
    return last < 0;
}

static int add_square(weir_context *context, void *state, const weir_row *arguments, void *user) {
    (void)context, (void)user;
    *(double *)state += weir_get_double(arguments, 0) * weir_get_double(arguments, 0);
    return 0;
}

static int add_squares(weir_context *context, void *state, const void *other, void *user) {
    (void)context, (void)user;
    *(double *)state += *(const double *)other;
    return 0;
}

static int give_squares(weir_context *context, const void *state, weir_row *result, void *user) {
    (void)context, (void)user;
    weir_set_double(result, 0, *(const double *)state);
    return 0;
}

static weir_flow *flow_with_functions(const char *script, reader *r) {
    weir_flow *flow = weir_flow_new();
    weir_define_scalar(flow, "halve", "n BIGINT", "INT", halve, NULL);
    weir_define_table(flow, "count_to", "last INT", "i INT", count_to, NULL);
    weir_define_aggregate(flow, "squares", "x DOUBLE", "DOUBLE", sizeof(double), add_square,
                          add_squares, give_squares, NULL);
    weir_define_aggregate(flow, "unmerged", "x DOUBLE", "DOUBLE", sizeof(double), add_square, NULL,
                          give_squares, NULL);
    weir_sql(flow, script, r ? print_batch : NULL, r);
    return flow;
}

static void a_scalar_function_sees_nulls_and_can_fail_a_row(void **state) {
    (void)state;
    reader r = {.columns = "h INT"};
    expect_lines(
        flow_with_functions(
            "SET 'weir.bad-records' = 'skip'; SELECT HALVE(n) h FROM (VALUES 8, 3, NULL) t (n)",
            &r),
        &r, "4\nNULL\n");
    expect_error(flow_with_functions("SELECT halve(n) FROM (VALUES 3) t (n)", NULL),
                 "halve: that is odd");
    expect_error(flow_with_functions("SELECT halve('8')", NULL), "halve takes n as BIGINT");
    expect_error(flow_with_functions("SELECT count_to(1)", NULL), "belongs in FROM");
}

static int count_calls(weir_context *context, const weir_row *arguments, weir_row *result,
                       void *calls) {
    (void)context, (void)arguments;
    weir_set_int(result, 0, ++*(_Atomic int *)calls);
    return 0;
}

static void expect_retraction(bool is_async) {
    _Atomic int calls = 0;
    reader r = {.columns = "n BIGINT, `$op` STRING"};
    weir_flow *flow = weir_flow_new();
    (is_async ? weir_define_async_scalar : weir_define_scalar)(flow, "ticket", "n INT", "BIGINT",
                                                               count_calls, (void *)&calls);
    char path[] = "/tmp/weir-changes-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    fputs("{\"op\":\"c\",\"after\":{\"v\":7}}\n{\"op\":\"d\",\"before\":{\"v\":7}}\n", file);
    fclose(file);
    char *script =
        weir_format("SET 'table.exec.async-scalar.max-concurrent-operations' = '1';"
                    "CREATE TABLE t (v INT) WITH ('connector' = 'filesystem', "
                    "'path' = '%s', 'format' = 'debezium-json'); SELECT ticket(v) n FROM t",
                    path);
    weir_sql(flow, script, print_batch, &r);
    expect_lines(flow, &r, "1|+I\n1|-D\n");
    remove(path);
    free(script);
}

static void a_retraction_keeps_what_a_function_gave_its_row(void **state) {
    (void)state;
    expect_retraction(false);
    expect_retraction(true);
}

enum { TOGETHER = 4 };

/* Returns only once that many calls are under way. */
static int meet(weir_context *context, const weir_row *arguments, weir_row *result, void *barrier) {
    (void)context;
    pthread_barrier_wait(barrier);
    weir_set_int(result, 0, 10 * weir_get_int(arguments, 0));
    return 0;
}

static void calls_of_an_async_function_overlap(void **state) {
    (void)state;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, TOGETHER);
    reader r = {.columns = "m BIGINT"};
    weir_flow *flow = weir_flow_new();
    weir_define_async_scalar(flow, "meet", "n INT", "BIGINT", meet, &barrier);
    weir_sql(flow,
             "SET 'parallelism.default' = '1';"
             "SET 'table.exec.async-scalar.max-concurrent-operations' = '4';"
             "SELECT meet(n) + 1 m FROM (VALUES 1, 2, 3, 4, 5, 6, 7, 8) t (n) "
             "WHERE MOD(n, 2) = 0",
             print_batch, &r);
    expect_lines(flow, &r, "21\n41\n61\n81\n");
    pthread_barrier_destroy(&barrier);
}

/* Fails the first n calls for n. */
static int flaky(weir_context *context, const weir_row *arguments, weir_row *result, void *calls) {
    int64_t n = weir_get_int(arguments, 0);
    if (((_Atomic int *)calls)[n]++ < n) return weir_fail(context, "not yet");
    weir_set_int(result, 0, n);
    return 0;
}

static weir_flow *flaky_flow(const char *settings, const char *query, _Atomic int *calls,
                             reader *r) {
    weir_flow *flow = weir_flow_new();
    weir_define_async_scalar(flow, "flaky", "n BIGINT", "BIGINT", flaky, (void *)calls);
    char *script =
        weir_format("SET 'table.exec.async-scalar.retry-delay' = '1 ms'; %s; %s", settings, query);
    weir_sql(flow, script, r ? print_batch : NULL, r);
    free(script);
    return flow;
}

static void an_async_function_is_tried_again_and_then_fails_its_row(void **state) {
    (void)state;
    const char *query = "SELECT flaky(n) f FROM (VALUES 0, 1, 2, 3) t (n)";
    reader r = {.columns = "f BIGINT"};
    expect_lines(flaky_flow("SET 'weir.bad-records' = 'skip'", query, (_Atomic int[4]){0}, &r), &r,
                 "0\n1\n2\n");
    expect_lines(flaky_flow("SET 'table.exec.async-scalar.max-attempts' = '4'", query,
                            (_Atomic int[4]){0}, &r),
                 &r, "0\n1\n2\n3\n");
    expect_error(flaky_flow("SET 'table.exec.async-scalar.retry-strategy' = 'NO_RETRY'",
                            "SELECT flaky(1)", (_Atomic int[4]){0}, NULL),
                 "flaky: not yet");
}

static void a_table_function_gives_any_number_of_rows(void **state) {
    (void)state;
    reader r = {.columns = "n INT, given BIGINT, total INT"};
    expect_lines(flow_with_functions(
                     "SET 'execution.runtime-mode' = 'batch'; SET 'weir.bad-records' = 'skip';"
                     "SELECT n, COUNT(i) given, SUM(i) total FROM (VALUES 2, -2000, 0, 3000) t (n) "
                     "LEFT JOIN LATERAL TABLE(count_to(n)) ON TRUE GROUP BY n",
                     &r),
                 &r, "0|0|NULL\n2|2|3\n3000|3000|4501500\n");
}

static void an_aggregate_function_works_in_overlapping_windows(void **state) {
    (void)state;
    reader r = {.columns = "a DOUBLE, b DOUBLE, c DOUBLE"};
    expect_lines(flow_with_functions("SET 'execution.runtime-mode' = 'batch';"
                                     "CREATE VIEW v AS SELECT x, TO_TIMESTAMP_LTZ(s, 0) ts FROM "
                                     "(VALUES (1, 0), (2, 1), (2, 1), (NULL, 1)) t (x, s);"
                                     "SELECT squares(x) a, unmerged(x) b, squares(DISTINCT x) c "
                                     "FROM HOP(TABLE v, DESCRIPTOR(ts), INTERVAL '1' SECOND, "
                                     "INTERVAL '2' SECOND) GROUP BY window_start, window_end",
                                     &r),
                 &r, "1.0|1.0|1.0\n8.0|8.0|4.0\n9.0|9.0|5.0\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_survives_arrow),
        cmocka_unit_test(a_running_script_is_fed_more_than_its_queue_holds),
        cmocka_unit_test(a_stop_reads_the_rows_that_were_fed),
        cmocka_unit_test(faulty_batches_are_refused),
        cmocka_unit_test(a_scalar_function_sees_nulls_and_can_fail_a_row),
        cmocka_unit_test(a_retraction_keeps_what_a_function_gave_its_row),
        cmocka_unit_test(calls_of_an_async_function_overlap),
        cmocka_unit_test(an_async_function_is_tried_again_and_then_fails_its_row),
        cmocka_unit_test(a_table_function_gives_any_number_of_rows),
        cmocka_unit_test(an_aggregate_function_works_in_overlapping_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
