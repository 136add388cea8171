/* sink_test.c: sinks that are written in C. flow_test.c runs one through failures. */
#include <stdatomic.h>
#include <stdio.h>

#include "runtime/base/files.h"
#include "tests/support/check.h"
#include "weir/weir.h"

static weir_flow *flow_in(const char *folder) {
    weir_flow *flow = weir_flow_new();
    weir_flow_set(flow, "execution.checkpointing.dir", folder);
    weir_flow_set(flow, "restart-strategy.type", "none");
    return flow;
}

static void run(weir_flow *flow) {
    if (weir_flow_run(flow) != 0) fail_msg("%s", weir_flow_error(flow));
    weir_flow_free(flow);
}

static int end_at_once(weir_context *context, int split, void *user) {
    (void)split, (void)user;
    weir_source_end(context);
    return 0;
}

static int record_call(weir_context *context, int step, int64_t transaction, const weir_row *row,
                       void *calls) {
    (void)context, (void)row;
    static const char *const names[] = {"write", "prepare", "commit", "abort"};
    weir_bytes_printf(calls, "%s %d; ", names[step], (int)transaction);
    return 0;
}

static void a_transaction_that_format_1_prepared_is_committed(void **state) {
    (void)state;
    const char *stored = WEIR_TESTS_DIR "/formats/1-sinks/function";
    char *folder = check_folder();
    weir_arena arena = {0};
    weir_names names = {0};
    weir_error err;
    assert_ok(weir_folder_list(stored, &arena, &names, &err));
    for (size_t i = 0; i < names.count; i++)
        assert_ok(weir_file_clone(weir_arena_format(&arena, "%s/%s", stored, names.items[i]),
                                  weir_arena_format(&arena, "%s/%s", folder, names.items[i]),
                                  &err));
    weir_bytes calls = {0};
    weir_flow *flow = flow_in(folder);
    weir_sink(weir_source(flow, "numbers", "n BIGINT", 1, end_at_once, NULL), "accounts",
              record_call, &calls);
    run(flow);
    assert_string_equal(calls.data, "commit 2; abort 0; ");
    weir_bytes_free(&calls);
    weir_arena_free(&arena);
    check_folder_remove(folder);
}

enum { WIDE_ROWS = 40000, WIDE_BYTES = 1000 };

typedef struct {
    _Atomic int64_t read_count;
    int64_t written_count, ahead_max, committed_count;
    int64_t open, prepared; /* The transaction in that state, or 0. */
    bool overlapped;
} traffic;

static int read_wide_rows(weir_context *context, int split, void *user) {
    (void)split;
    static const char text[WIDE_BYTES] = {0};
    traffic *t = user;
    for (int i = 0; i < 100; i++) weir_set_bytes(weir_add_row(context), 0, text, sizeof text);
    if (atomic_fetch_add(&t->read_count, 100) + 100 == WIDE_ROWS) weir_source_end(context);
    return 0;
}

static int watch_traffic(weir_context *context, int step, int64_t transaction, const weir_row *row,
                         void *user) {
    (void)context, (void)row;
    traffic *t = user;
    if (step == WEIR_SINK_WRITE) {
        t->overlapped |= t->prepared != 0 || (t->open != 0 && t->open != transaction);
        t->open = transaction;
        t->ahead_max = WEIR_MAX(t->ahead_max, t->read_count - t->written_count);
        t->written_count++;
    } else if (step == WEIR_SINK_PREPARE) {
        t->prepared = t->open;
        t->open = 0;
    } else if (step == WEIR_SINK_COMMIT && t->prepared == transaction) {
        t->prepared = 0;
        t->committed_count = t->written_count;
    }
    return 0;
}

static void few_rows_wait_and_transactions_follow_each_other(void **state) {
    (void)state;
    const char *const intervals[] = {"1 h", "1 ms"};
    for (size_t i = 0; i < WEIR_COUNT(intervals); i++) {
        char *folder = check_folder();
        traffic t = {0};
        weir_flow *flow = flow_in(folder);
        weir_flow_set(flow, "parallelism.default", "1");
        weir_flow_set(flow, "execution.checkpointing.interval", intervals[i]);
        weir_sink(weir_source(flow, "wide", "b BYTES", 1, read_wide_rows, &t), "watched",
                  watch_traffic, &t);
        run(flow);
        assert_int_equal(t.committed_count, WIDE_ROWS);
        assert_in_range(t.ahead_max * WIDE_BYTES, 1, 8 << 20);
        assert_false(t.overlapped);
        check_folder_remove(folder);
    }
}

enum { KEYS = 7, NUMBERS = 700, CHANGES_MAX = 2 * NUMBERS };

/* A table of (k, total) that takes transactions, and fails its first commit. */
typedef struct {
    bool keyed, has_failed;
    int64_t totals[KEYS], row_counts[KEYS];
    int64_t transaction, faults;
    struct {
        int change;
        int64_t key, total;
    } changes[CHANGES_MAX];
    size_t change_count;
} totals_table;

