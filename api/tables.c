/* tables.c: sources and sinks by connector options. Each is compiled as a script of its own, whose
 * nodes then move into the flow, so a flow reads and writes exactly as SQL does.
 *   (1) Names and options are quoted, and no error shows the line of an option, which may be a
 *       secret. */
#include "api/flow.h"
#include "operators/spell.h"

weir_graph *api_flow_compile(weir_flow *flow, weir_sql_host host, weir_text script,
                             const char *name, bool whole_job) {
    weir_graph *graph = NULL;
    host.functions = flow->functions.items;
    host.function_count = flow->functions.count;
    if (!api_flow_building(flow)) return NULL;
    /* One table alone may have no cluster for dead letters, so only a whole script hears of them.
     */
    WEIR_VEC(weir_setting) settings = {0};
    for (size_t i = 0; i < flow->settings.given.count; i++)
        if (whole_job || strcmp(flow->settings.given.items[i].key, "weir.bad-records") != 0)
            WEIR_ARENA_PUSH(&flow->graph->arena, settings, flow->settings.given.items[i]);
    if (weir_sql_compile_in(&host, script, name, settings.items, settings.count, &graph,
                            &flow->failure) != WEIR_OK)
        return NULL;
    WEIR_ARENA_PUSH(&flow->graph->arena, flow->scripts, graph);
    return graph;
}

void api_flow_adopt(weir_flow *flow, weir_graph *script, const weir_node *left_out) {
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

static void put_create(weir_flow *flow, weir_bytes *sql, const char *name, const char *columns,
                       const char *const *options) {
    weir_bytes_printf(sql, "CREATE TABLE ");
    weir_spell_quoted(sql, weir_text_of(name), '`');
    weir_bytes_printf(sql, " (%s\n)", columns);
    for (const char *const *option = options; option && *option; option += 2) {
        if (!option[1]) {
            api_misuse(&flow->failure, "the option '%s' of \"%s\" has no value", *option, name);
            break;
        }
        weir_bytes_printf(sql, "%s\n", option == options ? " WITH (" : ",");
        weir_spell_quoted(sql, weir_text_of(option[0]), '\'');
        weir_bytes_printf(sql, " = ");
        weir_spell_quoted(sql, weir_text_of(option[1]), '\'');
    }
    weir_bytes_printf(sql, "%s;\n", options && *options ? ")" : "");
}

/* The node at which a script meets the rest of the flow, and which is then left out. */
typedef struct {
    weir_node *node;
    const weir_sql_stand_in *source;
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
                                    bool for_writing, weir_sql_stand_in *stand_in,
                                    weir_error *err) {
    (void)graph, (void)table, (void)err;
    const seam *s = context;
    if (for_writing) *stand_in = (weir_sql_stand_in){.plan = plan_seam, .context = context};
    if (!for_writing && s->source) *stand_in = *s->source;
    return WEIR_OK;
}

static weir_status find_for_writing(void *context, weir_graph *graph, const weir_table *table,
                                    bool for_writing, weir_sql_stand_in *stand_in,
                                    weir_error *err) {
    (void)graph, (void)table, (void)err;
    if (!for_writing)
        *stand_in = (weir_sql_stand_in){.bounded = true, .plan = plan_seam, .context = context};
    return WEIR_OK;
}

/* Frees the text. */
static weir_graph *compile(weir_flow *flow, weir_sql_host host, weir_bytes *sql, const char *name) {
    const char *text = weir_arena_string(&flow->graph->arena, weir_bytes_text(sql));
    weir_bytes_free(sql);
    weir_graph *script = api_flow_compile(flow, host, weir_text_of(text), name, false);
    flow->failure.excerpt[0] = '\0'; /* (1) */
    return script;
}

weir_stream *api_read_table(weir_flow *flow, const char *name, const char *columns,
                            const char *const *options, const weir_sql_stand_in *stand_in) {
    weir_bytes sql = {0};
    put_create(flow, &sql, name, columns, options);
    weir_bytes_printf(&sql, "SELECT * FROM ");
    weir_spell_quoted(&sql, weir_text_of(name), '`');
    seam s = {.source = stand_in};
    weir_graph *script = compile(
        flow, (weir_sql_host){.find_stand_in = find_for_reading, .table_context = &s}, &sql, name);
    if (!script) return NULL;
    api_flow_adopt(flow, script, s.node);
    return api_stream_new(flow, s.node->inputs.items[0]);
}

weir_stream *weir_read(weir_flow *flow, const char *name, const char *columns,
                       const char *const *options) {
    if (!api_flow_building(flow) ||
        !api_flow_given(flow, name && columns && options, __func__, "a name, columns and options"))
        return NULL;
    return api_read_table(flow, name, columns, options, NULL);
}

static const char *columns_sql(weir_arena *arena, const weir_type *row_type, bool numbered) {
    weir_bytes sql = {0};
    for (uint32_t i = 0; i < row_type->field_count; i++) {
        const weir_field *field = &row_type->fields[i];
        weir_spell_quoted(
            &sql, weir_text_of(numbered ? weir_arena_format(arena, "column %u", i) : field->name),
            '`');
        weir_bytes_printf(&sql, " ");
        weir_spell_type(&sql, field->type);
        if (i + 1 < row_type->field_count) weir_bytes_printf(&sql, ", ");
    }
    const char *text = weir_arena_string(arena, weir_bytes_text(&sql));
    weir_bytes_free(&sql);
    return text;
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
    weir_arena *arena = &flow->graph->arena;
    const weir_type *type = api_stream_type(stream);
    weir_bytes sql = {0};
    put_create(flow, &sql, name, columns ? columns : columns_sql(arena, type, false), options);
    put_create(flow, &sql, "$stream", columns_sql(arena, type, true), NULL);
    weir_bytes_printf(&sql, "INSERT INTO ");
    weir_spell_quoted(&sql, weir_text_of(name), '`');
    weir_bytes_printf(&sql, " SELECT * FROM `$stream`");
    seam s = {0};
    weir_graph *script = compile(
        flow, (weir_sql_host){.find_stand_in = find_for_writing, .table_context = &s}, &sql, name);
    if (!script) return 1;
    for (size_t i = 0; i < script->nodes.count; i++) {
        weir_node *node = script->nodes.items[i];
        for (size_t j = 0; j < node->inputs.count; j++)
            if (node->inputs.items[j].from == s.node) reconnect(&node->inputs.items[j], stream);
    }
    api_flow_adopt(flow, script, s.node);
    return 0;
}
