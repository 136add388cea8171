/* late.c: counts late rows, and passes them to whatever keeps them. */
#include "operators/late.h"

void weir_late_ports_add(weir_graph *graph, weir_node *node, const weir_type *time_type) {
    weir_arena *arena = &graph->arena;
    const weir_type **side_types = WEIR_NEW(arena, const weir_type *, node->inputs.count);
    for (size_t i = 0; i < node->inputs.count; i++) {
        const weir_type *input = weir_edge_type(&node->inputs.items[i]);
        weir_field *fields = WEIR_NEW(arena, weir_field, input->field_count + 1);
        for (uint32_t k = 0; k < input->field_count; k++) fields[k] = input->fields[k];
        fields[input->field_count] = (weir_field){"watermark", time_type};
        side_types[i] = weir_type_row(arena, fields, input->field_count + 1);
    }
    node->side_types = side_types;
}

weir_status weir_late_rows_report(weir_env *env, uint32_t input, const weir_batch *batch,
                                  const uint32_t *rows, uint32_t row_count, weir_output *out,
                                  weir_error *err) {
    weir_counter_add(&env->counters->rows_late, row_count);
    if (row_count == 0 || !env->node->side_types) return WEIR_OK;
    weir_batch late = weir_batch_take(env->scratch, batch, rows, row_count);
    weir_column *columns = WEIR_RAW(env->scratch, weir_column, late.column_count + 1);
    for (uint32_t i = 0; i < late.column_count; i++) columns[i] = late.columns[i];
    weir_column *missed = &columns[late.column_count];
    *missed = weir_column_new(
        env->scratch, env->node->side_types[input]->fields[late.column_count].type, row_count);
    for (uint32_t row = 0; row < row_count; row++) missed->i64[row] = env->watermark_ms;
    late.columns = columns;
    late.column_count++;
    return out->push(out, 1 + input, &late, err);
}

void weir_horizon_start(weir_horizon *horizon, int64_t time_ms) {
    for (size_t i = 0; i < WEIR_HORIZON_BUCKETS; i++) horizon->times_ms[i] = time_ms;
}
