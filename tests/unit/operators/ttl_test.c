/* ttl_test.c: a TTL forgets idle keys, whole, and nothing else, in every operator that has one. */
#include "operators/changelog/changelog.h"
#include "operators/join/join.h"
#include "operators/over/over.h"
#include "operators/over/sorted.h"
#include "operators/rank/rank.h"
#include "runtime/base/hash.h"
#include "tests/support/calls.h"
#include "tests/support/harness.h"

#define FIELDS "k BIGINT, v BIGINT, ts TIMESTAMP(3)"

enum { TTL_MS = 1600, KEYS = 4, ROUNDS = 14, ROWS_MAX = 4 * KEYS * ROUNDS };

static const uint32_t column_k[] = {0};
static const weir_order highest_v[] = {{1, true, true}};

typedef struct subject subject;
struct subject {
    void (*add)(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms);
    int variant;
    bool retracts;
    const char *calls;
};

static weir_grouping grouping_of(weir_graph *graph, const weir_node *input, const subject *s) {
    weir_grouping grouping = calls_grouping(&graph->arena, input->row_type, "k", s->calls);
    grouping.retracts = s->retracts;
    return grouping;
}

static void add_group(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_error err;
    weir_group_plan plan = {grouping_of(graph, input, s), .ttl_ms = ttl_ms};
    assert_ok(weir_group_add(graph, input, &plan, &input, &err));
}

enum { IN_EVENT_TIME = 4, UNBOUNDED = 8 };

static void add_dedup(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_dedup_add(graph, input,
                   &(weir_dedup_plan){(weir_keep)(s->variant & ~IN_EVENT_TIME), column_k, 1,
                                      s->variant & IN_EVENT_TIME, 2, .ttl_ms = ttl_ms});
}

static void add_upsert(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    (void)s;
    weir_upsert_add(graph, input, &(weir_upsert_plan){column_k, 1, true, .ttl_ms = ttl_ms});
}

static void add_rank(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_rank_add(graph, input,
                  &(weir_rank_plan){column_k, 1, highest_v, 1, 1, 2, s->variant, s->retracts,
                                    .ttl_ms = ttl_ms});
}

static void add_over(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_error err;
    weir_over_plan plan = {.grouping = grouping_of(graph, input, s),
                           .time_column = 2,
                           .processing_time = !(s->variant & IN_EVENT_TIME),
                           .by_rows = true,
                           .unbounded = s->variant & UNBOUNDED,
                           .preceding = 5,
                           .ttl_ms = ttl_ms};
    assert_ok(weir_over_add(graph, input, &plan, &input, &err));
}

static void add_sorted(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_sorted_over_plan plan = {.grouping =
                                      calls_grouping(&graph->arena, input->row_type, "k", s->calls),
                                  .order = highest_v,
                                  .order_count = 1,
                                  .by_rows = true,
                                  .from = -2,
                                  .ttl_ms = ttl_ms,
                                  .state_name = "sorted"};
    weir_sorted_over_add(graph, input, &plan);
}

static void join_with(weir_graph *graph, weir_node *left, weir_node *right, weir_join_plan plan,
                      int64_t ttl_ms) {
    weir_error err;
    plan.key_count = 1;
    for (size_t i = 0; i < 2; i++)
        plan.sides[i] = (weir_join_side){column_k, plan.sides[i].retracts, ttl_ms, 2};
    assert_ok(weir_join_add(graph, left, right, &plan, &left, &err));
}

static void add_join(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_join_plan plan = {.kind = (weir_join_kind)s->variant,
                           .sides = {{.retracts = s->retracts}, {.retracts = s->retracts}}};
    join_with(graph, input, harness_input(graph, FIELDS), plan, ttl_ms);
}

/* Its table is the last row of each key, so a step with a TTL of its own comes before the join. */
static void add_lookup(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    weir_node *table =
        weir_dedup_add(graph, harness_input(graph, FIELDS),
                       &(weir_dedup_plan){WEIR_KEEP_LAST, column_k, 1, .ttl_ms = ttl_ms});
    weir_join_plan plan = {(weir_join_method)s->variant, .sides[1].retracts = true};
    join_with(graph, input, table, plan, ttl_ms);
}

