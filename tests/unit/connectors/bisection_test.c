/* bisection_test.c: against a broker that refuses some records, and batches beyond a size, the
 * bisection finds exactly those records and gets the rest through. */
#include "connectors/kit/outbox/bisection.h"

#include "tests/support/check.h"

enum { RECORD_BYTES = 100, TRANSACTIONS = 20 };

typedef struct {
    uint64_t record_count; /* In a transaction. */
    uint64_t bad_every;    /* Each such record is refused. */
    uint64_t batch_bytes_max;
} broker;

static bool is_bad(const broker *b, uint64_t number) { return number % b->bad_every == 7; }

/* Whether all of a transaction is acknowledged. */
static bool try_transaction(weir_bisection *bisection, const broker *b, uint64_t first) {
    weir_bisection_begin(bisection, first);
    for (uint64_t n = first, end = first + b->record_count; n < end;
         weir_bisection_acknowledged(bisection)) {
        bool refused = false;
        for (; n < end && weir_bisection_room(bisection) > 0; n++) {
            refused |= is_bad(b, n) && !weir_bisection_culprit(bisection, n);
            weir_bisection_sent(bisection, 1, RECORD_BYTES);
        }
        if (!refused && bisection->sent.size_bytes <= b->batch_bytes_max) continue;
        const weir_refused_record *culprit = weir_bisection_refused(bisection, true, "no");
        if (culprit) assert_true(is_bad(b, culprit->number));
        return false;
    }
    return true;
}

/* Returns how many transactions were refused. */
static uint64_t deliver(broker b) {
    weir_bisection bisection = WEIR_NO_BISECTION;
    uint64_t refusals = 0;
    for (uint64_t first = 0; first < TRANSACTIONS * b.record_count; first += b.record_count) {
        while (!try_transaction(&bisection, &b, first)) assert_true(++refusals < 10000);
        uint64_t bad = 0;
        for (uint64_t n = first; n < first + b.record_count; n++) bad += is_bad(&b, n);
        assert_int_equal(weir_bisection_forget(&bisection, first + b.record_count), bad);
    }
    weir_bisection_free(&bisection);
    return refusals;
}

static void a_lone_culprit_takes_three_refusals_at_most(void **state) {
    (void)state;
    assert_in_range(deliver((broker){100000, 100000, UINT64_MAX}), 1, 3 * TRANSACTIONS);
}

static void many_culprits_take_about_one_each(void **state) {
    (void)state;
    assert_int_equal(deliver((broker){500, 50, UINT64_MAX}), (1 + 500 / 50) * TRANSACTIONS);
}

static void a_limit_on_batches_is_learnt_once(void **state) {
    (void)state;
    /* Five halvings, each of which may be refused twice. */
    assert_in_range(deliver((broker){5000, 1, 20000}), 1, 10);
}

static void a_refusal_that_passes_does_not_slow_it_for_ever(void **state) {
    (void)state;
    weir_bisection bisection = WEIR_NO_BISECTION;
    broker willing = {100000, 1, UINT64_MAX};
    weir_bisection_sent(&bisection, 2, 2 * (uint64_t)RECORD_BYTES);
    assert_null(weir_bisection_refused(&bisection, false, "not yet"));
    assert_true(try_transaction(&bisection, &willing, 0));
    assert_int_equal(bisection.range_bytes_max, UINT64_MAX);
    weir_bisection_free(&bisection);
}

static void both_at_once_still_get_through(void **state) {
    (void)state;
    for (uint64_t record_count = 1; record_count < 3000; record_count = record_count * 3 + 1)
        deliver((broker){record_count, 331, 1000});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_culprit_takes_three_refusals_at_most),
        cmocka_unit_test(many_culprits_take_about_one_each),
        cmocka_unit_test(a_limit_on_batches_is_learnt_once),
        cmocka_unit_test(a_refusal_that_passes_does_not_slow_it_for_ever),
        cmocka_unit_test(both_at_once_still_get_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
