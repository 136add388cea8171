/* time_index_test.c: an index is small, never skips a row that is needed, and skips most others. */
#include "runtime/dataflow/time/time_index.h"

#include "runtime/base/hash.h"
#include "tests/support/check.h"

enum { CLOCK = 7, BATCH_ROWS = 1000 };

typedef struct {
    weir_time_index index;
    WEIR_VEC(int64_t) times_ms; /* By offset. */
    weir_bytes saved;
} split;

static void add(split *s, const int64_t *times_ms, uint32_t count) {
    static weir_record records[BATCH_ROWS];
    weir_arena scratch = {0};
    s->index.record_count = (int64_t)s->times_ms.count;
    for (uint32_t i = 0; i < count; i++) {
        records[i].position = (int64_t)s->times_ms.count;
        WEIR_VEC_PUSH(s->times_ms, times_ms[i]);
    }
    weir_batch batch = {.row_count = count, .origin = &(weir_origin){.records = records}};
    weir_time_index_add(&s->index, &batch, times_ms, &scratch);
    weir_arena_free(&scratch);
}

static void save_and_restore(split *s) {
    int64_t count = (int64_t)s->times_ms.count;
    s->saved.size = 0;
    weir_time_index_save(&s->index, count, count, &s->saved);
    weir_time_index_free(&s->index);
    weir_time_index_open(&s->index, CLOCK, weir_bytes_text(&s->saved), count > 0);
}

static void close_split(split *s) {
    weir_time_index_free(&s->index);
    weir_bytes_free(&s->saved);
    free(s->times_ms.items);
}

static int64_t start_for(const split *s, int64_t since_ms) {
    weir_time_mark mark;
    assert_true(weir_time_index_find(weir_bytes_text(&s->saved), CLOCK, since_ms, &mark));
    assert_int_equal(mark.record_count, mark.offset);
    return mark.offset;
}

static void test_disordered_rows_in_batches_of_any_size(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round;
        split s = {0};
        weir_time_index_open(&s.index, CLOCK, (weir_text){0}, false);
        int64_t now_ms = -50000, times_ms[BATCH_ROWS];
        while (s.times_ms.count < 1000u << 2 * round) {
            uint32_t count = 1 + (uint32_t)weir_random_below(&seed, round % 2 ? BATCH_ROWS : 20);
            for (uint32_t i = 0; i < count; i++)
                times_ms[i] = (now_ms += 10) - (int64_t)weir_random_below(&seed, 300);
            add(&s, times_ms, count);
            if (weir_random_below(&seed, 20) == 0) save_and_restore(&s);
        }
        save_and_restore(&s);
        assert_in_range(s.saved.size, 1, 200);
        int64_t end = (int64_t)s.times_ms.count;
        for (int64_t age_ms = -1; age_ms < 20 * end; age_ms += 7 + age_ms / 4) {
            int64_t needed = 0;
            while (needed < end && s.times_ms.items[needed] < now_ms - age_ms) needed++;
            assert_in_range(end - start_for(&s, now_ms - age_ms), end - needed,
                            2 * (end - needed) + 16);
        }
        close_split(&s);
    }
}

static void test_a_jump_in_time_is_marked_exactly(void **state) {
    (void)state;
    for (int64_t jump = 1; jump < 100; jump++) {
        split s = {0};
        weir_time_index_open(&s.index, CLOCK, (weir_text){0}, false);
        int64_t times_ms[100];
        for (int64_t i = 0; i < 100; i++) times_ms[i] = 1000 * i + (i < jump ? 0 : 200000);
        add(&s, times_ms, 100);
        save_and_restore(&s);
        assert_int_equal(start_for(&s, 150000), jump);
        close_split(&s);
    }
}

static void test_another_clock_or_damage_leaves_no_mark(void **state) {
    (void)state;
    split s = {0};
    weir_time_index_open(&s.index, CLOCK, (weir_text){0}, false);
    add(&s, (int64_t[]){1000, 2000}, 2);
    save_and_restore(&s);
    weir_text saved = weir_bytes_text(&s.saved);
    weir_time_mark mark;
    assert_false(weir_time_index_find(saved, CLOCK + 1, 5000, &mark));
    assert_false(weir_time_index_find((weir_text){saved.data, saved.size - 1}, CLOCK, 5000, &mark));

    weir_time_index other;
    weir_bytes nothing = {0};
    weir_time_index_open(&other, CLOCK + 1, saved, true);
    weir_time_index_save(&other, 2, 2, &nothing);
    assert_int_equal(nothing.size, 0);
    weir_time_index_free(&other);
    close_split(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_disordered_rows_in_batches_of_any_size),
        cmocka_unit_test(test_a_jump_in_time_is_marked_exactly),
        cmocka_unit_test(test_another_clock_or_damage_leaves_no_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
