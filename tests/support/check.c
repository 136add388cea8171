/* check.c: assertions that show the whole error when they fail. */
#include "tests/support/check.h"

#include "runtime/base/files.h"

void check_ok(weir_status status, const weir_error *err, const char *file, int line) {
    if (status == WEIR_OK) return;
    char text[WEIR_ERROR_TEXT_SIZE];
    print_error("%s\n", status == WEIR_AGAIN ? "WEIR_AGAIN" : weir_error_text(err, text));
    _fail(file, line);
}

void check_fails(weir_status status, const weir_error *err, weir_status expected, const char *words,
                 const char *file, int line) {
    char text[WEIR_ERROR_TEXT_SIZE] = "";
    if (status > WEIR_AGAIN) weir_error_text(err, text);
    if (status == expected && strstr(text, words)) return;
    print_error("expected status %d with \"%s\", got %d: %s\n", expected, words, status, text);
    _fail(file, line);
}

char *check_folder(void) {
    const char *parent = getenv("TMPDIR");
    char *path = weir_format("%s/weir-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(path));
    return path;
}

void check_folder_remove(char *path) {
    weir_folder_remove(path);
    free(path);
}
