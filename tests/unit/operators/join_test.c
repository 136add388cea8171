/* join_test.c: each method of join, by scripts and against nested loops. */
#include "tests/support/harness.h"

#include "operators/expr/expr.h"
#include "operators/join/join.h"
#include "operators/rank/rank.h"
#include "runtime/base/hash.h"

#define FIELDS "k BIGINT, v BIGINT, ts TIMESTAMP(3)"

static const uint32_t first_column[] = {0};

/* Both inputs have FIELDS. The condition is that the left's v is less than the right's. */
static weir_graph *join_graph(weir_join_plan plan, bool has_condition) {
    weir_error err;
    weir_graph *graph = weir_graph_new();
    weir_node *left = harness_input(graph, FIELDS), *right = harness_input(graph, FIELDS), *node;
    for (size_t i = 0; i < 2; i++) {
        plan.sides[i].keys = first_column;
        plan.sides[i].time_column = 2;
    }
    plan.key_count = 1;
    const weir_type *bigint = weir_type_of(WEIR_BIGINT);
    const weir_expr *args[] = {weir_expr_column(&graph->arena, 1, bigint),
                               weir_expr_column(&graph->arena, 4, bigint)};
    if (has_condition)
        assert_ok(weir_expr_call(&(weir_expr_scope){.arena = &graph->arena}, "<", args, 2,
                                 &plan.condition, &err));
    assert_ok(weir_join_add(graph, left, right, &plan, &node, &err));
    return graph;
}

static void an_outer_join_swaps_padding_for_partners(void **unused) {
    (void)unused;
    weir_join_plan plan = {.kind = WEIR_JOIN_LEFT,
                           .sides = {{.retracts = true}, {.retracts = true}}};
    harness_check(join_graph(plan, false), "ordered\n"
                                           "> 1, 10, 0; NULL, 11, 0\n"
                                           "< 1, 10, 0, NULL, NULL, NULL\n"
                                           "< NULL, 11, 0, NULL, NULL, NULL\n"
                                           ">1 1, 20, 0; NULL, 21, 0\n"
                                           "< -D 1, 10, 0, NULL, NULL, NULL; 1, 10, 0, 1, 20, 0\n"
                                           ">1 -D 1, 99, 0\n"
                                           ">1 -D 1, 20, 0\n"
                                           "< -D 1, 10, 0, 1, 20, 0; 1, 10, 0, NULL, NULL, NULL\n"
                                           "> -D 1, 10, 0\n"
                                           "< -D 1, 10, 0, NULL, NULL, NULL\n"
                                           "held 0\n");
}

static void expired_rows_neither_join_nor_retract(void **unused) {
    (void)unused;
    weir_join_plan plan = {
        .sides = {{.retracts = true, .ttl_ms = 100}, {.retracts = true, .ttl_ms = 1000}}};
    harness_check(join_graph(plan, false), "> 1, 10, 0\n"
                                           "clock 99\n"
                                           ">1 1, 20, 0\n"
                                           "< 1, 10, 0, 1, 20, 0\n"
                                           "clock 210\n"
                                           ">1 1, 21, 0\n"
                                           "> -D 1, 10, 0\n"
                                           "> 1, 11, 0\n"
                                           "< 1, 11, 0, 1, 20, 0; 1, 11, 0, 1, 21, 0\n");
}

enum { NO_KEY = -1, ROWS_MAX = 400 };

typedef struct {
    int k, v, ts;
} row;

typedef struct {
    row rows[ROWS_MAX];
    size_t count;
} table;

static void print_row(weir_bytes *out, const row *r) {
    if (!r)
        weir_bytes_printf(out, "NULL, NULL, NULL");
    else if (r->k == NO_KEY)
        weir_bytes_printf(out, "NULL, %d, %d", r->v, r->ts);
    else
        weir_bytes_printf(out, "%d, %d, %d", r->k, r->v, r->ts);
}

static void print_pair(weir_bytes *out, const row *left, const row *right) {
    print_row(out, left);
    weir_bytes_printf(out, ", ");
    print_row(out, right);
    weir_bytes_printf(out, "\n");
}

typedef struct {
    weir_join_plan plan;
    bool has_condition;
    table sides[2];
} model;

static bool is_version_at(const table *right, const row *version, int ts) {
    for (const row *r = right->rows; r < right->rows + right->count; r++)
        if (r->k == version->k && r->ts <= ts &&
            (r->ts > version->ts || (r->ts == version->ts && r > version)))
            return false;
    return version->ts <= ts;
}

