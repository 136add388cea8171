/* saved_test.c: the script that a job saves and shows has no secret, and runs again with those
 * that a later script has for the same servers. */
#include "sql/saved/saved.h"

#include "tests/support/check.h"

static weir_arena arena;

static int free_arena(void **state) {
    (void)state;
    weir_arena_free(&arena);
    return 0;
}

static weir_graph *compile(const char *script) {
    weir_graph *graph = NULL;
    weir_error err;
    assert_ok(weir_sql_compile(weir_text_of(script), "job.sql", NULL, 0, &graph, &err));
    if (graph->script.size > 0) /* A bare SELECT saves none. */
        assert_null(memmem(graph->script.data, graph->script.size, "hunter", 6));
    return graph;
}

static void expect_shown(const char *script, const char *shown) {
    weir_graph *graph = compile(script);
    assert_string_equal(graph->redacted_sql, shown ? shown : script);
    weir_graph_free(graph);
}

static void keeps_the_layout_and_drops_comments(void **state) {
    (void)state;
    expect_shown("SET 'pipeline.name' = 'b';\n\nSELECT 1 AS `a``b`,\n\t'it''s',  4/2;", NULL);
    expect_shown("-- hunter2\nSELECT/* hunter2 */1, -- hunter2\n  2\r-\r-3", "SELECT 1,\n  2- -3");
    expect_shown("SELECT 'token' = 'http://a@b'", NULL);
}

static void hides_values_that_nothing_reads(void **state) {
    (void)state;
    expect_shown("CREATE TABLE t (a INT) WITH ('pin' = 'hunter2'); SELECT 1",
                 "CREATE TABLE t (a INT) WITH ('pin' = '***'); SELECT 1");
    expect_shown("SET env.pin = hunter2; SET pipeline.name = b; SELECT 1",
                 "SET env.pin = '***'; SET pipeline.name = b; SELECT 1");
    expect_shown("SET 'pin' = 'hunter2'; RESET 'pin'; ADD JAR 's3://me:hunter2@b/x'; SELECT 1",
                 "SET 'pin' = '***'; RESET 'pin'; ADD JAR '***'; SELECT 1");
}

static const char *table(const char *name, const char *options) {
    return weir_arena_format(&arena,
                             "CREATE TABLE %s (a INT) WITH ('connector' = 'kafka', 'topic' = '%s', "
                             "'scan.startup.mode' = 'earliest-offset', %s);",
                             name, name, options);
}

static const char *login(const char *server, const char *user, const char *password) {
    return weir_arena_format(
        &arena,
        "'format' = 'json', 'properties.bootstrap.servers' = '%s', 'properties.security.protocol' "
        "= 'SASL_PLAINTEXT', 'properties.sasl.mechanism' = 'PLAIN', 'properties.sasl.username' = "
        "'%s', 'properties.sasl.password' = '%s'",
        server, user, password);
}

static const char *job(const char *tables, const char *source) {
    return weir_arena_format(&arena,
                             "%s CREATE TABLE sink (a INT, n BIGINT) WITH ('connector' = 'print');"
                             "INSERT INTO sink SELECT a, COUNT(*) FROM %s GROUP BY a",
                             tables, source);
}

/* The value that the saved script's first table gets for `key`, or NULL if it is refused. */
static const char *reloaded(weir_text saved, const char *present_script, const char *key) {
    weir_graph *present = compile(present_script), *earlier = NULL;
    weir_error err;
    const char *value = NULL;
    if (present->load_script(present, saved, WEIR_SCRIPT_TO_RUN, &earlier, &err) == WEIR_OK) {
        sql_loader *loader = earlier->script_context;
        for (size_t i = 0; !value && i < loader->tables.count; i++)
            value = weir_options_take(&loader->tables.items[i].options, key);
        value = weir_arena_string(&arena, weir_text_of(value));
        assert_null(memmem(earlier->script.data, earlier->script.size, "hunter", 6));
    } else {
        assert_non_null(strstr(err.message, "for the servers of table \"old\""));
    }
    weir_graph_free(earlier);
    weir_graph_free(present);
    return value;
}

static weir_text saved_script(const char *script) {
    weir_graph *graph = compile(script);
    weir_text saved = {weir_arena_string(&arena, graph->script), graph->script.size};
    weir_graph_free(graph);
    return saved;
}

