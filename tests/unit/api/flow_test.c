/* The C library, through its public header. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <weir/weir.h>

#include "tests/support/harness.h"

#define COLUMNS "k STRING, v BIGINT, ts TIMESTAMP(3)"
enum { K, V, TS };

static void offer(weir_stream *input, const char *key, int64_t value, int64_t time_ms) {
    weir_row *row = weir_test_row(input);
    weir_set_text(row, K, key);
    weir_set_int(row, V, value);
    weir_set_int(row, TS, time_ms);
}

static void step(weir_flow *flow, int64_t clock_ms, int64_t watermark_ms) {
    if (weir_test_step(flow, clock_ms, watermark_ms) != 0) fail_msg("%s", weir_flow_error(flow));
}

/* The first two columns of each row that has come out, as sorted "k=v" lines. */
static void expect(weir_stream *collected, const char *lines) {
    weir_bytes got = {0};
    for (const weir_row *row; (row = weir_test_next(collected)) != NULL;)
        weir_bytes_printf(&got, "%s=%" PRId64 "\n", weir_get_text(row, K, NULL),
                          weir_get_int(row, V));
    harness_sort_lines(&got);
    assert_string_equal(got.data, lines);
    weir_bytes_free(&got);
}

static void expect_error(weir_flow *flow, const char *words) {
    const char *error = weir_flow_error(flow);
    if (!error || !strstr(error, words))
        fail_msg("\"%s\" is not in: %s", words, error ? error : "");
    weir_flow_free(flow);
}

static weir_stream *collected(weir_stream *stream) {
    assert_int_equal(weir_test_collect(stream), 0);
    return stream;
}

static void add(weir_row *row, const char *key, int64_t value) {
    weir_set_text(row, K, key);
    weir_set_int(row, V, value);
}

static int64_t number_in(weir_data data) { return data.data ? *(const int64_t *)data.data : 0; }

/* Maps */

static int is_positive(weir_context *context, const weir_row *row, void *user) {
    (void)context, (void)user;
    return weir_get_int(row, V) > 0;
}

static int repeat(weir_context *context, const weir_row *row, void *user) {
    (void)user;
    for (int64_t i = 0; i < weir_get_int(row, V); i++) add(weir_add_row(context), "copy", i);
    add(weir_add_side_row(context, "sizes"), weir_get_text(row, K, NULL), weir_get_int(row, V));
    return 0;
}

static int halve(weir_context *context, const weir_row *row, weir_row *result, void *user) {
    (void)context, (void)user;
    weir_set_double(result, K, weir_get_double(row, V) / 2);
    weir_set_from(result, V, row, V);
    return 0;
}

static void rows_pass_through_maps_filters_and_side_outputs(void **state) {
    (void)state;
    weir_flow *flow = weir_flow_new();
    weir_stream *a = weir_test_input(flow, COLUMNS), *b = weir_test_input(flow, COLUMNS);
    weir_stream *positive =
        weir_filter(weir_union(weir_rescale(a), weir_rebalance(b)), is_positive, NULL);
    weir_stream *copies = collected(weir_flat_map(positive, "k STRING, v BIGINT", repeat, NULL));
    weir_stream *sizes = weir_side_output(copies, "sizes", "k STRING, v BIGINT");
    weir_stream *halves = collected(weir_map(sizes, "half DECIMAL(6,1), v BIGINT", halve, NULL));
    offer(a, "a", 2501, 0);
    offer(b, "b", 1, 0);
    offer(b, "c", -1, 0);
    step(flow, 0, 0);
    expect(halves, "0.5=1\n1250.5=2501\n");
    int64_t sum = 0;
    for (const weir_row *row; (row = weir_test_next(copies)) != NULL;) sum += weir_get_int(row, V);
    assert_int_equal(sum, 2500 * 2501 / 2);
    weir_flow_free(flow);
}

/* Process functions */

