/* logical_test.c: the logical types of Avro, Connect and Debezium, in JSON and in Avro. Expected
 * values follow from their specifications. */
#include "connectors/formats/avro/codec.h"
#include "runtime/types/encoding.h"
#include "tests/support/formats.h"

#define TIME_TYPE "io.debezium.time."
#define CONNECT "org.apache.kafka.connect.data."

/* A case with no value is a fault. ` stands for ". */
typedef struct {
    const char *name, *column, *carried, *value;
} example;

static const example counts[] = {
    {TIME_TYPE "Date", "DATE", "-1", "1969-12-31"},
    {CONNECT "Date", "DATE", "20089", "2025-01-01"},
    {TIME_TYPE "Date", "TIMESTAMP(3)", "20089", NULL},
    {TIME_TYPE "Year", "DATE", "2025", NULL},
    {TIME_TYPE "Year", "INT", "2025", "2025"},
    {TIME_TYPE "Time", "TIME(3)", "61001", "00:01:01.001"},
    {CONNECT "Time", "TIME(3)", "61001", "00:01:01.001"},
    {TIME_TYPE "MicroTime", "TIME(6)", "61001000", "00:01:01.001"},
    {TIME_TYPE "MicroTime", "TIME(3)", "61001002", "00:01:01.001"},
    {TIME_TYPE "MicroTime", "TIME(6)", "61001002", NULL},
    {TIME_TYPE "MicroTime", "TIME(3)", "86400000000", NULL},
    {TIME_TYPE "MicroTime", "TIME(3)", "-1", NULL},
    {TIME_TYPE "NanoTime", "TIME(3)", "61001000000", "00:01:01.001"},
    {TIME_TYPE "MicroDuration", "TIME(3)", "1000", NULL},
    {TIME_TYPE "Timestamp", "TIMESTAMP(3)", "1735689600001", "2025-01-01T00:00:00.001"},
    {CONNECT "Timestamp", "TIMESTAMP_LTZ(3)", "1735689600001", "2025-01-01T00:00:00.001Z"},
    {TIME_TYPE "MicroTimestamp", "TIMESTAMP(6)", "-1", "1969-12-31T23:59:59.999999"},
    {TIME_TYPE "MicroTimestamp", "TIMESTAMP(3)", "1735689600001002", "2025-01-01T00:00:00.001"},
    {TIME_TYPE "MicroTimestamp", "BIGINT", "1735689600001002", "1735689600001002"},
    {TIME_TYPE "MicroTimestamp", "DATE", "5", NULL},
    {TIME_TYPE "NanoTimestamp", "TIMESTAMP(9)", "1000000001", "1970-01-01T00:00:01.000000001"},
};

static const example texts[] = {
    {TIME_TYPE "ZonedTimestamp", "TIMESTAMP_LTZ(6)", "2025-01-01T00:30:00.000001+01:00",
     "2024-12-31T23:30:00.000001Z"},
    {TIME_TYPE "ZonedTimestamp", "TIMESTAMP(3)", "2025-01-01T00:30:00Z", "2025-01-01T00:30"},
    {TIME_TYPE "ZonedTimestamp", "STRING", "2025-01-01T00:30:00Z", "2025-01-01T00:30:00Z"},
    {TIME_TYPE "ZonedTimestamp", "TIMESTAMP_LTZ(3)", "infinity", NULL},
    {TIME_TYPE "ZonedTime", "TIME(0)", "00:15:30+01:00", "23:15:30"},
    {TIME_TYPE "IsoDate", "DATE", "2005-05-12Z", "2005-05-12"},
    {TIME_TYPE "IsoTime", "TIME(3)", "04:05:06.789Z", "04:05:06.789"},
    {TIME_TYPE "IsoTimestamp", "TIMESTAMP(3)", "2019-07-09T02:28:57Z", "2019-07-09T02:28:57"},
    {TIME_TYPE "IsoTimestamp", "DATE", "2019-07-09T02:28:57Z", NULL},
};