static weir_graph *graph_of(subject s, int64_t ttl_ms) {
    weir_graph *graph = weir_graph_new();
    s.add(graph, harness_input(graph, FIELDS), &s, ttl_ms);
    return graph;
}

static void check(subject s, const char *script) { harness_check(graph_of(s, TTL_MS), script); }

static void a_row_that_waits_for_the_watermark_stays(void **unused) {
    (void)unused;
    check((subject){add_dedup, .variant = WEIR_KEEP_FIRST | IN_EVENT_TIME},
          "> 1, 5, 10\n"
          "clock 9000\n"
          "watermark 10\n< 1, 5, 10\n"
          "clock 10000\n> 1, 6, 20\nwatermark 20\n"
          "clock 20000\nheld 0\n");
    for (int frame = 0; frame <= UNBOUNDED; frame += UNBOUNDED)
        check((subject){add_over, frame | IN_EVENT_TIME, .calls = "SUM(DISTINCT v); MAX(v)"},
              "> 1, 5, 10; 1, 5, 20; 1, 2, 20\n"
              "watermark 10\n< 1, 5, 10, 5, 5\n"
              "clock 9000\n"
              "watermark 20\n< 1, 5, 20, 5, 5; 1, 2, 20, 7, 5\n"
              "clock 20000\nheld 0\n");
}

static void a_table_that_is_looked_up_stays(void **unused) {
    (void)unused;
    check((subject){add_lookup, .variant = WEIR_JOIN_LOOKUP},
          ">1 1, 10, 0; 3, 30, 0\n"
          "clock 9000\n"
          ">1 1, 11, 0\n"
          "> 1, 0, 0; 2, 0, 0; 3, 0, 0\n< 1, 0, 0, 1, 11, 0; 3, 0, 0, 3, 30, 0\n");
    check((subject){add_lookup, .variant = WEIR_JOIN_TEMPORAL},
          ">1 1, 10, 0\nwatermark 5\n> 1, 0, 7\n"
          "clock 9000\n"
          "watermark 7\n< 1, 0, 7, 1, 10, 0\n");
}

static void a_key_that_comes_back_has_none_of_its_old_parts(void **unused) {
    (void)unused;
    /* The second key starts a sweep just before the first expires, so none is due after it. */
    check((subject){add_group, .retracts = true, .calls = "COUNT(DISTINCT v); MIN(v)"},
          "> 2, 0, 0\n< 2, 1, 0\n"
          "clock 100\n> 1, 1, 0; 1, 5, 0\n< 1, 2, 1\n"
          "clock 1650\nclock 1700\n"
          "> 1, 5, 0; 1, 7, 0\n< 1, 2, 5\n"
          "> -D 1, 5, 0\n< -U 1, 2, 5; +U 1, 1, 7\n"
          "clock 9000\nheld 0\n");
}

static void a_forgotten_row_is_not_taken_from_later_ones(void **unused) {
    (void)unused;
    check((subject){add_group, .retracts = true, .calls = "COUNT(v); SUM(v)"},
          "> 1, 100, 0; 1, 200, 0\n< 1, 2, 300\n"
          "clock 2000\n"
          "> -U 1, 100, 0; +U 1, NULL, 0; 1, NULL, 0\n< 1, 0, NULL\n"
          "> -U 1, 200, 0; +U 1, 3, 0\n< -U 1, 0, NULL; +U 1, 1, 3\n"
          "> -D 1, 3, 0; -D 1, NULL, 0; -D 1, NULL, 0\n< -D 1, 1, 3\n"
          "held 0\n");
}

static void add_upserts_by_value(weir_graph *graph, weir_node *input, const subject *s,
                                 int64_t ttl_ms) {
    weir_error err;
    input = weir_normalize_add(graph, input, NULL,
                               &(weir_normalize_plan){column_k, 1, .ttl_ms = ttl_ms});
    weir_group_plan plan = {calls_grouping(&graph->arena, input->row_type, "v", s->calls),
                            .ttl_ms = ttl_ms};
    plan.grouping.retracts = true;
    assert_ok(weir_group_add(graph, input, &plan, &input, &err));
}

