/* lower.c: lowers each relation that is read, inputs first, and then the sinks. */
#include "operators/rebuild/rebuild.h"
#include "sql/lower/lowering.h"

weir_status sql_locate_error(sql_lowering *l, const sql_rel *rel, weir_status status) {
    return status == WEIR_OK ? WEIR_OK : sql_locate(l->planner->script, rel->at);
}

const char *sql_state_name(sql_lowering *l, const sql_rel *rel) {
    const sql_input *input = &rel->inputs.items[0];
    weir_bytes name = {0};
    weir_bytes_printf(&name, "%s for \"%s\"", rel->rel_class->state_kind(rel), rel->purpose);
    for (size_t i = 0; i < input->keys.count; i++)
        weir_bytes_printf(&name, "%s%s", i == 0 ? " by " : ", ",
                          sql_expr_name(l->planner, input->rel, input->keys.items[i]));
    const char *copy = weir_arena_string(l->arena, weir_bytes_text(&name));
    weir_bytes_free(&name);
    return copy;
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

/* An operator describes the rows that it keeps by their types. With their names too, an edit that
 * swaps a column for another of the same type cannot take over the old values. */
static void add_columns_to_shapes(sql_lowering *l, size_t first_node) {
    for (size_t i = first_node; i < l->graph->nodes.count; i++) {
        weir_node *node = l->graph->nodes.items[i];
        if (!node->state_name) continue;
        node->state_shape = weir_arena_format(l->arena, "%s; columns %.*s", node->state_shape,
                                              WEIR_TEXT_ARGS(weir_bytes_text(&l->fed)));
    }
}

static weir_status lower(sql_lowering *l, const sql_rel *rel) {
    size_t first_node = l->graph->nodes.count;
    l->step = rel;
    l->fed.size = l->feeds.count = 0;
    l->keeps_columns = sql_extends_input(rel);
    if (rel->inputs.count > 0 && !rel->rel_class->is_sink) sql_mean_relation(l, rel);
    WEIR_TRY(rel->rel_class->lower(l, rel, &l->rels[rel->id].stream));
    sql_describe_states(l, first_node);
    if (!rel->rel_class->is_sink) sql_find_variation(l, rel, first_node);
    if (l->keeps_columns) add_columns_to_shapes(l, first_node);
    sql_name_views(l, rel, first_node);
    if (l->rels[rel->id].readers > 1) sql_stream_materialize(l, rel);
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
    for (size_t i = 0; status == WEIR_OK && i < p->sinks.count; i++)
        status = lower(&l, p->sinks.items[i]);
    weir_bytes_free(&l.fed);
    return status;
}
