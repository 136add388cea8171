/* frames.c: gives each row a position, so that every kind of frame is a range of positions.
 *   (1) Positions never fall, so neither end of a frame ever moves back.
 *   (2) While a frame's start stands still, its accumulator is only added to. */
#include "operators/over/frames.h"

#include "operators/aggregate/aggregator.h"
#include "operators/aggregate/grouping.h"
#include "runtime/types/codec.h"

/* Further from any value than any offset reaches. */
#define FAR ((weir_i128)1 << 100)

struct weir_frames {
    const weir_sorted_over_plan *plan;
    weir_grouping framed; /* The calls that depend on the frame. */
    const weir_type *framed_type;
    weir_aggregator *aggregator;
    weir_arena arena, accumulators;
};

weir_frames *weir_frames_new(const weir_sorted_over_plan *plan, const weir_type *input_type) {
    weir_frames *f = weir_calloc(1, sizeof *f);
    weir_aggregate_call *calls =
        WEIR_NEW(&f->arena, weir_aggregate_call, plan->grouping.call_count);
    f->plan = plan;
    f->framed.calls = calls;
    for (uint32_t i = 0; i < plan->grouping.call_count; i++)
        if (!plan->grouping.calls[i].function->needs_over)
            calls[f->framed.call_count++] = plan->grouping.calls[i];
    weir_fields fields = {0};
    weir_grouping_fields(&f->arena, &f->framed, &fields);
    f->framed_type = weir_fields_type(&f->arena, &fields);
    f->aggregator = weir_aggregator_new(&f->framed, input_type, false, &f->accumulators);
    return f;
}

void weir_frames_free(weir_frames *f) {
    if (!f) return;
    weir_aggregator_free(f->aggregator);
    weir_arena_free(&f->accumulators);
    weir_arena_free(&f->arena);
    free(f);
}

static bool ties_with_previous(const weir_sorted_over_plan *plan, const weir_batch *rows,
                               uint32_t row) {
    for (uint32_t i = 0; row > 0 && i < plan->order_count; i++) {
        const weir_column *column = &rows->columns[plan->order[i].column];
        if (weir_column_compare(column, row - 1, column, row) != 0) return false;
    }
    return row > 0;
}

static bool is_distance(int64_t end) { return end != 0 && end != INT64_MIN && end != INT64_MAX; }

static weir_i128 *positions_of(const weir_sorted_over_plan *plan, weir_arena *arena,
                               const weir_batch *rows) {
    weir_i128 *positions = WEIR_RAW(arena, weir_i128, rows->row_count);
    bool by_value = !plan->by_rows && (is_distance(plan->from) || is_distance(plan->to));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        const weir_column *values = by_value ? &rows->columns[plan->order->column] : NULL;
        if (!values)
            positions[row] =
                !plan->by_rows && ties_with_previous(plan, rows, row) ? positions[row - 1] : row;
        else if (weir_column_is_null(values, row))
            positions[row] = plan->order->nulls_last ? FAR : -FAR;
        else
            positions[row] =
                plan->order->descending ? -(weir_i128)values->i64[row] : values->i64[row];
    }
    return positions;
}

/* A NULL is no distance from anything, so its frame ends at its own peers. */
static weir_i128 reach(weir_i128 position, int64_t end) {
    if (end == INT64_MIN || end == INT64_MAX) return end < 0 ? -FAR : FAR;
    return position == FAR || position == -FAR ? position : position + end;
}

static void accumulate(weir_frames *f, const weir_batch *rows, uint32_t from, uint32_t to,
                       char *accumulator) {
    char *accumulators[WEIR_BATCH_ROWS];
    while (from < to) {
        uint32_t count = WEIR_MIN(to - from, WEIR_BATCH_ROWS);
        for (uint32_t i = 0; i < count; i++) accumulators[i] = accumulator;
        weir_batch slice = weir_batch_slice(&f->accumulators, rows, from, count);
        weir_aggregator_add(f->aggregator, &slice, accumulators);
        from += count;
    }
}