static void an_old_upsert_is_taken_out_of_a_busy_group(void **unused) {
    (void)unused;
    check((subject){add_upserts_by_value, .calls = "SUM(k)"},
          "> 1, 5, 0\n< 5, 1\n> 6, 5, 0\n< -U 5, 1; +U 5, 7\n"
          "clock 1000\n> 6, 5, 0\n< -U 5, 7; +U 5, 7\n"
          "clock 2000\n> -D 1, NULL, NULL\n< -U 5, 7; +U 5, 6\n");
}

/* `variant` is the step that reads the table. */
static void add_after_table(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    static const uint32_t column_v[] = {1};
    input =
        weir_normalize_add(graph, input, NULL, &(weir_normalize_plan){column_k, .key_count = 1});
    if (s->variant == 0)
        weir_rank_add(
            graph, input,
            &(weir_rank_plan){NULL, 0, highest_v, 1, 1, 1, .retracts = true, .ttl_ms = ttl_ms});
    else if (s->variant == 1)
        weir_upsert_add(graph, input, &(weir_upsert_plan){column_v, 1, true, .ttl_ms = ttl_ms});
    else if (s->variant == 2)
        weir_remember_add(graph, input,
                          &(weir_remember_plan){column_k, column_v, 1, 1, 3, .ttl_ms = ttl_ms});
    else
        join_with(graph, input, harness_input(graph, FIELDS),
                  (weir_join_plan){.sides[0].retracts = true}, ttl_ms);
}

static void add_join_of_changelog(weir_graph *graph, weir_node *input, const subject *s,
                                  int64_t ttl_ms) {
    input->traits.retracts = true;
    add_join(graph, input, s, ttl_ms);
}

static void what_is_computed_from_a_changing_table_lasts_until_its_delete(void **unused) {
    (void)unused;
    check((subject){add_join_of_changelog, WEIR_JOIN_LEFT, .retracts = true},
          "> 1, 5, 0\n< 1, 5, 0, NULL, NULL, NULL\nclock 9000\n"
          "> -D 1, 5, 0\n< -D 1, 5, 0, NULL, NULL, NULL\n");
    check((subject){add_upserts_by_value, .calls = "COUNT()"},
          "> 1, 5, 0\n< 5, 1\nclock 9000\n"
          "> 3, 5, 0\n< -U 5, 1; +U 5, 2\nclock 19000\n"
          "> -D 1, NULL, NULL\n< -U 5, 2; +U 5, 1\nclock 29000\n"
          "> -D 3, NULL, NULL\n< -D 5, 1\nheld 0\n");
    check((subject){add_after_table, .variant = 0}, "> 1, 6, 0\n< 1, 6, 0\n> 2, 5, 0\nclock 9000\n"
                                                    "> -D 1, NULL, NULL\n< -D 1, 6, 0; 2, 5, 0\n");
    check((subject){add_after_table, .variant = 1},
          "> 1, 5, 0\n< 1, 5, 0\n> 2, 5, 0\n< +U 2, 5, 0\nclock 9000\n"
          "> -D 2, NULL, NULL\n< +U 1, 5, 0\n");
    check((subject){add_after_table, .variant = 2},
          "> 1, 5, 0\n< 1, 5, 0\nclock 9000\n> -D 1, NULL, NULL\n< -D 1, 5, 0\n");
    /* The side whose rows only come still expires. */
    check((subject){add_after_table, .variant = 3},
          "> 1, 5, 0\n>1 1, 7, 0\n< 1, 5, 0, 1, 7, 0\nclock 9000\n"
          ">1 1, 8, 0\n< 1, 5, 0, 1, 8, 0\n"
          "> -D 1, NULL, NULL\n< -D 1, 5, 0, 1, 8, 0\n");
}

/* Ranks the rows of each `k`, and then remembers or joins them by `v`. */
static void add_after_rank(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    static const uint32_t column_v[] = {1}, column_ts[] = {2};
    input = weir_rank_add(graph, input,
                          &(weir_rank_plan){column_k, 1, highest_v, 1, 1, 1, .ttl_ms = ttl_ms});
    weir_rank_repeat_rows(graph, input);
    if (s->variant == 0) {
        weir_remember_add(graph, input,
                          &(weir_remember_plan){column_v, column_ts, 1, 1, 3, .ttl_ms = ttl_ms});
        return;
    }
    weir_error err;
    weir_join_plan plan = {.key_count = 1,
                           .sides = {{column_v, true, ttl_ms}, {column_k, false, ttl_ms}}};
    assert_ok(weir_join_add(graph, input, harness_input(graph, FIELDS), &plan, &input, &err));
}

