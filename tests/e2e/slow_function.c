/* slow_function.c: an asynchronous SQL function that waits for as long as a test wants. */
#include <unistd.h>
#include <weir/weir.h>

/* Gives `id`, but if `waits` only once there is a file named "open". */
static int gated(weir_context *context, const weir_row *arguments, weir_row *result, void *user) {
    (void)context, (void)user;
    while (weir_get_int(arguments, 1) && access("open", F_OK) != 0) usleep(1000);
    weir_set_int(result, 0, weir_get_int(arguments, 0));
    return 0;
}

__attribute__((visibility("default"))) int define_gated(weir_flow *flow, const char *name) {
    return weir_define_async_scalar(flow, name, "id BIGINT, waits INT", "BIGINT", gated, NULL);
}
