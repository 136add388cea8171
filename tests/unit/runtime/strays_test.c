/* strays_test.c: which leaps in event time move a watermark. Times are minutes from the present. */
#include "runtime/dataflow/time/strays.h"
#include "tests/support/check.h"

#define PRESENT_MS INT64_C(1800000000000)
enum { DAY = 24 * 60, YEAR = 365 * DAY, NONE = INT32_MIN };

typedef struct {
    weir_split_time time;
    weir_recent_rows recent;
} split;

static split new_split(void) { return (split){.time = {WEIR_TIME_MIN, .is_first = true}}; }

/* Returns the watermark after this batch. */
static int64_t feed(split *s, const int64_t *minutes, uint32_t count) {
    weir_timed_row rows[8];
    for (uint32_t i = 0; i < count; i++) {
        int64_t time_ms = PRESENT_MS + minutes[i] * 60000;
        rows[i] = (weir_timed_row){time_ms, time_ms, PRESENT_MS};
    }
    weir_strays_judge(&s->time, &s->recent, rows, count);
    return s->time.watermark_ms == WEIR_TIME_MIN ? NONE
                                                 : (s->time.watermark_ms - PRESENT_MS) / 60000;
}

#define FEED(s, ...) feed(&(s), (int64_t[]){__VA_ARGS__}, WEIR_COUNT(((int64_t[]){__VA_ARGS__})))

static void rows_ahead_of_the_present_move_nothing(void **state) {
    (void)state;
    split s = new_split();
    assert_int_equal(FEED(s, YEAR), NONE);
    assert_int_equal(FEED(s, -5), -5);
    assert_int_equal(FEED(s, -4, 60), -4);
    for (int i = 0; i < 20; i++) assert_int_equal(FEED(s, 70 * YEAR + i), -4);
    assert_int_equal(FEED(s, -3), -3);
}

static void a_backfill_passes_over_a_stray_from_the_past(void **state) {
    (void)state;
    split s = new_split();
    s.time.has_backlog = true;
    assert_int_equal(FEED(s, -DAY, -YEAR, -YEAR + 1), -YEAR + 1);
    assert_int_equal(FEED(s, -YEAR + 2, -DAY), -YEAR + 2);
    s.time.has_backlog = false;
    assert_int_equal(FEED(s, -YEAR + 3), -YEAR + 3);
}

static void sparse_rows_are_not_delayed(void **state) {
    (void)state;
    split s = new_split();
    for (int64_t minute = -YEAR; minute < 0; minute += 30 * DAY)
        assert_int_equal(FEED(s, minute), minute);
}

static void time_may_run_ahead_from_the_start(void **state) {
    (void)state;
    split s = new_split();
    assert_int_equal(FEED(s, YEAR, YEAR + 1), YEAR + 1);
    assert_int_equal(FEED(s, YEAR + 7 * DAY), YEAR + 7 * DAY);
    assert_int_equal(FEED(s, 70 * YEAR), YEAR + 7 * DAY);
}

static void a_lasting_leap_is_believed_despite_a_few_old_rows(void **state) {
    (void)state;
    split s = new_split();
    assert_int_equal(FEED(s, 0), 0);
    for (int i = 0; i < 20; i++) FEED(s, YEAR + i, YEAR + i, YEAR + i, YEAR + i, YEAR + i, -YEAR);
    assert_int_equal(FEED(s, YEAR + 20), YEAR + 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_ahead_of_the_present_move_nothing),
        cmocka_unit_test(a_backfill_passes_over_a_stray_from_the_past),
        cmocka_unit_test(sparse_rows_are_not_delayed),
        cmocka_unit_test(time_may_run_ahead_from_the_start),
        cmocka_unit_test(a_lasting_leap_is_believed_despite_a_few_old_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
