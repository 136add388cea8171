/* json_test.c: the 'json' and 'debezium-json' formats. Expected values are Flink 2.2's, except
 * where that would change a value, or where a test says otherwise. */
#include "tests/support/formats.h"

#define LENIENT "ignore-parse-errors=true"
#define ISO "timestamp-format.standard=ISO-8601"

/* So that the cases are readable, ` stands for ". */
static const char *quoted(format_bench *bench, const char *text) {
    char *copy = weir_arena_string(&bench->arena, weir_text_of(text));
    for (char *c = copy; (c = strchr(c, '`'));) *c = '"';
    return copy;
}

static const char *read_json(format_bench *bench, const char *lines) {
    return format_read(bench, quoted(bench, lines));
}

static const char *write_rows(format_bench *bench, const char *rows) {
    weir_batch batch = rowtext_batch(&bench->arena, bench->plan.row_type, weir_text_of(rows));
    return format_write(bench, &batch);
}

static void values_are_coerced_or_refused(void **state) {
    static const struct {
        const char *type, *json, *value; /* No value: it is not one of the type. */
    } cases[] = {
        {"BIGINT", "9223372036854775807", "9223372036854775807"},
        {"BIGINT", "-9223372036854775808", "-9223372036854775808"},
        {"BIGINT", "9223372036854775808", NULL},
        {"BIGINT", "18446744073709551617", NULL},
        {"BIGINT", "9007199254740993", "9007199254740993"},
        {"BIGINT", "12.9", NULL},
        {"BIGINT", "12.000000000000000000001", NULL},
        {"BIGINT", "1e-999999999999", NULL},
        {"BIGINT", "9007199254740993.0", "9007199254740993"},
        {"BIGINT", "9223372036854775808.0", NULL},
        {"BIGINT", "1250e-1", "125"},
        {"TINYINT", "-128.00", "-128"},
        {"BIGINT", "1e3", "1000"},
        {"BIGINT", "1e19", NULL},
        {"BIGINT", "` +12 `", "12"},
        {"BIGINT", "`1.5`", NULL},
        {"BIGINT", "true", NULL},
        {"BIGINT", "[1]", NULL},
        {"INT", "-2147483648", "-2147483648"},
        {"INT", "2147483648", NULL},
        {"INT", "3e9", NULL},
        {"TINYINT", "128", NULL},
        {"TINYINT", "1.5", NULL},
        {"BOOLEAN", "` TRUE`", "true"},
        {"BOOLEAN", "1", "true"},
        {"BOOLEAN", "0", "false"},
        {"BOOLEAN", "`Y`", "true"},
        {"BOOLEAN", "`on`", "true"},
        {"BOOLEAN", "`of`", "false"},
        {"BOOLEAN", "`o`", NULL},
        {"BOOLEAN", "``", NULL},
        {"BOOLEAN", "2", NULL},
        {"BOOLEAN", "`truer`", NULL},
        {"DOUBLE", "`NaN`", "NaN"},
        {"DOUBLE", "`-Infinity`", "-Infinity"},
        {"DOUBLE", "1e999", NULL},
        {"DOUBLE", "`30d`", NULL},
        {"FLOAT", "1e39", NULL},
        {"FLOAT", "1.1", "1.1"},
        {"DECIMAL(21,0)", "123456789012345678901", "123456789012345678901"},
        {"DECIMAL(8,2)", "2.345", "2.35"},
        {"DECIMAL(8,2)", "1e6", NULL},
        {"DECIMAL(8,2)", "999999.995", NULL},
        {"DECIMAL(8,2)", "false", NULL},
        {"STRING", "1.50", "1.50"},
        {"STRING", "`\\ud83d\\ude00\\u00e9\\/`", "😀é/"},
        {"STRING", "`\\ud83d x`", NULL},
        {"STRING", "[`\\ud83d`]", "[`\\ud83d`]"},
        {"STRING", "`a\tb`", "a\tb"},
        {"STRING", "[1.50, 1e3, -0, 1e999, 0.12345678901234567890123]",
         "[1.50,1e3,-0,1e999,0.12345678901234567890123]"},
        {"STRING", "{`a`: 1, `b`: {}, `a`: [`\\u001f`]}", "{`a`:1,`b`:{},`a`:[`\\u001F`]}"},
        {"BYTES", "`AQI=`", "[1, 2]"},
        {"BYTES", "`AQID\\nBA==`", "[1, 2, 3, 4]"},
        {"BYTES", "`AQI`", NULL},
        {"BYTES", "1234", NULL},
        {"DATE", "`2025-02-30`", NULL},
        {"DATE", "`2025-1-1`", NULL},
        {"TIME", "`10:00`", NULL},
        {"TIME", "`24:00:00`", NULL},
        {"TIME(3)", "`10:00:00.123456`", "10:00:00.123"},
        {"TIME(6)", "`10:00:00.123000`", "10:00:00.123"},
        {"TIME(6)", "`10:00:00.123456`", NULL},
        {"TIMESTAMP(0)", "`2025-01-01 10:00:00.999`", "2025-01-01T10:00:00.999"},
        {"TIMESTAMP(9)", "`1950-01-01 10:00:00.000000001`", "1950-01-01T10:00:00.000000001"},
        {"TIMESTAMP", "`2025-02-30 10:00:00`", NULL},
        {"TIMESTAMP", "`2025-01-01 24:00:00`", "2025-01-02T00:00"},
        {"TIMESTAMP", "`2025-01-01 24:00:01`", NULL},
        {"TIMESTAMP", "`2025-01-01 10:00:00.`", "2025-01-01T10:00"},
        {"TIMESTAMP", "`2025-01-01 10:00`", NULL},
        {"TIMESTAMP", "`2025-01-01T10:00:00`", NULL},
        {"TIMESTAMP", "1735725600000", NULL},
        {"TIMESTAMP_LTZ", "`2025-01-01 10:00:00Z`", "2025-01-01T10:00:00Z"},
        {"TIMESTAMP_LTZ", "`2025-01-01 10:00:00+02`", "2025-01-01T08:00:00Z"},
        {"TIMESTAMP_LTZ", "`2025-01-01 23:00:00.5 -0130`", "2025-01-02T00:30:00.500Z"},
        {"TIMESTAMP", "`2025-01-01 10:00:00+02`", NULL},
        {"TIMESTAMP_LTZ", "`2025-01-01 10:00:00`", NULL},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        const char *fields = weir_arena_format(&bench->arena, "v %s, n INT", cases[i].type);
        const char *json = weir_arena_format(&bench->arena, "{`v`:%s,`n`:7}", cases[i].json);
        const char *value = cases[i].value ? quoted(bench, cases[i].value) : "null";
        format_use(bench, "json", LENIENT, fields);
        int64_t nulled = bench->counters.values_nulled;
        assert_string_equal(read_json(bench, json),
                            weir_arena_format(&bench->arena, "%s, 7", value));
        assert_int_equal(bench->counters.values_nulled - nulled, strcmp(value, "null") == 0);
        format_use(bench, "json", "", fields);
        assert_contains(read_json(bench, json),
                        cases[i].value ? value : "error: column \"v\" holds");
    }
}