static int remember(weir_context *context, const weir_row *row, void *user) {
    (void)user;
    int64_t value = weir_get_int(row, V);
    weir_list_add(context, "digits", &value, sizeof value);
    weir_timer_cancel(context, WEIR_ON_WATERMARK, number_in(weir_value_get(context, "due")));
    int64_t due_ms = weir_get_int(row, TS) + 10;
    weir_value_put(context, "due", &due_ms, sizeof due_ms);
    weir_timer_set(context, WEIR_ON_WATERMARK, due_ms);
    weir_timer_set(context, WEIR_ON_CLOCK, weir_clock(context) + 100);
    return 0;
}

static int recite(weir_context *context, int event, int64_t time_ms, void *user) {
    (void)time_ms, (void)user;
    int64_t number = 0;
    for (weir_data key = {0}, digit; weir_state_next(context, "digits", &key, &digit);)
        number = 10 * number + number_in(digit);
    if (event == WEIR_ON_WATERMARK) weir_state_clear(context, "digits");
    add(weir_add_row(context), weir_get_text(weir_key(context), 0, NULL),
        event == WEIR_ON_CLOCK ? -number : number);
    return 0;
}

static void state_and_timers_survive_rescaling(void **state) {
    (void)state;
    weir_flow *flow = weir_flow_new();
    weir_stream *input = weir_test_input(flow, COLUMNS);
    weir_stream *out = collected(weir_process(weir_key_by(input, "k"), "digits",
                                              "k STRING, v BIGINT", remember, recite, NULL));
    offer(input, "a", 1, 0);
    offer(input, "b", 7, 0);
    step(flow, 0, 0);
    offer(input, "a", 2, 5);
    step(flow, 0, 10);
    expect(out, "b=7\n");
    step(flow, 100, 14);
    expect(out, "a=-12\nb=0\n");
    step(flow, 100, INT64_MAX);
    expect(out, "a=12\n");
    weir_flow_free(flow);
}

static int count_row(weir_context *context, const weir_row *row, void *user) {
    if (user) weir_use_key(context, "all", 3);
    int64_t count = number_in(weir_map_get(context, "counts", "x", 1)) + 1;
    weir_map_put(context, "counts", "x", 1, &count, sizeof count);
    add(weir_add_row(context), weir_get_text(row, K, NULL), count);
    return 0;
}

static void state_expires(void **state) {
    (void)state;
    weir_flow *flow = weir_flow_new();
    weir_stream *a = weir_test_input(flow, COLUMNS), *b = weir_test_input(flow, COLUMNS);
    weir_stream *out = collected(
        weir_state_ttl(weir_process_two(weir_key_by(a, "k"), weir_key_by(b, "k"), "counts",
                                        "k STRING, v BIGINT", count_row, count_row, NULL, NULL),
                       1000));
    const char *const counts[] = {"a=1\n", "a=2\n", "a=1\n"};
    for (int64_t i = 0; i < 3; i++) {
        offer(i % 2 ? a : b, "a", 0, 0);
        step(flow, i * i * 999, 0);
        expect(out, counts[i]);
    }
    weir_flow_free(flow);
}

/* A partition is one of 128, however many subtasks there are. */
static void a_secondary_key_is_shared_within_a_partition(void **state) {
    weir_flow *flow = weir_flow_new();
    weir_stream *input = weir_test_input(flow, COLUMNS);
    weir_stream *out = collected(weir_process(weir_key_by(input, "v"), "counts",
                                              "k STRING, v BIGINT", count_row, NULL, state));
    for (int64_t key = 0; key < 3000; key++) {
        offer(input, "a", key, 0);
        if (key % 1000 == 999) step(flow, 0, 0);
    }
    int firsts = 0;
    for (const weir_row *row; (row = weir_test_next(out)) != NULL;)
        firsts += weir_get_int(row, V) == 1;
    assert_int_equal(firsts, 128);
    weir_flow_free(flow);
}

static int set_factor(weir_context *context, const weir_row *row, void *user) {
    (void)user;
    int64_t factor = weir_get_int(row, V);
    weir_value_put(context, "factor", &factor, sizeof factor);
    return 0;
}

