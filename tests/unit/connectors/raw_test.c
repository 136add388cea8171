/* raw_test.c: the 'raw' format. */
#include "tests/support/formats.h"

static void values_go_both_ways(void **state) {
    static const struct {
        const char *options, *field, *message, *value;
    } cases[] = {
        {"", "v INT", "\xff\xff\xff\xfe", "-2"},
        {"", "v SMALLINT", "\x01\x02", "258"},
        {"endianness=little-endian", "v SMALLINT", "\x01\x02", "513"},
        {"", "v BIGINT", "\x01\x01\x01\x01\x01\x01\x01\x02", "72340172838076674"},
        {"", "v FLOAT", "\x3f\x8c\xcc\xcd", "1.1"},
        {"", "v DOUBLE", "\x3f\xb9\x99\x99\x99\x99\x99\x9a", "0.1"},
        {"", "v BOOLEAN", "\x01", "true"},
        {"", "v BYTES", "\xff\x01", "[-1, 1]"},
        {"", "v STRING", "", ""},
        {"charset=ISO-8859-1", "v STRING", "caf\xe9", "café"},
        {"charset=UTF-16", "v STRING", "\xfe\xff\x4e\x2d\xd8\x3d\xde\x01", "中😁"},
        {"charset=UTF-16LE", "v STRING", "\x2d\x4e", "中"},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        format_use(bench, "raw", cases[i].options, cases[i].field);
        assert_string_equal(format_read(bench, cases[i].message), cases[i].value);
        assert_int_equal(bench->rows.row_count, 1);
        assert_string_equal(format_write(bench, &bench->rows), cases[i].message);
    }
}

static void what_does_not_fit_is_refused(void **state) {
    format_bench *bench = *state;
    format_use(bench, "raw", "", "v STRING");
    assert_contains(format_read(bench, "x\xffy"), "not valid text");
    format_use(bench, "raw", "charset=UTF-16BE", "v STRING");
    assert_contains(format_read(bench, "\xd8\x3d\x20\xac"), "not valid text");
    assert_contains(format_read(bench, "\x20\xac\x20"), "not valid text");
    format_use(bench, "raw", "charset=US-ASCII", "v STRING");
    assert_contains(format_read(bench, "né"), "not valid text");
    weir_batch rows = rowtext_batch(&bench->arena, bench->plan.row_type, weir_text_of("né"));
    assert_contains(format_write(bench, &rows), "has no character U+00E9");
    rows = rowtext_batch(&bench->arena, bench->plan.row_type, weir_text_of("n; NULL"));
    assert_string_equal(format_write(bench, &rows), "n\nnull");
    format_use(bench, "raw", "", "v BOOLEAN");
    assert_string_equal(format_read(bench, "\1\n0\nt"), "true\nfalse\ntrue");
    assert_contains(format_read(bench, "x"), "not a valid BOOLEAN");
    format_use(bench, "raw", "", "v INT");
    assert_contains(format_read(bench, "abc"), "has 3 bytes, but the INT of column \"v\" takes 4");
    assert_int_equal(format_plan(bench, "raw", "", rowtext_type(&bench->arena, "a INT, b INT")),
                     WEIR_ERR_USAGE);
    assert_int_equal(format_plan(bench, "raw", "", rowtext_type(&bench->arena, "a DATE")),
                     WEIR_ERR_USAGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        format_test(values_go_both_ways),
        format_test(what_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
