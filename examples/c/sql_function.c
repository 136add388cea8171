/* sql_function.c: a SQL function in C, for the `weir` program to load.
 *
 *     cc -shared -fPIC $(pkg-config --cflags weir) sql_function.c -o sql_function.so
 *     weir run --load sql_function.so job.sql
 *
 * The script declares it:
 *
 *     CREATE FUNCTION count_char AS 'define_count_char' LANGUAGE C;
 *     SELECT count_char('banana', 'a');
 */
#include <weir/weir.h>

static int count_char(weir_context *context, const weir_row *arguments, weir_row *result,
                      void *user) {
    (void)user;
    size_t size = 0, wanted_size = 0;
    const char *text = weir_get_text(arguments, 0, &size);
    const char *wanted = weir_get_text(arguments, 1, &wanted_size);
    if (wanted_size != 1) return weir_fail(context, "the character must be one byte");
    int64_t count = 0;
    for (size_t i = 0; i < size; i++) count += text[i] == *wanted;
    weir_set_int(result, 0, count);
    return 0;
}

__attribute__((visibility("default"))) int define_count_char(weir_flow *flow, const char *name) {
    return weir_define_scalar(flow, name, "text STRING, wanted STRING", "BIGINT", count_char, NULL);
}
