/* lines_test.c: a file gives the same lines however it was saved, and wherever reading resumes. */
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "connectors/formats/lines/lines.h"
#include "tests/support/formats.h"

enum { LINE_COUNT = 30000, LONG_LINE = 20000 };

/* Its characters take one, two and four bytes in UTF-8, so they fall across every boundary. */
static void put_line(weir_bytes *out, int number, bool utf16) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", number * 7919);
    for (int i = 0; i < (number == LONG_LINE ? 50000 : number % 7); i++) {
        for (const char *at = digits; *at; at++)
            weir_bytes_append(out, (char[]){*at, '\0'}, utf16 ? 2 : 1);
        weir_bytes_append(out, utf16 ? "\xe9\x00\x3d\xd8\x01\xde" : "é😁", 6);
    }
    weir_bytes_append(out, "\n", utf16 ? 2 : 1);
}

static void save(const char *path, bool packed, bool utf16) {
    weir_bytes text = {0};
    if (utf16) weir_bytes_append(&text, "\xff\xfe", 2);
    for (int number = 0; number < LINE_COUNT; number++) put_line(&text, number, utf16);
    gzFile file = gzopen(path, packed ? "w1" : "wT");
    assert_int_equal(gzwrite(file, text.data, (unsigned)text.size), text.size);
    assert_int_equal(gzclose(file), Z_OK);
    weir_bytes_free(&text);
}

static void read_with_restarts(format_bench *bench, const char *path, const char *charset) {
    const weir_file_format *format = &weir_lines_format;
    weir_file_plan plan = {format, &bench->plan, .charset = charset};
    weir_decoding all_columns = {0};
    weir_file_reader *reader = format->open_reader(&plan, &all_columns, &bench->env);
    weir_open_file file = {weir_local_fs(path, &(weir_fs_options){0}), "", .path = path};
    weir_file_position position = {0};
    weir_bytes expected = {0};
    weir_error err;
    int number = 0;
    for (int batches = 0; !reader->ended;) {
        weir_batch rows;
        assert_ok(format->read(reader, &file, &position, &err));
        assert_ok(format->decode(reader, &file, &bench->arena, &rows, &err));
        for (uint32_t i = 0; i < rows.row_count; i++) {
            expected.size = 0;
            put_line(&expected, number++, false);
            assert_int_equal(weir_batch_record(&rows, i)->position, number);
            assert_true(weir_text_equal(rows.columns[0].text[i],
                                        (weir_text){expected.data, expected.size - 1}));
        }
        if (rows.row_count == 0 || ++batches % 7 != 0) continue;
        weir_open_file_close(&file); /* Only the position is in a checkpoint. */
        reader->in_hand = false;
    }
    assert_int_equal(number, LINE_COUNT);
    weir_open_file_close(&file);
    file.fs->close(file.fs);
    format->close_reader(reader);
    weir_bytes_free(&expected);
}

static void reading_resumes_from_a_position_alone(void **state) {
    format_bench *bench = *state;
    format_use(bench, "raw", "", "v STRING");
    char path[] = "/tmp/weir-lines-XXXXXX";
    close(mkstemp(path));
    for (int way = 0; way < 4; way++) {
        save(path, way & 1, way & 2);
        read_with_restarts(bench, path, way & 2 ? "UTF-16" : NULL);
    }
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {format_test(reading_resumes_from_a_position_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
