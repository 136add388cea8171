/* windows.c: lowers window table functions, aggregations and OVER. */
#include "operators/aggregate/function.h"
#include "operators/late.h"
#include "operators/over/over.h"
#include "operators/over/sorted.h"
#include "sql/lower/lowering.h"

weir_window sql_feed_window(sql_feed *feed, const sql_input *input) {
    weir_window window = *input->window;
    const weir_expr *time = input->time;
    window.remembers_times = sql_remembers_times(input);
    if (window.remembers_times) {
        /* The clock is read here, since the column may have waited in some step's state. */
        const weir_expr_scope built_in = {.arena = feed->lowering->arena};
        weir_status status =
            weir_expr_call(&built_in, "PROCTIME", NULL, 0, &time, feed->lowering->err);
        WEIR_ASSERT(status == WEIR_OK);
    }
    if (time) window.time_column = sql_feed_add(feed, time);
    if (input->start) {
        window.kind = WEIR_WINDOW_ATTACHED;
        window.start_column = sql_feed_add(feed, input->start);
        window.end_column = sql_feed_add(feed, input->end);
    }
    return window;
}

bool sql_feed_late_rows(sql_feed *feeds, const sql_rel *rel) {
    sql_lowering *l = feeds->lowering;
    bool any = false;
    for (size_t side = 0; side < rel->inputs.count; side++) {
        const sql_rel *late = l->rels[rel->id].late[side];
        for (uint32_t i = 0; late && i < sql_width(feeds[side].rel); i++)
            if (l->rels[late->id].needed[i])
                sql_feed_add(&feeds[side], sql_column_of(l->planner, feeds[side].rel, i));
        any |= late != NULL;
    }
    return any;
}

void sql_connect_late_rows(const sql_feed *feeds, const sql_rel *rel, weir_node *node) {
    sql_lowering *l = feeds->lowering;
    for (uint32_t side = 0; side < rel->inputs.count; side++) {
        const sql_rel *late = l->rels[rel->id].late[side];
        if (!late) continue;
        size_t last = late->columns.count - 1;
        if (!node->side_types) weir_late_ports_add(l->graph, node, late->columns.items[last].type);
        const weir_type *type = node->side_types[side];
        sql_stream *stream = &l->rels[late->id].stream;
        *stream = sql_stream_of(l, node, late->columns.count);
        stream->port = 1 + side;
        sql_stream_pass(stream, 0, &feeds[side], 0);
        sql_stream_set(l, stream, last, type->field_count - 1);
        if (rel->grouping.sets.count == 0) continue;
        /* Each row has been copied for each set, whose index comes before the watermark. */
        uint32_t set = type->field_count - 2;
        stream->filter =
            sql_builtin(l->planner, "=", weir_expr_column(l->arena, set, type->fields[set].type),
                        weir_expr_i64(l->arena, type->fields[set].type, 0));
    }
}

weir_status sql_lower_window(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    sql_feed feed = sql_feed_of(l, input->rel, l->rels[rel->id].needed);
    weir_window_table_plan plan = {.key_count = (uint32_t)input->keys.count,
                                   .retracts = input->rel->changelog != WEIR_APPENDS,
                                   .state_name = sql_state_name(l, rel, "sessions")};
    plan.keys = sql_feed_add_all(&feed, &input->keys);
    plan.window = sql_feed_window(&feed, input);
    plan.window.processing_time &= !plan.window.remembers_times; /* The column serves every row. */
    plan.late_port = sql_feed_late_rows(&feed, rel);
    weir_window_nodes nodes = {0};
    WEIR_TRY(sql_placed(
        l, rel, weir_window_add_table(l->graph, sql_feed_node(&feed), &plan, &nodes, l->err)));
    sql_stream_extend(out, rel, &feed, nodes.rows);
    sql_connect_late_rows(&feed, rel, nodes.late_rows);
    return WEIR_OK;
}

