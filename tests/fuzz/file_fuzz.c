/* file_fuzz.c: any bytes as a CSV file, which may turn out to be packed or in UTF-16. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "connectors/file/lines.h"
#include "connectors/formats/csv/header.h"
#include "tests/support/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[32];
    weir_error err;
    int fd = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    WEIR_ASSERT(weir_file_write_all(fd, (weir_text){(const char *)data, size}, path, &err) ==
                WEIR_OK);

    void *state;
    format_bench_setup(&state);
    format_bench *bench = state;
    format_use(bench, "csv", "ignore-first-line=true", "id INT, name STRING");
    weir_lines *lines = WEIR_NEW(&bench->arena, weir_lines, 1);
    lines->format = &bench->plan;
    lines->title_lines = size % 3;
    weir_content file = {.path = path, .is_text = true};
    weir_place place = {0};
    weir_status status = WEIR_OK;
    for (int batches = 0; batches < 16 && status == WEIR_OK && !lines->ended; batches++) {
        status = weir_lines_read(lines, &file, &place, &err);
        weir_csv_check_header(&bench->plan, weir_bytes_text(&lines->chunk), 0, &bench->env, &err);
        weir_content_close(&file); /* As a restart does. It must find the file unchanged. */
        lines->in_hand = false;
    }
    WEIR_ASSERT(status == WEIR_OK || status == WEIR_ERR_DATA);
    weir_bytes_free(&lines->chunk);
    format_bench_teardown(&state);
    close(fd);
    return 0;
}
