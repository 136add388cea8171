/* csv_test.c: the 'csv' format. Rows and bytes are Flink 2.2's, except where that would change a
 * value. The errors are Weir's. */
#include <stdio.h>

#include "connectors/formats/lines/lines.h"
#include "runtime/base/hash.h"
#include "tests/support/formats.h"

#define LENIENT "ignore-parse-errors=true"
#define THREE "s STRING, u STRING, j INT"

static void records_are_read_as_flink_reads_them(void **state) {
    static const struct {
        const char *options, *fields, *lines, *rows;
    } cases[] = {
        {"", THREE, "\"x\" ,  \"y\", 2 ", "x,   \"y\", 2"},
        {"", THREE, "\"a,\"\"b\"\"\",12\" disc,1,", "a,\"b\", 12\" disc, 1"},
        {LENIENT, THREE, "a,b,1,9\n\"b\"x,c,3\nc,d,1.5\ne\n\"open,f,1\ng,h,4",
         "c, d, null\ne, null, null\ng, h, 4"},
        {"escape-character=\\", "s STRING, u STRING", "a\\,b,\"c\\\"d\\t\"", "a,b, c\"d\t"},
        {"allow-comments=true", THREE, " a,b,1\n\n #x\n\"#y\",c,2", " a, b, 1\n#y, c, 2"},
        {"disable-quote-character=true field-delimiter=\\u0001", "s STRING, u STRING",
         "\"a\x01,b\"", "\"a, ,b\""},
        {"null-literal=", THREE, "a,,\n\"\",,\"\"", "a, null, null\n, null, null"},
        {"null-literal=\\N escape-character=\\", THREE, "\\N,\\\\N,\\N", "null, \\N, null"},
        {LENIENT, "d DATE, n DECIMAL(3,1)", "2025-02-30,100", "null, null"},
        {LENIENT, THREE, "S,U,J\na,b,1", "a, b, 1"},
        {"ignore-first-line=false", "s STRING, u STRING", "s,u", "s, u"},
        {"", "d DATE, e DATE, b BOOLEAN, t TIMESTAMP",
         "2025-1-2,2024-2-29,yes, 2025-01-01 10:00:00 ",
         "2025-01-02, 2024-02-29, true, 2025-01-01T10:00"},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        format_use(bench, "csv", cases[i].options, cases[i].fields);
        assert_string_equal(format_read(bench, cases[i].lines), cases[i].rows);
    }
}

/* Long fields are scanned in blocks. */
static void a_field_ends_or_escapes_at_any_place(void **state) {
    format_bench *bench = *state;
    format_use(bench, "csv", "escape-character=\\", "s STRING, u STRING");
    const char *plain = "abcdefghijklmnopqrstuvwxyz0123456789";
    for (int size = 1; size <= 36; size++) {
        char lines[256], rows[256];
        snprintf(lines, sizeof lines, "%.*s,%.*s\r%.*s\\,%s,%.*s\n%s,z", size, plain, size, plain,
                 size, plain, plain, size, plain, plain);
        snprintf(rows, sizeof rows, "%.*s, %.*s\n%.*s,%s, %.*s\n%s, z", size, plain, size, plain,
                 size, plain, plain, size, plain, plain);
        assert_string_equal(format_read(bench, lines), rows);
    }
}

static void a_message_may_hold_several_lines(void **state) {
    format_bench *bench = *state;
    format_use(bench, "csv", "", THREE);
    weir_text message = weir_text_of("a,\"b\nc\",1\r\n\nd,e,2\rf,g,3\n");
    assert_int_equal(format_decode(bench, &message, 1), WEIR_OK);
    assert_int_equal(bench->rows.row_count, 3);
    for (uint32_t row = 0; row < 3; row++)
        assert_int_equal(bench->rows.columns[2].i64[row], row + 1);
    assert_contains(format_read(bench, "a,b,1\rrest"), "has 1 field");
}

static void an_error_names_the_option_that_helps(void **state) {
    static const char *const cases[][2] = {
        {"s,u,J", "'csv.ignore-first-line'"},
        {"a;b;1", "If ';' parts its fields"},
        {"a\tb\t1", "If '\\t' parts its fields"},
        {"a,b,", "'csv.null-literal'"},
        {"a,b,1,2", "4 fields"},
        {"a,\"b,1", "field 2 has no closing quote"},
        {"caf\xe9,b,1", "not valid UTF-8"},
        {"a,b,\"1,000\"", "REPLACE and CAST"},
        {"a,b,x", "column \"j\" holds 'x'"},
    };
    format_bench *bench = *state;
    format_use(bench, "csv", "", THREE);
    for (size_t i = 0; i < WEIR_COUNT(cases); i++)
        assert_contains(format_read(bench, cases[i][0]), cases[i][1]);
}