/* `name` is the scale, and `carried` is base64. */
static const example decimals[] = {
    {"2", "DECIMAL(5,2)", "MDk=", "123.45"},
    {"2", "DECIMAL(5,1)", "z8c=", "-123.5"},
    {"2", "DECIMAL(4,2)", "MDk=", NULL},
    {"2", "DECIMAL(9,2)", "1234", "-26588.24"},
    {"2", "DOUBLE", "/wA=", "-2.56"},
    {"2", "INT", "MDk=", NULL},
    {"2", "INT", "/5w=", "-1"},
    {"-2", "DECIMAL(9,0)", "MDk=", "1234500"},
    {"0", "DECIMAL(38,0)", "gAAAAAAAAAAAAAAAAAAAAA==", NULL},                    /* -2^127 */
    {"40", "DECIMAL(20,10)", "AQAAAAAAAAAAAAAAAAAAAAAAAA==", "2230.0745198531"}, /* 2^144 */
    {"2", "DECIMAL(5,2)", "", NULL},
};

static const char *quoted(format_bench *bench, const char *text) {
    char *copy = weir_arena_string(&bench->arena, weir_text_of(text));
    for (char *c = copy; (c = strchr(c, '`'));) *c = '"';
    return copy;
}

#define text_of(...) quoted(bench, weir_arena_format(&bench->arena, __VA_ARGS__))

static const char *change(format_bench *bench, const char *schema, const char *value) {
    return text_of("{`schema`:{`type`:`struct`,`fields`:[{`type`:`struct`,`fields`:[{%s,`field`:"
                   "`v`}],`field`:`after`}]},`payload`:{`after`:{`v`:%s},`op`:`c`}}",
                   schema, value);
}

static void check_json(format_bench *bench, example e, const char *schema, const char *value) {
    format_use(bench, "debezium-json", "schema-include=true", text_of("v %s", e.column));
    const char *read = format_read(bench, change(bench, schema, value));
    if (e.value)
        assert_string_equal(read, text_of("+I %s", e.value));
    else
        assert_contains(read, "after.v\" holds");
}

static const weir_avro_schema *record_of(format_bench *bench, const char *fields) {
    const weir_avro_schema *schema;
    const char *json = text_of("{`type`:`record`,`name`:`R`,`fields`:[%s]}", fields);
    check_ok(weir_avro_parse(&bench->arena, weir_text_of(json), &schema, &bench->err), &bench->err,
             __FILE__, __LINE__);
    return schema;
}

/* The row, or NULL for a fault. */
static const char *read_avro(format_bench *bench, const weir_avro_schema *schema,
                             const weir_avro_wanted *wanted, weir_text message) {
    weir_arena *arena = &bench->arena;
    static const weir_format_class bare_avro = {.name = "avro"};
    weir_format_plan plan = {.format = &bare_avro, .row_type = wanted->row_type};
    weir_decoder *decoder = weir_decoder_new(&plan, &(weir_decoding){0}, &bench->env);
    decoder->arena = arena;
    decoder->rows = weir_builder_new(arena, wanted->row_type, 1);
    weir_status status =
        weir_avro_read(weir_avro_reader_new(arena, schema, wanted), decoder, message, &bench->err);
    bench->text.size = 0;
    if (status == WEIR_OK) weir_value_write_java(&bench->text, decoder->rows.column, 0);
    weir_decoder_free(decoder);
    return status == WEIR_OK ? weir_arena_string(arena, weir_bytes_text(&bench->text)) : NULL;
}

/* It frees the message. */
static void check_avro(format_bench *bench, example e, const char *type, weir_bytes *message) {
    weir_avro_wanted wanted = {.row_type = rowtext_type(&bench->arena, text_of("v %s", e.column))};
    const char *read = read_avro(bench, record_of(bench, text_of("{`name`:`v`,`type`:%s}", type)),
                                 &wanted, weir_bytes_text(message));
    weir_bytes_free(message);
    if (e.value)
        assert_string_equal(read ? read : bench->err.message, text_of("+I[%s]", e.value));
    else
        assert_null(read);
}

static void counts_have_the_unit_of_their_type(void **state) {
    format_bench *bench = *state;
    for (const example *e = counts; e < counts + WEIR_COUNT(counts); e++) {
        check_json(bench, *e, text_of("`type`:`int64`,`name`:`%s`", e->name), e->carried);
        weir_bytes message = {0};
        weir_avro_put_long(&message, strtoll(e->carried, NULL, 10));
        check_avro(bench, *e, text_of("{`type`:`long`,`connect.name`:`%s`}", e->name), &message);
    }
}

