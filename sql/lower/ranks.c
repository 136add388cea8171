/* ranks.c: lowers the steps that keep some rows of each key: rankings, sorts and deduplication. */
#include "operators/changelog/changelog.h"
#include "operators/join/join.h"
#include "operators/rank/rank.h"
#include "sql/lower/lowering.h"

static weir_status lower_window_rank(sql_lowering *l, const sql_rel *rel, sql_feed *feed,
                                     sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    const sql_sort_keys *keys = &rel->frame.order;
    weir_order *order = WEIR_NEW(l->arena, weir_order, keys->count);
    for (size_t i = 0; i < keys->count; i++)
        order[i] = (weir_order){sql_feed_add(feed, keys->items[i].value), keys->items[i].descending,
                                keys->items[i].nulls_last};
    weir_window_rank_plan plan = {.key_count = (uint32_t)input->keys.count,
                                  .order = order,
                                  .order_count = (uint32_t)keys->count,
                                  .first = rel->first,
                                  .last = rel->last,
                                  .latest_first = rel->deduplicates && order[0].descending,
                                  .state_name = sql_state_name(l, rel, "window rank")};
    plan.keys = sql_feed_add_all(feed, &input->keys);
    plan.window = sql_feed_window(feed, input);
    plan.late_port = sql_feed_late_rows(feed, rel);
    weir_window_nodes nodes = {0};
    WEIR_TRY(sql_placed(
        l, rel, weir_window_add_rank(l->graph, sql_feed_node(feed), &plan, &nodes, l->err)));
    sql_stream_extend(out, rel, feed, nodes.rows);
    sql_connect_late_rows(feed, rel, nodes.late_rows);
    return WEIR_OK;
}

/* Whether a row that comes and goes within one batch must be emitted all the same. An upsert sink
 * may hold it from an earlier job, under a key that no later row replaces. */
static bool needs_every_change(const sql_lowering *l, const sql_rel *rel) {
    return l->rels[rel->id].feeds_upserts && l->rels[rel->id].needs_before;
}

static weir_node *add_dedup(sql_lowering *l, const sql_rel *rel, sql_feed *feed, weir_keep keep,
                            const weir_expr *event_time) {
    static const char *const kinds[] = {
        [WEIR_KEEP_FIRST] = "first rows", [WEIR_KEEP_LAST] = "last rows"};
    const sql_input *input = &rel->inputs.items[0];
    weir_dedup_plan plan = {.keep = keep,
                            .keys = sql_feed_add_all(feed, &input->keys),
                            .key_count = (uint32_t)input->keys.count,
                            .event_time = event_time != NULL,
                            .omit_before = !l->rels[rel->id].needs_before,
                            .every_version =
                                l->rels[rel->id].feeds_versions || needs_every_change(l, rel),
                            .ttl_ms = input->ttl_ms,
                            .state_name = sql_state_name(l, rel, kinds[keep])};
    const sql_lowered *own = &l->rels[rel->id];
    plan.older_versions = keep == WEIR_KEEP_LAST && own->feeds_versions && !own->needs_old_rows &&
                          !own->feeds_upserts;
    if (event_time) plan.time_column = sql_feed_add(feed, event_time);
    return weir_dedup_add(l->graph, sql_feed_node(feed), &plan);
}

static weir_node *add_rank(sql_lowering *l, const sql_rel *rel, sql_feed *feed, bool numbered) {
    const sql_input *input = &rel->inputs.items[0];
    const sql_sort_keys *keys = &rel->frame.order;
    const weir_order *order = sql_feed_order(feed, keys);
    weir_rank_plan plan = {.keys = sql_feed_add_all(feed, &input->keys),
                           .key_count = (uint32_t)input->keys.count,
                           .order = order,
                           .order_count = (uint32_t)keys->count,
                           .first = rel->first,
                           .last = rel->last,
                           .numbered = numbered,
                           .retracts = input->rel->changelog != WEIR_APPENDS,
                           .final_only = sql_is_batch(rel),
                           .every_change = l->rels[rel->id].feeds_upserts && !sql_is_batch(rel),
                           .ttl_ms = input->ttl_ms,
                           .state_name =
                               sql_state_name(l, rel, rel->kind == SQL_REL_SORT ? "sort" : "rank")};
    return weir_rank_add(l->graph, sql_feed_node(feed), &plan);
}

weir_status sql_lower_rank(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    const bool *needed = l->rels[rel->id].needed;
    sql_feed feed = sql_feed_of(l, input->rel, needed);
    if (input->window) return lower_window_rank(l, rel, &feed, out);

    size_t place = rel->columns.count - 1;
    weir_node *node = NULL;
    if (rel->deduplicates) {
        const sql_sort_key *by = &rel->frame.order.items[0];
        bool in_event_time = sql_column_read(input->rel, by->value).role == SQL_ROLE_ROWTIME;
        sql_feed_late_rows(&feed, rel);
        node = add_dedup(l, rel, &feed, by->descending ? WEIR_KEEP_LAST : WEIR_KEEP_FIRST,
                         in_event_time ? by->value : NULL);
        sql_connect_late_rows(&feed, rel, node);
    } else {
        node = add_rank(l, rel, &feed, needed[place] && rel->first < rel->last);
    }
    weir_join_spare_shuffle(node);
    sql_stream_extend(out, rel, &feed, node);
    /* A version that fails a filter must still end the one before it. */
    out->upserts = l->rels[rel->id].feeds_versions && !l->rels[rel->id].needs_old_rows &&
                   rel->changelog != WEIR_APPENDS;
    if (rel->first == rel->last)
        out->values[place] = weir_expr_i64(l->arena, rel->columns.items[place].type, rel->first);
    return WEIR_OK;
}

weir_status sql_lower_sort(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    if (!sql_is_batch(rel)) {
        sql_report(l->planner->script, rel->at, "a stream cannot be sorted without a LIMIT");
        return sql_hint(
            l->planner->script,
            "Add one, sort by the event time first, or set 'execution.runtime-mode' to 'batch'.");
    }
    sql_feed feed = sql_feed_of(l, rel->inputs.items[0].rel, l->rels[rel->id].needed);
    sql_stream_extend(out, rel, &feed, add_rank(l, rel, &feed, false));
    return WEIR_OK;
}