/* Flink refuses these. */
static void iso_instants_may_have_offsets(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", ISO, "t TIMESTAMP_LTZ");
    assert_string_equal(read_json(bench, "{`t`:`2025-01-01T10:00:00.5+02:00`}\n"
                                         "{`t`:`2025-01-01T10:00-0530`}\n"
                                         "{`t`:`2025-01-01T00:00:00+01`}"),
                        "2025-01-01T08:00:00.500Z\n2025-01-01T15:30:00Z\n2024-12-31T23:00:00Z");
    assert_contains(read_json(bench, "{`t`:`2025-01-01T10:00:00+19:00`}"), "not a valid");
    format_use(bench, "json", "", "t TIMESTAMP_LTZ");
    assert_contains(read_json(bench, "{`t`:`2025-01-01T10:00:00+02:00`}"),
                    "'json.timestamp-format.standard'");
}

static void bad_grammar_is_a_fault_even_where_nothing_is_wanted(void **state) {
    static const char *const messages[] = {
        "",
        " ",
        "null",
        "5",
        "{`x`:01}",
        "{`x`:1,}",
        "{`x`:1.}",
        "{`x`:-}",
        "{`x`:1e}",
        "{`x`:tru}",
        "{`x`:[1,]}",
        "{`x`:[1}",
        "{`x` 1}",
        "{x:1}",
        "{`x`:`\\q`}",
        "{`x`:`\\u12`}",
        "{`x`:`\xff`}",
        "{`x`:`\xc3`}",
        "{`x`:`a\\",
        "{`x`:NaN}",
        "{`i`:1",
        "{,`i`:1}",
        "[{`i`:1},2]",
        "{`i`:1 `j`:2}",
        "{`i`:1} and more",
        "{`i`:1},{`i`:2}",
    };
    format_bench *bench = *state;
    format_use(bench, "json", "", "i INT");
    for (size_t i = 0; i < WEIR_COUNT(messages); i++) {
        assert_contains(read_json(bench, messages[i]), "JSON");
        assert_int_equal(bench->err.status, WEIR_ERR_DATA);
    }
    assert_contains(read_json(bench, "{`i`:1}\n{`i`:1x}"), "file \"f\" line 2");
    assert_contains(read_json(bench, "{`i`:nul}"), "at byte 6, in column \"i\"");
}

