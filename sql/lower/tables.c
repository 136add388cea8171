/* tables.c: lowers the ends of a job. A scan is the connector's source, a projection that computes
 * columns and proposes a watermark, and the node that keeps time, all in one task. */
#include "operators/rows/rows.h"
#include "sql/lower/lowering.h"

static weir_status ask_for_node(sql_lowering *l, const sql_table *table, const weir_table_use *use,
                                weir_node **node) {
    const weir_sql_stand_in *stand_in = &table->stand_in;
    if (stand_in->plan) {
        weir_status status =
            stand_in->plan(stand_in->context, l->graph, &table->table, node, l->err);
        return status == WEIR_OK ? WEIR_OK : sql_locate(l->planner->script, table->at);
    }
    const char *connector = weir_options_take(table->table.options, "connector");
    const char *owner = weir_arena_format(l->arena, "this '%s' table", connector);
    if (table->side->plan(l->graph, use, node, l->err) == WEIR_OK &&
        weir_options_refuse_rest(table->table.options, owner, l->err) == WEIR_OK)
        return WEIR_OK;
    return sql_table_fault(l->planner, table);
}

/* Adds the source, with only the raw columns that the needed values read. */
static weir_status add_source(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_table *table = rel->table;
    const bool *needed = l->rels[rel->id].needed;
    uint32_t raw_count = table->raw_type->field_count;
    bool *read = WEIR_NEW(l->arena, bool, raw_count);
    if (table->stand_in.plan) memset(read, true, raw_count);
    for (size_t i = 0; i < rel->values.count; i++)
        if (needed[i]) weir_expr_mark_columns(rel->values.items[i], read);

    uint32_t *columns = WEIR_NEW(l->arena, uint32_t, raw_count + 1);
    uint32_t *new_index = WEIR_NEW(l->arena, uint32_t, raw_count);
    const char **metadata = WEIR_NEW(l->arena, const char *, table->metadata.count);
    weir_table_use *use = WEIR_NEW(l->arena, weir_table_use, 1);
    *use = (weir_table_use){.table = &table->table, .metadata = metadata, .columns = columns};
    uint32_t physical_count = table->table.row_type->field_count;
    for (uint32_t i = 0; i < raw_count; i++) {
        new_index[i] = use->column_count + use->metadata_count;
        if (read[i] && i < physical_count) columns[use->column_count++] = i;
        if (read[i] && i >= physical_count)
            metadata[use->metadata_count++] = table->metadata.items[i - physical_count];
    }
    weir_node *source = NULL;
    WEIR_TRY(ask_for_node(l, table, use, &source));
    if (rel->looked_up && source->state_name) {
        /* It must never take over the position of a statement that streams the same table. */
        const char *name = weir_arena_format(l->arena, "lookups in \"%s\" for \"%s\"",
                                             table->table.name, rel->purpose);
        source->state_name = NULL;
        weir_graph_name_state(l->graph, source, name, source->state_shape);
    }
    sql_describe_source(rel, source);
    sql_mean_scan(l, rel, source);
    *out = sql_stream_of(l, source, rel->columns.count);
    out->upserts = rel->changelog == WEIR_UPSERTS;
    for (size_t i = 0; i < rel->values.count; i++)
        if (needed[i]) out->values[i] = weir_expr_remap(l->arena, rel->values.items[i], new_index);
    return WEIR_OK;
}

static void add_watermark(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    sql_feed feed = sql_feed_of(l, rel, l->rels[rel->id].needed);
    weir_watermark_config *config = weir_arena_copy(l->arena, &rel->table->time, sizeof *config);
    weir_field *fields = WEIR_NEW(l->arena, weir_field, feed.values.count);
    for (size_t i = 0; i < rel->columns.count; i++) {
        const sql_column *column = &rel->columns.items[i];
        if (column->role == SQL_ROLE_ROWTIME) config->time_column = feed.column_of[i];
        if (feed.column_of[i] != SQL_NO_COLUMN)
            fields[feed.column_of[i]] = (weir_field){column->name, column->type};
    }
    const weir_type *type = weir_type_row(l->arena, fields, (uint32_t)feed.values.count);
    WEIR_ARENA_PUSH(l->arena, feed.values, rel->watermark);
    config->upserts = out->upserts;
    weir_node *node =
        sql_chain(l, sql_feed_compute(&feed), &weir_watermark_operator, config, type, "watermark");
    *out = sql_stream_of(l, node, rel->columns.count);
    out->upserts = config->upserts;
    sql_stream_pass(out, 0, &feed, 0);
}

weir_status sql_lower_scan(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    WEIR_TRY(add_source(l, rel, out));
    if (rel->watermark) add_watermark(l, rel, out);
    sql_remember_scan(l, rel, out);
    return WEIR_OK;
}

