/* uptime_test.c: the clock that stands still while a worker does not read. */
#include "runtime/dataflow/time/uptime.h"

#include "tests/support/check.h"

static void the_clock_follows_the_source_that_was_held_longest(void **unused) {
    (void)unused;
    weir_run run;
    weir_run_init(&run, &(weir_settings){0}, NULL, NULL);
    weir_uptime *uptime = weir_uptime_of(&run);
    uint32_t a = weir_uptime_add_source(uptime, 0), b = weir_uptime_add_source(uptime, 0);
    assert_false(weir_uptime_wants_ticks(uptime));
    assert_int_equal(weir_uptime_read(uptime, 7000), 0); /* A long restore. */

    for (int64_t now_ms = 7000; now_ms <= 9000; now_ms += 100) {
        weir_uptime_tick(uptime, a, now_ms);
        if (now_ms <= 8000) weir_uptime_tick(uptime, b, now_ms);
    }
    int64_t held_ms = 1000 + WEIR_UPTIME_LEASE_MS;
    assert_int_equal(weir_uptime_read(uptime, 9000), held_ms);
    weir_uptime_end_source(uptime, b, 9000);
    assert_int_equal(weir_uptime_read(uptime, 9100), held_ms + 100);

    /* The process is frozen, and then the wall clock is set back. */
    int64_t frozen_ms = 2000 + WEIR_UPTIME_LEASE_MS;
    assert_int_equal(weir_uptime_read(uptime, 90000), frozen_ms);
    weir_uptime_tick(uptime, a, 90000);
    weir_uptime_tick(uptime, a, 50000);
    assert_int_equal(weir_uptime_read(uptime, 50100), frozen_ms + 100);
    weir_run_destroy(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_clock_follows_the_source_that_was_held_longest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