static void texts_have_their_offset_applied(void **state) {
    format_bench *bench = *state;
    for (const example *e = texts; e < texts + WEIR_COUNT(texts); e++) {
        check_json(bench, *e, text_of("`type`:`string`,`name`:`%s`", e->name),
                   text_of("`%s`", e->carried));
        weir_bytes message = {0};
        weir_avro_put_text(&message, weir_text_of(e->carried));
        check_avro(bench, *e, text_of("{`type`:`string`,`connect.name`:`%s`}", e->name), &message);
    }
}

static void decimals_have_the_scale_of_their_schema_or_their_own(void **state) {
    format_bench *bench = *state;
    for (const example *e = decimals; e < decimals + WEIR_COUNT(decimals); e++) {
        check_json(bench, *e,
                   text_of("`name`:`" CONNECT "Decimal`,`parameters`:{`scale`:`%s`}", e->name),
                   text_of("`%s`", e->carried));
        check_json(bench, *e, "`name`:`io.debezium.data.VariableScaleDecimal`",
                   text_of("{`scale`:%s,`value`:`%s`}", e->name, e->carried));
        char bytes[32];
        weir_text unscaled = {
            bytes, (size_t)(weir_base64_decode(bytes, weir_text_of(e->carried)) - bytes)};
        weir_bytes message = {0};
        weir_avro_put_text(&message, unscaled);
        check_avro(bench, *e,
                   text_of("{`type`:`bytes`,`connect.name`:`" CONNECT
                           "Decimal`,`connect.parameters`:{`scale`:`%s`}}",
                           e->name),
                   &message);
        weir_avro_put_long(&message, strtoll(e->name, NULL, 10));
        weir_avro_put_text(&message, unscaled);
        check_avro(bench, *e,
                   "{`type`:`record`,`name`:`V`,`connect.name`:`io.debezium.data."
                   "VariableScaleDecimal`,`fields`:[{`name`:`scale`,`type`:`int`},{`name`:`value`,"
                   "`type`:`bytes`}]}",
                   &message);
    }
}

/* There are more of them than a stream keeps. */
static void each_message_is_read_by_its_own_schema(void **state) {
    format_bench *bench = *state;
    format_use(bench, "debezium-json", "schema-include=true", "v DECIMAL(9,4)");
    const char *values[] = {"+I 12345.0000", "+I 1234.5000", "+I 123.4500"};
    for (int i = 0; i < 90; i++) {
        const char *schema =
            text_of("`doc`:`%40000d`,`name`:`" CONNECT "Decimal`,`parameters`:{`scale`:`%d`}",
                    i / 2 % 36, i / 2 % 3);
        assert_string_equal(format_read(bench, change(bench, schema, "`MDk=`")), values[i / 2 % 3]);
    }
    assert_string_equal(format_read(bench, change(bench, "`type`:`string`", "`1234`")),
                        "+I 1234.0000");
}

static void a_schema_may_follow_the_payload_and_describe_items(void **state) {
    format_bench *bench = *state;
    const weir_type *times = weir_type_array(&bench->arena, weir_type_of(WEIR_TIMESTAMP));
    assert_int_equal(format_plan(bench, "debezium-json", "schema-include=true",
                                 format_column(bench, "v", times)),
                     WEIR_OK);
    assert_string_equal(
        format_read(bench, text_of("{`payload`:{`after`:{`v`:[ 1000,null]},`op`:`c`}, `schema`: "
                                   "{`fields`:[{`field`:`after`,`fields`:[{`field`:`v`,`items`:{"
                                   "`name`:`" TIME_TYPE "MicroTimestamp`}}]}]}}")),
        "+I [1970-01-01T00:00:00.001, null]");
}

static void without_a_schema_nothing_is_guessed(void **state) {
    static const char *const cases[][3] = {
        {"DATE", "20089", "+I 2025-01-01"},
        {"DATE", "1735689600000", "error"},
        {"DECIMAL(5,2)", "{`scale`:2,`value`:`MDk=`}", "+I 123.45"},
        {"DECIMAL(5,2)", "{`value`:`MDk=`}", "error"},
        {"DECIMAL(5,2)", "`123.45`", "+I 123.45"},
        {"DECIMAL(5,2)", "`MDk=`", "decimal.handling.mode"},
        {"TIMESTAMP(3)", "1735689600000", "Only a schema gives such a number its unit"},
        {"TIME", "1000", "Only a schema gives such a number its unit"},
    };
    format_bench *bench = *state;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        format_use(bench, "debezium-json", "", text_of("v %s", cases[i][0]));
        assert_contains(format_read(bench, text_of("{`after`:{`v`:%s},`op`:`c`}", cases[i][1])),
                        cases[i][2]);
    }
}