static void nesting_is_bounded(void **state) {
    format_bench *bench = *state;
    for (size_t depth = 999; depth <= 1000; depth++) {
        char *brackets = WEIR_NEW(&bench->arena, char, 2 * depth + 1);
        memset(brackets, '[', depth);
        memset(brackets + depth, ']', depth);
        const char *json = weir_arena_format(&bench->arena, "{`x`:%s}", brackets);
        format_use(bench, "json", "", "x STRING");
        assert_contains(read_json(bench, json), depth < 1000 ? brackets : "more than 1000 deep");
        format_use(bench, "json", "", "other STRING");
        assert_contains(read_json(bench, json), depth < 1000 ? "null" : "more than 1000 deep");
    }
}

static void a_record_gives_any_number_of_rows(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "", "i INT");
    weir_bytes many = {0};
    for (int i = 0; i < 3000; i++)
        weir_bytes_printf(&many, i % 7 ? "%c{\"i\":%d}" : "%c{\"j\":%d}", i ? ',' : '[', i);
    weir_bytes_printf(&many, "]");
    weir_text messages[] = {{NULL, 0},
                            weir_text_of("[]"),
                            weir_bytes_text(&many),
                            weir_text_of("\xef\xbb\xbf{\"i\":-1} ")};
    assert_int_equal(format_decode(bench, messages, 4), WEIR_OK);
    weir_bytes_free(&many);
    assert_int_equal(bench->rows.row_count, 3001);
    for (uint32_t row = 0; row < 3000; row++) {
        assert_int_equal(weir_column_is_null(&bench->rows.columns[0], row), row % 7 == 0);
        if (row % 7) assert_int_equal(bench->rows.columns[0].i64[row], row);
        assert_int_equal(weir_batch_record(&bench->rows, row)->position, 3);
    }
    assert_int_equal(weir_batch_record(&bench->rows, 3000)->position, 4);
}

static void objects_may_follow_one_another(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "", "i INT");
    assert_string_equal(read_json(bench, "{`i`:1}{`i`:2}\r[{`i`:3}] {`i`:4}\r"), "1\n2\n3\n4");
    format_use(bench, "debezium-json", "", "i INT");
    assert_contains(read_json(bench, "{`after`:{`i`:1},`op`:`c`}{`after`:{`i`:2},`op`:`c`}"),
                    "expected nothing after the object");
}

static void a_key_in_another_letter_case_is_another_key(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "", "id INT, n INT");
    assert_string_equal(read_json(bench, "{`ID`:1,`id`:2}\n{`ID`:1,`id`:2}\n{`ID`:1,`n`:3}"),
                        "2, null\n2, null\nnull, 3");
}

static void half_a_surrogate_pair_is_no_fault_in_what_is_skipped(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "", "i INT");
    assert_string_equal(read_json(bench, "{`s`:`\\ud83d`,`a`:[`\\udc00`],`i`:1}"), "1");
}

static void a_skipped_record_leaves_no_trace(void **state) {
    format_bench *bench = *state;
    const char *lines = "{`i`:null,`s`:null,\n{`i`:1,`s`:`a`}\n[{`i`:2},{`i`:\n{`s`:`b`,`i`:3}";
    bench->settings.bad_records = WEIR_BAD_SKIP;
    format_use(bench, "json", "", "i INT, s STRING");
    assert_string_equal(read_json(bench, lines), "1, a\n3, b");
    assert_int_equal(bench->counters.rows_bad, 2);
    /* Flink's own option keeps the elements before the fault. */
    format_use(bench, "json", LENIENT, "i INT, s STRING");
    assert_string_equal(read_json(bench, lines), "1, a\n2, null\n3, b");
    assert_int_equal(bench->counters.rows_bad, 4);
}

static void only_wanted_columns_are_converted_or_required(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "fail-on-missing-field=true", "a INT, b INT, c INT");
    bench->decoding = (weir_decoding){.columns = (const uint32_t[]){1}, .column_count = 1};
    assert_string_equal(read_json(bench, "{`a`:`x`,`b`:2}\n{`b`:null}"), "2\nnull");
    assert_contains(read_json(bench, "{`a`:1,`c`:3}"), "column \"b\" is missing");
}

