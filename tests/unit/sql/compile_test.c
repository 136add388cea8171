/* compile_test.c: compiles the cases in tests/sql, and compares the plans or errors that result.
 *
 * A file starts with SQL that all of its cases share. A case is a line "=== title", more SQL, and
 * then lines that say what must come of it:
 *   ! text    Compiling fails, and the error holds the text.
 *   + text    Compiling succeeds, and the plan holds the text, after that of the last such line.
 *   - text    Neither holds the text. */
#include <stdio.h>

#include "runtime/base/hash.h"
#include "runtime/dataflow/graph/layout.h"
#include "sql/sql.h"
#include "tests/support/check.h"

static void describe_node(const weir_node *node, weir_bytes *out) {
    weir_bytes_printf(out, "%s:", node->label);
    for (size_t i = 0; i < node->inputs.count; i++)
        weir_bytes_printf(out, "%s",
                          node->inputs.items[i].exchange == WEIR_HASH ? " shuffled" : "");
    for (uint32_t i = 0; node->row_type && i < node->row_type->field_count; i++)
        weir_bytes_printf(out, "%s%s", i == 0 ? " gives " : ", ", node->row_type->fields[i].name);
    if (node->detail) weir_bytes_printf(out, "; as %s", node->detail);
    if (node->state_name) weir_bytes_printf(out, "; keeps %s", node->state_name);
    weir_bytes_printf(out, ".\n");
}

/* The script that a checkpoint would keep compiles to the same graph, and to the same views. */
static void check_saved_script(const weir_graph *graph) {
    weir_graph *again = NULL, *inspected = NULL;
    weir_error err;
    assert_ok(graph->load_script(graph, graph->script, WEIR_SCRIPT_TO_RUN, &again, &err));
    assert_int_equal(weir_graph_fingerprint(again), weir_graph_fingerprint(graph));
    assert_true(weir_text_equal(again->script, graph->script));
    assert_ok(graph->load_script(graph, graph->script, WEIR_SCRIPT_TO_INSPECT, &inspected, &err));
    for (size_t i = 0, k = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i]->views.count == 0) continue;
        while (k < inspected->nodes.count && inspected->nodes.items[k]->views.count == 0) k++;
        assert_true(k < inspected->nodes.count);
        assert_string_equal(inspected->nodes.items[k++]->state_shape,
                            graph->nodes.items[i]->state_shape);
    }
    weir_graph_free(inspected);
    weir_graph_free(again);
}

/* Writes the plan, or the error, as text. Returns whether the script compiled. */
static bool compile(weir_text script, weir_bytes *out) {
    weir_graph *graph = NULL;
    weir_error err = {0};
    weir_status status = weir_sql_compile(script, "job.sql", NULL, 0, &graph, &err);
    if (status != WEIR_OK) {
        char text[WEIR_ERROR_TEXT_SIZE];
        assert_int_equal(status, WEIR_ERR_USAGE);
        weir_bytes_printf(out, "%s\n", weir_error_text(&err, text));
        return false;
    }
    if (!graph->ephemeral) check_saved_script(graph);
    for (size_t i = 0; i < graph->notices.count; i++)
        weir_bytes_printf(out, "notice: %s\n", graph->notices.items[i]);
    for (size_t i = 0; i < graph->nodes.count; i++) describe_node(graph->nodes.items[i], out);
    weir_graph_free(graph);
    return true;
}

static bool is_expectation(const char *line) {
    return line[0] && strchr("!+-", line[0]) && line[1] == ' ';
}

static bool meets_expectations(char *const *lines, size_t count, bool compiled,
                               const char *result) {
    const char *rest = result;
    for (size_t i = 0; i < count; i++) {
        const char *wanted = lines[i] + 2,
                   *found = strstr(lines[i][0] == '+' ? rest : result, wanted);
        if (lines[i][0] == '-' ? found != NULL : !found || compiled != (lines[i][0] == '+')) {
            print_error("not met: %s\n", lines[i]);
            return false;
        }
        if (lines[i][0] == '+') rest = found + strlen(wanted);
    }
    return count > 0;
}

typedef struct {
    const char *title;
    weir_bytes script;
    size_t shared_bytes;
    WEIR_VEC(char *) expectations;
} test_case;

typedef WEIR_VEC(test_case) test_cases;

