/* script_edit_test.c: a script that runs through weir_sql() is edited as it is from `weir run`. */
#include "api/arrow.h"
#include "runtime/base/bytes.h"
#include "tests/support/check.h"
#include "weir/weir.h"

/* The program around a flow. It stops the flow once the total that it awaits is committed. */
typedef struct {
    weir_flow *flow;
    int64_t awaited, written, committed;
} program;

static int keep_total(weir_context *context, int step, int64_t transaction, const weir_row *row,
                      void *user) {
    (void)context, (void)transaction;
    program *p = user;
    if (step == WEIR_SINK_WRITE && weir_get_change(row) != WEIR_CHANGE_DELETE)
        p->written = weir_get_int(row, 1);
    if (step == WEIR_SINK_COMMIT) p->committed = p->written;
    if (p->committed == p->awaited) weir_flow_stop(p->flow);
    return 0;
}

/* The endless table keeps the job from finishing. */
static weir_flow *new_flow(const char *folder, const char *numbers, const char *sum, program *p) {
    char *script = weir_format(
        "%s; CREATE TABLE endless (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1');"
        "CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');"
        "CREATE TABLE totals (k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT)"
        "  WITH ('connector' = 'callback');"
        "INSERT INTO nowhere SELECT n FROM endless;"
        "INSERT INTO totals SELECT n / 10, SUM(%s) FROM numbers GROUP BY n / 10",
        numbers, sum);
    weir_flow *flow = p->flow = weir_flow_new();
    weir_flow_set(flow, "execution.checkpointing.dir", folder);
    weir_flow_set(flow, "parallelism.default", "1");
    weir_sql(flow, script, NULL, NULL);
    weir_sql_sink(flow, "totals", keep_total, p);
    free(script);
    return flow;
}

static void expect_total(weir_flow *flow, program *p, int64_t total) {
    p->awaited = total;
    if (weir_flow_run(flow) != 0) fail_msg("%s", weir_flow_error(flow));
    weir_flow_free(flow);
    assert_int_equal(p->committed, total);
}

static void an_edit_rebuilds_what_it_changes(void **state) {
    (void)state;
    const char *numbers =
        "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', "
        "'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '4')";
    char *folder = check_folder();
    program p = {0};
    expect_total(new_flow(folder, numbers, "n", &p), &p, 10);
    expect_total(new_flow(folder, numbers, "n * n", &p), &p, 30);
    check_folder_remove(folder);
}

static weir_flow *fed(weir_flow *flow, int64_t number) {
    weir_arena arena = {0};
    weir_error err;
    weir_column cell = weir_column_new(&arena, weir_type_of(WEIR_BIGINT), 1);
    cell.i64[0] = number;
    weir_column rows = {.type = weir_type_row(&arena, &(weir_field){"n", cell.type}, 1),
                        .fields = &cell};
    struct ArrowSchema schema;
    struct ArrowArray array;
    assert_ok(weir_arrow_export(&arena, &rows, 1, &schema, &array, &err));
    weir_feed(flow, "numbers", &schema, &array);
    if (schema.release) schema.release(&schema);
    if (array.release) array.release(&array);
    weir_arena_free(&arena);
    return flow;
}

static void an_edit_that_needs_fed_rows_again_is_refused(void **state) {
    (void)state;
    const char *numbers = "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'arrow')";
    char *folder = check_folder();
    program p = {0};
    expect_total(fed(new_flow(folder, numbers, "n", &p), 3), &p, 3);
    expect_total(fed(new_flow(folder, numbers, "n", &p), 4), &p, 7);
    weir_flow *edited = new_flow(folder, numbers, "n * n", &p);
    p.awaited = -1;
    assert_int_equal(weir_flow_run(edited), 1);
    if (!strstr(weir_flow_error(edited), "keep-state")) fail_msg("%s", weir_flow_error(edited));
    weir_flow_free(edited);
    check_folder_remove(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edit_rebuilds_what_it_changes),
        cmocka_unit_test(an_edit_that_needs_fed_rows_again_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