static void a_bare_avro_number_is_a_time_only_if_it_is_likely_milliseconds(void **state) {
    static const example cases[] = {
        {"`long`", "TIMESTAMP(3)", "1735689600001", "2025-01-01T00:00:00.001"},
        {"`long`", "TIMESTAMP(3)", "1735689600001002", NULL},
        {"`int`", "TIMESTAMP(3)", "1735689600", NULL},
        {"`int`", "DATE", "20250101", NULL},
        {"{`type`:`long`,`logicalType`:`timestamp-seconds`}", "TIMESTAMP(3)", "1735689600", NULL},
    };
    for (const example *e = cases; e < cases + WEIR_COUNT(cases); e++) {
        weir_bytes message = {0};
        weir_avro_put_long(&message, strtoll(e->carried, NULL, 10));
        check_avro(*state, *e, e->name, &message);
    }
}

static void a_fixed_uuid_goes_both_ways_as_text(void **state) {
    format_bench *bench = *state;
    const char *uuid = "f0112233-4455-6677-8899-aabbccddeeff";
    const char *type = "{`type`:`fixed`,`name`:`U`,`size`:16,`logicalType`:`uuid`}";
    const weir_type *row_type = rowtext_type(&bench->arena, "v STRING");
    const weir_avro_writer *writer;
    assert_int_equal(weir_avro_writer_new(&bench->arena,
                                          record_of(bench, text_of("{`name`:`v`,`type`:%s}", type)),
                                          row_type, &writer, &bench->err),
                     WEIR_OK);
    weir_batch rows =
        rowtext_batch(&bench->arena, row_type, weir_text_of(text_of("%s; sixteen letters!", uuid)));
    weir_column row = {.type = row_type, .fields = rows.columns};
    weir_bytes message = {0};
    assert_int_equal(weir_avro_write(writer, &row, 1, &message, &bench->err), WEIR_ERR_DATA);
    assert_int_equal(weir_avro_write(writer, &row, 0, &message, &bench->err), WEIR_OK);
    assert_int_equal(message.size, 16);
    assert_memory_equal(message.data, "\xf0\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa", 11);
    check_avro(bench, (example){.column = "STRING", .value = uuid}, type, &message);
}

static void aliases_are_followed_both_ways_but_not_sideways(void **state) {
    format_bench *bench = *state;
    const weir_avro_schema *versions[] = {
        record_of(bench, "{`name`:`a`,`type`:`int`}"),
        record_of(bench, "{`name`:`b`,`type`:`int`,`aliases`:[`a`]}"),
        record_of(bench, "{`name`:`c`,`type`:`int`,`aliases`:[`b`]}"),
        record_of(bench, "{`name`:`other`,`type`:`int`,`aliases`:[`a`]}"),
    };
    for (const char *column = "abc"; *column; column++) {
        weir_avro_wanted wanted = {.row_type =
                                       rowtext_type(&bench->arena, text_of("%c INT", *column))};
        for (size_t i = 0; i < WEIR_COUNT(versions); i++)
            weir_avro_renames_learn(&wanted.renames, &bench->arena, versions[i], wanted.row_type);
        for (size_t i = 0; i < WEIR_COUNT(versions); i++)
            assert_string_equal(read_avro(bench, versions[i], &wanted, weir_text_of("\x0e")),
                                i < 3 || *column == 'a' ? "+I[7]" : "+I[null]");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        format_test(counts_have_the_unit_of_their_type),
        format_test(texts_have_their_offset_applied),
        format_test(decimals_have_the_scale_of_their_schema_or_their_own),
        format_test(each_message_is_read_by_its_own_schema),
        format_test(a_schema_may_follow_the_payload_and_describe_items),
        format_test(without_a_schema_nothing_is_guessed),
        format_test(a_bare_avro_number_is_a_time_only_if_it_is_likely_milliseconds),
        format_test(a_fixed_uuid_goes_both_ways_as_text),
        format_test(aliases_are_followed_both_ways_but_not_sideways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