static void a_field_may_hold_an_array_or_a_row(void **state) {
    format_bench *bench = *state;
    weir_arena *arena = &bench->arena;
    const weir_field fields[] = {{"a", weir_type_array(arena, weir_type_of(WEIR_VARCHAR))},
                                 {"r", rowtext_type(arena, "x INT, y STRING")}};
    const weir_type *type = weir_type_row(arena, fields, 2);
    assert_int_equal(format_plan(bench, "csv", "null-literal=NA", type), WEIR_OK);
    assert_string_equal(format_read(bench, ",\n\"a; b;NA;\",1;p"),
                        "[], null\n[a,  b, null, ], +I[1, p]");
    assert_string_equal(format_write(bench, &bench->rows), ",NA\n\"a; b;NA;\",1;p");
    assert_string_equal(format_read(bench, "NA,NA\n\"NA\",NA"), "null, null\n[null], null");
    assert_string_equal(format_write(bench, &bench->rows), "NA,NA\n\"NA\",NA");
    assert_string_equal(format_read(bench, "a,NA"), "[a], null");
    bench->rows.columns[0].list[0].items->text[0] = weir_text_of("a;b");
    assert_contains(format_write(bench, &bench->rows), "'csv.array-element-delimiter' in it");
    assert_contains(format_read(bench, "a,1"), "column \"r\"");
    assert_int_equal(format_plan(bench, "csv", "", format_column(bench, "deep", type)),
                     WEIR_ERR_USAGE);
}

static void rows_are_quoted_as_flink_quotes_them(void **state) {
    static const struct {
        const char *options, *fields, *rows, *lines;
    } cases[] = {
        {"", "s STRING", "a-b.c; a+b; é; a\\b; a\"b; abcdefghijklmnopqrstuvwxy",
         "a-b.c\n\"a+b\"\né\n\"a\\b\"\n\"a\"\"b\"\n\"abcdefghijklmnopqrstuvwxy\""},
        {"", "d DECIMAL(9,2), t TIMESTAMP, e DATE, n INT", "100, 120, 0, NULL",
         "1E+2,\"1970-01-01 00:00:00.12\",1970-01-01,"},
        {"field-delimiter=| escape-character=\\ null-literal=NA", "s STRING, n INT, b BOOLEAN",
         "a\\b, NULL, true", "\"a\\\\b\"|NA|true"},
        {"disable-quote-character=true", "s STRING", "a b", "a b"},
        {"disable-quote-character=true field-delimiter=| escape-character=~", "s STRING", "a|b~",
         "a~|b~~"},
        {"disable-quote-character=true field-delimiter=|", "s STRING", "a|b",
         "error: column \"s\" holds the delimiter or a line ending"},
        {"null-literal=NA", "s STRING", "NA; NULL", "\"NA\"\nNA"},
        {"allow-comments=true field-delimiter=\\t", "s STRING", "#1", "\"#1\""},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        format_use(bench, "csv", cases[i].options, cases[i].fields);
        weir_batch rows =
            rowtext_batch(&bench->arena, bench->plan.row_type, weir_text_of(cases[i].rows));
        if (weir_starts_with(cases[i].lines, "error"))
            assert_contains(format_write(bench, &rows), cases[i].lines);
        else
            assert_string_equal(format_write(bench, &rows), cases[i].lines);
    }
}

static weir_text awkward_text(weir_arena *arena, uint64_t *seed) {
    static const char alphabet[] = "ab \",\\\n\r#n";
    size_t size = weir_random_below(seed, 400);
    char *text = WEIR_NEW(arena, char, size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = alphabet[weir_random_below(seed, sizeof alphabet - 1)];
    return (weir_text){text, size};
}

/* The file is longer than a chunk, so records are cut at all sorts of places. */
static void check_round_trip(format_bench *bench, const char *path, uint64_t seed) {
    weir_error err;
    weir_batch rows = weir_batch_new(&bench->arena, bench->plan.row_type, WEIR_BATCH_ROWS);
    for (; rows.row_count < WEIR_BATCH_ROWS; rows.row_count++)
        for (uint32_t i = 0; i < 3; i++)
            rows.columns[i].text[rows.row_count] = awkward_text(&bench->arena, &seed);
    weir_text file = weir_text_of(format_write(bench, &rows));
    assert_ok(weir_file_write(path, &file, 1, &err));

    const weir_file_format *format = &weir_lines_format;
    weir_file_plan plan = {format, .records = &bench->plan};
    weir_decoding all_columns = {0};
    weir_file_reader *reader = format->open_reader(&plan, &all_columns, &bench->env);
    weir_open_file open = {weir_local_fs(path, &(weir_fs_options){0}), "", .path = path};
    uint32_t row = 0;
    for (weir_file_position position = {0}; !reader->ended;) {
        weir_batch read;
        assert_ok(format->read(reader, &open, &position, &err));
        assert_ok(format->decode(reader, &open, &bench->arena, &read, &err));
        for (uint32_t i = 0; i < read.row_count; i++, row++)
            for (uint32_t c = 0; c < 3; c++)
                assert_true(weir_text_equal(read.columns[c].text[i], rows.columns[c].text[row]));
    }
    assert_int_equal(row, rows.row_count);
    weir_open_file_close(&open);
    open.fs->close(open.fs);
    format->close_reader(reader);
}

static void any_text_survives_a_file(void **state) {
    format_bench *bench = *state;
    char *folder = check_folder();
    const char *path = weir_arena_format(&bench->arena, "%s/rows.csv", folder);
    for (uint64_t seed = 0; seed < 4; seed++) {
        format_use(bench, "csv", seed % 2 ? "escape-character=\\ allow-comments=true" : "",
                   "a STRING, b STRING, c STRING");
        check_round_trip(bench, path, seed << 32);
    }
    check_folder_remove(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        format_test(records_are_read_as_flink_reads_them),
        format_test(a_field_ends_or_escapes_at_any_place),
        format_test(a_message_may_hold_several_lines),
        format_test(an_error_names_the_option_that_helps),
        format_test(a_field_may_hold_an_array_or_a_row),
        format_test(rows_are_quoted_as_flink_quotes_them),
        format_test(any_text_survives_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
