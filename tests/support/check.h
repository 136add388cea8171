/* check.h: cmocka, with what it needs included first, and assertions on statuses. */
#ifndef WEIR_TEST_CHECK_H
#define WEIR_TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/base/error.h"

/* Both expect a weir_error named `err` in scope, which the call fills. */
#define assert_ok(call) check_ok((call), &err, __FILE__, __LINE__)
#define assert_fails(call, status, words)                                                          \
    check_fails((call), &err, (status), (words), __FILE__, __LINE__)

void check_ok(weir_status status, const weir_error *err, const char *file, int line);
void check_fails(weir_status status, const weir_error *err, weir_status expected, const char *words,
                 const char *file, int line);

/* A new, empty folder. check_folder_remove() deletes it and frees the path. */
char *check_folder(void);
void check_folder_remove(char *path);

#endif