weir_status sql_lower_values(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    weir_values_config *config = WEIR_NEW(l->arena, weir_values_config, 1);
    *config = (weir_values_config){rel->values.items, rel->values.count / rel->columns.count};
    weir_node *node = weir_graph_add(l->graph, &weir_values_operator, config,
                                     sql_row_type(l->planner, rel), "values");
    node->parallelism = 1;
    weir_graph_name_state(l->graph, node,
                          weir_arena_format(l->arena, "values for \"%s\"", rel->purpose),
                          "rows emitted");
    sql_describe_source(rel, node);
    sql_mean_values(l, rel, node);
    *out = sql_stream_of(l, node, rel->columns.count);
    for (uint32_t i = 0; i < sql_width(rel); i++) sql_stream_set(l, out, i, i);
    return WEIR_OK;
}

static weir_node *all_columns(sql_lowering *l, const sql_rel *rel) {
    sql_feed feed = sql_feed_of(l, rel, l->rels[rel->id].needed);
    return sql_feed_node(&feed);
}

/* The physical columns keep their NOT NULL. A connector's own word on its metadata is dropped,
 * because it says what reading gives, while a NULL that is written asks for the default. */
static weir_node *check_nulls(sql_lowering *l, const sql_rel *rel, const sql_rel *from) {
    weir_node *input = all_columns(l, from);
    const sql_table *table = rel->table;
    weir_field *fields = WEIR_NEW(l->arena, weir_field, table->raw_type->field_count);
    bool any = false;
    for (uint32_t i = 0; i < table->raw_type->field_count; i++) {
        fields[i] = table->raw_type->fields[i];
        if (i >= table->table.row_type->field_count)
            fields[i].type = weir_type_with_not_null(l->arena, fields[i].type, false);
        any |= fields[i].type->not_null;
    }
    if (!any) return input;
    weir_not_null_config *config = WEIR_NEW(l->arena, weir_not_null_config, 1);
    *config = (weir_not_null_config){table->table.name,
                                     .drops = rel->settings->null_enforcer == SQL_NULLS_DROP};
    if (l->rels[from->id].stream.upserts) {
        config->keys = table->table.primary_key;
        config->key_count = table->table.primary_key_count;
    }
    return sql_chain(l, input, &weir_not_null_operator, config,
                     weir_type_row(l->arena, fields, table->raw_type->field_count), "not null");
}

/* For each statement that writes the sink, a node with its rows; or one for all that it merges. */
static weir_node **gather(sql_lowering *l, const sql_rel *sink) {
    const weir_type *type = sink->table->raw_type;
    weir_node **inputs = WEIR_NEW(l->arena, weir_node *, sink->inputs.count);
    weir_node **merged = WEIR_NEW(l->arena, weir_node *, sink->inputs.count);
    bool merges = sql_sink_merges(sink);
    size_t last_merged = 0;
    for (size_t i = 0; i < sink->inputs.count; i++) {
        const sql_rel *input = sink->inputs.items[i].rel;
        weir_node *node = check_nulls(l, sink, input);
        if (merges && input->changelog != WEIR_APPENDS)
            merged[last_merged = i] = node;
        else
            inputs[i] = sql_lower_upserts(l, sink, input, node);
    }
    if (merges)
        inputs[last_merged] = sql_lower_upserts(l, sink, NULL, sql_unite(l, sink, merged, type));
    return inputs;
}

weir_status sql_lower_sink(sql_lowering *l, const sql_rel *rel) {
    const sql_table *table = rel->table;
    weir_node *sink = NULL;
    if (!table) {
        const sql_rel *result = rel->inputs.items[0].rel;
        weir_edge edge = {.from = all_columns(l, result)};
        sink = weir_plan_table_printer(l->graph, sql_row_type(l->planner, result),
                                       result->changelog, rel->settings->zone_name);
        weir_graph_connect(l->graph, sink, edge);
        return WEIR_OK;
    }
    weir_node **statements = gather(l, rel);
    weir_edge edge = {.from = sql_unite(l, rel, statements, table->raw_type)};
    weir_table_use *use = WEIR_NEW(l->arena, weir_table_use, 1);
    *use = (weir_table_use){.table = &table->table,
                            .metadata = table->metadata.items,
                            .metadata_count = (uint32_t)table->metadata.count,
                            .changes = rel->changelog != WEIR_APPENDS};
    WEIR_TRY(ask_for_node(l, table, use, &sink));
    sql_describe_outputs(l, sink, statements);

    /* Changes must stay in order, so those of one key meet in one subtask. Upserts have met
     * already, unless the sink has a parallelism of its own. */
    bool scattered = table->traits.changelog != WEIR_UPSERTS && table->table.primary_key_count > 0;
    if (rel->changelog != WEIR_APPENDS && (scattered || sink->parallelism > 0))
        edge = (weir_edge){edge.from, 0, WEIR_HASH, table->table.primary_key,
                           table->table.primary_key_count};
    weir_graph_connect(l->graph, sink, edge);
    return WEIR_OK;
}
