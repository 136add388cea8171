/* A module with one connector, 'range': a source of the numbers from 1 to 'last', in one BIGINT
 * column. Its state is the last number that it gave, so a restored job repeats none. */
#include "engine/module.h"

typedef struct {
    int64_t last;
} range_config;

static const weir_option options[] = {
    {"last", WEIR_OPTION_INT, offsetof(range_config, last), .required = true,
     .help = "The highest number."},
    {0},
};

typedef struct {
    weir_env *env;
    weir_split *split; /* NULL once it has ended. */
    int64_t given;
} range_reader;

static weir_status open_reader(weir_env *env, void **result, weir_error *err) {
    range_reader *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    for (size_t i = 0; i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, "given") != 0) continue;
        weir_reader saved = weir_reader_of(env->restored[i].data);
        self->given = weir_reader_i64(&saved);
        if (!weir_reader_done(&saved))
            return weir_error_set(err, WEIR_ERR_CORRUPT, "the saved position is unreadable");
    }
    self->split = weir_splits_add(env->splits, "the range");
    weir_splits_close(env->splits);
    return WEIR_OK;
}

static weir_status poll_reader(void *reader, weir_error *err) {
    range_reader *self = reader;
    const weir_node *node = self->env->node;
    int64_t left = ((const range_config *)node->config)->last - self->given;
    if (!self->split) return WEIR_BLOCKED;
    if (left <= 0) {
        weir_split_end(self->split);
        self->split = NULL;
        return WEIR_OK;
    }
    uint32_t count = (uint32_t)WEIR_MIN(left, WEIR_BATCH_ROWS);
    weir_batch batch = weir_batch_new(self->env->scratch, node->row_type, count);
    batch.row_count = count;
    /* A query such as COUNT(*) asks for no column. */
    for (uint32_t row = 0; batch.column_count > 0 && row < count; row++)
        batch.columns[0].i64[row] = self->given + row + 1;
    self->given += count;
    return weir_split_emit(self->split, &batch, err);
}

static weir_status snapshot_reader(void *reader, weir_snapshot *into, weir_error *err) {
    (void)err;
    weir_bytes saved = {0};
    weir_bytes_put_i64(&saved, ((const range_reader *)reader)->given);
    weir_snapshot_add(into, "given", weir_bytes_text(&saved), NULL, 0);
    weir_bytes_free(&saved);
    return WEIR_OK;
}

static const weir_operator_class range_operator = {.name = "range",
                                                   .open = open_reader,
                                                   .poll = poll_reader,
                                                   .snapshot = snapshot_reader,
                                                   .close = free};

static weir_status describe(weir_graph *graph, const weir_table *table, weir_table_traits *traits,
                            weir_error *err) {
    (void)graph;
    range_config config;
    WEIR_TRY(weir_options_read(table->options, "", options, &config, err));
    if (table->row_type->field_count != 1 || table->row_type->fields[0].type->id != WEIR_BIGINT)
        return weir_error_set(err, WEIR_ERR_USAGE, "a 'range' table has one BIGINT column");
    *traits = (weir_table_traits){.changelog = WEIR_APPENDS, .bounded = true};
    return WEIR_OK;
}

static weir_status plan(weir_graph *graph, const weir_table_use *use, weir_node **node,
                        weir_error *err) {
    range_config *config = WEIR_NEW(&graph->arena, range_config, 1);
    WEIR_TRY(weir_options_read(use->table->options, "", options, config, err));
    const weir_type *row_type = weir_table_use_type(&graph->arena, use, &(weir_table_traits){0});
    *node = weir_table_add_node(graph, use->table, &range_operator, config, row_type, 1);
    weir_graph_name_table_state(graph, *node, "numbers given");
    return WEIR_OK;
}

static const weir_connector range_connector = {
    .name = "range",
    .help = "The numbers from 1 to `last`.",
    .source = {describe, plan},
    .option_tables = WEIR_LIST(weir_option, options),
};

WEIR_MODULE(.connectors = WEIR_LIST(weir_connector, &range_connector));
