/* Checks orders against limits that change while the job runs. A rule with no limit is withdrawn.
 */
#include "example.h"

enum { RULE, LIMIT };
enum { ORDER, CENTS };

static int on_rule(weir_context *context, const weir_row *rule, void *user) {
    (void)user;
    size_t size = 0;
    const char *name = weir_get_text(rule, RULE, &size);
    int64_t limit = weir_get_int(rule, LIMIT);
    if (weir_is_null(rule, LIMIT))
        weir_map_remove(context, "limits", name, size);
    else
        weir_map_put(context, "limits", name, size, &limit, sizeof limit);
    return 0;
}

static int on_order(weir_context *context, const weir_row *order, void *user) {
    (void)user;
    for (weir_data name = {0}, limit; weir_state_next(context, "limits", &name, &limit);) {
        if (weir_get_int(order, CENTS) <= *(const int64_t *)limit.data) continue;
        weir_row *breach = weir_add_row(context);
        weir_set_from(breach, 0, order, ORDER);
        weir_set_text(breach, 1, name.data);
    }
    return 0;
}

int main(int argc, char **argv) {
    weir_flow *flow = example_flow(argc, argv, 3, "ORDERS RULES BREACHES");
    weir_stream *orders =
        weir_read(flow, "orders", "id BIGINT, cents BIGINT", EXAMPLE_TOPIC(argv, 0));
    weir_stream *rules =
        weir_read(flow, "rules", "name STRING, max_cents BIGINT", EXAMPLE_TOPIC(argv, 1));
    weir_stream *breaches =
        weir_process_two(orders, weir_broadcast(rules), "limits", "id BIGINT, name STRING",
                         on_order, on_rule, NULL, NULL);
    weir_write(breaches, "breaches", NULL, EXAMPLE_TOPIC(argv, 2));
    return example_run(flow);
}
