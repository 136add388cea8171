/* lower.c: lowers each relation that is read, inputs first, and the simple kinds itself. */
#include "operators/rebuild/rebuild.h"
#include "operators/rows/rows.h"
#include "sql/lower/lowering.h"

weir_status sql_placed(sql_lowering *l, const sql_rel *rel, weir_status status) {
    return status == WEIR_OK ? WEIR_OK : sql_locate(l->planner->script, rel->at);
}

const char *sql_state_name(sql_lowering *l, const sql_rel *rel, const char *kind) {
    const sql_input *input = &rel->inputs.items[0];
    weir_bytes name = {0};
    weir_bytes_printf(&name, "%s for \"%s\"", kind, rel->purpose);
    for (size_t i = 0; i < input->keys.count; i++)
        weir_bytes_printf(&name, "%s%s", i == 0 ? " by " : ", ",
                          sql_expr_name(l->planner, input->rel, input->keys.items[i]));
    const char *copy = weir_arena_string(l->arena, weir_bytes_text(&name));
    weir_bytes_free(&name);
    return copy;
}

weir_status sql_lower_calculation(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const weir_expr **values = WEIR_NEW(l->arena, const weir_expr *, rel->columns.count);
    for (uint32_t i = 0; i < sql_width(rel); i++)
        if (l->rels[rel->id].needed[i])
            values[i] = rel->kind == SQL_REL_PROJECT ? rel->values.items[i]
                                                     : sql_column_of(l->planner, rel, i);
    if (sql_remember_calculation(l, rel, values, out)) return WEIR_OK;
    *out =
        sql_stream_apply(l, rel->inputs.items[0].rel, rel->condition, values, rel->columns.count);
    return WEIR_OK;
}

static bool has_jobs_parallelism(const weir_graph *graph, const weir_node *node) {
    while (node->parallelism == 0 && node->inputs.count > 0 &&
           node->inputs.items[0].exchange == WEIR_FORWARD)
        node = node->inputs.items[0].from;
    return node->parallelism == 0 || node->parallelism == graph->settings.parallelism;
}

weir_node *sql_unite(sql_lowering *l, const sql_rel *rel, weir_node *const *inputs,
                     const weir_type *row_type) {
    size_t count = 0, last = 0;
    for (size_t i = 0; i < rel->inputs.count; i++)
        if (inputs[i]) count++, last = i;
    if (count == 1) return inputs[last];
    weir_node *node = weir_graph_add(l->graph, &weir_union_operator, NULL, row_type, "union");
    /* It would take its first input's parallelism, which VALUES would hold down to 1. */
    node->parallelism = (uint32_t)l->graph->settings.parallelism;
    for (size_t i = 0; i < rel->inputs.count; i++) {
        if (!inputs[i]) continue;
        /* Changes that were dealt out in turn would overtake each other. */
        bool together = rel->inputs.items[i].rel->changelog != WEIR_APPENDS &&
                        !has_jobs_parallelism(l->graph, inputs[i]);
        weir_graph_connect(
            l->graph, node,
            (weir_edge){.from = inputs[i], .exchange = together ? WEIR_HASH : WEIR_FORWARD});
    }
    return node;
}

static weir_status lower_union(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const bool *needed = l->rels[rel->id].needed;
    weir_node **inputs = WEIR_NEW(l->arena, weir_node *, rel->inputs.count);
    sql_feed feed = {0};
    for (size_t i = 0; i < rel->inputs.count; i++) {
        feed = sql_feed_of(l, rel->inputs.items[i].rel, needed);
        inputs[i] = sql_feed_node(&feed);
    }
    WEIR_VEC(weir_field) fields = {0};
    for (size_t i = 0; i < rel->columns.count; i++)
        if (needed[i])
            WEIR_ARENA_PUSH(l->arena, fields,
                            (weir_field){rel->columns.items[i].name, rel->columns.items[i].type});
    const weir_type *type = weir_type_row(l->arena, fields.items, (uint32_t)fields.count);
    *out = sql_stream_of(l, sql_unite(l, rel, inputs, type), rel->columns.count);
    sql_stream_pass(out, 0, &feed, 0);
    return WEIR_OK;
}

