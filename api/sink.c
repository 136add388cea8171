/* sink.c: a user's own sink, as a two-phase sink whose work is rows and whose committables are the
 * numbers of transactions. A checkpoint's rows make one transaction, which has its id for a number.
 *   (1) The callback runs on the driver's thread, so its calls come one at a time and may block.
 *   (2) A flow runs in one process, so a transaction has one writer. */
#include "api/sink.h"

#include "api/context.h"
#include "connectors/kit/two_phase/sink.h"

/* Format 1 listed prepared transactions in a part of its own. */
#define PREPARED_PART "prepared"
#define PREPARED_VERSION 1
/* A subtask submits its rows once they are this many bytes, and at each barrier. */
#define WORK_BYTES (48 << 10)

typedef struct {
    weir_sink_fn call;
    void *user;
    const char *table; /* NULL for a stream's sink. */
} api_sink;

typedef struct {
    weir_env *env;
    weir_arena arena;
    weir_error failure;
    uint64_t row_count; /* In the open transaction. */
} caller;

static weir_status call(caller *self, int step, uint64_t transaction, const weir_row *row,
                        weir_error *err) {
    const api_sink *sink = self->env->node->config;
    weir_context context = {.arena = &self->arena, .failure = &self->failure, .retries = true};
    int result = sink->call(&context, step, (int64_t)transaction, row, sink->user);
    return api_context_status(&context, result) == WEIR_OK ? WEIR_OK
                                                           : (*err = self->failure).status;
}

static weir_status open_caller(weir_env *env, void **result, weir_error *err) {
    const api_sink *sink = env->node->config;
    if (!sink->call) {
        weir_error_set(err, WEIR_ERR_USAGE, "table \"%s\" has no callback", sink->table);
        return weir_error_hint(err, "Give it one with weir_sql_sink(), after weir_sql().");
    }
    caller *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    return WEIR_OK;
}

static weir_status write_rows(void *context, uint64_t transaction, weir_text work,
                              weir_error *err) {
    caller *self = context;
    const weir_type *type = weir_edge_type(self->env->node->inputs.items);
    for (weir_reader reader = weir_reader_of(work); weir_reader_left(&reader) > 0;) {
        uint8_t kinds[WEIR_BATCH_ROWS];
        weir_text *rows = WEIR_RAW(&self->arena, weir_text, WEIR_BATCH_ROWS);
        weir_batch batch = {0, type->field_count,
                            .columns = WEIR_NEW(&self->arena, weir_column, type->field_count)};
        while (batch.row_count < WEIR_BATCH_ROWS && weir_reader_left(&reader) > 0) {
            kinds[batch.row_count] = weir_reader_u8(&reader);
            rows[batch.row_count++] = weir_reader_text(&reader);
        }
        bool decoded = weir_rows_decode(&self->arena, type, rows, batch.row_count, batch.columns);
        WEIR_ASSERT(decoded);
        batch.kinds = kinds;
        for (uint32_t row = 0; row < batch.row_count; row++) {
            weir_row view = api_row_of(&batch, row, &self->arena, &self->failure);
            WEIR_TRY(call(self, WEIR_SINK_WRITE, transaction, &view, err));
        }
        self->row_count += batch.row_count;
        weir_arena_clear(&self->arena);
    }
    return WEIR_OK;
}

static weir_status prepare(void *context, uint64_t transaction, weir_committables *into,
                           weir_error *err) {
    caller *self = context;
    if (self->row_count == 0) return WEIR_OK;
    WEIR_TRY(call(self, WEIR_SINK_PREPARE, transaction, NULL, err));
    weir_committables_add(into, transaction, self->row_count, (weir_text){0});
    self->row_count = 0;
    return WEIR_OK;
}

static weir_status recover(void *context, weir_committables *restored, weir_error *err) {
    const weir_env *env = ((caller *)context)->env;
    for (size_t i = 0; i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, PREPARED_PART) != 0) continue;
        weir_reader reader = weir_reader_of(env->restored[i].data);
        if (weir_reader_u8(&reader) != PREPARED_VERSION || weir_reader_left(&reader) % 8 != 0)
            return weir_error_set(err, WEIR_ERR_CORRUPT,
                                  "the saved transactions are in an unknown format");
        while (weir_reader_left(&reader) > 0)
            weir_committables_add(restored, weir_reader_u64(&reader), 0, (weir_text){0});
    }
    return WEIR_OK;
}

static weir_status commit_transactions(void *context, weir_commit *commit, weir_error *err) {
    for (size_t i = 0; i < commit->pending.count; i++) {
        weir_committable *transaction = &commit->pending.items[i];
        WEIR_TRY(call(context, WEIR_SINK_COMMIT, transaction->checkpoint_id, NULL, err));
        transaction->done = true;
    }
    return WEIR_OK;
}

static weir_status abort_transactions(void *context, weir_error *err) {
    return call(context, WEIR_SINK_ABORT, 0, NULL, err);
}

static void close_caller(void *context) {
    weir_arena_free(&((caller *)context)->arena);
    free(context);
}

