/* calls.c: reads the groupings of tests. */
#include "tests/support/calls.h"

#include "tests/support/check.h"
#include "tests/support/rowtext.h"

static bool take_word(weir_text *text, const char *word) {
    size_t size = strlen(word);
    if (text->size < size || memcmp(text->data, word, size) != 0) return false;
    *text = (weir_text){text->data + size, text->size - size};
    return true;
}

static const uint32_t *read_columns(weir_arena *arena, const weir_type *row_type, weir_text names,
                                    uint32_t *count) {
    uint32_t *columns = WEIR_NEW(arena, uint32_t, names.size + 1);
    for (*count = 0; names.size > 0; (*count)++) {
        const char *name = weir_arena_string(arena, rowtext_cut(&names, ','));
        int32_t column = weir_type_find_field(row_type, name);
        if (column < 0) fail_msg("no column \"%s\"", name);
        columns[*count] = (uint32_t)column;
    }
    return columns;
}

static weir_aggregate_call read_call(weir_arena *arena, const weir_type *row_type, weir_text text) {
    weir_aggregate_call call = {.name = weir_arena_string(arena, rowtext_cut(&text, '('))};
    call.function = weir_aggregate_find(call.name);
    assert_non_null(call.function);
    call.distinct = take_word(&text, "DISTINCT ");
    call.args = read_columns(arena, row_type, rowtext_cut(&text, ')'), &call.arg_count);
    call.ignore_nulls = take_word(&text, " IGNORE");
    call.filtered = take_word(&text, " FILTER ");
    uint32_t filter_count = 0;
    call.filter = read_columns(arena, row_type, text, &filter_count)[0];

    const weir_type **types = WEIR_NEW(arena, const weir_type *, call.arg_count);
    for (uint32_t i = 0; i < call.arg_count; i++) types[i] = row_type->fields[call.args[i]].type;
    weir_error err;
    assert_ok(
        weir_aggregate_type(arena, call.function, types, call.arg_count, &call.result_type, &err));
    return call;
}

weir_grouping calls_grouping(weir_arena *arena, const weir_type *row_type, const char *keys,
                             const char *calls) {
    WEIR_VEC(weir_aggregate_call) read = {0};
    for (weir_text rest = weir_text_of(calls); rest.size > 0;)
        WEIR_ARENA_PUSH(arena, read, read_call(arena, row_type, rowtext_cut(&rest, ';')));
    weir_grouping grouping = {.calls = read.items, .call_count = (uint32_t)read.count};
    grouping.keys = read_columns(arena, row_type, weir_text_of(keys), &grouping.key_count);
    return grouping;
}
