/* grouping.c: copies and describes groupings while a graph is being built. */
#include "operators/aggregate/grouping.h"

#include "operators/aggregate/kernels.h"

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

static const char *finish(weir_arena *arena, weir_bytes *words) {
    const char *string = weir_arena_string(arena, weir_bytes_text(words));
    weir_bytes_free(words);
    return string;
}

static void put_columns(weir_arena *arena, weir_bytes *words, const weir_type *row_type,
                        const uint32_t *columns, uint32_t count, bool as_types) {
    for (uint32_t i = 0; i < count; i++) {
        const weir_field *field = &row_type->fields[columns ? columns[i] : i];
        weir_bytes_printf(words, "%s%s", i > 0 ? ", " : "",
                          as_types ? weir_type_name(arena, field->type) : field->name);
    }
}

const char *weir_columns_words(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count) {
    weir_bytes words = {0};
    put_columns(arena, &words, row_type, columns, count, false);
    return finish(arena, &words);
}

const char *weir_columns_shape(weir_arena *arena, const weir_type *row_type,
                               const uint32_t *columns, uint32_t count) {
    weir_bytes words = {0};
    put_columns(arena, &words, row_type, columns, count, true);
    return finish(arena, &words);
}

weir_grouping weir_grouping_copy(weir_arena *arena, const weir_grouping *grouping) {
    weir_grouping copy = *grouping;
    weir_aggregate_call *calls = WEIR_NEW(arena, weir_aggregate_call, grouping->call_count);
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        calls[i] = grouping->calls[i];
        calls[i].args = weir_columns_copy(arena, calls[i].args, calls[i].arg_count);
        if (calls[i].function->choose == weir_extreme_kernel) calls[i].distinct = false;
    }
    copy.keys = weir_columns_copy(arena, grouping->keys, grouping->key_count);
    copy.calls = calls;
    return copy;
}

void weir_grouping_fields(weir_arena *arena, const weir_grouping *grouping, weir_fields *fields) {
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        weir_field field = {call->name ? call->name : call->function->name, call->result_type};
        WEIR_ARENA_PUSH(arena, *fields, field);
    }
}

static const char *describe(weir_arena *arena, const weir_grouping *grouping,
                            const weir_type *input_type, bool as_types) {
    weir_bytes words = {0};
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        if (i > 0) weir_bytes_printf(&words, ", ");
        if (call->text) weir_bytes_printf(&words, "%s%s", call->text, as_types ? " as " : "");
        if (call->text && !as_types) continue;
        weir_bytes_printf(&words, "%s(%s", call->function->name, call->distinct ? "DISTINCT " : "");
        put_columns(arena, &words, input_type, call->args, call->arg_count, as_types);
        weir_bytes_printf(&words, ")");
    }
    if (grouping->key_count > 0) weir_bytes_printf(&words, "%sby ", words.size > 0 ? " " : "");
    put_columns(arena, &words, input_type, grouping->keys, grouping->key_count, as_types);
    if (grouping->retracts) weir_bytes_printf(&words, ", with retractions");
    return finish(arena, &words);
}

const char *weir_grouping_shape(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type) {
    return describe(arena, grouping, input_type, true);
}

static const char *member_name(weir_arena *arena, const weir_aggregate_call *call,
                               const weir_type *input_type) {
    return weir_arena_format(arena, "%s%s%s%s", call->text,
                             call->ignore_nulls ? " without NULLs" : "",
                             call->arg_count > 0 ? " of " : "",
                             weir_columns_shape(arena, input_type, call->args, call->arg_count));
}

const char *weir_grouping_outline(weir_arena *arena, const weir_grouping *grouping,
                                  const weir_type *input_type, weir_names *members) {
    weir_names names = {0};
    bool separable = !grouping->retracts;
    for (uint32_t i = 0; separable && i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        if (!call->text) return weir_grouping_shape(arena, grouping, input_type);
        const char *name = member_name(arena, call, input_type);
        for (size_t k = 0; k < names.count; k++) separable &= strcmp(names.items[k], name) != 0;
        WEIR_ARENA_PUSH(arena, names, name);
    }
    weir_grouping rest = *grouping;
    if (separable) {
        *members = names;
        rest.call_count = 0;
    }
    return weir_grouping_shape(arena, &rest, input_type);
}

const char *weir_grouping_words(weir_arena *arena, const weir_grouping *grouping,
                                const weir_type *input_type) {
    return describe(arena, grouping, input_type, false);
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
