/* edit_test.c: plans the edits in tests/edits/cases.txt, and checks what becomes of each state.
 *
 * The file starts with SQL that all cases share. A case is a line "=== title", more SQL, and a line
 * "> outcome". The SQL has choices, as in {SUM|MIN|MAX}, and the job is the one that takes the
 * first of each. An edit takes another of any one choice, and must have the outcome: same       No
 * meaning changes. stateless  The output's meaning changes, and the new script has no state but its
 * tables'. Otherwise a meaning changes, and there is a word for each state of the new script, in
 * the order of its nodes: kept, rebuilt or impossible. Besides, the names that start with $ are
 * changed in every script, which must change no meaning. The digests of all scripts are pinned in
 * tests/edits/digests.txt. */
#include <inttypes.h>

#include "runtime/edit/edit.h"
#include "sql/sql.h"
#include "tests/support/check.h"

#define DIGESTS_PATH WEIR_TESTS_DIR "/edits/digests.txt"

typedef struct {
    weir_text title, sql, outcome;
} test_case;

typedef struct {
    weir_bytes file;
    weir_text shared;
    WEIR_VEC(test_case) cases;
} suite;

/* Takes the text before `mark` from the start of `rest`, and the mark too. Else takes all. */
static weir_text take_until(weir_text *rest, const char *mark) {
    const char *found = memmem(rest->data, rest->size, mark, strlen(mark));
    weir_text taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    size_t skipped = taken.size + (found ? strlen(mark) : 0);
    *rest = (weir_text){rest->data + skipped, rest->size - skipped};
    return taken;
}

static int read_suite(void **state) {
    suite *s = *state = weir_calloc(1, sizeof *s);
    weir_error err;
    assert_ok(weir_file_read(WEIR_TESTS_DIR "/edits/cases.txt", 0, 1 << 20, &s->file, &err));
    weir_text rest = weir_bytes_text(&s->file);
    s->shared = take_until(&rest, "\n=== ");
    while (rest.size > 0) {
        weir_text body = take_until(&rest, "\n=== ");
        test_case next = {.title = take_until(&body, "\n")};
        next.sql = take_until(&body, "\n> ");
        next.outcome = take_until(&body, "\n");
        WEIR_VEC_PUSH(s->cases, next);
    }
    return 0;
}

static int free_suite(void **state) {
    suite *s = *state;
    weir_bytes_free(&s->file);
    free(s->cases.items);
    free(s);
    return 0;
}

static void put_renamed(weir_bytes *script, weir_text sql, const char *prefix) {
    for (size_t i = 0; i < sql.size; i++)
        if (sql.data[i] == '$' && sql.data[i - 1] != '\'')
            weir_bytes_printf(script, "%s", prefix);
        else
            weir_bytes_printf(script, "%c", sql.data[i]);
}

/* Version 0 is the job, and the others are its edits. Returns false after the last. */
static bool write_script(const suite *s, const test_case *c, size_t version, const char *prefix,
                         weir_bytes *script) {
    weir_bytes sql = {0};
    weir_bytes_printf(&sql, "%.*s\n", WEIR_TEXT_ARGS(s->shared));
    size_t edits = 0;
    for (weir_text rest = c->sql; rest.size > 0;) {
        weir_text fixed = take_until(&rest, "{"), choice = take_until(&rest, "}");
        bool has_more = memchr(choice.data, '|', choice.size) != NULL;
        weir_text chosen = take_until(&choice, "|");
        while (has_more) {
            has_more = memchr(choice.data, '|', choice.size) != NULL;
            weir_text other = take_until(&choice, "|");
            if (++edits == version) chosen = other;
        }
        weir_bytes_printf(&sql, "%.*s%.*s", WEIR_TEXT_ARGS(fixed), WEIR_TEXT_ARGS(chosen));
    }
    put_renamed(script, weir_bytes_text(&sql), prefix);
    weir_bytes_free(&sql);
    return version <= edits;
}

/* NULL if the case has no such version. */
static weir_graph *compile(const suite *s, const test_case *c, size_t version, const char *prefix) {
    weir_bytes script = {0};
    weir_graph *graph = NULL;
    weir_error err = {0};
    if (write_script(s, c, version, prefix, &script) &&
        weir_sql_compile(weir_bytes_text(&script), "job.sql", NULL, 0, &graph, &err) != WEIR_OK)
        fail_msg("%.*s, version %zu: %s", WEIR_TEXT_ARGS(c->title), version, err.message);
    weir_bytes_free(&script);
    return graph;
}

