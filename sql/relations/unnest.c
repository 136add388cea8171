/* unnest.c: repeats a row for each item of a collection. Its columns are the input's, the item, and
 * perhaps the item's position. */
#include "operators/rows/rows.h"
#include "sql/lower/lowering.h"
#include "sql/relations/relations.h"

typedef struct {
    sql_rel rel;
    const weir_expr *items;
    bool keeps_empty; /* A row with no items comes out once, with NULL. */
    bool ordinality;
} unnest_rel;

static void describe(const sql_rel *rel, sql_description *d) {
    const unnest_rel *unnest = (const unnest_rel *)rel;
    sql_describe_expr(d, SQL_EXPRESSION, "items", unnest->items);
    sql_describe_flag(d, "left", unnest->keeps_empty);
    sql_describe_flag(d, "ordinality", unnest->ordinality);
}

static void identify(const sql_rel *rel, const bool *below, bool *identity) {
    (void)below;
    for (size_t i = sql_width(sql_first_input(rel)); i < sql_width(rel); i++) identity[i] = true;
}

static weir_status lower(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const unnest_rel *unnest = (const unnest_rel *)rel;
    const sql_rel *input = rel->inputs.items[0].rel;
    sql_feed feed = sql_feed_of(l, input, l->rels[rel->id].needed);
    uint32_t kept = (uint32_t)feed.values.count, added = sql_width(rel) - sql_width(input);
    WEIR_ARENA_PUSH(l->arena, feed.values, unnest->items);
    weir_node *node = sql_feed_node(&feed);

    weir_field *fields = WEIR_NEW(l->arena, weir_field, kept + added);
    for (uint32_t i = 0; i < kept; i++) fields[i] = node->row_type->fields[i];
    for (uint32_t i = 0; i < added; i++) {
        const sql_column *column = &rel->columns.items[sql_width(input) + i];
        fields[kept + i] = (weir_field){column->name, column->type};
    }
    weir_unnest_config *config = WEIR_NEW(l->arena, weir_unnest_config, 1);
    *config = (weir_unnest_config){unnest->keeps_empty, unnest->ordinality};
    node = sql_chain(l, node, &weir_unnest_operator, config,
                     weir_type_row(l->arena, fields, kept + added), "unnest");
    *out = sql_stream_of(l, node, rel->columns.count);
    sql_stream_pass(out, 0, &feed, 0);
    for (uint32_t i = 0; i < added; i++) sql_stream_set(l, out, sql_width(input) + i, kept + i);
    return WEIR_OK;
}

static const sql_rel_class unnest_class = {
    .name = "unnest",
    .size = sizeof(unnest_rel),
    .passes = SQL_PASSES_FIRST_INPUT,
    .is_stateless = true,
    .describe = describe,
    .identify = identify,
    .lower = lower,
};

sql_rel *sql_unnest(sql_planner *p, const char *at, sql_rel *input, const weir_expr *items,
                    sql_join_kind join, bool ordinality) {
    unnest_rel *unnest = sql_rel_new(p, &unnest_class, at, input);
    sql_rel *rel = &unnest->rel;
    unnest->items = items;
    unnest->keeps_empty = join == SQL_JOIN_LEFT;
    unnest->ordinality = ordinality;
    const weir_type *item = items->type->element;
    if (items->type->id == WEIR_MULTISET) item = item->fields[0].type;
    if (item) sql_add_column(p, rel, NULL, weir_type_with_not_null(p->arena, item, false));
    if (ordinality) sql_add_column(p, rel, "ORDINALITY", weir_type_of(WEIR_INT));
    return rel;
}