static void a_busy_ranking_keeps_its_rows_in_later_steps(void **unused) {
    (void)unused;
    for (int joins = 0; joins <= 1; joins++) {
        weir_graph *graph = graph_of((subject){add_after_rank, .variant = joins}, TTL_MS);
        harness *h = harness_new(graph, HARNESS_RESTORING);
        harness_step(h, "> 1, 5, 0");
        if (joins) harness_step(h, ">1 5, 0, 0");
        for (int now_ms = TTL_MS / 2; now_ms < 4 * TTL_MS; now_ms += TTL_MS / 2) {
            harness_step(h, "clock %d", now_ms);
            harness_step(h, "> 1, 4, 0");
        }
        harness_step(h, "> 1, 6, 0");
        assert_string_equal(harness_take_table(h), joins ? "" : "1, 6, 0\n");
        harness_step(h, "clock %d", 10 * TTL_MS);
        assert_int_equal(harness_rows_held(h), 0);
        harness_free(h);
        weir_graph_free(graph);
    }
}

static void the_delete_of_a_forgotten_row_reaches_the_sink(void **unused) {
    (void)unused;
    check((subject){.add = add_upsert}, "> 1, 5, 0; 2, 6, 0; 3, 7, 0\n< 1, 5, 0; 2, 6, 0; 3, 7, 0\n"
                                        "clock 2000\n"
                                        "> -D 1, 5, 0\n< -D 1, 5, 0\n"
                                        "> -U 2, 6, 0; +U 2, 8, 0\n< +U 2, 8, 0\n"
                                        "> 3, 9, 0\n< 3, 9, 0\n"
                                        "> -D 3, 7, 0\n");
}

enum { BEFORE_OVER = 2 };

/* Groups by `k`, and then joins, ranks or counts the groups. */
static void add_after_group(weir_graph *graph, weir_node *input, const subject *s, int64_t ttl_ms) {
    add_group(graph, input, s, ttl_ms);
    weir_node *groups = graph->nodes.items[graph->nodes.count - 1];
    if (s->variant == BEFORE_OVER)
        weir_sorted_over_add(
            graph, groups,
            &(weir_sorted_over_plan){
                .grouping = calls_grouping(&graph->arena, groups->row_type, "", "COUNT()"),
                .order = highest_v,
                .order_count = 1,
                .by_rows = true,
                .from = -2,
                .ttl_ms = ttl_ms,
                .state_name = "sorted"});
    else if (s->variant)
        join_with(graph, groups, harness_input(graph, FIELDS),
                  (weir_join_plan){.sides[0].retracts = true}, ttl_ms);
    else
        weir_rank_add(
            graph, groups,
            &(weir_rank_plan){NULL, 0, highest_v, 1, 1, 3, .retracts = true, .ttl_ms = ttl_ms});
}

static void a_key_that_starts_afresh_replaces_its_row_downstream(void **unused) {
    (void)unused;
    check((subject){add_after_group, false, true, "SUM(v)"},
          "> 1, 9, 0\n< 1, 9\n"
          "clock 1000\n> 2, 5, 0\n< 2, 5\n"
          "clock 2000\n> 1, 3, 0\n< -D 1, 9; 1, 3\n"
          "clock 9000\nheld 0\n");
    check((subject){add_after_group, BEFORE_OVER, true, "SUM(v)"},
          "> 1, 9, 0\n< 1, 9, 1\n"
          "clock 1000\n> 2, 10, 0\n< 2, 10, 1; -U 1, 9, 1; +U 1, 9, 2\n"
          "clock 2000\n> 1, 3, 0\n< -D 1, 9, 2; 1, 3, 2\n"
          "clock 9000\nheld 0\n");
    check((subject){add_after_group, true, true, "SUM(v)"},
          "> 1, 9, 0\n"
          "clock 1000\n>1 1, 5, 0\n< 1, 9, 1, 5, 0\n"
          "clock 2000\n> 1, 3, 0\n< -D 1, 9, 1, 5, 0; 1, 3, 1, 5, 0\n"
          ">1 1, 6, 0\n< 1, 3, 1, 6, 0\n"
          "clock 9000\nheld 0\n");
}

