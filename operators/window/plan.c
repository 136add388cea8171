/* plan.c: checks and describes windows while a graph is being built. */
#include "operators/window/plan.h"

#include "operators/late.h"
#include <inttypes.h>

#include "operators/window/grid.h"
#include "runtime/types/zone.h"

static const char *const kind_names[] = {"TUMBLE",           "HOP",           "CUMULATE", "SESSION",
                                         "attached windows", "custom windows"};

static bool has_size(const weir_window *window) { return window->kind <= WEIR_WINDOW_SESSION; }

static bool has_step(const weir_window *window) {
    return window->kind == WEIR_WINDOW_HOP || window->kind == WEIR_WINDOW_CUMULATE;
}

static weir_status check_length(const weir_window *window, const char *what, int64_t length_ms,
                                weir_error *err) {
    if (length_ms > 0 && length_ms <= WEIR_WINDOW_SIZE_LIMIT_MS) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_USAGE, "the %s of %s must be %s, but is %" PRId64 " ms",
                          what, kind_names[window->kind],
                          length_ms > 0 ? "under two million years" : "positive", length_ms);
}

weir_status weir_window_check(const weir_window *window, weir_error *err) {
    if (!has_size(window)) return WEIR_OK;
    WEIR_TRY(check_length(window, window->kind == WEIR_WINDOW_SESSION ? "gap" : "size",
                          window->size_ms, err));
    if (has_step(window))
        WEIR_TRY(check_length(window, window->kind == WEIR_WINDOW_HOP ? "slide" : "step",
                              window->step_ms, err));
    if (window->offset_ms > WEIR_WINDOW_SIZE_LIMIT_MS ||
        window->offset_ms < -WEIR_WINDOW_SIZE_LIMIT_MS)
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "the offset of %s must be under two million years",
                              kind_names[window->kind]);
    if (window->kind != WEIR_WINDOW_CUMULATE || window->size_ms % window->step_ms == 0)
        return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE,
                   "the size of CUMULATE must be an integral multiple of its step, but they are "
                   "%" PRId64 " ms and %" PRId64 " ms",
                   window->size_ms, window->step_ms);
    return weir_error_hint(err, "The step comes first, and then the size.");
}

static weir_status check_time(const weir_type *input_type, uint32_t column, weir_error *err) {
    const weir_field *field = &input_type->fields[column];
    if (weir_type_is_timestamp(field->type) && field->type->precision <= 3) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE, "a window cannot take its time from \"%s\"", field->name);
    return weir_error_hint(err, "Use a TIMESTAMP or TIMESTAMP_LTZ of precision 3 or less.");
}

weir_status weir_window_check_input(const weir_window *window, const weir_type *input_type,
                                    weir_error *err) {
    WEIR_TRY(weir_window_check(window, err));
    if (window->kind != WEIR_WINDOW_ATTACHED)
        return window->processing_time ? WEIR_OK : check_time(input_type, window->time_column, err);
    WEIR_TRY(check_time(input_type, window->start_column, err));
    return check_time(input_type, window->end_column, err);
}

weir_status weir_window_check_attached(const weir_window *window, const weir_type *input_type,
                                       const char *what, weir_error *err) {
    WEIR_ASSERT(window->kind == WEIR_WINDOW_ATTACHED);
    if (!window->processing_time) return weir_window_check_input(window, input_type, err);
    weir_error_set(err, WEIR_ERR_USAGE, "%s is not supported in processing time", what);
    return weir_error_hint(err, "Make the windows from a column that has a WATERMARK.");
}

static const char *length_words(weir_arena *arena, int64_t length_ms) {
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {{WEIR_DAY_MS, "d"},
                 {WEIR_HOUR_MS, "h"},
                 {WEIR_MINUTE_MS, "min"},
                 {WEIR_SECOND_MS, "s"},
                 {1, "ms"}};
    size_t i = 0;
    while (length_ms % units[i].ms != 0) i++;
    return weir_arena_format(arena, "%" PRId64 " %s", length_ms / units[i].ms, units[i].name);
}

const char *weir_window_words(weir_arena *arena, const weir_window *window) {
    const char *words = kind_names[window->kind];
    if (has_size(window))
        words = weir_arena_format(arena, "%s of %s", words, length_words(arena, window->size_ms));
    if (has_step(window))
        words =
            weir_arena_format(arena, "%s every %s", words, length_words(arena, window->step_ms));
    if (has_size(window) && window->offset_ms != 0)
        words = weir_arena_format(arena, "%s offset by %s", words,
                                  length_words(arena, window->offset_ms));
    if (window->processing_time) words = weir_arena_format(arena, "%s of processing time", words);
    if (!window->local) return words;
    return weir_arena_format(arena, "%s in %s", words, weir_zone_name(window->zone));
}

static const weir_type *time_type(weir_arena *arena, bool instant) {
    const weir_type *type = weir_type_of(instant ? WEIR_TIMESTAMP_LTZ : WEIR_TIMESTAMP);
    return weir_type_with_not_null(arena, type, true);
}

void weir_window_fields(weir_arena *arena, const weir_window *window, weir_fields *fields) {
    WEIR_ARENA_PUSH(arena, *fields, (weir_field){"window_start", time_type(arena, false)});
    WEIR_ARENA_PUSH(arena, *fields, (weir_field){"window_end", time_type(arena, false)});
    WEIR_ARENA_PUSH(arena, *fields, (weir_field){"window_time", time_type(arena, window->local)});
}

const weir_type *weir_window_row_type(weir_arena *arena, const weir_window *window,
                                      const weir_grouping *grouping, const weir_type *input_type) {
    weir_fields fields = {0};
    weir_fields_append(arena, &fields,
                       weir_columns_type(arena, input_type, grouping->keys, grouping->key_count));
    weir_grouping_fields(arena, grouping, &fields);
    weir_window_fields(arena, window, &fields);
    return weir_fields_type(arena, &fields);
}

const uint32_t *weir_window_keys(weir_arena *arena, const weir_window *window, const uint32_t *keys,
                                 uint32_t *key_count) {
    uint32_t *all = WEIR_NEW(arena, uint32_t, *key_count + 2);
    for (uint32_t i = 0; i < *key_count; i++) all[i] = keys[i];
    if (window->kind == WEIR_WINDOW_ATTACHED) {
        all[(*key_count)++] = window->start_column;
        all[(*key_count)++] = window->end_column;
    }
    return all;
}

weir_window_nodes weir_window_finish(weir_graph *graph, weir_node *node, const weir_window *window,
                                     const char *state_name, const char *detail, const char *shape,
                                     bool late_port) {
    weir_arena *arena = &graph->arena;
    const char *words = weir_window_words(arena, window);
    node->detail = *detail ? weir_arena_format(arena, "%s: %s", words, detail) : words;
    node->has_windows = true;
    node->on_processing_time = window->processing_time;
    weir_graph_name_state(graph, node, state_name ? state_name : node->label,
                          weir_arena_format(arena, "%s, %s: %s", node->label, words, shape));
    if (!late_port) return (weir_window_nodes){node, NULL};
    weir_late_ports_add(graph, node, time_type(arena, window->local));
    return (weir_window_nodes){node, node};
}
