/* answers_test.c: the expressions of tests/expressions, against Flink's recorded answers. */
#include <math.h>
#include <stdio.h>

#include "operators/expr/eval.h"
#include "operators/expr/scan.h"
#include "operators/project.h"
#include "runtime/base/hash.h"
#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"
#include "sql/sql.h"
#include "tests/support/formats.h"

#define FOLDER WEIR_TESTS_DIR "/expressions/"
#define ARROW " => "
#define AWKWARD_ROWS 70

typedef struct {
    const char *sql, *answer;
} question;

typedef struct {
    weir_arena arena;
    const char *table, *row;
    WEIR_VEC(question) questions;
} corpus;

static char *read_file(weir_arena *arena, const char *path) {
    weir_error err;
    weir_bytes file = {0};
    assert_ok(weir_file_read(path, 0, 1 << 20, &file, &err));
    char *text = weir_arena_string(arena, weir_bytes_text(&file));
    weir_bytes_free(&file);
    return text;
}

/* A difference replaces the answer to a question that has been read already. */
static void read_questions(corpus *c, const char *path, bool differences) {
    char *rest = read_file(&c->arena, path);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (line[0] == '\0' || line[0] == '#') continue;
        char *arrow = strstr(line, ARROW);
        assert_non_null(arrow);
        *arrow = '\0';
        question q = {line, arrow + strlen(ARROW)};
        size_t known = 0;
        for (size_t i = 0; differences && i < c->questions.count; i++) {
            if (strcmp(c->questions.items[i].sql, q.sql) != 0) continue;
            assert_string_not_equal(c->questions.items[i].answer, q.answer);
            c->questions.items[i] = q;
            known++;
        }
        assert_int_equal(known, differences);
        if (!differences) WEIR_ARENA_PUSH(&c->arena, c->questions, q);
    }
}

static int setup(void **state) {
    corpus *c = *state = weir_calloc(1, sizeof *c);
    c->table = read_file(&c->arena, FOLDER "table.sql");
    c->row = read_file(&c->arena, FOLDER "row.jsonl");
    read_questions(c, FOLDER "flink.txt", false);
    read_questions(c, FOLDER "differences.txt", true);
    read_questions(c, FOLDER "rules.txt", false);
    return 0;
}

static int teardown(void **state) {
    corpus *c = *state;
    weir_arena_free(&c->arena);
    free(c);
    return 0;
}

typedef struct {
    weir_graph *graph;
    const weir_type *input;
    const weir_expr *expr;
    weir_evaluator *evaluator;
    const weir_zone *zone;
} compiled;

static bool compile(corpus *c, const char *sql, compiled *out) {
    weir_error err;
    const char *script =
        weir_arena_format(&c->arena, "%s; SELECT %s AS answer, i + 1 FROM x;", c->table, sql);
    weir_setting zone = {.key = "table.local-time-zone", .value = "Europe/Paris"};
    weir_status status =
        weir_sql_compile(weir_text_of(script), "test", &zone, 1, &out->graph, &err);
    if (status == WEIR_ERR_USAGE) return false;
    assert_ok(status);
    assert_ok(weir_zone_load(&out->graph->arena, zone.value, &out->zone, &err));
    const weir_node *node = out->graph->nodes.items[1];
    assert_ptr_equal(node->operator_class, &weir_project_operator);
    out->input = weir_edge_type(&node->inputs.items[0]);
    out->expr = ((const weir_project_config *)node->config)->exprs[0];
    out->evaluator = weir_evaluator_new(NULL, &out->expr, 1);
    return true;
}

static void release(compiled *q) {
    weir_evaluator_free(q->evaluator);
    weir_graph_free(q->graph);
}

/* Each row's answer, as flink.txt spells it. */
static const char **answer(const compiled *q, weir_arena *arena, const weir_batch *input) {
    weir_evaluated result = weir_evaluate(q->evaluator, arena, input, 0, WEIR_TIME_MIN);
    assert_int_equal(result.batch.row_count + result.fault_count, input->row_count);
    const char **answers = WEIR_NEW(arena, const char *, input->row_count);
    for (uint32_t i = 0; i < result.fault_count; i++) answers[result.faults[i].row] = "ERROR";
    for (uint32_t i = 0; i < result.batch.row_count; i++) {
        weir_bytes value = {0}, line = {0};
        weir_cell_print(&value, result.batch.columns, i, q->zone);
        assert_true(weir_utf8_valid(weir_bytes_text(&value)));
        const char *quote = weir_column_is_null(result.batch.columns, i) ? "" : "'";
        weir_bytes_printf(&line, "%s" ARROW "%s", weir_type_name(arena, q->expr->type), quote);
        for (size_t k = 0; k < WEIR_MIN(value.size, 1000); k++)
            weir_bytes_printf(&line, (uint8_t)value.data[k] < ' ' ? "\\x%02x" : "%c",
                              value.data[k]);
        answers[result.rows ? result.rows[i] : i] =
            weir_arena_format(arena, "%s%s", line.data, quote);
        weir_bytes_free(&value);
        weir_bytes_free(&line);
    }
    return answers;
}

static const char *answer_for_the_row(corpus *c, format_bench *bench, const char *sql) {
    compiled q;
    if (!compile(c, sql, &q)) return "ERROR";
    assert_int_equal(format_plan(bench, "json", "", q.input), WEIR_OK);
    assert_int_equal(format_decode(bench, (weir_text[]){weir_text_of(c->row)}, 1), WEIR_OK);
    const char *given = answer(&q, &c->arena, &bench->rows)[0];
    release(&q);
    return given;
}

