/* stream.c: streams, and how their rows reach the next step. */
#include "api/flow.h"
#include "operators/aggregate/grouping.h"

weir_stream *api_stream_new(weir_flow *flow, weir_edge edge) {
    weir_stream *stream = WEIR_NEW(&flow->graph->arena, weir_stream, 1);
    *stream = (weir_stream){.flow = flow, .edge = edge};
    return stream;
}

bool api_stream_usable(const weir_stream *stream, const char *function) {
    return stream && api_flow_building(stream->flow) &&
           api_flow_given(stream->flow, !stream->windows, function,
                          "a stream of rows: windows go to weir_aggregate() first");
}

bool api_stream_joinable(const weir_stream *stream, const weir_stream *other,
                         const char *function) {
    return api_stream_usable(stream, function) &&
           api_flow_given(stream->flow, other && other->flow == stream->flow, function,
                          "two streams of one flow") &&
           api_stream_usable(other, function);
}

bool api_name_is_free(weir_flow *flow, const char *function, const char *name) {
    if (!api_flow_given(flow, name && *name, function, "a name")) return false;
    for (size_t i = 0; i < flow->graph->nodes.count; i++) {
        const char *taken = flow->graph->nodes.items[i]->state_name;
        if (taken && strcmp(taken, name) == 0)
            api_misuse(&flow->failure, "%s: another step is named \"%s\"", function, name);
    }
    return !api_flow_result(flow);
}

const weir_type *api_nullable_columns(weir_arena *arena, const weir_type *row_type) {
    weir_fields fields = {0};
    weir_fields_append(arena, &fields, row_type);
    for (size_t i = 0; i < fields.count; i++)
        fields.items[i].type = weir_type_with_not_null(arena, fields.items[i].type, false);
    return weir_fields_type(arena, &fields);
}

const weir_type *api_parse_columns(weir_flow *flow, const char *function, const char *columns) {
    weir_arena *arena = &flow->graph->arena;
    const weir_type *type = NULL;
    if (!api_flow_given(flow, columns, function, "columns")) return NULL;
    const char *copy = weir_arena_string(arena, weir_text_of(columns));
    if (weir_sql_parse_columns(arena, copy, &type, &flow->failure) == WEIR_OK)
        return api_nullable_columns(arena, type);
    weir_error_context(&flow->failure, "reading the columns given to %s", function);
    return NULL;
}

weir_text api_trim(weir_text text) {
    while (text.size > 0 && strchr(" \t\n", text.data[0])) text.data++, text.size--;
    while (text.size > 0 && strchr(" \t\n", text.data[text.size - 1])) text.size--;
    return text;
}

static bool find_column(const weir_stream *stream, const char *name, uint32_t *column) {
    const weir_type *type = api_stream_type(stream);
    int32_t index = weir_type_find_field(type, name);
    *column = (uint32_t)index;
    if (index >= 0) return true;
    weir_suggestion suggestion = {.given = name};
    for (uint32_t i = 0; i < type->field_count; i++)
        weir_suggestion_offer(&suggestion, type->fields[i].name);
    api_misuse(&stream->flow->failure, "the stream has no column \"%s\"", name);
    weir_suggestion_hint(&suggestion, &stream->flow->failure);
    return false;
}

bool api_find_columns(const weir_stream *stream, weir_text names, const uint32_t **columns,
                      uint32_t *count) {
    weir_arena *arena = &stream->flow->graph->arena;
    uint32_t *found = WEIR_NEW(arena, uint32_t, names.size + 1);
    *columns = found;
    *count = 0;
    names = api_trim(names);
    for (size_t at = 0; names.size > 0 && at <= names.size;) {
        const char *comma = memchr(names.data + at, ',', names.size - at);
        weir_text name = {names.data + at,
                          comma ? (size_t)(comma - names.data) - at : names.size - at};
        if (!find_column(stream, weir_arena_string(arena, api_trim(name)), &found[(*count)++]))
            return false;
        at += name.size + 1;
    }
    return true;
}

static weir_stream *exchanged(weir_stream *stream, weir_exchange exchange, const char *function) {
    if (!api_stream_usable(stream, function)) return NULL;
    return api_stream_new(stream->flow,
                          (weir_edge){stream->edge.from, stream->edge.port, .exchange = exchange});
}

weir_stream *weir_key_by(weir_stream *stream, const char *keys) {
    weir_stream *keyed = exchanged(stream, WEIR_HASH, __func__);
    bool found =
        keyed && api_flow_given(keyed->flow, keys, __func__, "keys") &&
        api_find_columns(keyed, weir_text_of(keys), &keyed->edge.keys, &keyed->edge.key_count);
    return found ? keyed : NULL;
}

weir_stream *weir_rebalance(weir_stream *stream) {
    return exchanged(stream, WEIR_REBALANCE, __func__);
}
weir_stream *weir_rescale(weir_stream *stream) { return exchanged(stream, WEIR_RESCALE, __func__); }
weir_stream *weir_broadcast(weir_stream *stream) {
    return exchanged(stream, WEIR_BROADCAST, __func__);
}

weir_node *api_stream_feed(const weir_stream *stream, const weir_operator_class *operator_class,
                           const void *config, const weir_type *row_type, const char *label) {
    weir_graph *graph = stream->flow->graph;
    weir_node *node = weir_graph_add(graph, operator_class, config, row_type, label);
    weir_graph_connect(graph, node, stream->edge);
    return node;
}

weir_stream *weir_union(weir_stream *stream, weir_stream *other) {
    if (!api_stream_joinable(stream, other, __func__)) return NULL;
    weir_flow *flow = stream->flow;
    const weir_type *type = api_stream_type(stream);
    if (!api_flow_given(flow, weir_type_equal(type, api_stream_type(other)), __func__,
                        "streams whose columns have the same types"))
        return NULL;
    weir_node *node = api_stream_feed(stream, &weir_union_operator, NULL,
                                      api_nullable_columns(&flow->graph->arena, type), "union");
    weir_graph_connect(flow->graph, node, other->edge);
    return api_stream_new(flow, (weir_edge){.from = node});
}
