/* test.c: steps a flow on its caller's thread, and restores it after every step.
 *   (1) Each restore is at another parallelism, so a function that keeps anything outside its
 *       state, or under the wrong key, gives wrong rows. */
#include <errno.h>

#include "api/flow.h"
#include "runtime/dataflow/task/harness.h"
#include "runtime/types/codec.h"

typedef struct {
    const weir_node *node;
    weir_batch batch;
} waiting;

typedef struct {
    weir_edge edge;
    weir_bytes rows; /* Encoded, each after its size. */
    size_t read_bytes;
} collection;

struct api_test {
    weir_harness *harness;
    char *folder;
    weir_arena inputs, output;
    WEIR_VEC(waiting) waiting;
    WEIR_VEC(collection) collections;
    weir_row output_row;
};

static api_test *test_of(weir_flow *flow) {
    if (!flow->test) flow->test = weir_calloc(1, sizeof *flow->test);
    return flow->test;
}

void api_test_free(api_test *test) {
    if (!test) return;
    if (test->harness) weir_harness_free(test->harness);
    if (test->folder) weir_folder_remove(test->folder);
    for (size_t i = 0; i < test->collections.count; i++)
        weir_bytes_free(&test->collections.items[i].rows);
    free(test->collections.items);
    free(test->waiting.items);
    free(test->folder);
    weir_arena_free(&test->inputs);
    weir_arena_free(&test->output);
    free(test);
}

weir_stream *weir_test_input(weir_flow *flow, const char *columns) {
    const weir_type *type =
        api_flow_building(flow) ? api_parse_columns(flow, __func__, columns) : NULL;
    if (!type) return NULL;
    test_of(flow);
    api_flow_merge_script(flow);
    weir_node *node = weir_graph_add(flow->graph, &weir_harness_input, NULL, type, "test input");
    return api_stream_new(flow, (weir_edge){.from = node});
}

static collection *collection_of(api_test *test, const weir_node *node, uint32_t port) {
    for (size_t i = 0; test && i < test->collections.count; i++) {
        collection *c = &test->collections.items[i];
        if (c->edge.from == node && c->edge.port == port) return c;
    }
    return NULL;
}

int weir_test_collect(weir_stream *stream) {
    if (!api_stream_usable(stream, __func__)) return 1;
    WEIR_VEC_PUSH(test_of(stream->flow)->collections, (collection){.edge = stream->edge});
    return 0;
}

weir_row *weir_test_row(weir_stream *input) {
    if (!input ||
        !api_flow_given(input->flow, input->edge.from->operator_class == &weir_harness_input,
                        __func__, "a stream from weir_test_input()"))
        return NULL;
    api_test *test = input->flow->test;
    waiting row = {input->edge.from, weir_batch_new(&test->inputs, api_stream_type(input), 1)};
    weir_row *filled = WEIR_NEW(&test->inputs, weir_row, 1);
    *filled = api_row_add(&row.batch, 1, &test->inputs, &input->flow->failure);
    WEIR_VEC_PUSH(test->waiting, row);
    return filled;
}

static void collect(void *context, const weir_harness_rows *rows) {
    collection *c = collection_of(context, rows->node, rows->port);
    if (!c) return;
    weir_arena arena = {0};
    const weir_batch *batch = rows->batch;
    const weir_text *encoded =
        weir_rows_encode(&arena, batch->columns, NULL, batch->column_count, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++)
        weir_bytes_put_text(&c->rows, encoded[row]);
    weir_arena_free(&arena);
}

static weir_status start(weir_flow *flow, weir_error *err) {
    api_test *test = flow->test;
    for (size_t i = 0; i < flow->graph->nodes.count; i++) {
        const weir_node *node = flow->graph->nodes.items[i];
        if (node->service_class || node->operator_class->poll)
            return weir_error_set(err, WEIR_ERR_USAGE, "%s cannot be part of a test", node->label);
    }
    const char *base = getenv("TMPDIR");
    char *folder = weir_format("%s/weir-test-XXXXXX", base && *base ? base : "/tmp");
    if (!mkdtemp(folder)) {
        weir_file_error(err, errno, "create", folder);
        free(folder);
        return err->status;
    }
    test->folder = folder;
    test->harness = weir_harness_new(flow->graph, WEIR_HARNESS_RESCALING, folder, collect, test);
    flow->started = true;
    return WEIR_OK;
}

int weir_test_step(weir_flow *flow, int64_t clock_ms, int64_t watermark_ms) {
    if (!flow || !api_flow_given(flow, flow->test, __func__, "a flow with a weir_test_input()") ||
        (!flow->test->harness && start(flow, &flow->failure) != WEIR_OK))
        return 1;
    api_test *test = flow->test;
    weir_harness_set_clock(test->harness, clock_ms);
    weir_harness_settle(test->harness);
    for (size_t i = 0; i < test->waiting.count; i++)
        weir_harness_push(test->harness, test->waiting.items[i].node,
                          &test->waiting.items[i].batch);
    weir_harness_finish_rows(test->harness);
    test->waiting.count = 0;
    weir_arena_clear(&test->inputs);
    weir_harness_set_watermark(test->harness, NULL, watermark_ms);
    weir_harness_step(test->harness);
    if (weir_harness_failure(test->harness)) flow->failure = *weir_harness_failure(test->harness);
    return api_flow_result(flow);
}

const weir_row *weir_test_next(weir_stream *collected) {
    if (!collected) return NULL;
    weir_flow *flow = collected->flow;
    api_test *test = flow->test;
    collection *c = collection_of(test, collected->edge.from, collected->edge.port);
    if (!api_flow_given(flow, c, __func__, "a stream given to weir_test_collect()") || !c ||
        c->read_bytes == c->rows.size)
        return NULL;
    weir_arena_clear(&test->output);
    weir_reader reader = {c->rows.data, c->rows.size, c->read_bytes, false};
    weir_text row = weir_reader_text(&reader);
    row.data = weir_arena_string(&test->output, row);
    c->read_bytes = reader.offset;

    const weir_type *type = api_stream_type(collected);
    weir_batch batch = {1, type->field_count,
                        .columns = WEIR_NEW(&test->output, weir_column, type->field_count)};
    bool decoded = weir_rows_decode(&test->output, type, &row, 1, batch.columns);
    WEIR_ASSERT(decoded);
    test->output_row = api_row_of(&batch, 0, &test->output, &flow->failure);
    return &test->output_row;
}