static void answers_are_flinks(void **state) {
    corpus *c = *state;
    void *bench;
    format_bench_setup(&bench);
    size_t wrong = 0;
    for (size_t i = 0; i < c->questions.count; i++) {
        question q = c->questions.items[i];
        const char *given = answer_for_the_row(c, bench, q.sql);
        if (strcmp(given, q.answer) == 0) continue;
        print_error("%s" ARROW "%s\n    expected: %s\n", q.sql, given, q.answer);
        wrong++;
    }
    format_bench_teardown(&bench);
    assert_int_equal(wrong, 0);
}

#define PICK(seed, choices) (choices)[weir_random_below((seed), WEIR_COUNT(choices))]

static weir_text awkward_text(uint64_t *seed, const weir_type *type) {
    static const char *const texts[] = {"",
                                        "",
                                        "",
                                        " ",
                                        "a",
                                        "abc",
                                        "é😀",
                                        "12",
                                        "-1.5e3",
                                        "%_\\",
                                        "[(",
                                        "'",
                                        "2024-02-29 23:59:59.9",
                                        "{\"a\":[1,{\"c\":null}],\"b\":[[],\"\\ud83d\"],\"o\":{}}",
                                        "[1e999999999999",
                                        "http://[",
                                        "\n"};
    weir_text text = weir_text_of(PICK(seed, texts));
    return (weir_text){text.data, weir_utf8_skip(text, (size_t)type->precision)};
}

static weir_column awkward_column(weir_arena *arena, uint64_t *seed, const weir_type *type,
                                  uint32_t count);

static void set_awkward_cell(weir_arena *arena, uint64_t *seed, weir_column *column, uint32_t row) {
    static const int64_t integers[] = {0,   1,         -1,        2,         7,        -40,
                                       255, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    static const int64_t times_ms[] = {
        0, -1, 1711848600000, 1729992600000, -62167219200000, 253402300799999};
    static const double doubles[] = {0,    -0.0,  0.5, -2.5,     1e-320,
                                     1e19, 1e308, NAN, INFINITY, -INFINITY};
    const weir_type *type = column->type;
    weir_i128 largest = type->id == WEIR_DECIMAL ? weir_powers_of_ten[type->precision] - 1 : 0;
    const weir_i128 decimals[] = {0, 1, -5, largest, -largest, largest / 7};
    if (type->id == WEIR_DECIMAL) {
        column->i128[row] = PICK(seed, decimals);
    } else if (weir_type_is_timestamp(type)) {
        weir_timestamp_set(column, row, (weir_timestamp){PICK(seed, times_ms), 999999});
    } else if (type->id == WEIR_DATE || type->id == WEIR_TIME) {
        column->i64[row] = (type->id == WEIR_DATE ? weir_floor_div : weir_floor_mod)(
            PICK(seed, times_ms), WEIR_DAY_MS);
    } else if (weir_type_shape(type) == WEIR_SHAPE_F64) {
        column->f64[row] =
            type->id == WEIR_FLOAT ? (float)PICK(seed, doubles) : PICK(seed, doubles);
    } else if (weir_type_shape(type) == WEIR_SHAPE_TEXT) {
        column->text[row] = awkward_text(seed, type);
    } else if (type->element) {
        uint32_t length = (uint32_t)weir_random_below(seed, 4);
        weir_column items = awkward_column(arena, seed, type->element, length + 1);
        if (type->id == WEIR_MAP) items.valid = NULL;
        column->list[row] =
            (weir_list){length ? weir_arena_copy(arena, &items, sizeof items) : NULL, 1, length};
    } else {
        int64_t value = weir_int_wrap(PICK(seed, integers), type->id);
        column->i64[row] = type->id == WEIR_BOOLEAN ? value & 1 : value;
    }
}

/* The cells under its NULLs hold values, as they may. */
static weir_column awkward_column(weir_arena *arena, uint64_t *seed, const weir_type *type,
                                  uint32_t count) {
    weir_column column = weir_column_new(arena, type, count);
    for (uint32_t i = 0; i < type->field_count; i++)
        column.fields[i] = awkward_column(arena, seed, type->fields[i].type, count);
    for (uint32_t row = 0; type->id != WEIR_ROW && row < count; row++)
        set_awkward_cell(arena, seed, &column, row);
    column.valid = WEIR_NEW(arena, uint64_t, weir_bitmap_words(count));
    for (uint32_t row = 0; row < count; row++)
        column.valid[row / 64] |= (uint64_t)(weir_random_below(seed, 8) > 0) << row % 64;
    return column;
}

static void a_row_gives_the_same_alone_as_in_a_batch(void **state) {
    corpus *c = *state;
    for (size_t i = 0; i < c->questions.count; i++) {
        compiled q;
        if (!compile(c, c->questions.items[i].sql, &q)) continue;
        weir_arena arena = {0};
        uint64_t seed = i;
        weir_batch all = {AWKWARD_ROWS, q.input->field_count,
                          .columns = awkward_column(&arena, &seed, q.input, AWKWARD_ROWS).fields};
        const char **together = answer(&q, &arena, &all);
        for (uint32_t row = 0; q.expr->deterministic && row < AWKWARD_ROWS; row++) {
            weir_batch one = weir_batch_take(&arena, &all, &row, 1);
            const char *alone = answer(&q, &arena, &one)[0];
            if (strcmp(alone, together[row]) != 0)
                fail_msg("%s, row %u: %s alone, but %s", c->questions.items[i].sql, row, alone,
                         together[row]);
        }
        weir_arena_free(&arena);
        release(&q);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_are_flinks),
        cmocka_unit_test(a_row_gives_the_same_alone_as_in_a_batch),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