static weir_status lower_unnest(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_rel *input = rel->inputs.items[0].rel;
    sql_feed feed = sql_feed_of(l, input, l->rels[rel->id].needed);
    uint32_t kept = (uint32_t)feed.values.count, added = sql_width(rel) - sql_width(input);
    WEIR_ARENA_PUSH(l->arena, feed.values, rel->values.items[0]);
    weir_node *node = sql_feed_node(&feed);

    weir_field *fields = WEIR_NEW(l->arena, weir_field, kept + added);
    for (uint32_t i = 0; i < kept; i++) fields[i] = node->row_type->fields[i];
    for (uint32_t i = 0; i < added; i++) {
        const sql_column *column = &rel->columns.items[sql_width(input) + i];
        fields[kept + i] = (weir_field){column->name, column->type};
    }
    weir_unnest_config *config = WEIR_NEW(l->arena, weir_unnest_config, 1);
    *config = (weir_unnest_config){rel->join == SQL_JOIN_LEFT, rel->ordinality};
    node = sql_chain(l, node, &weir_unnest_operator, config,
                     weir_type_row(l->arena, fields, kept + added), "unnest");
    *out = sql_stream_of(l, node, rel->columns.count);
    sql_stream_pass(out, 0, &feed, 0);
    for (uint32_t i = 0; i < added; i++) sql_stream_set(l, out, sql_width(input) + i, kept + i);
    return WEIR_OK;
}

/* The step that the rows were late for has set the stream already. */
static weir_status lower_late_rows(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    (void)l, (void)rel;
    WEIR_ASSERT(out->node);
    return WEIR_OK;
}

static weir_status (*const lowerers[])(sql_lowering *l, const sql_rel *rel, sql_stream *out) = {
    [SQL_REL_SCAN] = sql_lower_scan,
    [SQL_REL_VALUES] = sql_lower_values,
    [SQL_REL_PROJECT] = sql_lower_calculation,
    [SQL_REL_FILTER] = sql_lower_calculation,
    [SQL_REL_UNION] = lower_union,
    [SQL_REL_AGGREGATE] = sql_lower_aggregate,
    [SQL_REL_LATE] = lower_late_rows,
    [SQL_REL_NORMALIZE] = sql_lower_normalize,
    [SQL_REL_SORT] = sql_lower_sort,
    [SQL_REL_WINDOW] = sql_lower_window,
    [SQL_REL_OVER] = sql_lower_over,
    [SQL_REL_RANK] = sql_lower_rank,
    [SQL_REL_UNNEST] = lower_unnest,
    [SQL_REL_JOIN] = sql_lower_join,
};

/* Keeping the first row by the clock means passing it on at once, and remembering its key. */
static bool keeps_only_keys(const sql_rel *rel) {
    return rel->deduplicates && !rel->inputs.items[0].window &&
           !rel->frame.order.items[0].descending &&
           sql_column_read(rel->inputs.items[0].rel, rel->frame.order.items[0].value).role ==
               SQL_ROLE_PROCTIME;
}

static weir_status lower(sql_lowering *l, const sql_rel *rel) {
    size_t first_node = l->graph->nodes.count;
    l->step = rel;
    l->fed.size = l->feeds.count = 0;
    sql_mean_relation(l, rel);
    WEIR_TRY(lowerers[rel->kind](l, rel, &l->rels[rel->id].stream));
    sql_describe_states(l, first_node);
    /* An operator describes the rows that it keeps by their types. With their names too, an edit
     * that swaps a column for another of the same type cannot take over the old values. */
    for (size_t i = first_node; sql_extends_input(rel) && i < l->graph->nodes.count; i++) {
        weir_node *node = l->graph->nodes.items[i];
        if (!node->state_name || keeps_only_keys(rel)) continue;
        node->state_shape = weir_arena_format(l->arena, "%s; columns %.*s", node->state_shape,
                                              WEIR_TEXT_ARGS(weir_bytes_text(&l->fed)));
    }
    sql_name_views(l, rel, first_node);
    if (l->rels[rel->id].readers > 1) sql_stream_settle(l, rel);
    return WEIR_OK;
}

weir_status sql_lower(sql_planner *p) {
    sql_lowering l = {.planner = p,
                      .arena = p->arena,
                      .graph = p->graph,
                      .err = p->err,
                      .rels = WEIR_NEW(p->arena, sql_lowered, p->rels.count)};
    p->graph->rebuild_operators = &weir_rebuild_operator_set;
    sql_prune(&l);
    weir_status status = WEIR_OK;
    for (size_t id = 0; status == WEIR_OK && id < p->rels.count; id++)
        if (l.rels[id].readers > 0) status = lower(&l, p->rels.items[id]);
    for (size_t i = 0; status == WEIR_OK && i < p->sinks.count; i++) {
        size_t first_node = p->graph->nodes.count;
        l.step = p->sinks.items[i];
        l.feeds.count = 0;
        status = sql_lower_sink(&l, p->sinks.items[i]);
        if (status != WEIR_OK) break;
        sql_describe_states(&l, first_node);
        sql_name_views(&l, p->sinks.items[i], first_node);
    }
    weir_bytes_free(&l.fed);
    return status;
}
