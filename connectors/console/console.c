/* console.c: the 'print' and 'blackhole' sinks.
 *   (1) A row is printed when it arrives, so after a crash it may be printed again. */
#include "connectors/console/console.h"

#include "connectors/formats/scalar.h"
#include "runtime/types/codec.h"

typedef struct {
    const char *identifier;
    bool standard_error;
    int64_t parallelism;
} print_config;

static const weir_option print_options[] = {
    {"print-identifier", WEIR_OPTION_STRING, offsetof(print_config, identifier), "",
     .help = "Starts each line."},
    {"standard-error", WEIR_OPTION_BOOL, offsetof(print_config, standard_error), "false",
     .help = "Sends the lines to the log, and not to standard output."},
    {"sink.parallelism", WEIR_OPTION_INT, offsetof(print_config, parallelism), .min = 1,
     .max = WEIR_KEY_GROUPS, .help = "The number of subtasks that print."},
    {0},
};

typedef struct {
    weir_env *env;
    weir_bytes prefix, lines;
} printer;

const char *weir_row_kind_sign(uint8_t kind) {
    static const char *const signs[] = {"+I", "-U", "+U", "-D"};
    return signs[kind];
}

static weir_status print_open(weir_env *env, void **result, weir_error *err) {
    (void)err;
    const print_config *config = env->node->config;
    printer *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    weir_bytes_printf(&self->prefix, "%s", config->identifier);
    if (env->parallelism > 1)
        weir_bytes_printf(&self->prefix, "%s%u", self->prefix.size ? ":" : "", env->subtask + 1);
    if (self->prefix.size > 0) weir_bytes_printf(&self->prefix, "> ");
    return WEIR_OK;
}

static weir_status print_process(void *context, weir_input *in, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    printer *self = context;
    const print_config *config = self->env->node->config;
    const weir_batch *batch = in->batch;
    weir_bytes *lines = &self->lines;
    weir_monitor *monitor = self->env->run->monitor;
    lines->size = 0;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        weir_bytes_append(lines, self->prefix.data, self->prefix.size);
        weir_bytes_printf(lines, "%s[", weir_row_kind_sign(weir_batch_kind(batch, row)));
        for (uint32_t i = 0; i < batch->column_count; i++) {
            if (i > 0) weir_bytes_append(lines, ", ", 2);
            weir_value_write_java(lines, &batch->columns[i], row);
        }
        weir_bytes_append(lines, "]\n", 2);
        if (!config->standard_error) continue;
        weir_log(monitor, WEIR_LOG_INFO, "%.*s", (int)lines->size - 1, lines->data);
        lines->size = 0;
    }
    if (lines->size > 0) weir_monitor_print(monitor, weir_bytes_text(lines));
    return WEIR_OK;
}

static void print_close(void *context) {
    printer *self = context;
    weir_bytes_free(&self->prefix);
    weir_bytes_free(&self->lines);
    free(self);
}

static const weir_operator_class print_operator = {
    .name = "print", .open = print_open, .process = print_process, .close = print_close};

static weir_status describe_any(weir_graph *graph, const weir_table *table,
                                weir_table_traits *traits, weir_error *err) {
    (void)graph, (void)table, (void)err;
    *traits = (weir_table_traits){.changelog = WEIR_RETRACTS};
    return WEIR_OK;
}

static weir_status print_describe(weir_graph *graph, const weir_table *table,
                                  weir_table_traits *traits, weir_error *err) {
    print_config config;
    WEIR_TRY(weir_options_read(table->options, "", print_options, &config, err));
    return describe_any(graph, table, traits, err);
}

static weir_status print_plan(weir_graph *graph, const weir_table_use *use, weir_node **node,
                              weir_error *err) {
    print_config *config = WEIR_NEW(&graph->arena, print_config, 1);
    WEIR_TRY(weir_options_read(use->table->options, "", print_options, config, err));
    *node =
        weir_table_add_node(graph, use->table, &print_operator, config, NULL, config->parallelism);
    return WEIR_OK;
}

const weir_connector weir_print_connector = {
    .name = "print",
    .help = "Prints each row as a line, such as `+I[1, a]`.",
    .sink = {print_describe, print_plan},
    .option_tables = (const weir_option *const[]){print_options, NULL},
};

static weir_status drop_rows(void *self, weir_input *in, weir_output *out, weir_error *err) {
    (void)self, (void)in, (void)out, (void)err;
    return WEIR_OK;
}

static const weir_operator_class blackhole_operator = {.name = "blackhole", .process = drop_rows};

static weir_status blackhole_plan(weir_graph *graph, const weir_table_use *use, weir_node **node,
                                  weir_error *err) {
    (void)err;
    *node =
        weir_table_add_node(graph, use->table, &blackhole_operator, NULL, NULL, WEIR_OPTION_UNSET);
    return WEIR_OK;
}

const weir_connector weir_blackhole_connector = {
    .name = "blackhole",
    .help = "Drops its rows. It has no options.",
    .sink = {describe_any, blackhole_plan},
};
