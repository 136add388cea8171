/* coordinator_test.c: decisions that depend on what came before them. */
#include "runtime/checkpoint/coordinator.h"
#include "tests/support/check.h"

static const weir_settings settings = {.checkpoint_interval_ms = 100,
                                       .checkpoint_timeout_ms = 1000};

static weir_decision decide(weir_coordinator *c, bool waiting, int64_t now_ms) {
    weir_report report = {.ready = true, .changed = true, .waiting = waiting};
    return weir_coordinator_decide(c, report, now_ms * WEIR_NS_PER_MS);
}

static void waiting_for_a_server_does_not_use_up_the_timeout(void **state) {
    (void)state;
    weir_coordinator c = weir_coordinator_new(&settings, 0, 1000);
    assert_false(decide(&c, false, 0).overdue);
    assert_false(decide(&c, true, 5000).overdue);
    assert_false(decide(&c, false, 5999).overdue);
    assert_true(decide(&c, false, 6000).overdue);
}

static void a_drain_is_remembered_when_the_job_must_come_to_rest(void **state) {
    (void)state;
    weir_coordinator c = weir_coordinator_new(&settings, 0, 1000);
    c.goal = WEIR_GOAL_DRAIN;
    decide(&c, false, 0);
    assert_false(c.drained);
    weir_coordinator_stored(&c, WEIR_STORED_ALIGNED, 0);
    decide(&c, false, 1);
    c.goal = WEIR_GOAL_REST;
    decide(&c, false, 2);
    assert_int_equal(c.phase, WEIR_QUIESCING);
    assert_true(c.drained);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiting_for_a_server_does_not_use_up_the_timeout),
        cmocka_unit_test(a_drain_is_remembered_when_the_job_must_come_to_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