static const char *call_text(sql_lowering *l, const sql_rel *input, const sql_call *call) {
    weir_bytes text = {0};
    weir_bytes_printf(
        &text, "%s(%s%s", weir_aggregate_name(call->function), call->distinct ? "DISTINCT " : "",
        call->args.count == 0 && !weir_aggregate_needs_over(call->function) ? "*" : "");
    for (size_t i = 0; i < call->args.count; i++)
        weir_bytes_printf(&text, "%s%s", i > 0 ? ", " : "",
                          sql_expr_name(l->planner, input, call->args.items[i]));
    weir_bytes_printf(&text, ")");
    /* A user's function may be rebuilt with another state, which must not take over the old one. */
    if (call->function->context)
        weir_bytes_printf(&text, " in %u bytes", call->function->kernel->bytes);
    if (call->filter)
        weir_bytes_printf(&text, " FILTER (WHERE %s)",
                          sql_expr_name(l->planner, input, call->filter));
    const char *copy = weir_arena_string(l->arena, weir_bytes_text(&text));
    weir_bytes_free(&text);
    return copy;
}

static weir_grouping feed_grouping(sql_feed *feed, const sql_rel *rel) {
    sql_lowering *l = feed->lowering;
    const sql_input *input = &rel->inputs.items[0];
    const sql_calls *calls = &rel->grouping.calls;
    const uint32_t *keys = sql_feed_add_all(feed, &input->keys);
    weir_aggregate_call *bound = WEIR_NEW(l->arena, weir_aggregate_call, calls->count);
    for (size_t i = 0; i < calls->count; i++) {
        const sql_call *call = &calls->items[i];
        const char *text = call_text(l, input->rel, call);
        bound[i] = (weir_aggregate_call){.function = call->function,
                                         .name = text,
                                         .text = text,
                                         .result_type = call->type,
                                         .args = sql_feed_add_all(feed, &call->args),
                                         .arg_count = (uint32_t)call->args.count,
                                         .distinct = call->distinct,
                                         .ignore_nulls = call->ignore_nulls,
                                         .filtered = call->filter != NULL};
        if (call->filter) bound[i].filter = sql_feed_add(feed, call->filter);
    }
    return (weir_grouping){keys, (uint32_t)input->keys.count, bound, (uint32_t)calls->count,
                           input->rel->changelog != WEIR_APPENDS};
}

/* Copies each row for each grouping set, and groups by the copies' keys and the set's index. */
static weir_node *expand(sql_lowering *l, const sql_rel *rel, weir_node *input,
                         weir_grouping *grouping) {
    uint32_t set_count = (uint32_t)rel->grouping.sets.count;
    uint64_t *sets = WEIR_NEW(l->arena, uint64_t, set_count);
    for (size_t key = 0, bit = 0; key < rel->grouping.keys.count; key++) {
        if (rel->columns.items[key].window) continue;
        for (size_t s = 0; s < set_count; s++)
            sets[s] |= (rel->grouping.sets.items[s] >> key & 1) << bit;
        bit++;
    }
    weir_node *node =
        weir_expand_add(l->graph, input, grouping->keys, grouping->key_count, sets, set_count);
    uint32_t *keys = WEIR_NEW(l->arena, uint32_t, ++grouping->key_count);
    for (uint32_t i = 0; i < grouping->key_count; i++) keys[i] = input->row_type->field_count + i;
    grouping->keys = keys;
    return node;
}

/* The node has the keys, any set's index, the calls, and then the window's three columns. */
static void read_groups(sql_lowering *l, const sql_rel *rel, const weir_grouping *grouping,
                        weir_node *node, sql_stream *out) {
    uint32_t window_start = grouping->key_count + grouping->call_count, next_key = 0;
    size_t key_count = rel->grouping.keys.count;
    *out = sql_stream_of(l, node, rel->columns.count);
    for (size_t i = 0; i < key_count; i++) {
        const sql_column *column = &rel->columns.items[i];
        sql_stream_set(l, out, i,
                       !column->window                         ? next_key++
                       : column->role == SQL_ROLE_WINDOW_START ? window_start
                       : column->role == SQL_ROLE_WINDOW_END   ? window_start + 1
                                                               : window_start + 2);
    }
    for (uint32_t i = 0; i < grouping->call_count; i++)
        sql_stream_set(l, out, key_count + i, grouping->key_count + i);
    if (rel->grouping.sets.count > 0) sql_stream_set(l, out, rel->columns.count - 1, next_key);
}