static void a_row_that_loses_to_the_last_is_seen_downstream(void **unused) {
    (void)unused;
    check((subject){add_dedup, .variant = WEIR_KEEP_LAST | IN_EVENT_TIME},
          "> 1, 5, 20\n< 1, 5, 20\n"
          "> 1, 6, 10\n< -U 1, 5, 20; +U 1, 5, 20\n");
}

static void push_every_key(harness *h, uint32_t input, int key_count, int value) {
    weir_bytes rows = {0};
    for (int key = 0; key < key_count; key++)
        weir_bytes_printf(&rows, "%s%d, %d, 0", key > 0 ? "; " : "", key, value);
    harness_step(h, ">%u %.*s", input, WEIR_TEXT_ARGS(weir_bytes_text(&rows)));
    weir_bytes_free(&rows);
}

/* Each batch of groups has more partners than the join emits in one call. */
static void rows_are_replaced_once_in_a_batch_that_is_resumed(void **unused) {
    (void)unused;
    enum { COUNT = 600, PARTNERS = 5 };
    weir_graph *graph = graph_of((subject){add_after_group, true, true, "SUM(v)"}, TTL_MS);
    harness *h = harness_new(graph, HARNESS_RESTORING);
    weir_bytes expected = {0};
    for (int round = 1; round <= PARTNERS; round++) {
        push_every_key(h, 1, COUNT, round);
        if (round % 2) push_every_key(h, 0, COUNT, 10 * round);
        harness_step(h, "clock %d", round * (TTL_MS - 100));
        for (int key = 0; key < COUNT; key++)
            weir_bytes_printf(&expected, "%d, %d, %d, %d, 0\n", key, 10 * PARTNERS, key, round);
    }
    harness_sort_lines(&expected);
    assert_true(weir_text_equal(weir_text_of(harness_take_table(h)), weir_bytes_text(&expected)));
    weir_bytes_free(&expected);
    harness_free(h);
    weir_graph_free(graph);
}

static void time_counts_across_a_stop_but_not_during_it(void **unused) {
    (void)unused;
    check((subject){add_dedup, .variant = WEIR_KEEP_FIRST},
          "> 1, 0, 0; 2, 0, 0\n< 1, 0, 0; 2, 0, 0\n"
          "clock 1000\ndown 50000\n"
          "> 1, 1, 0\n"
          "clock 50600\n"
          "> 1, 2, 0; 2, 2, 0\n< 2, 2, 0\n");
}

/* The model */

typedef struct {
    int key, value, time_ms;
} row;

typedef struct {
    row rows[ROWS_MAX];
    size_t count;
} table;

/* Few values, so that most rows are repeats, or lose to earlier ones. */
static void see_key(harness *h, const subject *s, uint32_t input, table *live, row next,
                    uint64_t *seed) {
    size_t at = live->count > 0 ? weir_random_below(seed, live->count) : 0;
    if (s->retracts && at < live->count && weir_random_below(seed, 3) == 0) {
        row old = live->rows[at];
        live->rows[at] = live->rows[--live->count];
        harness_step(h, ">%u -D %d, %d, %d", input, old.key, old.value, old.time_ms);
    }
    live->rows[live->count++] = next;
    harness_step(h, ">%u %d, %d, %d", input, next.key, next.value, next.time_ms);
}

