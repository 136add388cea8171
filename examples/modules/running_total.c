/* An operator, in a program that puts it between a source and a sink and runs that on an engine.
 * It turns the numbers from 1 to 4 into their running totals, 1, 3, 6 and 10. */
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "connectors/connector.h"
#include "engine/engine.h"

typedef struct {
    weir_env *env;
    int64_t total;
} totaller;

static weir_status open_totaller(weir_env *env, void **result, weir_error *err) {
    totaller *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    for (size_t i = 0; i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, "total") != 0) continue;
        weir_reader saved = weir_reader_of(env->restored[i].data);
        self->total = weir_reader_i64(&saved);
        if (!weir_reader_done(&saved))
            return weir_error_set(err, WEIR_ERR_CORRUPT, "the saved total is unreadable");
    }
    return WEIR_OK;
}

static weir_status add_up(void *context, weir_input *in, weir_output *out, weir_error *err) {
    totaller *self = context;
    const weir_column *numbers = &in->batch->columns[0];
    uint32_t count = in->batch->row_count;
    weir_batch totals = weir_batch_new(self->env->scratch, self->env->node->row_type, count);
    totals.row_count = count;
    for (uint32_t row = 0; row < count; row++) {
        if (!weir_column_is_null(numbers, row)) self->total += numbers->i64[row];
        totals.columns[0].i64[row] = self->total;
    }
    return weir_output_push(out, &totals, err);
}

static weir_status save_total(void *context, weir_snapshot *into, weir_error *err) {
    (void)err;
    weir_bytes saved = {0};
    weir_bytes_put_i64(&saved, ((const totaller *)context)->total);
    weir_snapshot_add(into, "total", weir_bytes_text(&saved), NULL, 0);
    weir_bytes_free(&saved);
    return WEIR_OK;
}

static const weir_operator_class running_total = {.name = "running total",
                                                  .open = open_totaller,
                                                  .process = add_up,
                                                  .snapshot = save_total,
                                                  .close = free};

/* Adds a connector's source or sink. `pairs` are its options' keys and values, and then NULL. */
static weir_status add_table(weir_engine *engine, weir_graph *graph, const weir_type *row_type,
                             const char *const *pairs, weir_node **node, weir_error *err) {
    weir_options *options = WEIR_NEW(&graph->arena, weir_options, 1);
    *options = (weir_options){.arena = &graph->arena, .extensions = weir_engine_extensions(engine)};
    for (const char *const *pair = pairs; *pair; pair += 2)
        weir_options_set(options, *pair, pair[1]);
    weir_table table = {.name = pairs[1], .row_type = row_type, .options = options};
    const weir_connector *connector = NULL;
    WEIR_TRY(weir_connector_find(&table, &connector, err));
    const weir_connector_side *side =
        connector->source.plan ? &connector->source : &connector->sink;
    return side->plan(graph, &(weir_table_use){.table = &table}, node, err);
}

static weir_status build(weir_engine *engine, weir_graph *graph, weir_error *err) {
    static const char *const numbers[] = {"connector", "range", "last", "4", NULL};
    static const char *const screen[] = {"connector", "print", NULL};
    const weir_type *type =
        weir_type_row(&graph->arena, &(weir_field){"n", weir_type_of(WEIR_BIGINT)}, 1);
    weir_node *source = NULL, *sink = NULL;
    WEIR_TRY(add_table(engine, graph, type, numbers, &source, err));
    weir_node *totals = weir_graph_add(graph, &running_total, NULL, type, "running total");
    weir_graph_name_state(graph, totals, "running total", "BIGINT");
    weir_graph_connect(graph, totals, (weir_edge){.from = source});
    WEIR_TRY(add_table(engine, graph, type, screen, &sink, err));
    weir_graph_connect(graph, sink, (weir_edge){.from = totals});
    graph->ephemeral = true; /* Or else set graph->settings.checkpoint_dir. */
    return WEIR_OK;
}

static void print(void *context, weir_text lines) { fwrite(lines.data, 1, lines.size, context); }

int main(void) {
    weir_engine *engine = weir_engine_new((weir_engine_config){0});
    weir_graph *graph = weir_graph_new();
    weir_job_start_options options = {{.print = print, .context = stdout},
                                      .wake_fd = eventfd(0, EFD_CLOEXEC)};
    weir_hosted_job *job = NULL;
    weir_error err;
    weir_status status = build(engine, graph, &err);
    if (status == WEIR_OK) status = weir_engine_start(engine, graph, &options, &job, &err);
    while (job && (status = weir_hosted_job_wait(job, -1, &err)) == WEIR_AGAIN) continue;
    if (status != WEIR_OK) fprintf(stderr, "%s\n", err.message);
    weir_hosted_job_free(job);
    weir_graph_free(graph);
    weir_engine_free(engine);
    close(options.wake_fd);
    return status != WEIR_OK;
}