static void apply_changes(totals_table *t) {
    for (size_t i = 0; i < t->change_count; i++) {
        int change = t->changes[i].change;
        int64_t key = t->changes[i].key, total = t->changes[i].total;
        if (change == WEIR_CHANGE_INSERT || change == WEIR_CHANGE_UPDATE_AFTER) {
            t->totals[key] = total;
            t->row_counts[key] = t->keyed ? 1 : t->row_counts[key] + 1;
        } else {
            t->faults += t->keyed ? change != WEIR_CHANGE_DELETE : t->totals[key] != total;
            t->row_counts[key]--;
        }
    }
    t->change_count = 0;
}

static int keep_totals(weir_context *context, int step, int64_t transaction, const weir_row *row,
                       void *user) {
    totals_table *t = user;
    if (step == WEIR_SINK_WRITE) {
        t->transaction = transaction;
        t->changes[t->change_count].change = weir_get_change(row);
        t->changes[t->change_count].key = weir_get_int(row, 0);
        t->changes[t->change_count++].total = weir_get_int(row, 1);
    } else if (step == WEIR_SINK_ABORT) {
        t->change_count = 0;
    } else if (step == WEIR_SINK_COMMIT && !t->has_failed) {
        t->has_failed = true;
        return weir_fail(context, "the table is away");
    } else if (step == WEIR_SINK_COMMIT && transaction == t->transaction) {
        apply_changes(t);
    }
    return 0;
}

#define NUMBERS_SQL                                                                                \
    "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '3000',"   \
    "  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '699');"
#define TOTALS_SQL(key)                                                                            \
    "CREATE TABLE totals (k BIGINT, total BIGINT" key ") WITH ('connector' = 'callback');"
/* Key k has the sum of 7 i + k for i below 100. That of key 6 passes the limit with its last row.
 */
#define INSERT_SQL                                                                                 \
    "INSERT INTO totals SELECT MOD(n, 7), SUM(n) FROM numbers GROUP BY MOD(n, 7)"                  \
    "  HAVING SUM(n) < 35200;"

static void a_script_s_changelog_is_committed_once(void **state) {
    (void)state;
    const char *const scripts[] = {NUMBERS_SQL TOTALS_SQL("") INSERT_SQL,
                                   NUMBERS_SQL TOTALS_SQL(", PRIMARY KEY (k) NOT ENFORCED")
                                       INSERT_SQL};
    for (size_t keyed = 0; keyed < 2; keyed++) {
        char *folder = check_folder();
        totals_table t = {.keyed = keyed};
        weir_flow *flow = flow_in(folder);
        weir_flow_set(flow, "parallelism.default", "3");
        weir_flow_set(flow, "execution.checkpointing.interval", "10 ms");
        weir_flow_set(flow, "restart-strategy.type", "fixed-delay");
        weir_flow_set(flow, "restart-strategy.fixed-delay.delay", "1 ms");
        weir_sql(flow, scripts[keyed], NULL, NULL);
        weir_sql_sink(flow, "totals", keep_totals, &t);
        run(flow);
        assert_true(t.has_failed);
        assert_int_equal(t.faults, 0);
        for (int64_t key = 0; key < KEYS; key++) {
            assert_int_equal(t.row_counts[key], key < 6);
            if (key < 6) assert_int_equal(t.totals[key], 7 * 4950 + 100 * key);
        }
        check_folder_remove(folder);
    }
}

static void a_callback_table_is_written_and_needs_its_callback(void **state) {
    (void)state;
    const struct {
        const char *script, *table, *error;
    } cases[] = {
        {NUMBERS_SQL TOTALS_SQL("") INSERT_SQL, NULL, "weir_sql_sink(), after"},
        {NUMBERS_SQL TOTALS_SQL("") INSERT_SQL, "total", "writes no 'callback' table"},
        {TOTALS_SQL("") "SELECT * FROM totals", NULL, "can only be written"},
    };
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        char *folder = check_folder();
        weir_flow *flow = flow_in(folder);
        weir_sql(flow, cases[i].script, NULL, NULL);
        if (cases[i].table) weir_sql_sink(flow, cases[i].table, keep_totals, NULL);
        assert_int_equal(weir_flow_run(flow), 1);
        if (!strstr(weir_flow_error(flow), cases[i].error)) fail_msg("%s", weir_flow_error(flow));
        weir_flow_free(flow);
        check_folder_remove(folder);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_transaction_that_format_1_prepared_is_committed),
        cmocka_unit_test(few_rows_wait_and_transactions_follow_each_other),
        cmocka_unit_test(a_script_s_changelog_is_committed_once),
        cmocka_unit_test(a_callback_table_is_written_and_needs_its_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