/* Every key is seen in every round, and the rounds are just under a TTL apart. */
static char *result_of(subject s, int64_t ttl_ms, uint64_t seed) {
    weir_graph *graph = graph_of(s, ttl_ms);
    bool spills = ttl_ms > 0 && seed == 1 && s.retracts;
    if (spills) graph->settings.memory_bytes = 1024;
    harness *h = harness_new(graph, HARNESS_STRAIGHT);
    table live[2] = {0};
    long long now_ms = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        for (int key = 0; key < KEYS; key++) {
            uint32_t input = s.add == add_join && (round / 4 + key) % 2;
            row next = {key, (int)weir_random_below(&seed, 4),
                        round * 10 + (int)weir_random_below(&seed, 30)};
            see_key(h, &s, input, &live[input], next, &seed);
        }
        if (round % 5 == 0) harness_step(h, "watermark %d", round * 10);
        harness_step(h, "clock %lld", now_ms += TTL_MS - 1);
        uint64_t dice = weir_random_below(&seed, 6);
        if (dice == 0) harness_step(h, "down %lld", now_ms += 10 * TTL_MS);
        if (dice == 1) harness_restore(h, 1 + (uint32_t)weir_random_below(&seed, 3));
    }
    harness_step(h, "watermark 9999");
    char *result = strdup(s.add == add_upsert ? harness_take(h, true) : harness_take_table(h));
    for (int i = 0; i < 6; i++) harness_step(h, "clock %lld", now_ms += TTL_MS / 2);
    /* What the disk holds is only estimated, until a snapshot has closed it. */
    for (int i = 0; spills && i < 2; i++) harness_restore(h, 1);
    if (ttl_ms > 0) assert_int_equal(harness_rows_held(h), 0);
    harness_free(h);
    weir_graph_free(graph);
    return result;
}

static void keys_that_keep_being_seen_give_the_results_of_no_ttl(void **unused) {
    (void)unused;
    static const char calls[] = "COUNT(); SUM(DISTINCT v); MIN(v); MAX(ts); COLLECT(v)";
    static const subject subjects[] = {
        {add_group, .calls = calls},
        {add_group, .retracts = true, .calls = calls},
        {add_dedup, .variant = WEIR_KEEP_FIRST},
        {add_dedup, .variant = WEIR_KEEP_FIRST | IN_EVENT_TIME},
        {add_dedup, .variant = WEIR_KEEP_LAST},
        {add_dedup, .variant = WEIR_KEEP_LAST | IN_EVENT_TIME},
        {add_upsert, .retracts = true},
        {add_rank, .variant = false},
        {add_rank, .variant = true},
        {add_rank, true, .retracts = true},
        {add_over, .calls = calls},
        {add_over, UNBOUNDED, .calls = calls},
        {add_over, IN_EVENT_TIME, .calls = calls},
        {add_over, IN_EVENT_TIME | UNBOUNDED, .calls = calls},
        {add_sorted, .retracts = true, .calls = "SUM(v)"},
        {add_join, .variant = WEIR_JOIN_INNER},
        {add_join, .variant = WEIR_JOIN_LEFT},
        {add_join, WEIR_JOIN_FULL, .retracts = true},
        {add_join, WEIR_JOIN_SEMI, .retracts = true},
        {add_join, .variant = WEIR_JOIN_ANTI},
    };
    for (size_t i = 0; i < WEIR_COUNT(subjects); i++)
        for (uint64_t seed = 1; seed <= 4; seed++) {
            char *expected = result_of(subjects[i], 0, seed);
            char *found = result_of(subjects[i], TTL_MS, seed);
            if (strcmp(found, expected) != 0)
                fail_msg("subject %zu, seed %d gave\n%sand not\n%s", i, (int)seed, found, expected);
            free(expected);
            free(found);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_that_waits_for_the_watermark_stays),
        cmocka_unit_test(a_table_that_is_looked_up_stays),
        cmocka_unit_test(a_key_that_comes_back_has_none_of_its_old_parts),
        cmocka_unit_test(a_forgotten_row_is_not_taken_from_later_ones),
        cmocka_unit_test(an_old_upsert_is_taken_out_of_a_busy_group),
        cmocka_unit_test(what_is_computed_from_a_changing_table_lasts_until_its_delete),
        cmocka_unit_test(a_busy_ranking_keeps_its_rows_in_later_steps),
        cmocka_unit_test(the_delete_of_a_forgotten_row_reaches_the_sink),
        cmocka_unit_test(a_key_that_starts_afresh_replaces_its_row_downstream),
        cmocka_unit_test(a_row_that_loses_to_the_last_is_seen_downstream),
        cmocka_unit_test(rows_are_replaced_once_in_a_batch_that_is_resumed),
        cmocka_unit_test(time_counts_across_a_stop_but_not_during_it),
        cmocka_unit_test(keys_that_keep_being_seen_give_the_results_of_no_ttl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