/* Results are kept encoded, because the accumulators' memory is used again for each frame. */
static weir_status compute_framed(weir_frames *f, weir_arena *arena, const weir_batch *rows,
                                  weir_column *results, weir_overflows overflows, weir_error *err) {
    const weir_i128 *positions = positions_of(f->plan, arena, rows);
    weir_text *encoded = WEIR_RAW(arena, weir_text, rows->row_count);
    char *accumulator = NULL;
    uint32_t start = 0, end = 0, added_start = 0, added_end = 0;
    for (uint32_t row = 0; row < rows->row_count; row++) {
        while (start < rows->row_count && positions[start] < reach(positions[row], f->plan->from))
            start++;
        while (end < rows->row_count && positions[end] <= reach(positions[row], f->plan->to)) end++;
        if (accumulator && start == added_start && end == added_end) {
            encoded[row] = encoded[row - 1];
            overflows[row] = overflows[row - 1];
            continue;
        }
        if (!accumulator || start != added_start) {
            weir_arena_clear(&f->accumulators);
            accumulator = weir_aggregator_empty(f->aggregator);
            added_start = added_end = start;
        }
        accumulate(f, rows, WEIR_MAX(start, added_end), end, accumulator);
        added_end = end;
        WEIR_TRY(weir_aggregator_results(f->aggregator, &accumulator, 1, results, err));
        if (f->aggregator->overflows) overflows[row] = *f->aggregator->overflows;
        encoded[row] = *weir_rows_encode(arena, results, NULL, f->framed.call_count, 1);
    }
    WEIR_ASSERT(weir_rows_decode(arena, f->framed_type, encoded, rows->row_count, results));
    return WEIR_OK;
}

static void compute_places(const weir_sorted_over_plan *plan, const char *function,
                           const weir_batch *rows, int64_t *places) {
    bool ties = strcmp(function, "ROW_NUMBER") != 0, dense = strcmp(function, "DENSE_RANK") == 0;
    for (uint32_t row = 0; row < rows->row_count; row++)
        places[row] = ties && ties_with_previous(plan, rows, row) ? places[row - 1]
                      : dense && row > 0                          ? places[row - 1] + 1
                                                                  : (int64_t)row + 1;
}

/* LAG and LEAD (value [, distance [, default]]) */
static void compute_neighbours(const weir_aggregate_call *call, weir_arena *arena,
                               const weir_batch *rows, weir_column *result) {
    WEIR_ASSERT(rows->columns);
    const weir_column *values = &rows->columns[call->args[0]];
    const weir_column *distances = call->arg_count > 1 ? &rows->columns[call->args[1]] : NULL;
    int direction = strcmp(call->function->name, "LAG") == 0 ? -1 : 1;
    for (uint32_t row = 0; row < rows->row_count; row++) {
        weir_i128 other = row + (weir_i128)direction * (distances ? distances->i64[row] : 1);
        bool is_known = !distances || !weir_column_is_null(distances, row);
        if (is_known && other >= 0 && other < rows->row_count)
            weir_column_set(arena, result, rows->row_count, row, values, (uint32_t)other);
        else if (call->arg_count > 2 && !weir_column_is_null(&rows->columns[call->args[2]], row))
            weir_column_set(arena, result, rows->row_count, row, &rows->columns[call->args[2]],
                            row);
        else
            weir_column_set_null(arena, result, rows->row_count, row);
    }
}

weir_status weir_frames_compute(weir_frames *f, weir_arena *arena, const weir_batch *rows,
                                weir_column *results, weir_overflows *overflows, weir_error *err) {
    *overflows = WEIR_NEW(arena, const weir_aggregate_call *, rows->row_count);
    weir_column *framed = WEIR_NEW(arena, weir_column, f->framed.call_count);
    if (f->framed.call_count > 0) WEIR_TRY(compute_framed(f, arena, rows, framed, *overflows, err));
    for (uint32_t i = 0; i < f->plan->grouping.call_count; i++) {
        const weir_aggregate_call *call = &f->plan->grouping.calls[i];
        if (!call->function->needs_over) {
            results[i] = *framed++;
            continue;
        }
        results[i] = weir_column_new(arena, call->result_type, rows->row_count);
        if (call->arg_count == 0)
            compute_places(f->plan, call->function->name, rows, results[i].i64);
        else
            compute_neighbours(call, arena, rows, &results[i]);
    }
    return WEIR_OK;
}