static int scale(weir_context *context, const weir_row *row, void *user) {
    weir_use_broadcast(context);
    if (user) return set_factor(context, row, NULL);
    add(weir_add_row(context), weir_get_text(row, K, NULL),
        weir_get_int(row, V) * number_in(weir_value_get(context, "factor")));
    return 0;
}

static void every_subtask_has_the_broadcast_state(void **state) {
    for (int misuses = 0; misuses < 2; misuses++) {
        weir_flow *flow = weir_flow_new();
        weir_stream *rows = weir_test_input(flow, COLUMNS),
                    *factors = weir_test_input(flow, COLUMNS);
        weir_stream *out = collected(weir_process_two(
            weir_key_by(rows, "k"), weir_broadcast(factors), "factor", "k STRING, v BIGINT", scale,
            set_factor, NULL, misuses ? state : NULL));
        offer(factors, "", 10, 0);
        step(flow, 0, 0);
        for (const char *key = "abcde"; *key; key++) offer(rows, key, 1, 0);
        if (misuses) {
            assert_int_equal(weir_test_step(flow, 0, 0), 1);
            expect_error(flow, "weir_value_put is only for broadcast rows");
        } else {
            step(flow, 0, 0);
            expect(out, "abcde=10\nbcde=10\ncde=10\nde=10\ne=10\n");
            weir_flow_free(flow);
        }
    }
}

/* Windows */

static int last_for_value(weir_context *context, const weir_row *row, int64_t time_ms, void *user) {
    (void)user;
    weir_assign(context, time_ms, time_ms + weir_get_int(row, V));
    return 0;
}

static int on_third_row_or_timer(weir_context *context, int event, void *state, const void *detail,
                                 void *user) {
    (void)user;
    int64_t *count = state;
    if (event == WEIR_ON_MERGE) *count += *(const int64_t *)detail;
    if (event == WEIR_ON_ROW && ++*count == 3) {
        weir_timer_set(context, WEIR_ON_WATERMARK, weir_span_start(context) + 7);
        return WEIR_TRIGGER_FIRE;
    }
    return event == WEIR_ON_WATERMARK ? WEIR_TRIGGER_FIRE | WEIR_TRIGGER_PURGE : 0;
}

static void windows_of_every_kind(void **state) {
    (void)state;
    weir_flow *flow = weir_flow_new();
    weir_stream *input = weir_test_input(flow, COLUMNS), *keyed = weir_key_by(input, "k"),
                *late = NULL;
    weir_stream *own = weir_with_trigger(weir_windows(keyed, "ts", 1, last_for_value, NULL),
                                         on_third_row_or_timer, sizeof(int64_t), NULL);
    weir_stream *merged = collected(weir_aggregate(own, "merged", "sum(v)", NULL));
    weir_stream *pairs =
        collected(weir_aggregate(weir_count_windows(keyed, 2), "pairs", "SUM(v) AS total", NULL));
    weir_stream *hops = collected(weir_aggregate(weir_hop(keyed, "ts", 20, 10), "hops",
                                                 " COUNT( DISTINCT v ) , COUNT(*)", NULL));
    weir_stream *patient = collected(weir_aggregate(
        weir_with_lateness(weir_tumble(keyed, "ts", 10), 5), "patient", "MAX(v)", &late));
    collected(late);
    offer(input, "a", 2, 0);
    offer(input, "a", 4, 5);
    step(flow, 0, -1);
    expect(pairs, "a=6\n");
    offer(input, "a", 4, 1);
    step(flow, 0, 6);
    expect(merged, "a=10\n");
    step(flow, 0, 9);
    expect(merged, "a=10\n");
    expect(hops, "a=2\n");
    expect(patient, "a=4\n");
    offer(input, "a", 9, 9);
    step(flow, 0, 14);
    expect(patient, "a=9\n");
    offer(input, "a", 1, 9);
    step(flow, 0, INT64_MAX);
    expect(late, "a=1\n");
    expect(hops, "a=4\n");
    expect(pairs, "a=13\n");
    weir_flow_free(flow);
}