static void a_null_in_a_not_null_column_is_a_fault(void **state) {
    format_bench *bench = *state;
    const weir_type *id = weir_type_with_not_null(&bench->arena, weir_type_of(WEIR_INT), true);
    assert_int_equal(format_plan(bench, "json", "", format_column(bench, "id", id)), WEIR_OK);
    assert_contains(read_json(bench, "{`id`:1}\n{}"), "column \"id\" has no value");
    assert_int_equal(format_plan(bench, "json", LENIENT, format_column(bench, "id", id)), WEIR_OK);
    assert_string_equal(read_json(bench, "{`id`:`x`}\n{`id`:1}"), "1");
}

static void endless_new_keys_change_nothing(void **state) {
    format_bench *bench = *state;
    format_use(bench, "json", "", "i INT");
    for (int i = 0; i < 1500; i++) {
        const char *json =
            weir_arena_format(&bench->arena, "{`k%d`:0,`i`:%d,`m%d`:{`i`:0}}", i, i, i);
        assert_string_equal(read_json(bench, json), weir_arena_format(&bench->arena, "%d", i));
    }
}

static void rows_are_written_as_flink_writes_them(void **state) {
    static const struct {
        const char *options, *fields, *row, *json;
    } cases[] = {
        {"", "s STRING", "a\x1f\x7f\n\"/\\ é😀", "{`s`:`a\\u001F\x7f\\n\\`/\\\\ é\\uD83D\\uDE00`}"},
        {"", "a DECIMAL(20,8), b DECIMAL(20,8), c DECIMAL(20,8)", "100, 0, 0.00000012",
         "{`a`:1E+2,`b`:0,`c`:1.2E-7}"},
        {"encode.decimal-as-plain-number=true", "d DECIMAL(20,8)", "100", "{`d`:100.00000000}"},
        {"", "f FLOAT, g DOUBLE, h DOUBLE", "1e10, NaN, 0.0001",
         "{`f`:1.0E10,`g`:`NaN`,`h`:1.0E-4}"},
        {"", "t TIMESTAMP, l TIMESTAMP_LTZ, d DATE, c TIME", "120, 0, 1, 36000000",
         "{`t`:`1970-01-01 00:00:00.12`,`l`:`1970-01-01 "
         "00:00:00Z`,`d`:`1970-01-02`,`c`:`10:00:00`}"},
        {ISO, "t TIMESTAMP", "0", "{`t`:`1970-01-01T00:00:00`}"},
        {"", "y BYTES, b BOOLEAN, i INT", "\x01\x02, true, NULL", "{`y`:`AQI=`,`b`:true,`i`:null}"},
        {"encode.ignore-null-fields=true", "a INT, b INT", "NULL, 1; NULL, NULL", "{`b`:1}\n{}"},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        format_use(bench, "json", cases[i].options, cases[i].fields);
        assert_string_equal(write_rows(bench, cases[i].row), quoted(bench, cases[i].json));
    }
}

static void a_null_map_key_follows_its_option(void **state) {
    static const char *const cases[][2] = {
        {"", "column `m` holds a map with a NULL key"},
        {"map-null-key.mode=DROP", "{`m`:{`b`:2}}"},
        {"map-null-key.mode=LITERAL map-null-key.literal=nil", "{`m`:{`nil`:1,`b`:2}}"},
    };
    format_bench *bench = *state;
    const weir_type *map =
        weir_type_map(&bench->arena, weir_type_of(WEIR_VARCHAR), weir_type_of(WEIR_INT));
    weir_batch entries = rowtext_batch(&bench->arena, map->element, weir_text_of("NULL, 1; b, 2"));
    weir_column items = {.type = map->element, .fields = entries.columns};
    weir_column column = {.type = map, .list = &(weir_list){&items, 0, 2}};
    weir_batch batch = {.row_count = 1, .column_count = 1, .columns = &column};
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        assert_int_equal(format_plan(bench, "json", cases[i][0], format_column(bench, "m", map)),
                         WEIR_OK);
        assert_contains(format_write(bench, &batch), quoted(bench, cases[i][1]));
    }
}

