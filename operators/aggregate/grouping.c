/* grouping.c: copies and describes groupings while a graph is being built. */
#include "operators/aggregate/grouping.h"

#include "operators/aggregate/kernels.h"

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
    const char *(*list)(weir_arena *, const weir_type *, const uint32_t *, uint32_t) =
        as_types ? weir_columns_shape : weir_columns_words;
    weir_bytes words = {0};
    for (uint32_t i = 0; i < grouping->call_count; i++) {
        const weir_aggregate_call *call = &grouping->calls[i];
        if (i > 0) weir_bytes_printf(&words, ", ");
        if (call->text) weir_bytes_printf(&words, "%s%s", call->text, as_types ? " as " : "");
        if (call->text && !as_types) continue;
        weir_bytes_printf(&words, "%s(%s%s)", call->function->name,
                          call->distinct ? "DISTINCT " : "",
                          list(arena, input_type, call->args, call->arg_count));
    }
    if (grouping->key_count > 0) weir_bytes_printf(&words, "%sby ", words.size > 0 ? " " : "");
    weir_bytes_printf(&words, "%s", list(arena, input_type, grouping->keys, grouping->key_count));
    if (grouping->retracts) weir_bytes_printf(&words, ", with retractions");
    const char *description = weir_arena_string(arena, weir_bytes_text(&words));
    weir_bytes_free(&words);
    return description;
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