/* What a new job's first checkpoint says of it. */
static weir_description describe(weir_arena *arena, const weir_graph *graph) {
    return weir_mapping_make(arena, graph, &(weir_description){0}, false).described;
}

static const char *fate_of(const weir_edit *edit, const weir_node *node) {
    for (size_t i = 0; i < edit->obstacles.count; i++)
        if (edit->obstacles.items[i].node == node) return "impossible";
    return edit->rebuilt[node->id] ? "rebuilt" : "kept";
}

static const char *outcome_of(weir_arena *arena, const weir_graph *job, const weir_graph *edited) {
    weir_manifest checkpoint = {.description = describe(arena, job)};
    weir_edit edit = {edited, &checkpoint, &checkpoint, .arena = arena};
    weir_edit_plan(&edit);
    const char *outcome = NULL;
    bool changes = weir_edit_changes_meaning(&edit);
    for (size_t id = 0; id < edited->nodes.count; id++) {
        const weir_node *node = edited->nodes.items[id];
        if (!weir_node_is_stateful(node)) continue;
        const char *fate = fate_of(&edit, node);
        outcome = outcome ? weir_arena_format(arena, "%s %s", outcome, fate) : fate;
        changes |= strcmp(fate, "kept") != 0;
    }
    weir_edit_free(&edit);
    return !changes ? "same" : outcome ? outcome : "stateless";
}

static void each_edit_has_its_outcome(void **state) {
    const suite *s = *state;
    size_t failures = 0;
    for (size_t i = 0; i < s->cases.count; i++) {
        const test_case *c = &s->cases.items[i];
        weir_arena arena = {0};
        weir_graph *job = compile(s, c, 0, ""), *edited = NULL;
        size_t version = 1;
        for (; (edited = compile(s, c, version, "")); version++) {
            const char *outcome = outcome_of(&arena, job, edited);
            if (!weir_text_equal(weir_text_of(outcome), c->outcome)) {
                print_error("%.*s, version %zu: %s\n", WEIR_TEXT_ARGS(c->title), version, outcome);
                failures++;
            }
            weir_graph_free(edited);
        }
        assert_true(version > 1);
        weir_graph_free(job);
        weir_arena_free(&arena);
    }
    assert_int_equal(failures, 0);
}

static void renaming_changes_no_meaning(void **state) {
    const suite *s = *state;
    for (size_t i = 0; i < s->cases.count; i++) {
        const test_case *c = &s->cases.items[i];
        weir_graph *job = NULL;
        for (size_t version = 0; (job = compile(s, c, version, "")); version++) {
            weir_graph *renamed = compile(s, c, version, "renamed_");
            const char *outcome = outcome_of(&job->arena, job, renamed);
            if (strcmp(outcome, "same") != 0)
                fail_msg("%.*s, version %zu: %s", WEIR_TEXT_ARGS(c->title), version, outcome);
            weir_graph_free(renamed);
            weir_graph_free(job);
        }
    }
}

/* A sum, since the order of the states and of the outputs is not part of any meaning. */
static uint64_t sum_of_digests(weir_graph *graph) {
    weir_description described = describe(&graph->arena, graph);
    uint64_t sum = 0;
    for (size_t i = 0; i < described.states.count; i++) {
        const weir_state_entry *entry = &described.states.items[i];
        sum += entry->lineage.meaning + entry->layout + entry->source.decoding;
        for (size_t k = 0; k < entry->members.count; k++) sum += entry->members.items[k].meaning;
    }
    for (size_t i = 0; i < described.outputs.count; i++) {
        const weir_output_entry *entry = &described.outputs.items[i];
        sum += entry->lineage.meaning + entry->destination.encoding;
    }
    return sum;
}

