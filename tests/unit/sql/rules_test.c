/* rules_test.c: each rewrite rule applies where it should, and `weir explain --logical` shows it.
 */
#include "sql/sql.h"
#include "tests/support/check.h"

#define TABLES                                                                                     \
    "CREATE TABLE a (k INT, v INT, t TIMESTAMP(3), WATERMARK FOR t AS t)"                          \
    "  WITH ('connector' = 'datagen');"                                                            \
    "CREATE TABLE c (k INT PRIMARY KEY NOT ENFORCED, v INT, t TIMESTAMP(3), WATERMARK FOR t AS t)" \
    "  WITH ('connector' = 'upsert-kafka', 'topic' = 'c', 'key.format' = 'json',"                  \
    "        'value.format' = 'json', 'properties.bootstrap.servers' = 'localhost:1');"            \
    "CREATE VIEW w AS SELECT * FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(t), INTERVAL '1' SECOND));"

static const char *explain(weir_arena *arena, const char *query) {
    weir_bytes text = {0};
    weir_graph *graph = NULL;
    weir_error err;
    weir_sql_source source = {.text = weir_text_of(weir_arena_format(arena, TABLES "%s;", query)),
                              .name = "job.sql"};
    assert_ok(weir_sql_compile_in(&(weir_sql_host){.logical_plan = &text}, &source, &graph, &err));
    const char *copy = weir_arena_string(arena, weir_bytes_text(&text));
    weir_bytes_free(&text);
    weir_graph_free(graph);
    return copy;
}

static void queries_set_off_their_rules(void **unused) {
    (void)unused;
    static const struct {
        const char *query, *rules;
    } cases[] = {
        {"SELECT * FROM (SELECT k FROM a WHERE v > 0) WHERE k > 0", ""},
        {"SELECT * FROM a, a b WHERE a.k = b.k AND a.v > 0",
         " push_filter_into_join push_condition_into_inputs extract_join_keys"},
        {"SELECT * FROM (SELECT b.v FROM a LEFT JOIN a b ON TRUE WHERE b.k > 0) WHERE v > 0",
         " push_filter_through_project merge_filters"},
        {"SELECT * FROM a JOIN a b ON a.t = b.t", " join_by_interval"},
        {"SELECT * FROM a JOIN a b ON a.t < b.t", ""},
        {"SELECT * FROM w JOIN w x ON w.window_start = x.window_start AND w.window_end = "
         "x.window_end",
         " join_by_window"},
        {"SELECT * FROM a JOIN c FOR SYSTEM_TIME AS OF a.t ON a.k = c.k",
         " read_versions_as_upserts extract_join_keys"},
        {"SELECT * FROM a JOIN c FOR SYSTEM_TIME AS OF a.t ON a.k = c.k WHERE 1 = 0",
         " read_versions_as_upserts extract_join_keys"},
        {"SELECT SUM(v) FROM w GROUP BY window_start, window_end",
         " group_by_window assign_windows_in_aggregate"},
        {"SELECT MAX(window_end) FROM w GROUP BY window_start, window_end", " group_by_window"},
        {"SELECT SUM(v) FROM w GROUP BY window_start", ""},
        {"SELECT * FROM a QUALIFY ROW_NUMBER() OVER (ORDER BY t) = 1",
         " row_number_to_rank rank_to_deduplication"},
        {"SELECT * FROM a QUALIFY ROW_NUMBER() OVER (ORDER BY t) > 1", ""},
        {"SELECT * FROM w QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER "
         "BY v) < 3",
         " row_number_to_rank rank_by_window"},
        {"SELECT * FROM a ORDER BY v LIMIT 3", " limit_to_rank"},
        {"SELECT * FROM a ORDER BY v LIMIT 0", " empty_limit_to_filter"},
        {"SELECT * FROM a ORDER BY t", " sort_by_time_to_over"},
    };
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_arena arena = {0};
        const char *rules = "";
        for (const char *at = explain(&arena, cases[i].query); (at = strstr(at, "rule ")); at++)
            rules = weir_arena_format(&arena, "%s %.*s", rules, (int)strcspn(at + 5, "\n"), at + 5);
        if (strcmp(rules, cases[i].rules) != 0) fail_msg("%s set off:%s", cases[i].query, rules);
        weir_arena_free(&arena);
    }
}

static void a_rule_is_shown_before_and_after(void **unused) {
    (void)unused;
    weir_arena arena = {0};
    assert_string_equal(explain(&arena, "SELECT a.v + 1 AS n FROM a JOIN c ON a.v = c.k"),
                        "rule extract_join_keys\n"
                        "  before\n"
                        "    join: kind = inner; condition = v = k\n"
                        "      scan: table = a\n"
                        "      normalize: keys = k [retracts, key (k)]\n"
                        "        scan: table = c [upserts, key (k)]\n"
                        "  after\n"
                        "    join: left keys = v; right keys = k; kind = inner\n"
                        "      scan: table = a\n"
                        "      normalize: keys = k [retracts, key (k)]\n"
                        "        scan: table = c [upserts, key (k)]\n"
                        "\n"
                        "logical plan\n"
                        "  sink: table = SELECT\n"
                        "    project: values = v + 1 AS n [retracts]\n"
                        "      join: left keys = v; right keys = k; kind = inner [retracts]\n"
                        "        scan: table = a\n"
                        "        normalize: keys = k [retracts, key (k)]\n"
                        "          scan: table = c [upserts, key (k)]\n");
    weir_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(queries_set_off_their_rules),
                                       cmocka_unit_test(a_rule_is_shown_before_and_after)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
