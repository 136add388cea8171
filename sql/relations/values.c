/* values.c: rows that the script spells out. */
#include "operators/rows/rows.h"
#include "sql/lower/lowering.h"
#include "sql/relations/relations.h"

static const sql_exprs *cells_of(const sql_rel *rel) {
    return &((const sql_values_rel *)rel)->cells;
}

sql_rel *sql_one_row(sql_planner *p, const char *at) {
    sql_values_rel *values = sql_rel_new(p, &sql_values_class, at, NULL);
    WEIR_ARENA_PUSH(p->arena, values->cells, weir_expr_bool(p->arena, true));
    sql_add_column(p, &values->rel, NULL, values->cells.items[0]->type);
    return &values->rel;
}

static void describe(const sql_rel *rel, sql_description *d) {
    sql_describe_number(d, "rows", (int64_t)(cells_of(rel)->count / rel->columns.count));
}

static void mean_values(sql_lowering *l, const sql_rel *rel, weir_node *source) {
    sql_meaning *own = sql_meaning_of(l, rel);
    uint64_t digest = rel->columns.count;
    for (size_t i = 0; i < cells_of(rel)->count; i++)
        digest = sql_digest_expr(l, digest, cells_of(rel)->items[i], NULL);
    source->traits.source.decoding = digest;
    own->rows = sql_mean_source(l, source);
    own->columns = WEIR_NEW(l->arena, const weir_meaning *, rel->columns.count);
    for (size_t i = 0; i < rel->columns.count; i++)
        own->columns[i] = sql_mean_column(l, "column", i, own->rows);
}

static weir_status lower(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    weir_values_config *config = WEIR_NEW(l->arena, weir_values_config, 1);
    *config = (weir_values_config){cells_of(rel)->items, cells_of(rel)->count / rel->columns.count};
    weir_node *node = weir_graph_add(l->graph, &weir_values_operator, config,
                                     sql_row_type(l->planner, rel), "values");
    node->parallelism = 1;
    weir_graph_name_state(l->graph, node,
                          weir_arena_format(l->arena, "values for \"%s\"", rel->purpose),
                          "rows emitted");
    sql_describe_source(rel, NULL, node);
    mean_values(l, rel, node);
    *out = sql_stream_of(l, node, rel->columns.count);
    for (uint32_t i = 0; i < sql_width(rel); i++) sql_stream_set(l, out, i, i);
    return WEIR_OK;
}

static void vary(sql_lowering *l, const sql_rel *rel, sql_doubts doubts, sql_variation *own) {
    (void)l;
    (void)doubts;
    for (size_t i = 0; i < cells_of(rel)->count; i++)
        own->columns[i % rel->columns.count] |= !cells_of(rel)->items[i]->deterministic;
}

const sql_rel_class sql_values_class = {
    .name = "values",
    .size = sizeof(sql_values_rel),
    .describe = describe,
    .lower = lower,
    .vary = vary,
};