static bool meet(const model *m, const row *left, const row *right) {
    const weir_join_plan *plan = &m->plan;
    if (left->k != right->k || (left->k == NO_KEY && !plan->null_safe)) return false;
    if (m->has_condition && left->v >= right->v) return false;
    if (plan->method == WEIR_JOIN_TEMPORAL) return is_version_at(&m->sides[1], right, left->ts);
    return plan->method != WEIR_JOIN_INTERVAL ||
           (left->ts - right->ts >= plan->lower_ms && left->ts - right->ts <= plan->upper_ms);
}

static void join_by_loops(const model *m, weir_bytes *out) {
    weir_join_kind kind = m->plan.kind;
    bool filters = kind == WEIR_JOIN_SEMI || kind == WEIR_JOIN_ANTI;
    bool right_matched[ROWS_MAX] = {0};
    for (const row *left = m->sides[0].rows; left < m->sides[0].rows + m->sides[0].count; left++) {
        bool matched = false;
        for (size_t i = 0; i < m->sides[1].count; i++) {
            if (!meet(m, left, &m->sides[1].rows[i])) continue;
            matched = right_matched[i] = true;
            if (!filters) print_pair(out, left, &m->sides[1].rows[i]);
        }
        if (!matched && (kind == WEIR_JOIN_LEFT || kind == WEIR_JOIN_FULL))
            print_pair(out, left, NULL);
        if (!filters || matched != (kind == WEIR_JOIN_SEMI)) continue;
        print_row(out, left);
        weir_bytes_printf(out, "\n");
    }
    for (size_t i = 0; i < m->sides[1].count; i++)
        if (!right_matched[i] && (kind == WEIR_JOIN_RIGHT || kind == WEIR_JOIN_FULL))
            print_pair(out, NULL, &m->sides[1].rows[i]);
    harness_sort_lines(out);
}

static int below(uint64_t *seed, size_t bound) { return (int)weir_random_below(seed, bound); }

static void send_some(harness *h, model *m, int watermark_ms, uint64_t *seed) {
    int side = below(seed, 2);
    table *t = &m->sides[side];
    bool is_timed = m->plan.method == WEIR_JOIN_INTERVAL || m->plan.method == WEIR_JOIN_TEMPORAL;
    weir_bytes line = {0};
    for (int i = below(seed, 12); i >= 0; i--) {
        if (line.size > 0) weir_bytes_printf(&line, "; ");
        if (m->plan.sides[side].retracts && t->count > 0 && below(seed, 5) < 2) {
            row *gone = &t->rows[below(seed, t->count)];
            weir_bytes_printf(&line, "-D ");
            print_row(&line, gone);
            *gone = t->rows[--t->count];
        } else {
            int ts = is_timed ? watermark_ms + 1 + below(seed, 20) : 0;
            t->rows[t->count] = (row){below(seed, 7) + NO_KEY, below(seed, 4), ts};
            print_row(&line, &t->rows[t->count++]);
        }
    }
    harness_step(h, ">%d %s", side, line.data);
    weir_bytes_free(&line);
}

static void check_against_loops(weir_join_plan plan, uint64_t seed) {
    static const bool null_safe[] = {true};
    if (below(&seed, 3) == 0) plan.null_safe = null_safe;
    model m = {plan, .has_condition = below(&seed, 2)};
    weir_graph *graph = join_graph(plan, m.has_condition);
    harness *h = harness_new(graph, (harness_mode)below(&seed, HARNESS_MODES));
    bool keeps_time = plan.method != WEIR_JOIN_REGULAR &&
                      (plan.kind == WEIR_JOIN_INNER || plan.kind == WEIR_JOIN_LEFT);
    if (keeps_time) harness_watch_time(h, 2);
    for (int step = 0, watermark_ms = 0; step < 24; step++) {
        send_some(h, &m, watermark_ms, &seed);
        if (plan.method == WEIR_JOIN_REGULAR || below(&seed, 2)) continue;
        watermark_ms += below(&seed, 15);
        harness_step(h, "%s %d", below(&seed, 2) ? "begin" : "watermark", watermark_ms);
    }
    harness_step(h, "end");
    weir_bytes expected = {0};
    join_by_loops(&m, &expected);
    assert_string_equal(harness_take_table(h), expected.data);
    if (plan.method == WEIR_JOIN_INTERVAL) assert_int_equal(harness_rows_held(h), 0);
    weir_bytes_free(&expected);
    harness_free(h);
    weir_graph_free(graph);
}

static void regular_joins_agree_with_loops(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < 96; seed++)
        check_against_loops(
            (weir_join_plan){.kind = (weir_join_kind)(seed % 6),
                             .sides = {{.retracts = seed / 6 % 2}, {.retracts = seed / 12 % 2}}},
            seed);
}