/* Running, with a source and a sink of our own */

#define SPLITS 3
#define SPLIT_ROWS 2000

typedef struct {
    int64_t id, sum, count;
    bool prepared;
} transaction;

/* A store that is slow to fill, and fails some of its calls. */
typedef struct {
    weir_flow *flow;
    WEIR_VEC(transaction) open;
    int64_t sum, count, calls, failures, stop_at;
    int result;
    _Atomic int64_t allowed_rows;
} ledger;

static int read_numbers(weir_context *context, int split, void *user) {
    ledger *l = user;
    int64_t next = number_in(weir_value_get(context, "next"));
    int64_t allowed = l->allowed_rows;
    for (int64_t end = WEIR_MIN(next + 70, WEIR_MIN(allowed, SPLIT_ROWS)); next < end; next++) {
        weir_row *row = weir_add_row(context);
        weir_set_int(row, 0, next * SPLITS + split);
        weir_set_int(row, 1, next);
    }
    weir_value_put(context, "next", &next, sizeof next);
    if (next == SPLIT_ROWS) weir_source_end(context);
    return 0;
}

static int keep_ledger(weir_context *context, int sink_step, int64_t id, const weir_row *row,
                       void *user) {
    ledger *l = user;
    transaction *t = NULL;
    for (size_t i = 0; i < l->open.count; i++)
        if (l->open.items[i].id == id) t = &l->open.items[i];
    if (sink_step == WEIR_SINK_WRITE) {
        if (!t) {
            WEIR_VEC_PUSH(l->open, (transaction){.id = id});
            t = &l->open.items[l->open.count - 1];
        }
        t->sum += weir_get_int(row, 0);
        t->count++;
        return 0;
    }
    /* Failures come in turn before and after a step has taken effect. */
    bool fails = ++l->calls % 4 == 0 && l->failures < 6;
    l->failures += fails;
    if (fails && l->failures % 2) return weir_fail(context, "the ledger is away");
    if (sink_step == WEIR_SINK_ABORT) l->open.count = 0;
    if (sink_step == WEIR_SINK_PREPARE && t) t->prepared = true;
    if (sink_step == WEIR_SINK_COMMIT && t && t->prepared) {
        l->sum += t->sum;
        l->count += t->count;
        *t = (transaction){.id = -1};
        if (l->count >= l->stop_at) weir_flow_stop(l->flow);
        if (l->count < l->stop_at) l->allowed_rows += 250;
    }
    return fails;
}

static void *run_ledger(void *argument) {
    ledger *l = argument;
    char *folder = check_folder();
    for (int run = 0; run < 2; run++) {
        weir_flow *flow = l->flow = weir_flow_new();
        l->stop_at = run == 0 ? SPLIT_ROWS : INT64_MAX;
        l->allowed_rows += 250;
        weir_flow_set(flow, "execution.checkpointing.dir", folder);
        weir_flow_set(flow, "execution.checkpointing.interval", "10 ms");
        weir_flow_set(flow, "parallelism.default", run == 0 ? "2" : "4");
        weir_flow_set(flow, "restart-strategy.type", "fixed-delay");
        weir_flow_set(flow, "restart-strategy.fixed-delay.attempts", "100");
        weir_flow_set(flow, "restart-strategy.fixed-delay.delay", "1 ms");
        weir_stream *numbers =
            weir_source(flow, "numbers", "n BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts",
                        SPLITS, read_numbers, l);
        weir_sink(weir_key_by(numbers, "n"), "ledger", keep_ledger, l);
        /* A failure during the first run's stop ends that run, and the second makes it good. */
        l->result = weir_flow_run(flow);
        weir_flow_free(flow);
    }
    check_folder_remove(folder);
    return NULL;
}