static void check_kafka_logins(weir_text saved) {
    const char *key = "properties.sasl.password";
    const char *same = table("same", login("a:1", "ada", "hunter3"));
    const char *moved = table("old", login("b:1", "ada", "hunter4"));
    const char *other_user = table("old", login("a:1", "bob", "hunter5"));
    assert_string_equal(reloaded(saved, job(same, "same"), key), "hunter3");
    assert_null(reloaded(saved, job(moved, "old"), key));
    assert_null(reloaded(saved, job(other_user, "old"), key));
    /* A table that is only defined will do. */
    const char *both = weir_arena_format(&arena, "%s%s", moved, same);
    assert_string_equal(reloaded(saved, job(both, "old"), key), "hunter3");
}

static void takes_a_secret_only_from_a_table_for_its_server(void **state) {
    (void)state;
    check_kafka_logins(saved_script(job(table("old", login("a:1", "ada", "hunter2")), "old")));
}

static void does_so_for_a_plan_of_format_1(void **state) {
    (void)state;
    const char *script = job(table("old", login("a:1", "ada", "hunter2")), "old");
    const char *secret = strstr(script, "'hunter2'");
    weir_bytes plan = {0};
    weir_bytes_put_u8(&plan, 1);
    weir_bytes_put_varint(&plan, 0);
    weir_bytes_put_text(&plan, (weir_text){script, (size_t)(secret - script)});
    weir_bytes_put_string(&plan, "old");
    weir_bytes_put_string(&plan, "properties.sasl.password");
    weir_bytes_put_string(&plan, secret + strlen("'hunter2'"));
    check_kafka_logins(weir_bytes_text(&plan));
    weir_bytes_free(&plan);
}

static const char *avro_job(const char *name, const char *prefix, const char *url,
                            const char *token) {
    const char *options =
        weir_arena_format(&arena,
                          "'properties.bootstrap.servers' = '%s:1', '%sformat' = 'avro-confluent', "
                          "'%savro-confluent.url' = '%s'",
                          name, prefix, prefix, url);
    if (token)
        options = weir_arena_format(&arena,
                                    "%s, '%savro-confluent.bearer-auth.token' = '%s', "
                                    "'%savro-confluent.bearer-auth.credentials-source' = "
                                    "'STATIC_TOKEN'",
                                    options, prefix, token, prefix);
    return job(table(name, options), name);
}

static void a_registry_is_a_server_of_its_own(void **state) {
    (void)state;
    const char *key = "avro-confluent.bearer-auth.token";
    weir_text saved = saved_script(avro_job("old", "", "http://r", "hunter2"));
    assert_string_equal(reloaded(saved, avro_job("young", "value.", "http://r", "hunter3"), key),
                        "hunter3");
    assert_null(reloaded(saved, avro_job("old", "", "http://s", "hunter3"), key));

    key = "avro-confluent.url";
    saved = saved_script(avro_job("old", "", "http://me:hunter2@r", NULL));
    assert_string_equal(reloaded(saved, avro_job("young", "", "http://me:hunter3@r", NULL), key),
                        "http://me:hunter3@r");
    assert_null(reloaded(saved, avro_job("old", "", "http://me:hunter2@s", NULL), key));
}

static void is_inspected_without_any_secret(void **state) {
    (void)state;
    weir_graph *original = compile(job(table("old", login("a:1", "ada", "hunter2")), "old"));
    weir_graph *reader = compile("SELECT 1"), *seen = NULL;
    weir_error err;
    assert_ok(reader->load_script(reader, original->script, WEIR_SCRIPT_TO_INSPECT, &seen, &err));
    assert_int_equal(seen->nodes.count, original->nodes.count);
    size_t view_count = 0;
    for (size_t i = 0; i < seen->nodes.count; i++) {
        if (seen->nodes.items[i]->views.count == 0) continue;
        view_count++;
        assert_string_equal(seen->nodes.items[i]->state_shape,
                            original->nodes.items[i]->state_shape);
    }
    assert_int_equal(view_count, 1);
    weir_graph_free(seen);
    weir_graph_free(reader);
    weir_graph_free(original);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_the_layout_and_drops_comments),
        cmocka_unit_test(hides_values_that_nothing_reads),
        cmocka_unit_test(takes_a_secret_only_from_a_table_for_its_server),
        cmocka_unit_test(does_so_for_a_plan_of_format_1),
        cmocka_unit_test(a_registry_is_a_server_of_its_own),
        cmocka_unit_test(is_inspected_without_any_secret)};
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