static void interval_joins_agree_with_loops(void **unused) {
    (void)unused;
    static const int64_t bounds[][2] = {{-10, 10}, {0, 0}, {5, 30}, {-30, -5}, {3, 2}};
    for (uint64_t seed = 0; seed < 40; seed++)
        check_against_loops((weir_join_plan){WEIR_JOIN_INTERVAL, (weir_join_kind)(seed % 4),
                                             .lower_ms = bounds[seed % 5][0],
                                             .upper_ms = bounds[seed % 5][1]},
                            seed);
}

static void temporal_joins_agree_with_loops(void **unused) {
    (void)unused;
    for (uint64_t seed = 0; seed < 24; seed++)
        check_against_loops(
            (weir_join_plan){.method = WEIR_JOIN_TEMPORAL, .kind = (weir_join_kind)(seed % 2)},
            seed);
}

static void push_copies(harness *h, uint32_t input, int first_v, int count) {
    weir_arena arena = {0};
    weir_bytes rows = {0};
    for (int i = 0; i < count; i++)
        weir_bytes_printf(&rows, "%s1, %d, 5", i > 0 ? "; " : "", first_v + i);
    weir_batch batch = rowtext_batch(&arena, rowtext_type(&arena, FIELDS), weir_bytes_text(&rows));
    harness_push(h, input, &batch);
    weir_bytes_free(&rows);
    weir_arena_free(&arena);
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++) count += *text == '\n';
    return count;
}

static void a_hot_key_resumes_within_a_row(void **unused) {
    (void)unused;
    static const struct {
        weir_join_plan plan;
        size_t row_count;
    } cases[] = {
        /* Left rows 0 to 2999 meet right rows 2500 to 2502 where they are less. */
        {{.kind = WEIR_JOIN_LEFT}, 2500 + 2501 + 2502 + 498},
        {{WEIR_JOIN_INTERVAL, WEIR_JOIN_FULL, .upper_ms = 1}, 2500 + 2501 + 2502 + 498},
        {{.kind = WEIR_JOIN_INNER}, 2500 + 2501 + 2502},
        {{.kind = WEIR_JOIN_RIGHT}, 2500 + 2501 + 2502},
        {{.kind = WEIR_JOIN_ANTI}, 498},
        {{.method = WEIR_JOIN_TEMPORAL}, 2502},
    };
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_graph *graph = join_graph(cases[i].plan, true);
        graph->settings.memory_bytes = 200 << 10; /* Its pages are evicted between calls. */
        harness *h = harness_new(graph, HARNESS_RESCALING);
        for (int first = 0; first < 3000; first += 1000) push_copies(h, 0, first, 1000);
        push_copies(h, 1, 2500, 3);
        harness_step(h, "end");
        assert_int_equal(count_lines(harness_take_table(h)), cases[i].row_count);
        harness_free(h);
        weir_graph_free(graph);
    }
}

static void an_interval_join_pads_when_no_partner_can_come(void **unused) {
    (void)unused;
    weir_join_plan plan = {WEIR_JOIN_INTERVAL, WEIR_JOIN_LEFT, .lower_ms = -10, .upper_ms = 0};
    harness_check(join_graph(plan, false), "> 1, 0, 100; 2, 0, 100\n"
                                           "watermark 109\n"
                                           ">1 1, 7, 110\n"
                                           "< 1, 0, 100, 1, 7, 110\n"
                                           "watermark 110\n"
                                           "< 2, 0, 100, NULL, NULL, NULL\n"
                                           "held 0\n"
                                           "> 1, 0, 100\n" /* Its partner has gone. */
                                           "late 1\n"
                                           "> 1, 0, 105\n"
                                           "late 2\n"
                                           "watermark 200\n"
                                           "held 0\n");
    plan.processing_time = true;
    harness_check(join_graph(plan, false), "> 1, 0, 0; 2, 0, 0\n"
                                           "clock 10\n"
                                           ">1 1, 7, 0\n"
                                           "< 1, 0, 0, 1, 7, 0\n"
                                           "clock 11\n"
                                           "< 2, 0, 0, NULL, NULL, NULL\n"
                                           "held 0\n");
}

