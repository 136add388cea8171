/* view.c: adds views to nodes, and shows the plainest kinds of state. */
#include "operators/view.h"

#include "operators/columns.h"
#include "operators/entries.h"

void weir_view_add(weir_graph *graph, weir_node *node, weir_view view) {
    view.keys = weir_columns_copy(&graph->arena, view.keys, view.key_count);
    weir_view *copy = weir_arena_copy(&graph->arena, &view, sizeof view);
    WEIR_ARENA_PUSH(&graph->arena, node->views, copy);
}

weir_status weir_view_decode_keys(void *self, const weir_view *view, const weir_held *held,
                                  weir_column *columns, weir_error *err) {
    weir_env *env = ((weir_stateful *)self)->env;
    const weir_type *type =
        weir_columns_type(env->scratch, view->row_type, view->keys, view->key_count);
    if (weir_keys_decode(env->scratch, type, held->keys, held->count, columns)) return WEIR_OK;
    return weir_entries_unreadable(env, err);
}

static weir_batch batch_for(weir_stateful *self, const weir_view *view, const weir_held *held) {
    uint32_t width = view->row_type->field_count;
    return (weir_batch){held->count, width,
                        .columns = WEIR_RAW(self->env->scratch, weir_column, width)};
}

weir_status weir_view_show_values(void *self, const weir_view *view, const weir_held *held,
                                  weir_output *out, weir_error *err) {
    weir_batch batch = batch_for(self, view, held);
    WEIR_TRY(
        weir_stateful_decode(self, view->row_type, held->values, held->count, batch.columns, err));
    return weir_output_push(out, &batch, err);
}

weir_status weir_view_show_keys(void *self, const weir_view *view, const weir_held *held,
                                weir_output *out, weir_error *err) {
    weir_batch batch = batch_for(self, view, held);
    WEIR_TRY(weir_view_decode_keys(self, view, held, batch.columns, err));
    return weir_output_push(out, &batch, err);
}
