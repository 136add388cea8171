/* Raises an alert when a tiny payment is followed within a minute by a large one, which is how a
 * stolen card is tried out and then used.
 *
 * Payments arrive out of order. So each waits in state, and a timer looks at it once the watermark
 * says that all earlier ones have come. The alerts are then the same however the rows were read. */
#include "example.h"

enum { ACCOUNT, ID, CENTS, TIME };
enum { TINY_CENTS = 100, LARGE_CENTS = 50000, MINUTE_MS = 60000 };

typedef struct {
    int64_t id, cents, time_ms;
} payment;

static int on_payment(weir_context *context, const weir_row *row, void *user) {
    (void)user;
    payment p = {weir_get_int(row, ID), weir_get_int(row, CENTS), weir_get_int(row, TIME)};
    if (p.cents >= TINY_CENTS && p.cents <= LARGE_CENTS) return 0;
    weir_list_add(context, "payments", &p, sizeof p);
    /* A large payment is judged at its own time; a tiny one is forgotten after a minute. */
    weir_timer_set(context, WEIR_ON_WATERMARK, p.time_ms + (p.cents < TINY_CENTS ? MINUTE_MS : 0));
    return 0;
}

static int follows_a_tiny_one(weir_context *context, const payment *large) {
    for (weir_data key = {0}, value; weir_state_next(context, "payments", &key, &value);) {
        const payment *p = value.data;
        int64_t age_ms = large->time_ms - p->time_ms;
        if (p->cents < TINY_CENTS && age_ms >= 0 && age_ms < MINUTE_MS) return 1;
    }
    return 0;
}

static int on_timer(weir_context *context, int event, int64_t time_ms, void *user) {
    (void)event, (void)user;
    for (weir_data key = {0}, value; weir_state_next(context, "payments", &key, &value);) {
        const payment *p = value.data;
        int tiny = p->cents < TINY_CENTS;
        if (p->time_ms + (tiny ? MINUTE_MS : 0) > time_ms) continue;
        if (!tiny && follows_a_tiny_one(context, p)) {
            weir_row *alert = weir_add_row(context);
            weir_set_from(alert, ACCOUNT, weir_key(context), 0);
            weir_set_int(alert, ID, p->id);
            weir_set_int(alert, CENTS, p->cents);
        }
        weir_map_remove(context, "payments", key.data, key.size);
    }
    return 0;
}

int main(int argc, char **argv) {
    weir_flow *flow = example_flow(argc, argv, 2, "PAYMENTS ALERTS");
    weir_stream *payments = weir_read(flow, "payments",
                                      "account BIGINT, id BIGINT, cents BIGINT, ts TIMESTAMP(3),"
                                      "WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
                                      EXAMPLE_TOPIC(argv, 0));
    weir_stream *alerts =
        weir_process(weir_key_by(payments, "account"), "recent payments",
                     "account BIGINT, id BIGINT, cents BIGINT", on_payment, on_timer, NULL);
    weir_write(alerts, "alerts", NULL, EXAMPLE_TOPIC(argv, 1));
    return example_run(flow);
}