/* Cuts `text` into lines in place. The first case is the part that the others share. */
static void read_cases(char *text, test_cases *cases) {
    WEIR_VEC_PUSH(*cases, (test_case){.title = ""});
    for (char *line = NULL; (line = strsep(&text, "\n"));) {
        test_case *last = &cases->items[cases->count - 1];
        if (weir_starts_with(line, "=== ")) {
            test_case next = {.title = line + 4, .shared_bytes = cases->items[0].script.size};
            weir_bytes_append(&next.script, cases->items[0].script.data,
                              cases->items[0].script.size);
            WEIR_VEC_PUSH(*cases, next);
        } else if (is_expectation(line)) {
            WEIR_VEC_PUSH(last->expectations, line);
        } else {
            weir_bytes_printf(&last->script, "%s\n", line);
        }
    }
}

static void for_each_case(void (*visit)(const test_case *, void *), void *context) {
    weir_arena arena = {0};
    weir_names names = {0};
    weir_error err = {0};
    assert_ok(weir_folder_list(WEIR_TESTS_DIR "/sql", &arena, &names, &err));
    assert_true(names.count > 0);
    for (size_t i = 0; i < names.count; i++) {
        weir_bytes text = {0};
        test_cases cases = {0};
        assert_ok(
            weir_file_read(weir_arena_format(&arena, WEIR_TESTS_DIR "/sql/%s", names.items[i]), 0,
                           WEIR_SQL_BYTES_MAX, &text, &err));
        read_cases(weir_arena_string(&arena, weir_bytes_text(&text)), &cases);
        for (size_t k = 0; k < cases.count; k++) {
            if (k > 0) visit(&cases.items[k], context);
            weir_bytes_free(&cases.items[k].script);
            free(cases.items[k].expectations.items);
        }
        free(cases.items);
        weir_bytes_free(&text);
    }
    weir_arena_free(&arena);
}

static void check_case(const test_case *c, void *failures) {
    weir_bytes result = {0};
    bool compiled = compile(weir_bytes_text(&c->script), &result);
    if (!meets_expectations(c->expectations.items, c->expectations.count, compiled, result.data)) {
        fprintf(stderr, "in case \"%s\", which gave:\n%s\n", c->title, result.data);
        ++*(int *)failures;
    }
    weir_bytes_free(&result);
}

static void cases_give_their_plans_and_errors(void **state) {
    (void)state;
    int failures = 0;
    for_each_case(check_case, &failures);
    assert_int_equal(failures, 0);
}

static void a_comment_ends_at_any_line_ending(void **state) {
    (void)state;
    weir_bytes result = {0};
    assert_true(compile(weir_text_of("-- a\rSELECT 1 AS a -- b\r, 2 AS b"), &result));
    assert_non_null(strstr(result.data, "gives a, b"));
    weir_bytes_free(&result);
}

static void a_script_in_utf16_is_refused_and_not_shown(void **state) {
    (void)state;
    static const char script[] = "\xff\xfeQ\0Q\0";
    weir_bytes result = {0};
    assert_false(compile((weir_text){script, sizeof script - 1}, &result));
    assert_non_null(strstr(result.data, "iconv"));
    assert_null(strchr(result.data, 'Q'));
    weir_bytes_free(&result);
}

/* A run of words, with the spaces between them, chosen at random. */
static weir_text random_span(weir_text script, uint64_t *seed) {
    size_t from = weir_random_below(seed, script.size);
    while (from > 0 && !strchr(" \n(),", script.data[from - 1])) from--;
    size_t to = from + 1 + weir_random_below(seed, 12);
    for (to = WEIR_MIN(to, script.size); to < script.size; to++)
        if (strchr(" \n(),", script.data[to])) break;
    return (weir_text){script.data + from, to - from};
}

static void add_script(const test_case *c, void *corpus) {
    weir_bytes_append(corpus, c->script.data + c->shared_bytes, c->script.size - c->shared_bytes);
}

typedef struct {
    weir_bytes corpus;
    uint64_t seed;
    long rounds;
} mutator;

static void compile_mutants(const test_case *c, void *context) {
    mutator *m = context;
    weir_text own = {c->script.data + c->shared_bytes, c->script.size - c->shared_bytes};
    for (long round = 0; round < m->rounds; round++) {
        weir_text cut = random_span(own, &m->seed);
        weir_text graft = random_span(round % 2 ? own : weir_bytes_text(&m->corpus), &m->seed);
        if (round % 5 == 0) cut.size = 0;
        if (round % 7 == 0) graft.size = 0;
        weir_bytes mutant = {0}, result = {0};
        weir_bytes_append(&mutant, c->script.data, (size_t)(cut.data - c->script.data));
        weir_bytes_append(&mutant, graft.data, graft.size);
        weir_bytes_append(&mutant, cut.data + cut.size,
                          (size_t)(own.data + own.size - cut.data) - cut.size);
        if (!compile(weir_bytes_text(&mutant), &result))
            assert_non_null(strstr(result.data, "job.sql:"));
        weir_bytes_free(&mutant);
        weir_bytes_free(&result);
    }
}