static void digests_are_as_they_were(void **state) {
    const suite *s = *state;
    weir_bytes made = {0}, stored = {0};
    weir_bytes_printf(&made, "WEIR_MEANING_VERSION %d\n", WEIR_MEANING_VERSION);
    for (size_t i = 0; i < s->cases.count; i++) {
        uint64_t digest = 0;
        weir_graph *graph = NULL;
        for (size_t version = 0; (graph = compile(s, &s->cases.items[i], version, "")); version++) {
            digest = weir_digest(digest, sum_of_digests(graph));
            weir_graph_free(graph);
        }
        weir_bytes_printf(&made, "%016" PRIx64 " %.*s\n", digest,
                          WEIR_TEXT_ARGS(s->cases.items[i].title));
    }
    weir_error err;
    weir_text text = weir_bytes_text(&made);
    if (getenv("WEIR_UPDATE_DIGESTS")) assert_ok(weir_file_write(DIGESTS_PATH, &text, 1, &err));
    assert_ok(weir_file_read(DIGESTS_PATH, 0, 1 << 20, &stored, &err));
    if (!weir_text_equal(text, weir_bytes_text(&stored)))
        fail_msg("the digests differ from tests/edits/digests.txt. Run this test with "
                 "WEIR_UPDATE_DIGESTS=1. If that changes the line of a case that you left alone, "
                 "and the version is a released one, raise WEIR_MEANING_VERSION.");
    weir_bytes_free(&made);
    weir_bytes_free(&stored);
}

#define LOOKUP(kind, table)                                                                        \
    " FROM $a " kind " " table " FOR SYSTEM_TIME AS OF $a.$now AS r ON $a.k = r.k"
#define FIRST_ROWS(order)                                                                          \
    " FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY " order ") n FROM $a) WHERE n = " \
    "1"
#define TUMBLING " FROM TABLE(TUMBLE(TABLE $a, DESCRIPTOR(t), INTERVAL '1' HOUR))"
#define CHANCE "CAST(RAND_INTEGER(9) AS BIGINT)"

static void keys_repeat_unless_they_depend_on_the_moment(void **state) {
    static const struct {
        bool repeat;
        const char *query; /* Its first column is the key. */
    } cases[] = {
        {true, "k, " CHANCE " FROM $a WHERE v > 0"},
        {false, CHANCE ", v FROM $a"},
        {false, "HOUR($now), v FROM $a"},
        {false, "* FROM (VALUES (1, 2), (" CHANCE ", 3))"},
        {false, "k, v FROM $a WHERE t > NOW() - INTERVAL '1' DAY"},
        {false, "k, v FROM $a UNION ALL SELECT " CHANCE ", v FROM $b"},
        {true, "c, SUM(v) FROM (SELECT " CHANCE " AS c, v FROM $a WHERE t > NOW()) GROUP BY c"},
        {true, "$a.k, r.v" LOOKUP("LEFT JOIN", "$changes")},
        {false, "r.v, $a.k" LOOKUP("LEFT JOIN", "$changes")},
        {false, "$a.k, r.v" LOOKUP("LEFT JOIN", "$changes") " WHERE r.v IS NULL"},
        {false, "$a.k, r.v" LOOKUP("JOIN", "$changes")},
        {true, "r.v, $a.k" LOOKUP("JOIN", "$live")},
        {false, "r.v, $a.k" LOOKUP("LEFT JOIN", "$live")},
        {true, "r.v, $a.k" LOOKUP("LEFT JOIN", "$b")},
        {true, "v, " CHANCE FIRST_ROWS("$now")},
        {true, "k, SUM(" CHANCE ")" TUMBLING " GROUP BY window_start, window_end, k"},
        {true, "HOUR(window_end), SUM(" CHANCE ")" TUMBLING " GROUP BY window_start, window_end"},
        {false, "SUM(" CHANCE "), k" TUMBLING " GROUP BY window_start, window_end, k"},
    };
    static const char tables[] =
        "CREATE TABLE $live WITH ('source.monitor-interval' = '1 s') LIKE $b;"
        "CREATE TABLE $keyed (k BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT) WITH ("
        "'connector' = 'upsert-kafka', 'topic' = 'o', 'properties.bootstrap.servers' = "
        "'localhost:1',"
        "'key.format' = 'json', 'value.format' = 'json');";
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        char *sql = weir_format("%s INSERT INTO $keyed SELECT %s;", tables, cases[i].query);
        weir_graph *graph = compile(
            *state, &(test_case){weir_text_of(cases[i].query), .sql = weir_text_of(sql)}, 0, "x");
        if (graph->outputs.items[0].keys_repeat != cases[i].repeat) fail_msg("%s", cases[i].query);
        weir_graph_free(graph);
        free(sql);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_edit_has_its_outcome), cmocka_unit_test(renaming_changes_no_meaning),
        cmocka_unit_test(digests_are_as_they_were),
        cmocka_unit_test(keys_repeat_unless_they_depend_on_the_moment)};
    return cmocka_run_group_tests(tests, read_suite, free_suite);
}