weir_status sql_lower_aggregate(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    sql_feed feed = sql_feed_of(l, input->rel, NULL);
    weir_window_aggregate_plan plan = {.grouping = feed_grouping(&feed, rel),
                                       .state_name = sql_state_name(l, rel, "window aggregate")};
    if (input->window) plan.window = sql_feed_window(&feed, input);
    plan.emit = rel->settings->emit;
    plan.late_port = sql_feed_late_rows(&feed, rel);
    weir_node *node = sql_feed_node(&feed);
    if (rel->grouping.sets.count > 0) node = expand(l, rel, node, &plan.grouping);

    weir_window_nodes nodes = {0};
    weir_group_plan unbounded = {plan.grouping, input->ttl_ms, sql_is_batch(rel),
                                 .state_name = sql_state_name(l, rel, "aggregate")};
    unbounded.passes_deletes = !input->window && plan.grouping.retracts &&
                               rel->changelog != WEIR_APPENDS && !l->rels[rel->id].needs_old_rows;
    WEIR_TRY(sql_placed(l, rel,
                        input->window
                            ? weir_window_add_aggregate(l->graph, node, &plan, &nodes, l->err)
                            : weir_group_add(l->graph, node, &unbounded, &nodes.rows, l->err)));
    read_groups(l, rel, &plan.grouping, nodes.rows, out);
    out->upserts = unbounded.passes_deletes;
    sql_connect_late_rows(&feed, rel, nodes.late_rows);
    return WEIR_OK;
}

static weir_status add_over_in_time(sql_lowering *l, const sql_rel *rel, sql_feed *feed,
                                    weir_node **node) {
    const sql_input *input = &rel->inputs.items[0];
    const weir_expr *time = rel->frame.order.items[0].value;
    bool unbounded = rel->frame.from == INT64_MIN;
    weir_over_plan plan = {.grouping = feed_grouping(feed, rel),
                           .processing_time =
                               sql_column_read(input->rel, time).role == SQL_ROLE_PROCTIME,
                           .by_rows = rel->frame.by_rows,
                           .unbounded = unbounded,
                           .preceding = unbounded ? 0 : -rel->frame.from,
                           .ttl_ms = input->ttl_ms,
                           .state_name = sql_state_name(l, rel, "over")};
    if (!plan.processing_time) {
        const weir_order *order = sql_feed_order(feed, &rel->frame.order);
        plan.time_column = order[0].column;
        plan.ties = order + 1;
        plan.tie_count = (uint32_t)rel->frame.order.count - 1;
    }
    sql_feed_late_rows(feed, rel);
    WEIR_TRY(sql_placed(l, rel, weir_over_add(l->graph, sql_feed_node(feed), &plan, node, l->err)));
    sql_connect_late_rows(feed, rel, *node);
    return WEIR_OK;
}

static weir_node *add_sorted_over(sql_lowering *l, const sql_rel *rel, sql_feed *feed) {
    weir_sorted_over_plan plan = {.grouping = feed_grouping(feed, rel),
                                  .order_count = (uint32_t)rel->frame.order.count,
                                  .from = rel->frame.from,
                                  .to = rel->frame.to,
                                  .by_rows = rel->frame.by_rows,
                                  .final_only = sql_is_batch(rel),
                                  .ttl_ms = rel->inputs.items[0].ttl_ms,
                                  .state_name = sql_state_name(l, rel, "sorted over")};
    plan.order = sql_feed_order(feed, &rel->frame.order);
    if (!plan.final_only && weir_sorted_over_margin(&plan) < 0)
        sql_notice(l->planner,
                   "an OVER for \"%s\" does not follow its rows' time, so "
                   "each change costs as much as its whole partition",
                   rel->purpose);
    return weir_sorted_over_add(l->graph, sql_feed_node(feed), &plan);
}

weir_status sql_lower_over(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    sql_feed feed = sql_feed_of(l, rel->inputs.items[0].rel, l->rels[rel->id].needed);
    weir_node *node = NULL;
    if (rel->in_time_order)
        WEIR_TRY(add_over_in_time(l, rel, &feed, &node));
    else
        node = add_sorted_over(l, rel, &feed);
    sql_stream_extend(out, rel, &feed, node);
    return WEIR_OK;
}
