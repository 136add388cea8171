/* The windows that keep whole rows: Top-N and joins. */
#include "operators/expr/expr.h"
#include "operators/window/window.h"
#include "runtime/base/hash.h"
#include "tests/support/harness.h"

#define FIELDS "k INT, v INT, opens TIMESTAMP(3), closes TIMESTAMP(3)"

static const weir_window attached = {WEIR_WINDOW_ATTACHED, .start_column = 2, .end_column = 3};
static const uint32_t key_column = 0;

static weir_graph *rank_graph(weir_window_rank_plan plan) {
    weir_graph *graph = weir_graph_new();
    plan.window = attached;
    weir_window_nodes nodes;
    weir_error err;
    assert_ok(weir_window_add_rank(graph, harness_input(graph, FIELDS), &plan, &nodes, &err));
    return graph;
}

static void top_rows_come_in_order_when_the_window_closes(void **state) {
    (void)state;
    weir_order order = {.column = 1, .descending = true, .nulls_last = true};
    harness_check(rank_graph((weir_window_rank_plan){
                      .order = &order, .order_count = 1, .first = 2, .last = 3}),
                  "ordered\n"
                  "> 1, NULL, 0, 10; 2, 5, 0, 10; 3, 7, 0, 10; 4, 9, 10, 20\n"
                  "> 5, 5, 0, 10; 6, 5, 0, 10\n"
                  "watermark 9\n"
                  "< 2, 5, 0, 10, 2; 5, 5, 0, 10, 3\n"
                  "> 7, 9, 0, 10\n"
                  "late 1\n"
                  "end\n"
                  "held 0\n");
}

static void the_latest_of_rows_that_tie_may_win(void **state) {
    (void)state;
    harness_check(
        rank_graph((weir_window_rank_plan){
            .keys = &key_column, .key_count = 1, .first = 1, .last = 1, .latest_first = true}),
        "> 1, 1, 0, 10; 1, 2, 0, 10; 2, 3, 0, 10\n"
        "> 1, 4, 0, 10\n"
        "end\n"
        "< 1, 4, 0, 10, 1; 2, 3, 0, 10, 1\n");
}

/* Joins, against nested loops. Key 0 stands for NULL. */

#define ROWS_MAX 400

typedef struct {
    int key, value, end_ms;
    bool matched;
} row;

static void print_row(weir_bytes *out, const row *r, const char *after) {
    if (!r)
        weir_bytes_printf(out, "NULL, NULL, NULL, NULL%s", after);
    else if (r->key == 0)
        weir_bytes_printf(out, "NULL, %d, 0, %d%s", r->value, r->end_ms, after);
    else
        weir_bytes_printf(out, "%d, %d, 0, %d%s", r->key, r->value, r->end_ms, after);
}

static void print_pair(weir_bytes *out, const row *left, const row *right) {
    print_row(out, left, ", ");
    print_row(out, right, "\n");
}

static void join_by_loops(const weir_window_join_plan *plan, row rows[2][ROWS_MAX], size_t count,
                          weir_bytes *out) {
    weir_join_kind kind = plan->kind;
    bool semi = kind == WEIR_JOIN_SEMI, filter = semi || kind == WEIR_JOIN_ANTI;
    bool full = kind == WEIR_JOIN_FULL;
    for (row *l = rows[0]; l < rows[0] + count; l++) {
        for (row *r = rows[1]; r < rows[1] + count; r++) {
            if (l->key != r->key || l->end_ms != r->end_ms || (l->key == 0 && !*plan->null_safe) ||
                (plan->condition && l->value != r->value))
                continue;
            l->matched = r->matched = true;
            if (!filter) print_pair(out, l, r);
        }
        if (filter && l->matched == semi) print_row(out, l, "\n");
        if (!l->matched && (full || kind == WEIR_JOIN_LEFT)) print_pair(out, l, NULL);
    }
    for (row *r = rows[1]; r < rows[1] + count; r++)
        if (!r->matched && (full || kind == WEIR_JOIN_RIGHT)) print_pair(out, NULL, r);
    harness_sort_lines(out);
}

static const weir_expr *values_are_equal(weir_arena *arena) {
    const weir_expr *args[] = {weir_expr_column(arena, 1, weir_type_of(WEIR_INT)),
                               weir_expr_column(arena, 5, weir_type_of(WEIR_INT))};
    const weir_expr *equal = NULL;
    weir_error err;
    assert_ok(weir_expr_call(&(weir_expr_scope){.arena = arena}, "=", args, 2, &equal, &err));
    return equal;
}

static void joins_agree_with_nested_loops(void **state) {
    (void)state;
    for (uint64_t run = 0, seed = 1; run < 36; run++) {
        /* The larger runs have too many pairs of one key to be fired in one turn. */
        bool large = run / 6 % 3 == 2, null_safe = weir_random_below(&seed, 2);
        size_t count = large ? ROWS_MAX : 12;
        weir_graph *graph = weir_graph_new();
        weir_node *left = harness_input(graph, FIELDS), *right = harness_input(graph, FIELDS),
                  *node;
        weir_window_join_plan plan = {
            run % 6, {attached, attached}, {&key_column, &key_column},
            1,       &null_safe,           run < 18 ? values_are_equal(&graph->arena) : NULL,
            "pairs"};
        weir_error err;
        assert_ok(weir_window_add_join(graph, left, right, &plan, &node, &err));

        harness *h = harness_new(graph, run / 6 % HARNESS_MODES);
        row rows[2][ROWS_MAX];
        weir_bytes text = {0};
        for (int side = 0; side < 2; side++, text.size = 0) {
            for (size_t i = 0; i < count; i++) {
                rows[side][i] = (row){(int)weir_random_below(&seed, large ? 2 : 4),
                                      (int)weir_random_below(&seed, count / 4),
                                      weir_random_below(&seed, 4) ? 10 : 20, false};
                print_row(&text, &rows[side][i], i + 1 < count ? ";" : "");
            }
            harness_step(h, ">%d %s", side, text.data);
        }
        harness_run(h, "watermark0 19\nwatermark1 8\n");
        harness_step(h, "end");
        join_by_loops(&plan, rows, count, &text);
        assert_string_equal(harness_take(h, true), text.data);
        assert_int_equal(harness_rows_held(h), 0);
        weir_bytes_free(&text);
        harness_free(h);
        weir_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(top_rows_come_in_order_when_the_window_closes),
        cmocka_unit_test(the_latest_of_rows_that_tie_may_win),
        cmocka_unit_test(joins_agree_with_nested_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
