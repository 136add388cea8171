/* formats.h: runs messages through a format, for the tests of formats. */
#ifndef WEIR_TEST_FORMATS_H
#define WEIR_TEST_FORMATS_H

#include "connectors/formats/format.h"
#include "tests/support/check.h"
#include "tests/support/rowtext.h"

typedef struct {
    weir_arena arena, batch_arena;
    weir_settings settings;
    weir_run run;
    weir_node node;
    weir_counters counters;
    weir_env env;

    weir_format_plan plan;
    weir_decoding decoding; /* Change it, if at all, before the first message. */
    weir_decoder *decoder;
    weir_encoder *encoder;
    WEIR_VEC(weir_record) records;
    weir_origin origin;
    weir_batch rows; /* Of the last messages. */
    weir_bytes text;
    weir_error err;
} format_bench;

/* For cmocka_unit_test_setup_teardown(). */
int format_bench_setup(void **state);
int format_bench_teardown(void **state);
#define format_test(name)                                                                          \
    cmocka_unit_test_setup_teardown(name, format_bench_setup, format_bench_teardown)

/* `options` is like "ignore-parse-errors=true quote-character=~". Starts the bench afresh. */
weir_status format_plan(format_bench *bench, const char *format, const char *options,
                        const weir_type *row_type);
/* The same, where it must succeed, for a row type as rowtext.h writes it. */
void format_use(format_bench *bench, const char *format, const char *options, const char *fields);
/* ROW<name type> */
const weir_type *format_column(format_bench *bench, const char *name, const weir_type *type);

/* Each message is copied to a block of just its size, so that a sanitizer sees any overrun. */
weir_status format_decode(format_bench *bench, const weir_text *messages, uint32_t count);
/* Decodes a message per line. Gives the rows as `print` shows them, or else "error: " and all of
 * the error. Like the next one's, the result lasts until the next call. */
const char *format_read(format_bench *bench, const char *lines);
/* A line for each row; "null" for a null message. */
const char *format_write(format_bench *bench, const weir_batch *rows);

#define assert_contains(text, words) check_contains((text), (words), __FILE__, __LINE__)
void check_contains(const char *text, const char *words, const char *file, int line);

#endif
