/* columns.c: copies, types and describes lists of columns. */
#include "operators/columns.h"

uint32_t *weir_columns_copy(weir_arena *arena, const uint32_t *columns, uint32_t count) {
    uint32_t *copy = WEIR_NEW(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) copy[i] = columns ? columns[i] : i;
    return copy;
}

const weir_type *weir_columns_type(weir_arena *arena, const weir_type *row_type,
                                   const uint32_t *columns, uint32_t count) {
    weir_field *fields = WEIR_NEW(arena, weir_field, count);
    for (uint32_t i = 0; i < count; i++) fields[i] = row_type->fields[columns ? columns[i] : i];
    return weir_type_row(arena, fields, count);
}

void weir_fields_append(weir_arena *arena, weir_fields *fields, const weir_type *row_type) {
    for (uint32_t i = 0; i < row_type->field_count; i++)
        WEIR_ARENA_PUSH(arena, *fields, row_type->fields[i]);
}

const weir_type *weir_fields_type(weir_arena *arena, const weir_fields *fields) {
    return weir_type_row(arena, fields->items, (uint32_t)fields->count);
}

static const char *list_columns(weir_arena *arena, const weir_type *row_type,
                                const uint32_t *columns, uint32_t count, bool as_types) {
    weir_bytes words = {0};
    for (uint32_t i = 0; i < count; i++) {
        const weir_field *field = &row_type->fields[columns ? columns[i] : i];
        weir_bytes_printf(&words, "%s%s", i > 0 ? ", " : "",
                          as_types ? weir_type_name(arena, field->type) : field->name);
    }
    const char *list = weir_arena_string(arena, weir_bytes_text(&words));
    weir_bytes_free(&words);
    return list;
}

const char *weir_columns_words(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count) {
    return list_columns(arena, row_type, columns, count, false);
}

const char *weir_columns_shape(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count) {
    return list_columns(arena, row_type, columns, count, true);
}

weir_node *weir_keyed_node_add(weir_graph *graph, const weir_operator_class *operator_class,
                               const void *config, const weir_type *row_type, weir_node *input,
                               const uint32_t *keys, uint32_t key_count) {
    weir_node *node = weir_graph_add(graph, operator_class, config, row_type, operator_class->name);
    weir_graph_connect(
        graph, node,
        (weir_edge){.from = input, .exchange = WEIR_HASH, .keys = keys, .key_count = key_count});
    return node;
}
