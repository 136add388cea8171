/* restart_test.c: the pauses that Flink's restart strategies give. */
#include "runtime/job/restart.h"
#include "tests/support/check.h"

#define NO_JITTER (UINT64_C(1) << 63)

/* `faults` has the time of each fault and the pause that must follow it. */
static void check_pauses(const char *const *settings, const int64_t (*faults)[2], size_t count) {
    weir_error err;
    weir_arena arena = {0};
    weir_options options = {.arena = &arena};
    for (; *settings; settings += 2)
        weir_options_set(&options, weir_arena_format(&arena, "restart-strategy.%s", settings[0]),
                         settings[1]);
    weir_settings read;
    assert_ok(weir_settings_read(&options, &read, &err));
    weir_restarts restarts = {0};
    for (size_t i = 0; i < count; i++)
        assert_int_equal(weir_restart_delay_ms(&read.restart, &restarts, faults[i][0], NO_JITTER),
                         faults[i][1]);
    free(restarts.faults_ms.items);
    weir_arena_free(&arena);
}

static void pauses_grow_by_default_and_start_again_after_a_quiet_hour(void **state) {
    (void)state;
    const int64_t faults[][2] = {{0, 1000}, {1, 1500}, {2, 2250}, {3, 3000}, {4000000, 1000}};
    check_pauses((const char *[]){"exponential-delay.max-backoff", "3 s", NULL}, faults,
                 WEIR_COUNT(faults));
}

static void a_fixed_delay_has_so_many_attempts(void **state) {
    (void)state;
    const int64_t faults[][2] = {{0, 1000}, {9000000, 1000}, {99000000, WEIR_GIVE_UP}};
    check_pauses((const char *[]){"type", "fixeddelay", "fixed-delay.attempts", "2", NULL}, faults,
                 WEIR_COUNT(faults));
}

static void a_failure_rate_forgets_old_faults(void **state) {
    (void)state;
    const int64_t faults[][2] = {{0, 1000}, {61000, 1000}, {62000, WEIR_GIVE_UP}};
    check_pauses((const char *[]){"type", "failure-rate", NULL}, faults, WEIR_COUNT(faults));
}

static void restarts_can_be_turned_off(void **state) {
    (void)state;
    check_pauses((const char *[]){"type", "disable", NULL}, (const int64_t[][2]){{0, WEIR_GIVE_UP}},
                 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_grow_by_default_and_start_again_after_a_quiet_hour),
        cmocka_unit_test(a_fixed_delay_has_so_many_attempts),
        cmocka_unit_test(a_failure_rate_forgets_old_faults),
        cmocka_unit_test(restarts_can_be_turned_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
