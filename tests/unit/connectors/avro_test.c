/* avro_test.c: the reader's steps, on bytes that follow Avro's specification and on some that stop
 * short. tests/e2e/test_avro.py compares it with Apache Avro's own implementation. */
#include "connectors/formats/avro/schema.h"
#include "runtime/base/hash.h"
#include "tests/support/formats.h"

static weir_status decode(format_bench *bench, const weir_bytes *message, size_t size) {
    return format_decode(bench, &(weir_text){message->data, size}, 1);
}

static void put_string(weir_bytes *out, size_t size) {
    weir_avro_put_long(out, 1); /* The union's second branch. */
    weir_avro_put_long(out, (int64_t)size);
    for (size_t i = 0; i < size; i++) weir_bytes_put_u8(out, (uint8_t)('a' + i % 26));
}

/* Near the end of a message, numbers are read in another way than before it. */
static void numbers_of_every_width_are_read_and_skipped(void **state) {
    format_bench *bench = *state;
    uint64_t seed = 1;
    for (uint32_t wanted = 0; wanted < 3; wanted++) {
        format_use(bench, "avro", "", "a BIGINT, b BIGINT, c BIGINT");
        bench->decoding = (weir_decoding){.columns = &wanted, .column_count = 1};
        for (int round = 0; round < 2000; round++) {
            int64_t values[3];
            weir_bytes message = {0};
            for (int i = 0; i < 3; i++) {
                values[i] = (int64_t)weir_random(&seed) >> weir_random_below(&seed, 64);
                weir_avro_put_long(&message, 1);
                weir_avro_put_long(&message, values[i]);
            }
            assert_int_equal(decode(bench, &message, message.size), WEIR_OK);
            assert_int_equal(bench->rows.columns[0].i64[0], values[wanted]);
            assert_int_equal(decode(bench, &message, weir_random_below(&seed, message.size)),
                             WEIR_ERR_DATA);
            weir_bytes_free(&message);
        }
    }
}

static void a_stray_byte_is_found_anywhere_in_a_string_of_any_size(void **state) {
    static const size_t sizes[] = {1, 2, 3, 4, 7, 8, 15, 16, 17, 33, 63, 64, 65, 8191, 8192};
    format_bench *bench = *state;
    format_use(bench, "avro", "", "s STRING");
    for (size_t k = 0; k < WEIR_COUNT(sizes); k++) {
        for (size_t at = 0; at < sizes[k]; at += 1 + sizes[k] / 70) {
            weir_bytes message = {0};
            put_string(&message, sizes[k]);
            assert_int_equal(decode(bench, &message, message.size - 1), WEIR_ERR_DATA);
            assert_int_equal(decode(bench, &message, message.size), WEIR_OK);
            message.data[message.size - sizes[k] + at] = '\xff';
            assert_int_equal(decode(bench, &message, message.size), WEIR_ERR_DATA);
            assert_contains(bench->err.message, "not valid UTF-8");
            weir_bytes_free(&message);
        }
    }
}

/* A block with a negative count gives its size, by which it is skipped. */
static void lists_are_read_and_skipped_in_blocks_of_both_kinds(void **state) {
    static const char bytes[] = "\2"
                                "\3\x08\2\2\2\4"
                                "\2\0"
                                "\0" /* [1, 2, NULL] */
                                "\2"
                                "\2\x0a\0"    /* (5, NULL) */
                                "\x82\0\x0e"; /* 7, after a padded tag */
    format_bench *bench = *state;
    const weir_type *number = weir_type_of(WEIR_INT);
    for (uint32_t first = 0; first < 3; first++) {
        weir_arena arena = {0};
        const weir_field fields[] = {{"a", weir_type_array(&arena, number)},
                                     {"r", rowtext_type(&arena, "i INT, s STRING")},
                                     {"n", number}};
        const uint32_t columns[] = {0, 1, 2};
        assert_int_equal(format_plan(bench, "avro", "", weir_type_row(&arena, fields, 3)), WEIR_OK);
        bench->decoding = (weir_decoding){.columns = columns + first, .column_count = 3 - first};
        for (size_t size = 0; size < sizeof bytes; size++)
            assert_int_equal(format_decode(bench, &(weir_text){bytes, size}, 1),
                             size == sizeof bytes - 1 ? WEIR_OK : WEIR_ERR_DATA);
        const weir_column *last = &bench->rows.columns[2 - first];
        assert_int_equal(last->i64[0], 7);
        if (first < 2) assert_int_equal(last[-1].fields[0].i64[0], 5);
        if (first < 1) assert_int_equal(last[-2].list[0].length, 3);
        format_use(bench, "avro", "", "n INT"); /* Lets go of the types. */
        weir_arena_free(&arena);
    }
}

static void a_number_too_large_for_its_column_is_named(void **state) {
    format_bench *bench = *state;
    format_use(bench, "avro", "", "n INT");
    assert_contains(format_read(bench, "\2\x80\x80\x80\x80\x10"),
                    "\"n\" is INT, and the message's Avro int is out of its range");
}

static void bytes_that_the_schema_does_not_explain_are_a_fault(void **state) {
    format_bench *bench = *state;
    format_use(bench, "avro", "", "b BOOLEAN");
    assert_string_equal(format_read(bench, "\2\1"), "true");
    assert_contains(format_read(bench, "\2\1\2\1"), "ends at byte 2 of the message's 4");
    assert_contains(format_read(bench, "\2\7"), "does not follow its Avro schema");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        format_test(numbers_of_every_width_are_read_and_skipped),
        format_test(a_stray_byte_is_found_anywhere_in_a_string_of_any_size),
        format_test(lists_are_read_and_skipped_in_blocks_of_both_kinds),
        format_test(a_number_too_large_for_its_column_is_named),
        format_test(bytes_that_the_schema_does_not_explain_are_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