static void impossible_plans_are_refused(void **state) {
    format_bench *bench = *state;
    const weir_type *number = weir_type_of(WEIR_INT), *row = format_column(bench, "i", number);
    const weir_type *map = format_column(bench, "m", weir_type_map(&bench->arena, number, number));
    assert_int_equal(format_plan(bench, "json", "", map), WEIR_ERR_USAGE);
    assert_contains(bench->err.message, "column \"m\"");
    assert_int_equal(format_plan(bench, "json", LENIENT " fail-on-missing-field=true", row),
                     WEIR_ERR_USAGE);
    assert_int_equal(format_plan(bench, "json", "", rowtext_type(&bench->arena, "a INT, a INT")),
                     WEIR_ERR_USAGE);
    assert_int_equal(format_plan(bench, "jsn", "", row), WEIR_ERR_USAGE);
    assert_contains(bench->err.hint, "json");
}

static void changes_are_read_whole_or_not_at_all(void **state) {
    format_bench *bench = *state;
    const char *no_before = "{`before`:null,`after`:{`i`:1,`s`:`b`},`op`:`u`}";
    format_use(bench, "debezium-json", LENIENT, "i INT, s STRING");
    assert_string_equal(read_json(bench, "{`before`:null,`after`:{`i`:1},`op`:`r`}\n"
                                         "{`op`:`u`,`before`:{`i`:1},`after`:{`i`:1,`s`:`b`}}\n\n"
                                         "{`op`:`t`}\n{`op`:`c`}\n"
                                         "{`before`:{`i`:1,`s`:`b`},`op`:`d`}"),
                        "+I 1, null\n-U 1, null\n+U 1, b\n-D 1, b");
    assert_string_equal(read_json(bench, no_before), "");
    format_use(bench, "debezium-json", "", "i INT, s STRING");
    assert_contains(read_json(bench, no_before), "REPLICA IDENTITY");
    assert_contains(read_json(bench, "{`payload`:{`op`:`c`}}"), "schema-include");
}

static void changes_carry_metadata(void **state) {
    format_bench *bench = *state;
    format_use(bench, "debezium-json", "schema-include=true", "i INT");
    bench->decoding =
        (weir_decoding){.metadata = (const uint32_t[]){0, 1, 2, 3, 4, 6}, .metadata_count = 6};
    assert_string_equal(
        read_json(bench, "{`schema`:{`a`: 1},`payload`:{`after`:{`i`:1},`op`:`c`,`ts_ms`:2000,"
                         "`source`:{`db`:`shop`,`ts_ms`:1000}}}\n"
                         "{`payload`:{`before`:{`i`:1},`op`:`d`}}"),
        "+I 1, {\"a\":1}, 1970-01-01T00:00:02Z, 1970-01-01T00:00:01Z, shop, null, "
        "{db=shop, ts_ms=1000}\n-D 1, null, null, null, null, null, null");
    assert_contains(read_json(bench, "{`op`:`c`}"), "schema-include");
}

static void an_update_is_written_as_a_delete_and_an_insert(void **state) {
    format_bench *bench = *state;
    format_use(bench, "debezium-json", "", "c BIGINT");
    assert_string_equal(write_rows(bench, "-U 1; +U 2"),
                        quoted(bench, "{`before`:{`c`:1},`after`:null,`op`:`d`}\n"
                                      "{`before`:null,`after`:{`c`:2},`op`:`c`}"));
    format_use(bench, "debezium-json", "encode.ignore-null-fields=true", "k STRING, c BIGINT");
    assert_string_equal(write_rows(bench, "NULL, 1"), quoted(bench, "{`after`:{`c`:1},`op`:`c`}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        format_test(values_are_coerced_or_refused),
        format_test(iso_instants_may_have_offsets),
        format_test(bad_grammar_is_a_fault_even_where_nothing_is_wanted),
        format_test(nesting_is_bounded),
        format_test(a_record_gives_any_number_of_rows),
        format_test(objects_may_follow_one_another),
        format_test(a_key_in_another_letter_case_is_another_key),
        format_test(half_a_surrogate_pair_is_no_fault_in_what_is_skipped),
        format_test(a_skipped_record_leaves_no_trace),
        format_test(only_wanted_columns_are_converted_or_required),
        format_test(a_null_in_a_not_null_column_is_a_fault),
        format_test(endless_new_keys_change_nothing),
        format_test(rows_are_written_as_flink_writes_them),
        format_test(a_null_map_key_follows_its_option),
        format_test(impossible_plans_are_refused),
        format_test(changes_are_read_whole_or_not_at_all),
        format_test(changes_carry_metadata),
        format_test(an_update_is_written_as_a_delete_and_an_insert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
