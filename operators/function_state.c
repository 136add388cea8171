/* function_state.c: shows a process function's values, lists and maps as bytes. */
#include "operators/function_state.h"

#include "operators/columns.h"
#include "operators/view.h"
#include "runtime/types/encoding.h"

enum { STATE, ITEM, VALUE, OWN_COLUMNS };

weir_keyed_layout weir_function_state_layout(int64_t ttl_ms) {
    weir_keyed_layout layout = {.table_count = WEIR_FUNCTION_TABLES};
    for (uint32_t i = 0; i < WEIR_FUNCTION_TABLES; i++)
        layout.tables[i] = (weir_keyed_table){.ttl_ms = i < WEIR_FUNCTION_TIMERS ? ttl_ms : 0,
                                              .ordered = true,
                                              .expires = WEIR_EXPIRE_ITEMS};
    return layout;
}

static weir_status open_state(weir_env *env, void **self, weir_error *err) {
    return weir_stateful_open(env, sizeof(weir_stateful), env->node->config, self, err);
}

static weir_status show(void *self, const weir_view *view, const weir_held *held, weir_output *out,
                        weir_error *err) {
    weir_arena *scratch = ((weir_stateful *)self)->env->scratch;
    weir_batch batch = weir_batch_new(scratch, view->row_type, held->count);
    WEIR_TRY(weir_view_decode_keys(self, view, held, batch.columns, err));
    weir_column *own = batch.columns + view->key_count;
    for (; batch.row_count < held->count; batch.row_count++) {
        uint32_t row = batch.row_count;
        weir_reader name = weir_reader_of(held->names[row]);
        own[STATE].text[row] = weir_utf8_repair(scratch, weir_reader_text(&name));
        own[ITEM].text[row] = weir_reader_take(&name, weir_reader_left(&name));
        own[VALUE].text[row] = held->values[row];
    }
    return weir_output_push(out, &batch, err);
}

static const weir_operator_class function_state_class = {
    .name = "function", .open = open_state, .close = weir_stateful_close};

weir_node *weir_function_state_add(weir_graph *graph, const weir_type *key_type, int64_t ttl_ms) {
    static const char *const names[OWN_COLUMNS] = {"state", "item", "value"};
    weir_arena *arena = &graph->arena;
    weir_fields fields = {0};
    weir_fields_append(arena, &fields, key_type);
    for (uint32_t i = 0; i < OWN_COLUMNS; i++) {
        const char *name = names[i];
        while (weir_type_find_field(key_type, name) >= 0)
            name = weir_arena_format(arena, "%s_", name);
        WEIR_ARENA_PUSH(
            arena, fields,
            (weir_field){name, weir_type_of(i == STATE ? WEIR_VARCHAR : WEIR_VARBINARY)});
    }
    weir_keyed_layout layout = weir_function_state_layout(ttl_ms);
    weir_node *node =
        weir_graph_add(graph, &function_state_class, weir_arena_copy(arena, &layout, sizeof layout),
                       weir_fields_type(arena, &fields), "process");
    weir_view_add(graph, node,
                  (weir_view){.row_type = node->row_type,
                              .key_count = key_type->field_count,
                              .table = WEIR_OWN_KEYS,
                              .ordered = true,
                              .show = show});
    return node;
}