/* WEIR_FUZZ_ROUNDS asks for a longer run. */
static void damaged_scripts_compile_or_get_a_placed_error(void **state) {
    (void)state;
    const char *rounds = getenv("WEIR_FUZZ_ROUNDS");
    mutator m = {.seed = 1, .rounds = rounds ? strtol(rounds, NULL, 10) : 40};
    for_each_case(add_script, &m.corpus);
    for_each_case(compile_mutants, &m);
    weir_bytes_free(&m.corpus);
}

static void scripts_past_a_limit_are_refused(void **state) {
    (void)state;
    /* Each piece is a format that may use its number, and the number before it. */
    static const struct {
        const char *start, *opening, *middle, *closing;
        int times;
        const char *words;
    } scripts[] = {
        {"SELECT ", "(", "1", ")", 100000, "nested more deeply"},
        {"SELECT ", "- ", "a", "", 100000, "nested more deeply"},
        {"SELECT ", "NOT ", "a", "", 100000, "nested more deeply"},
        {"SELECT 1", "+1", "", "", 100000, "nested more deeply"},
        {"SELECT a", ".b", "", "", 100000, "nested more deeply"},
        {"SELECT * FROM ", "(", "t", ")", 100000, "nested more deeply"},
        {"SELECT * FROM t", ", t", "", "", 100000, "nested more deeply"},
        {"SELECT 1", " UNION SELECT 1 EXCEPT SELECT 1", "", "", 50000, "nested more deeply"},
        {"SELECT CAST(1 AS ", "ARRAY<", "INT", ">", 100000, "nested more deeply"},
        {"SELECT ", "CASE ", "1", " WHEN 1, 2 THEN 3 END", 60, "more than 2000000 parts"},
        {"SELECT 1", ", 1", "", "", 100000, "more columns than the limit"},
        {"SELECT 1", "        ", "", "", 1000000, "larger than the limit"},
        {"WITH v0 AS (SELECT 1 a)", ", v%d AS (SELECT a FROM v%d)", " SELECT 1", "", 5000,
         "nested more deeply"},
        {"CREATE VIEW v0 AS SELECT 1 a;", "CREATE VIEW v%d AS SELECT a FROM v%d;", "", "", 5000,
         "nested more deeply"},
        {"SELECT 1 FROM (VALUES 1) t (a) GROUP BY CUBE (a", ", a", ")", "", 60, "grouping sets"},
    };
    for (size_t i = 0; i < WEIR_COUNT(scripts); i++) {
        weir_bytes script = {0}, result = {0};
        weir_bytes_printf(&script, "%s", scripts[i].start);
        for (int k = 1; k <= scripts[i].times; k++)
            weir_bytes_printf(&script, scripts[i].opening, k, k - 1);
        weir_bytes_printf(&script, "%s", scripts[i].middle);
        for (int k = 0; k < scripts[i].times; k++)
            weir_bytes_printf(&script, "%s", scripts[i].closing);
        assert_false(compile(weir_bytes_text(&script), &result));
        if (!strstr(result.data, scripts[i].words)) fail_msg("script %zu gave: %s", i, result.data);
        weir_bytes_free(&script);
        weir_bytes_free(&result);
    }
}

static void overrides_win_over_the_script(void **state) {
    (void)state;
    weir_text script =
        weir_text_of("SET 'parallelism.default' = '3'; SET 'pipeline.name' = 'a'; SELECT 1");
    weir_setting override = {.key = "parallelism.default", .value = "5"};
    weir_graph *graph = NULL;
    weir_error err = {0};
    assert_ok(weir_sql_compile(script, "job.sql", &override, 1, &graph, &err));
    assert_int_equal(graph->settings.parallelism, 5);
    assert_string_equal(graph->settings.name, "a");
    assert_true(graph->ephemeral);
    weir_graph_free(graph);

    override.value = "many";
    assert_fails(weir_sql_compile(script, "job.sql", &override, 1, &graph, &err), WEIR_ERR_USAGE,
                 "parallelism.default");
    assert_null(strstr(err.message, "job.sql"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cases_give_their_plans_and_errors),
        cmocka_unit_test(a_comment_ends_at_any_line_ending),
        cmocka_unit_test(a_script_in_utf16_is_refused_and_not_shown),
        cmocka_unit_test(damaged_scripts_compile_or_get_a_placed_error),
        cmocka_unit_test(scripts_past_a_limit_are_refused),
        cmocka_unit_test(overrides_win_over_the_script),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
