/* ranks.c: plans the steps that put rows in order: OVER, Top-N, deduplication and ORDER BY. */
#include "sql/plan/plan.h"

static sql_rel *new_ordered(sql_planner *p, sql_rel_kind kind, const char *at, sql_rel *input,
                            sql_frame frame) {
    sql_rel *rel = sql_rel_new(p, kind, at, input);
    rel->frame = frame;
    rel->inputs.items[0].keys = frame.partition;
    return rel;
}

/* With `ties`, further keys may follow an event time. */
static bool is_time_order(const sql_rel *input, const sql_sort_keys *order, bool ties) {
    if (input->changelog != WEIR_APPENDS || order->count == 0 || order->items[0].descending)
        return false;
    sql_column first = sql_column_read(input, order->items[0].value);
    return order->count == 1 ? sql_is_time(first) : ties && first.role == SQL_ROLE_ROWTIME;
}

sql_rel *sql_over_step(sql_planner *p, const char *at, sql_rel *input, sql_frame frame,
                       sql_calls calls) {
    sql_rel *rel = new_ordered(p, SQL_REL_OVER, at, input, frame);
    rel->grouping.calls = calls;
    rel->in_time_order =
        is_time_order(input, &frame.order, calls.count == 0) && frame.to == 0 && !sql_is_batch(rel);
    if (!rel->in_time_order) {
        sql_forget_times(rel, false);
        rel->changelog = sql_is_batch(rel) ? WEIR_APPENDS : WEIR_RETRACTS;
    }
    for (size_t i = 0; i < calls.count; i++) sql_add_column(p, rel, NULL, calls.items[i].type);
    return rel;
}

sql_rel *sql_rank(sql_planner *p, const char *at, sql_rel *input, sql_frame frame, int64_t first,
                  int64_t last) {
    sql_rel *rel = new_ordered(p, SQL_REL_RANK, at, input, frame);
    sql_input *read = &rel->inputs.items[0];
    rel->first = first;
    rel->last = last;
    sql_add_column(p, rel, NULL,
                   weir_type_with_not_null(p->arena, weir_type_of(WEIR_BIGINT), true));

    sql_column by = {0};
    if (frame.order.count == 1) by = sql_column_read(input, frame.order.items[0].value);
    rel->deduplicates = last == 1 && sql_is_time(by) && input->changelog == WEIR_APPENDS;
    if (input->changelog == WEIR_APPENDS && sql_attach_window(p, read)) {
        sql_forget_times(rel, true);
    } else if (sql_is_batch(rel) && !rel->deduplicates) {
        rel->changelog = WEIR_APPENDS;
    } else if (!rel->deduplicates) {
        sql_forget_times(rel, false);
        rel->changelog = WEIR_RETRACTS;
    } else if (frame.order.items[0].descending) {
        rel->changelog = WEIR_RETRACTS;
    }
    sql_set_key(p, rel, &frame.partition);
    if (first < last) WEIR_ARENA_PUSH(p->arena, rel->key, sql_width(rel) - 1);
    return rel;
}

sql_rel *sql_sort(sql_planner *p, const char *at, sql_rel *input, sql_sort_keys order,
                  int64_t first, int64_t last) {
    if (last < first) return sql_filter(p, input, weir_expr_bool(p->arena, false));
    sql_frame frame = {.order = order};
    if (last < INT64_MAX && p->settings->mode == SQL_STREAMING) {
        sql_rel *rank = sql_rank(p, at, input, frame, first, last);
        /* With no order the first rows to come win, and nothing can displace them. */
        if (order.count == 0) rank->changelog = input->changelog;
        return sql_project(p, rank, sql_columns_of(p, rank, input->columns.count), NULL);
    }
    if (first == 1 && is_time_order(input, &order, true) && p->settings->mode == SQL_STREAMING) {
        /* Putting rows in order of time is the first thing that OVER does. */
        frame.by_rows = true;
        return sql_over_step(p, at, input, frame, (sql_calls){0});
    }
    sql_rel *rel = new_ordered(p, SQL_REL_SORT, at, input, frame);
    rel->first = first;
    rel->last = last;
    rel->changelog = WEIR_APPENDS;
    return rel;
}
