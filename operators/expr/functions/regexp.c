/* regexp.c: the functions of regular expressions.
 *   (1) A pattern that cannot be used is refused if it is a constant, and else fails its row. */
#include "operators/expr/functions/families.h"
#include "operators/expr/regex.h"
#include "operators/expr/scan.h"
#include "runtime/types/encoding.h"

static weir_status check_pattern(const weir_binding *b, uint32_t arg, weir_error *err) {
    weir_text pattern;
    return weir_bind_constant(b, arg, &pattern) ? weir_regex_check(pattern, err) : WEIR_OK;
}

static weir_status bind_pattern(weir_binding *b, weir_error *err) {
    return check_pattern(b, 1, err);
}

static bool start(weir_call *call, uint32_t row, weir_matcher *m) {
    *m = (weir_matcher){call->state, call, row, weir_arg_text(call, 0, row), 0};
    return weir_matcher_use(m, weir_arg_text(call, 1, row));
}

static void test(weir_call *call, uint32_t row) {
    weir_matcher m;
    call->result.i64[row] = start(call, row, &m) && weir_matcher_next(&m);
}

static void count(weir_call *call, uint32_t row) {
    weir_matcher m;
    if (!start(call, row, &m)) return;
    for (call->result.i64[row] = 0; weir_matcher_next(&m);) call->result.i64[row]++;
}

static void locate(weir_call *call, uint32_t row) {
    weir_matcher m;
    call->result.i64[row] = 0;
    if (!start(call, row, &m) || !weir_matcher_next(&m)) return;
    weir_text before = weir_text_between(m.subject.data, weir_matcher_group(&m, 0).data);
    call->result.i64[row] = (int64_t)weir_utf8_length(before) + 1;
}

static void extract(weir_call *call, uint32_t row) {
    weir_matcher m;
    bool found = start(call, row, &m) && weir_matcher_next(&m);
    call->result.text[row] =
        found ? weir_matcher_group(&m, weir_arg_int_or(call, 2, row, 0)) : (weir_text){0};
    if (!call->result.text[row].data) weir_return_null(call, row);
}

static void extract_all(weir_call *call, uint32_t row) {
    weir_matcher m;
    int64_t group = weir_arg_int_or(call, 2, row, 1);
    if (!start(call, row, &m) || !weir_regex_has_group(m.regex, group)) {
        weir_return_null(call, row);
        return;
    }
    weir_pieces pieces = {0};
    while (weir_matcher_next(&m))
        WEIR_ARENA_PUSH(call->arena, pieces, weir_matcher_group(&m, group));
    weir_return_pieces(call, row, &pieces);
}

static void replace(weir_call *call, uint32_t row) {
    weir_matcher m;
    if (!start(call, row, &m)) return;
    const char *done = m.subject.data;
    while (weir_matcher_next(&m)) {
        weir_text found = weir_matcher_group(&m, 0);
        weir_call_put(call, weir_text_between(done, found.data));
        weir_call_put(call, weir_arg_text(call, 2, row));
        done = found.data + found.size;
    }
    weir_call_put(call, weir_text_between(done, m.subject.data + m.subject.size));
    weir_return_buffer(call, row);
}

/* Cuts at up to `cuts_max` matches, as Java's split() does. */
static weir_pieces split(weir_matcher m, size_t cuts_max) {
    weir_pieces pieces = {0};
    const char *done = m.subject.data;
    while (pieces.count < cuts_max && weir_matcher_next(&m)) {
        weir_text found = weir_matcher_group(&m, 0);
        if (found.data + found.size == m.subject.data) continue;
        WEIR_ARENA_PUSH(m.call->arena, pieces, weir_text_between(done, found.data));
        done = found.data + found.size;
    }
    WEIR_ARENA_PUSH(m.call->arena, pieces,
                    weir_text_between(done, m.subject.data + m.subject.size));
    return pieces;
}

static weir_status bind_to_map(weir_binding *b, weir_error *err) {
    b->type = weir_type_map(b->arena, weir_type_of(WEIR_VARCHAR), weir_type_of(WEIR_VARCHAR));
    WEIR_TRY(check_pattern(b, 1, err));
    return check_pattern(b, 2, err);
}

static void to_map(weir_call *call, uint32_t row) {
    weir_regex *regexes = call->state;
    weir_matcher between = {regexes, call, row, weir_arg_text(call, 0, row), 0};
    weir_matcher within = {.regex = regexes + 1, .call = call, .row = row};
    if (!weir_matcher_use(&between, weir_arg_text_or(call, 1, row, ",")) ||
        !weir_matcher_use(&within, weir_arg_text_or(call, 2, row, "=")))
        return;
    weir_pieces pairs = split(between, SIZE_MAX);
    uint32_t length = (uint32_t)pairs.count;
    while (length > 0 && pairs.items[length - 1].size == 0) length--;
    weir_column *entries = weir_return_list(call, row, length);
    for (uint32_t i = 0; i < length; i++) {
        within.subject = pairs.items[i];
        weir_pieces pair = split(within, 1);
        entries->fields[0].text[i] = pair.items[0];
        entries->fields[1].text[i] = pair.items[pair.count - 1];
        if (pair.count == 1) weir_column_set_null(call->arena, &entries->fields[1], length, i);
    }
    call->result.list[row] = weir_map_distinct(call->arena, call->result.list[row]);
}

static void release_two(void *state) {
    for (int i = 0; i < 2; i++) weir_regex_release((weir_regex *)state + i);
}

#define MATCHES(kernel)                                                                            \
    .bind = bind_pattern, .row = (kernel), .state_size = sizeof(weir_regex),                       \
    .release = weir_regex_release, .flags = WEIR_MAY_FAIL | WEIR_NULLABLE

const weir_function weir_regexp_functions[] = {
    {"REGEXP", "STRING s, STRING regex -> BOOLEAN", "Whether it matches anywhere.", MATCHES(test)},
    {"REGEXP_COUNT", "STRING s, STRING regex -> INT", "The number of matches.", MATCHES(count)},
    {"REGEXP_INSTR", "STRING s, STRING regex -> INT", "Where the first match is, or 0.",
     MATCHES(locate)},
    {"REGEXP_SUBSTR", "STRING s, STRING regex -> STRING", "The first match, or NULL.",
     MATCHES(extract)},
    {"REGEXP_EXTRACT", "STRING s, STRING regex, [INT group] -> STRING",
     "A group of the first match, or NULL. Group 0, the default, is the whole match.",
     MATCHES(extract)},
    {"REGEXP_EXTRACT_ALL", "STRING s, STRING regex, [INT group] -> ARRAY<STRING>",
     "A group of every match; by default, group 1.", MATCHES(extract_all)},
    {"REGEXP_REPLACE", "STRING s, STRING regex, STRING new -> STRING",
     "Replaces every match. `new` is plain text, in which `$1` means nothing.", MATCHES(replace)},
    {"STR_TO_MAP", "STRING s, [STRING between_pairs], [STRING after_key]",
     "Reads `a=1,b=2` as a map of strings. The separators are regular expressions.",
     .bind = bind_to_map, .row = to_map, .state_size = 2 * sizeof(weir_regex),
     .release = release_two, .flags = WEIR_MAY_FAIL},
    {0},
};