static const weir_two_phase_class caller_class = {.open = open_caller,
                                                  .write = write_rows,
                                                  .prepare = prepare,
                                                  .recover = recover,
                                                  .commit = commit_transactions,
                                                  .abort = abort_transactions,
                                                  .close = close_caller};

typedef struct {
    weir_env *env;
    weir_work_queue *queue;
    weir_bytes rows; /* For each, its kind and its encoding. */
} subtask;

static weir_status open_subtask(weir_env *env, void **result, weir_error *err) {
    (void)err;
    subtask *self = *result = weir_malloc(sizeof *self);
    *self = (subtask){.env = env, .queue = weir_work_queue_open(env)};
    return WEIR_OK;
}

static weir_status process(void *context, weir_input *in, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    subtask *self = context;
    const weir_batch *batch = in->batch;
    const weir_text *rows = weir_rows_encode(self->env->scratch, batch->columns, NULL,
                                             batch->column_count, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        weir_bytes_put_u8(&self->rows, weir_batch_kind(batch, row));
        weir_bytes_put_text(&self->rows, rows[row]);
        if (self->rows.size >= WORK_BYTES) weir_work_queue_submit(self->queue, &self->rows);
    }
    return WEIR_OK;
}

static weir_status snapshot(void *context, weir_snapshot *into, weir_error *err) {
    (void)into, (void)err;
    subtask *self = context;
    weir_work_queue_submit(self->queue, &self->rows);
    weir_work_queue_cut(self->queue, WEIR_SINK_ENDED);
    return WEIR_OK;
}

static bool full(void *context) { return weir_work_queue_is_full(((subtask *)context)->queue); }

static void close_subtask(void *context) {
    weir_bytes_free(&((subtask *)context)->rows);
    free(context);
}

static const weir_operator_class subtask_class = {.name = "sink",
                                                  .open = open_subtask,
                                                  .process = process,
                                                  .snapshot = snapshot,
                                                  .full = full,
                                                  .close = close_subtask};

static void attach(weir_graph *graph, weir_node *node, const char *name) {
    weir_two_phase_attach(graph, node, &caller_class);
    node->table = weir_arena_string(&graph->arena, weir_text_of(name));
    weir_graph_name_state(graph, node, name, "a function's prepared transactions");
}

int weir_sink(weir_stream *stream, const char *name, weir_sink_fn sink, void *user) {
    if (!api_stream_usable(stream, __func__) || !api_name_is_free(stream->flow, __func__, name) ||
        !api_flow_given(stream->flow, sink, __func__, "a callback"))
        return 1;
    weir_graph *graph = stream->flow->graph;
    api_sink *config = WEIR_NEW(&graph->arena, api_sink, 1);
    *config = (api_sink){.call = sink, .user = user};
    attach(graph,
           api_stream_feed(stream, &subtask_class, config, NULL,
                           weir_arena_format(&graph->arena, "sink \"%s\"", name)),
           name);
    return 0;
}

static api_sink *sink_of_table(const weir_graph *graph, const char *table) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i]->operator_class != &subtask_class) continue;
        api_sink *sink = (api_sink *)graph->nodes.items[i]->config;
        if (sink->table && strcmp(sink->table, table) == 0) return sink;
    }
    return NULL;
}

weir_status api_sink_plan(void *context, weir_graph *graph, const weir_table *table,
                          weir_node **node, weir_error *err) {
    const weir_flow *flow = context;
    /* Two sinks would number their transactions alike, and abort each other's. */
    if (sink_of_table(graph, table->name)) {
        weir_error_set(err, WEIR_ERR_USAGE, "only one statement can write 'callback' table \"%s\"",
                       table->name);
        return weir_error_hint(err, "Join the queries with UNION ALL.");
    }
    api_sink *config = WEIR_NEW(&graph->arena, api_sink, 1);
    if (flow->started) { /* It is in an earlier script, which has no callbacks of its own. */
        const api_sink *present = sink_of_table(api_flow_job(flow), table->name);
        if (!present)
            return weir_error_set(err, WEIR_ERR_REFUSED, "the program has no callback for it now");
        config->call = present->call;
        config->user = present->user;
    }
    config->table = weir_arena_string(&graph->arena, weir_text_of(table->name));
    *node = weir_table_add_node(graph, table, &subtask_class, config, NULL, WEIR_OPTION_UNSET);
    (*node)->traits.place = weir_digest_string(0, table->name);
    attach(graph, *node, (*node)->label);
    return WEIR_OK;
}

int weir_sql_sink(weir_flow *flow, const char *table, weir_sink_fn sink, void *user) {
    if (!api_flow_building(flow) ||
        !api_flow_given(flow, table && sink, __func__, "a table's name and a callback"))
        return 1;
    api_sink *config = sink_of_table(api_flow_job(flow), table);
    if (!config) {
        api_misuse(&flow->failure, "%s: the flow's script writes no 'callback' table \"%s\"",
                   __func__, table);
        return 1;
    }
    config->call = sink;
    config->user = user;
    return 0;
}