static void two_flows_commit_each_row_once_through_failures_and_a_stop(void **state) {
    (void)state;
    ledger ledgers[2] = {0};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_ledger, &ledgers[i]), 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) {
        int64_t count = (int64_t)SPLITS * SPLIT_ROWS;
        assert_int_equal(ledgers[i].result, 0);
        assert_true(ledgers[i].failures >= 2);
        assert_int_equal(ledgers[i].count, count);
        assert_int_equal(ledgers[i].sum, count * (count - 1) / 2);
        free(ledgers[i].open.items);
    }
}

static void keep_line(const char *line, void *user) {
    if (line[0] == '+') weir_bytes_printf(user, "%s\n", line);
}

static void connectors_are_named_by_options(void **state) {
    (void)state;
    const char *source[] = {
        "connector", "datagen", "fields.n.kind", "sequence", "fields.n.start", "7", "fields.n.end",
        "7",         NULL};
    const char *sink[] = {"connector", "print", NULL};
    weir_bytes printed = {0};
    weir_flow *flow = weir_flow_new();
    weir_flow_set(flow, "parallelism.default", "1");
    weir_flow_log(flow, keep_line, &printed);
    weir_write(weir_read(flow, "it's `odd`", "n INT, m AS ROW(n * 2, 'x')", source), "screen", NULL,
               sink);
    if (weir_flow_run(flow) != 0) fail_msg("%s", weir_flow_error(flow));
    assert_string_equal(printed.data, "+I[7, +I[14, x]]\n");
    weir_bytes_free(&printed);
    assert_null(weir_read(flow, "more", "n INT", source));
    expect_error(flow, "cannot be changed once it has started");
}

static int sum_numbers(weir_context *context, const weir_row *row, void *user) {
    (void)context;
    *(_Atomic int64_t *)user += weir_get_int(row, 0);
    return 0;
}

static void the_policy_for_bad_records_reaches_tables(void **state) {
    (void)state;
    const char *source[] = {
        "connector", "datagen", "fields.n.kind", "sequence", "fields.n.start", "0", "fields.n.end",
        "2",         NULL};
    const char *sink[] = {"connector", "blackhole", NULL};
    const char *const policies[] = {"skip", "dead-letter"};
    for (size_t i = 0; i < WEIR_COUNT(policies); i++) {
        _Atomic int64_t sum = 0;
        weir_flow *flow = weir_flow_new();
        weir_flow_set(flow, "weir.bad-records", policies[i]);
        weir_stream *numbers = weir_read(flow, "numbers", "share AS 10 / n, n INT", source);
        assert_int_equal(weir_write(weir_filter(numbers, sum_numbers, &sum), "none", NULL, sink),
                         0);
        if (weir_flow_run(flow) != 0 || i == 1) {
            expect_error(flow, i == 1 ? "dead letters need the name of a topic" : "no error");
            continue;
        }
        assert_int_equal(sum, 15);
        weir_flow_free(flow);
    }
}

/* Misuse */

static int misuse(weir_context *context, const weir_row *row, void *user) {
    switch (*(const int *)user) {
    case 0: return (int)weir_get_int(row, 3);
    case 1: return (int)weir_get_int(row, K);
    case 2: weir_set_int(weir_add_row(context), 0, 128); break;
    case 3: weir_set_text(weir_add_row(context), 1, "\xff"); break;
    case 4: weir_set_int(weir_add_side_row(context, "none"), 0, 1); break;
    case 5: weir_value_put(context, "v", "", 0); break;
    case 6: weir_timer_set(context, WEIR_ON_CLOCK, 0); break;
    case 7: weir_assign(context, 0, 1); break;
    default: return weir_fail(context, "my own words");
    }
    return 0;
}

