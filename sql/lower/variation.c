/* variation.c: works out how a relation's rows could differ if its input were read again. An edit
 * finds the keys that a statement has written in that way, so it must know if they would come out.
 *   (1) A state that shows its result is scanned, so nothing before it matters.
 *   (2) A lookup table has its present rows throughout a replay. What a TTL forgot is ignored.
 *   (3) Processing time, as an order, is the order of arrival. That is taken to repeat. */
#include "sql/lower/lowering.h"

static bool varies(const weir_expr *expr, const bool *columns) {
    return expr && (!expr->deterministic || sql_expr_reads_any(expr, columns));
}

static bool call_varies(const sql_call *call, const bool *columns) {
    bool any = varies(call->filter, columns);
    for (size_t i = 0; i < call->args.count; i++) any |= varies(call->args.items[i], columns);
    return any;
}

static bool *columns_of_all_inputs(sql_lowering *l, const sql_rel *rel) {
    WEIR_VEC(bool) all = {0};
    for (size_t k = 0; k < rel->inputs.count; k++) {
        const sql_rel *input = rel->inputs.items[k].rel;
        for (size_t i = 0; i < input->columns.count; i++)
            WEIR_ARENA_PUSH(l->arena, all, sql_variation_of(l, input)->columns[i]);
    }
    return all.items;
}

static void pass_along(sql_lowering *l, const sql_rel *rel, sql_variation *own) {
    for (size_t k = 0; k < rel->inputs.count; k++) {
        const sql_input *input = &rel->inputs.items[k];
        const sql_variation *below = sql_variation_of(l, input->rel);
        own->rows = WEIR_MAX(own->rows, below->rows);
        if (rel->rel_class->passes == SQL_PASSES_NOTHING) continue;
        size_t first = sql_input_offset(rel, k);
        for (size_t i = 0; i < input->rel->columns.count && first + i < rel->columns.count; i++)
            own->columns[first + i] |= below->columns[i];
    }
}

/* The results of calls follow the columns that are passed along, or else the keys. */
static void vary_results(const sql_rel *rel, const sql_input *input, sql_variation *own) {
    bool extends = sql_extends_input(rel);
    size_t ahead = extends ? sql_width(input->rel) : input->keys.count;
    for (size_t i = 0; i < rel->columns.count; i++) {
        if (!extends && rel->columns.items[i].window) continue;
        if (ahead > 0)
            ahead--;
        else
            own->columns[i] = true;
    }
}

/* Of a relation's own expressions. */
static sql_doubts apply_properties(sql_lowering *l, const sql_rel *rel, sql_variation *own) {
    const sql_properties *properties = &l->rels[rel->id].properties;
    const bool *all = columns_of_all_inputs(l, rel);
    sql_doubts doubts = {0};
    for (size_t i = 0; i < properties->count; i++) {
        const sql_property *property = &properties->items[i];
        const sql_input *input =
            property->input == SQL_ALL_INPUTS ? NULL : &rel->inputs.items[property->input];
        const bool *columns = input ? sql_variation_of(l, input->rel)->columns : all;
        bool differs = varies(property->expr, columns);
        if (property->kind == SQL_OUTPUT) own->columns[property->number] = differs;
        if (property->kind == SQL_KEY) doubts.keys |= differs;
        if (property->kind == SQL_EXPRESSION && differs)
            doubts.expressions |=
                !input || !sql_is_processing_time(input, property->expr); /* (3) */
        if (property->call && input &&
            (own->rows != SQL_SAME_ROWS || call_varies(property->call, columns)))
            vary_results(rel, input, own);
    }
    return doubts;
}

void sql_find_variation(sql_lowering *l, const sql_rel *rel, size_t first_node) {
    sql_variation *own = sql_variation_of(l, rel);
    own->columns = WEIR_NEW(l->arena, bool, rel->columns.count);
    for (size_t id = first_node; id < l->graph->nodes.count; id++) {
        const weir_traits *traits = &l->graph->nodes.items[id]->traits;
        if (traits->result && traits->ttl_ms == 0) return; /* (1) */
    }
    pass_along(l, rel, own);
    sql_doubts doubts = apply_properties(l, rel, own);
    if (rel->rel_class->vary)
        rel->rel_class->vary(l, rel, doubts, own);
    else if (doubts.keys || doubts.expressions)
        own->rows = SQL_OTHER_ROWS;
}

bool sql_keys_repeat(sql_lowering *l, const sql_rel *rel, const uint32_t *keys, uint32_t count) {
    const sql_variation *variation = sql_variation_of(l, rel);
    bool repeat = variation->rows != SQL_OTHER_ROWS;
    for (uint32_t i = 0; i < count; i++) repeat &= !variation->columns[keys[i]];
    return repeat;
}
