/* Window aggregates against a model that puts each row into each of its windows, one by one. */
#include <inttypes.h>

#include "operators/window/window.h"
#include "runtime/base/hash.h"
#include "runtime/types/number.h"
#include "sql/lower/window_aggregate.h"
#include "tests/support/calls.h"
#include "tests/support/harness.h"

#define KEYS 3
#define VALUES 12
#define TIME_SPAN 4096 /* Window ends lie within this of 0. */

typedef struct {
    int64_t count, sum;
    uint32_t seen; /* A bit for each value. */
} cell;

typedef struct {
    weir_window window;
    int64_t watermark_ms, late_count;
    cell cells[2 * TIME_SPAN][KEYS];
} model;

static int64_t start_of(const weir_window *w, int64_t end_ms) {
    if (w->kind != WEIR_WINDOW_CUMULATE) return end_ms - w->size_ms;
    return end_ms - 1 - weir_floor_mod(end_ms - 1 - w->offset_ms, w->size_ms);
}

static void model_add(model *m, int key, int value, int64_t time_ms) {
    const weir_window *w = &m->window;
    int64_t step_ms = w->kind == WEIR_WINDOW_TUMBLE ? w->size_ms : w->step_ms;
    bool is_late = false;
    for (int64_t end_ms = time_ms + 1; end_ms <= time_ms + w->size_ms; end_ms++) {
        if ((end_ms - w->size_ms - w->offset_ms) % step_ms != 0 || start_of(w, end_ms) > time_ms)
            continue;
        is_late |= end_ms - 1 <= m->watermark_ms;
        if (end_ms - 1 <= m->watermark_ms) continue;
        cell *c = &m->cells[end_ms + TIME_SPAN][key];
        *c = (cell){c->count + 1, c->sum + value, c->seen | 1U << value};
    }
    m->late_count += is_late;
}

/* In turn: combined before the shuffle, with distinct sets, and of varying width. */
static const char *const call_sets[] = {"COUNT(); SUM(v); MAX(v)",
                                        "COUNT(); SUM(v); MAX(v); COUNT(DISTINCT v)",
                                        "COUNT(); SUM(v); MAX(v); COUNT(DISTINCT v); MIN(s)"};

static void model_print(const model *m, size_t call_set, weir_bytes *out) {
    for (int64_t end_ms = -TIME_SPAN; end_ms < TIME_SPAN; end_ms++)
        for (int key = 0; key < KEYS; key++) {
            const cell *c = &m->cells[end_ms + TIME_SPAN][key];
            if (c->count == 0) continue;
            weir_bytes_printf(out, "%d, %" PRId64 ", %" PRId64 ", %d, ", key, c->count, c->sum,
                              31 - __builtin_clz(c->seen));
            if (call_set >= 1) weir_bytes_printf(out, "%d, ", __builtin_popcount(c->seen));
            if (call_set >= 2) weir_bytes_printf(out, "%c, ", 'a' + __builtin_ctz(c->seen));
            weir_bytes_printf(out, "%" PRId64 ", %" PRId64 ", %" PRId64 "\n",
                              start_of(&m->window, end_ms), end_ms, end_ms - 1);
        }
    harness_sort_lines(out);
}

static int64_t pick(uint64_t *seed, int64_t least, int64_t most) {
    return least + (int64_t)weir_random_below(seed, (uint64_t)(most - least + 1));
}

static weir_window any_window(uint64_t *seed) {
    weir_window w = {.step_ms = pick(seed, 1, 4), .offset_ms = pick(seed, -9, 9), .time_column = 3};
    switch (pick(seed, 0, 4)) {
    case 0: w.kind = WEIR_WINDOW_TUMBLE, w.size_ms = pick(seed, 1, 30); break;
    case 1: w.kind = WEIR_WINDOW_CUMULATE, w.size_ms = w.step_ms * pick(seed, 1, 20); break;
    case 2: w.kind = WEIR_WINDOW_HOP, w.size_ms = pick(seed, 1, 20); break;
    default: w.kind = WEIR_WINDOW_HOP, w.size_ms = pick(seed, 20, 900); break;
    }
    return w;
}

static void push_rows(harness *h, model *m, uint64_t *seed, int64_t now_ms) {
    weir_bytes rows = {0};
    for (int64_t left = pick(seed, 1, 12); left > 0; left--) {
        int key = (int)pick(seed, 0, KEYS - 1), value = (int)pick(seed, 0, VALUES - 1);
        int64_t time_ms = now_ms + pick(seed, pick(seed, 0, 5) ? -8 : -2 * m->window.size_ms, 20);
        weir_bytes_printf(&rows, "%d, %d, %c, %" PRId64 ";", key, value, 'a' + value, time_ms);
        model_add(m, key, value, time_ms);
    }
    harness_step(h, "> %s", rows.data);
    weir_bytes_free(&rows);
}

static void check_seed(uint64_t first_seed) {
    uint64_t seed = first_seed;
    model *m = weir_calloc(1, sizeof *m);
    m->window = any_window(&seed);
    m->watermark_ms = WEIR_TIME_MIN;
    size_t call_set = first_seed / HARNESS_MODES % WEIR_COUNT(call_sets);
    weir_graph *graph = weir_graph_new();
    weir_node *input = harness_input(graph, "k INT, v INT, s STRING, ts TIMESTAMP(3)");
    weir_window_aggregate_plan plan = {
        m->window, calls_grouping(&graph->arena, input->row_type, "k", call_sets[call_set]),
        .state_name = "totals"};
    weir_window_nodes nodes;
    weir_error err;
    assert_ok(weir_window_add_aggregate(graph, input, &plan, &nodes, &err));

    harness *h = harness_new(graph, first_seed % HARNESS_MODES);
    harness_watch_time(h, nodes.rows->row_type->field_count - 1);
    int64_t now_ms = pick(&seed, -600, 0);
    for (int step = 0; step < 12; step++) {
        push_rows(h, m, &seed, now_ms);
        now_ms += pick(&seed, 1, pick(&seed, 0, 3) ? 10 : 150);
        m->watermark_ms = now_ms - 5;
        bool unfinished = pick(&seed, 0, 1);
        harness_step(h, "%s %" PRId64, unfinished ? "begin" : "watermark", m->watermark_ms);
    }
    harness_step(h, "end");

    weir_bytes expected = {0};
    model_print(m, call_set, &expected);
    const char *output = harness_take(h, true);
    if (strcmp(output, expected.data) != 0) print_error("seed %" PRIu64 "\n", first_seed);
    assert_string_equal(output, expected.data);
    assert_int_equal(harness_rows_late(h), m->late_count);
    assert_int_equal(harness_rows_held(h), 0);
    weir_bytes_free(&expected);
    harness_free(h);
    weir_graph_free(graph);
    free(m);
}

static void random_windows_agree_with_the_model(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 135; seed++) check_seed(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_windows_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