static void misuse_in_a_callback_fails_the_flow(void **state) {
    (void)state;
    const char *const errors[] = {"no column 3",
                                  "column 0 is STRING",
                                  "TINYINT, which cannot hold",
                                  "STRING, which cannot hold",
                                  "no side output \"none\"",
                                  "weir_value_put is only for",
                                  "weir_timer_set is only for",
                                  "only for assigners",
                                  "my own words"};
    for (int i = 0; i < (int)WEIR_COUNT(errors); i++) {
        weir_flow *flow = weir_flow_new();
        weir_stream *input = weir_test_input(flow, COLUMNS);
        weir_flat_map(input, "small TINYINT, s STRING", misuse, &i);
        offer(input, "a", 1, 0);
        assert_int_equal(weir_test_step(flow, 0, 0), 1);
        expect_error(flow, errors[i]);
    }
}

static void misbuild(int which, weir_flow *flow, weir_stream *input) {
    const char *secret[] = {
        "connector", "kafka",   "topic",   "t", "format", "json", "properties.bootstrap.servers",
        "b:1",       "pasword", "hunter2", NULL};
    weir_stream *keyed = weir_key_by(input, "k");
    switch (which) {
    case 0: weir_aggregate(weir_tumble(weir_key_by(input, "tss"), "ts", 1), "n", "", NULL); break;
    case 1: weir_tumble(input, "ts", 1); break;
    case 2: weir_filter(weir_tumble(keyed, "ts", 1), is_positive, NULL); break;
    case 3: weir_aggregate(weir_tumble(keyed, "ts", 1), "n", "SUMM(v)", NULL); break;
    case 4: weir_aggregate(weir_tumble(keyed, "ts", 1), "n", "SUM(v) total", NULL); break;
    case 5: weir_aggregate(weir_tumble(keyed, "k", 1), "n", "SUM(v)", NULL); break;
    case 6: weir_sessions(keyed, "ts", 0); break;
    case 7: weir_map(input, "v BIGGINT", halve, NULL); break;
    case 8: weir_flow_set(flow, "parallelism.default", "2"); break;
    case 9: weir_write(input, "t", NULL, secret); break;
    default:
        for (int i = 0; i < 2; i++) weir_process(keyed, "same", COLUMNS, count_row, NULL, NULL);
    }
}

static void the_first_mistake_in_building_is_reported(void **state) {
    (void)state;
    const char *const errors[] = {"Did you mean \"ts\"",
                                  "weir_tumble needs a stream from weir_key_by()",
                                  "weir_aggregate() first",
                                  "Did you mean \"SUM\"",
                                  "needs calls like",
                                  "cannot take its time from \"k\"",
                                  "must be positive",
                                  "BIGGINT",
                                  "before the flow's first stream",
                                  "pasword",
                                  "another step is named \"same\""};
    for (int i = 0; i < (int)WEIR_COUNT(errors); i++) {
        weir_flow *flow = weir_flow_new();
        misbuild(i, flow, weir_test_input(flow, COLUMNS));
        assert_int_equal(weir_flow_run(flow), 1);
        assert_null(strstr(weir_flow_error(flow), "hunter2"));
        expect_error(flow, errors[i]);
    }
    weir_flow *flow = weir_flow_new();
    weir_sink(weir_source(flow, "numbers", "n INT", 1, read_numbers, NULL), "ledger", keep_ledger,
              NULL);
    assert_int_equal(weir_flow_run(flow), 1);
    expect_error(flow, "needs checkpoints");
    assert_int_equal(weir_flow_run(NULL), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_pass_through_maps_filters_and_side_outputs),
        cmocka_unit_test(state_and_timers_survive_rescaling),
        cmocka_unit_test(state_expires),
        cmocka_unit_test(a_secondary_key_is_shared_within_a_partition),
        cmocka_unit_test(every_subtask_has_the_broadcast_state),
        cmocka_unit_test(windows_of_every_kind),
        cmocka_unit_test(two_flows_commit_each_row_once_through_failures_and_a_stop),
        cmocka_unit_test(connectors_are_named_by_options),
        cmocka_unit_test(the_policy_for_bad_records_reaches_tables),
        cmocka_unit_test(misuse_in_a_callback_fails_the_flow),
        cmocka_unit_test(the_first_mistake_in_building_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