static void a_temporal_join_sees_deletions_and_forgets_old_versions(void **unused) {
    (void)unused;
    weir_join_plan plan = {WEIR_JOIN_TEMPORAL, WEIR_JOIN_LEFT, .sides[1].retracts = true};
    harness_check(join_graph(plan, false), "> 1, 0, 5; 1, 0, 15; 1, 0, 25; 1, 0, 35\n"
                                           "watermark0 100\n"
                                           ">1 1, 7, 10; -U 1, 7, 10; +U 1, 8, 20; -D 1, 8, 30\n"
                                           "watermark1 25\n"
                                           "< 1, 0, 5, NULL, NULL, NULL; 1, 0, 15, 1, 7, 10\n"
                                           "< 1, 0, 25, 1, 8, 20\n"
                                           "> 1, 0, 22\n"
                                           "< 1, 0, 22, 1, 8, 20\n"
                                           "late 0\n"
                                           "> 1, 0, 12\n" /* Its version is forgotten. */
                                           "late 1\n"
                                           "watermark1 40\n"
                                           "< 1, 0, 35, NULL, NULL, NULL\n"
                                           "held 0\n"
                                           ">1 1, 9, 33\n"
                                           "late 2\n");
}

static void a_late_version_does_not_stand_in_for_a_forgotten_one(void **unused) {
    (void)unused;
    weir_join_plan plan = {WEIR_JOIN_TEMPORAL, WEIR_JOIN_INNER, .sides[1].retracts = true};
    harness_check(join_graph(plan, false), ">1 1, 7, 10; +U 1, 8, 20\nwatermark 25\n"
                                           ">1 +U 1, 6, 5\n"
                                           "> 1, 0, 12\nwatermark 26\nlate 2\n");
}

static void a_row_that_changes_still_finds_its_old_version(void **unused) {
    (void)unused;
    weir_join_plan plan = {WEIR_JOIN_TEMPORAL, .sides = {{.retracts = true}, {.retracts = true}}};
    harness_check(join_graph(plan, false), ">1 1, 7, 10; +U 1, 8, 20\n> 1, 0, 12\n"
                                           "watermark 25\n< 1, 0, 12, 1, 7, 10\n"
                                           "> -U 1, 0, 12; +U 1, 1, 12\n"
                                           "< -U 1, 0, 12, 1, 7, 10; +U 1, 1, 12, 1, 7, 10\n"
                                           "late 0\n");
}

static void a_lookup_sees_the_table_of_the_moment(void **unused) {
    (void)unused;
    weir_join_plan plan = {WEIR_JOIN_LOOKUP, WEIR_JOIN_LEFT, .sides[1].retracts = true};
    weir_graph *graph = join_graph(plan, false);
    harness *h = harness_new(graph, HARNESS_RESCALING);
    harness_run(h, "> 1, 0, 1\n"
                   "< 1, 0, 1, NULL, NULL, NULL\n"
                   ">1 1, 7, 0; -U 1, 7, 0; +U 1, 8, 0\n"
                   "> 1, 0, 2\n"
                   "< 1, 0, 2, 1, 8, 0\n"
                   "watermark0 50\n");
    assert_int_equal(harness_watermark(h), 50);
    assert_true(!graph->nodes.items[0]->read_first && graph->nodes.items[1]->read_first);
    harness_free(h);
    weir_graph_free(graph);
}

static void impossible_joins_are_refused(void **unused) {
    (void)unused;
    weir_error err;
    weir_graph *graph = weir_graph_new();
    weir_node *input = harness_input(graph, FIELDS), *node;
    weir_join_plan plan = {.method = WEIR_JOIN_TEMPORAL, .kind = WEIR_JOIN_FULL};
    assert_fails(weir_join_add(graph, input, input, &plan, &node, &err), WEIR_ERR_USAGE, "full");
    plan = (weir_join_plan){WEIR_JOIN_INTERVAL, .sides[1].retracts = true};
    assert_fails(weir_join_add(graph, input, input, &plan, &node, &err), WEIR_ERR_USAGE, "updates");
    weir_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outer_join_swaps_padding_for_partners),
        cmocka_unit_test(expired_rows_neither_join_nor_retract),
        cmocka_unit_test(regular_joins_agree_with_loops),
        cmocka_unit_test(interval_joins_agree_with_loops),
        cmocka_unit_test(temporal_joins_agree_with_loops),
        cmocka_unit_test(a_hot_key_resumes_within_a_row),
        cmocka_unit_test(an_interval_join_pads_when_no_partner_can_come),
        cmocka_unit_test(a_temporal_join_sees_deletions_and_forgets_old_versions),
        cmocka_unit_test(a_lookup_sees_the_table_of_the_moment),
        cmocka_unit_test(a_late_version_does_not_stand_in_for_a_forgotten_one),
        cmocka_unit_test(a_row_that_changes_still_finds_its_old_version),

        cmocka_unit_test(impossible_joins_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
