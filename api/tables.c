/* tables.c: sources and sinks by connector options. SQL's planner builds each, and its nodes then
 * move into the flow, so a flow reads and writes exactly as SQL does. */
#include "api/flow.h"

/* Moves a compiled graph's nodes into the flow's, except `left_out`, which may be NULL. */
static void adopt(weir_flow *flow, weir_graph *script, const weir_node *left_out) {
    weir_graph *graph = flow->graph;
    for (size_t i = 0; i < script->nodes.count; i++) {
        weir_node *node = script->nodes.items[i];
        /* The flow adds its own sink for dead letters when it starts. */
        if (node == left_out || node == script->dead_letters) continue;
        node->id = (uint32_t)graph->nodes.count;
        if (left_out) node->traits = (weir_traits){0}; /* Its script is not the whole job. */
        WEIR_ARENA_PUSH(&graph->arena, graph->nodes, node);
        if (node->state_name)
            weir_graph_name_state(graph, node, node->state_stem, node->state_shape);
    }
    for (size_t i = 0; i < script->notices.count; i++)
        WEIR_ARENA_PUSH(&graph->arena, graph->notices, script->notices.items[i]);
}

void api_flow_merge_script(weir_flow *flow) {
    if (!flow->script) return;
    adopt(flow, flow->script, NULL);
    flow->graph->script = flow->script->script;
    flow->graph->settings = flow->script->settings;
    flow->script = NULL;
}

/* The node at which a script meets the rest of the flow, and which is then left out. */
typedef struct {
    weir_node *node;
    const weir_table_override *source;
} seam;

static const weir_operator_class seam_class = {.name = "seam"};

static weir_status plan_seam(void *context, weir_graph *graph, const weir_table *table,
                             weir_node **node, weir_error *err) {
    (void)err;
    *node = ((seam *)context)->node =
        weir_graph_add(graph, &seam_class, NULL, table->name ? table->row_type : NULL, "seam");
    return WEIR_OK;
}

static weir_status find_for_reading(void *context, weir_graph *graph, const weir_table *table,
                                    bool for_writing, weir_table_override *override,
                                    weir_error *err) {
    (void)graph, (void)table, (void)err;
    const seam *s = context;
    if (for_writing) *override = (weir_table_override){.plan = plan_seam, .context = context};
    if (!for_writing && s->source) *override = *s->source;
    return WEIR_OK;
}

static weir_status find_for_writing(void *context, weir_graph *graph, const weir_table *table,
                                    bool for_writing, weir_table_override *override,
                                    weir_error *err) {
    (void)graph, (void)table, (void)err;
    if (!for_writing)
        *override = (weir_table_override){.bounded = true, .plan = plan_seam, .context = context};
    return WEIR_OK;
}

static weir_options options_of(weir_flow *flow, const char *name, const char *const *pairs) {
    weir_options options = {.arena = &flow->graph->arena};
    for (const char *const *pair = pairs; pair && *pair; pair += 2) {
        if (!pair[1]) {
            api_misuse(&flow->failure, "the option '%s' of \"%s\" has no value", *pair, name);
            break;
        }
        weir_options_set(&options, pair[0], pair[1]);
    }
    return options;
}

/* Reads the table, or writes rows of the type `stream` to it. NULL if the flow has failed. */
static weir_graph *compile(weir_flow *flow, const char *name, const char *columns,
                           const char *const *pairs, const weir_type *stream, seam *s) {
    weir_arena *arena = &flow->graph->arena;
    weir_options options = options_of(flow, name, pairs);
    if (!api_flow_building(flow)) return NULL;
    api_flow_merge_script(flow);
    /* One table alone may have no cluster for dead letters, so it does not hear of them. */
    const weir_options *all = &flow->session->settings;
    WEIR_VEC(weir_setting) settings = {0};
    for (size_t i = 0; i < all->given.count; i++)
        if (strcmp(all->given.items[i].key, "weir.bad-records") != 0)
            WEIR_ARENA_PUSH(arena, settings, all->given.items[i]);

    weir_sql_host host = *api_flow_host(flow);
    host.find_override = stream ? find_for_writing : find_for_reading;
    host.table_context = s;
    weir_sql_table table = {weir_arena_string(arena, weir_text_of(name)), &options, stream};
    weir_sql_source source = {weir_text_of(columns ? columns : ""), name, settings.items,
                              settings.count, .table = &table};
    weir_graph *graph = NULL;
    if (weir_sql_compile_in(&host, &source, &graph, &flow->failure) == WEIR_OK)
        WEIR_ARENA_PUSH(arena, flow->scripts, graph);
    return graph;
}

weir_stream *api_read_table(weir_flow *flow, const char *name, const char *columns,
                            const char *const *options, const weir_table_override *override) {
    seam s = {.source = override};
    weir_graph *script = compile(flow, name, columns, options, NULL, &s);
    if (!script) return NULL;
    adopt(flow, script, s.node);
    return api_stream_new(flow, s.node->inputs.items[0]);
}

weir_stream *weir_read(weir_flow *flow, const char *name, const char *columns,
                       const char *const *options) {
    if (!api_flow_building(flow) ||
        !api_flow_given(flow, name && columns && options, __func__, "a name, columns and options"))
        return NULL;
    return api_read_table(flow, name, columns, options, NULL);
}

/* A shuffle that the sink needs takes the place of the stream's own. */
static void reconnect(weir_edge *edge, const weir_stream *stream) {
    if (edge->exchange == WEIR_FORWARD) *edge = stream->edge;
    edge->from = stream->edge.from;
    edge->port = stream->edge.port;
}

int weir_write(weir_stream *stream, const char *name, const char *columns,
               const char *const *options) {
    if (!api_stream_usable(stream, __func__) ||
        !api_flow_given(stream->flow, name && options, __func__, "a name and options"))
        return 1;
    weir_flow *flow = stream->flow;
    seam s = {0};
    weir_graph *script = compile(flow, name, columns, options, api_stream_type(stream), &s);
    if (!script) return 1;
    for (size_t i = 0; i < script->nodes.count; i++) {
        weir_node *node = script->nodes.items[i];
        for (size_t j = 0; j < node->inputs.count; j++)
            if (node->inputs.items[j].from == s.node) reconnect(&node->inputs.items[j], stream);
    }
    adopt(flow, script, s.node);
    return 0;
}
