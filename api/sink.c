/* sink.c: a user's own two-phase-commit sink. Subtasks gather rows between barriers, and a service
 * makes one transaction of each checkpoint's, on a thread that may block.
 *   (1) A checkpoint lists every transaction that is prepared and not known to be committed.
 *   (2) A transaction is committed only after a checkpoint that lists it has completed.
 *   (3) A start commits what its checkpoint lists, and then has everything else discarded. So each
 *       row is in exactly one transaction that commits. */
#include "api/context.h"

#define PREPARED_PART "prepared"
#define PREPARED_VERSION 1
/* Only rows behind a barrier hold the input back. Those ahead of it could block the barrier. */
#define SEALED_BYTES_MAX (64 << 20)

typedef struct {
    int (*call)(weir_context *context, int step, int64_t transaction, const weir_row *row,
                void *user);
    void *user;
} sink_config;

typedef struct {
    uint64_t checkpoint_id;
    weir_bytes rows; /* Encoded, each after its size. */
} segment;

typedef struct {
    weir_env *env;
    weir_arena arena;
    weir_error failure; /* After one, no checkpoint may complete. */
    WEIR_VEC(uint64_t) prepared;

    pthread_mutex_t lock; /* Guards these three. */
    WEIR_VEC(segment) sealed;
    size_t sealed_bytes;
    WEIR_VEC(weir_actor *) tasks;
} committer;

static weir_status call(committer *c, int step, uint64_t transaction, const weir_row *row) {
    const sink_config *config = c->env->node->config;
    weir_context context = {.arena = &c->arena, .failure = &c->failure, .retries = true};
    if (c->failure.status != WEIR_OK) return c->failure.status;
    return api_context_status(
        &context, config->call(&context, step, (int64_t)transaction, row, config->user));
}

static weir_status open_committer(weir_env *env, void **self, weir_error *err) {
    committer *c = *self = weir_calloc(1, sizeof *c);
    c->env = env;
    pthread_mutex_init(&c->lock, NULL);
    for (size_t i = 0; i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, PREPARED_PART) != 0) continue;
        weir_reader reader = weir_reader_of(env->restored[i].data);
        if (weir_reader_u8(&reader) != PREPARED_VERSION || weir_reader_left(&reader) % 8 != 0)
            return weir_error_set(err, WEIR_ERR_CORRUPT,
                                  "the transactions of %s are in an unknown format",
                                  env->node->label);
        while (weir_reader_left(&reader) > 0)
            call(c, WEIR_SINK_COMMIT, weir_reader_u64(&reader), NULL);
    }
    /* A run that has been replaced must not discard its successor's transactions. */
    WEIR_TRY(env->run->check_owner(env->run->owner, err));
    return call(c, WEIR_SINK_ABORT, 0, NULL) == WEIR_OK ? WEIR_OK : (*err = c->failure).status;
}

static void write_rows(committer *c, uint64_t transaction, weir_text encoded) {
    const weir_type *type = weir_edge_type(c->env->node->inputs.items);
    for (weir_reader reader = weir_reader_of(encoded); weir_reader_left(&reader) > 0;) {
        weir_text *rows = WEIR_RAW(&c->arena, weir_text, WEIR_BATCH_ROWS);
        weir_batch batch = {0, type->field_count,
                            .columns = WEIR_NEW(&c->arena, weir_column, type->field_count)};
        while (batch.row_count < WEIR_BATCH_ROWS && weir_reader_left(&reader) > 0)
            rows[batch.row_count++] = weir_reader_text(&reader);
        bool decoded = weir_rows_decode(&c->arena, type, rows, batch.row_count, batch.columns);
        WEIR_ASSERT(decoded);
        for (uint32_t row = 0; row < batch.row_count; row++) {
            weir_row view = api_row_of(&batch, row, &c->arena, &c->failure);
            call(c, WEIR_SINK_WRITE, transaction, &view);
        }
        weir_arena_clear(&c->arena);
    }
}

static bool take_segment(committer *c, uint64_t checkpoint_id, segment *taken) {
    pthread_mutex_lock(&c->lock);
    bool any = c->sealed.count > 0 && c->sealed.items[0].checkpoint_id <= checkpoint_id;
    if (any) {
        *taken = c->sealed.items[0];
        WEIR_VEC_REMOVE(c->sealed, 0, 1);
        c->sealed_bytes -= taken->rows.size;
        for (size_t i = 0; i < c->tasks.count; i++) weir_actor_wake(c->tasks.items[i]);
    }
    pthread_mutex_unlock(&c->lock);
    return any;
}

static weir_status fail_run(committer *c) {
    weir_error err = c->failure;
    weir_error_context(&err, "writing to %s", c->env->node->label);
    weir_run_fail(c->env->run, &err);
    return err.status;
}

static weir_status prepare(void *self, weir_snapshot *into, weir_error *err) {
    committer *c = self;
    bool any = false;
    for (segment s; take_segment(c, into->checkpoint_id, &s); any = true) {
        write_rows(c, into->checkpoint_id, weir_bytes_text(&s.rows));
        weir_bytes_free(&s.rows);
    }
    if (any) {
        call(c, WEIR_SINK_PREPARE, into->checkpoint_id, NULL);
        WEIR_VEC_PUSH(c->prepared, into->checkpoint_id);
    }
    if (c->failure.status != WEIR_OK) {
        *err = c->failure;
        return fail_run(c);
    }
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, PREPARED_VERSION);
    for (size_t i = 0; i < c->prepared.count; i++) weir_bytes_put_u64(&data, c->prepared.items[i]);
    if (c->prepared.count > 0)
        weir_snapshot_add(into, PREPARED_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
    return WEIR_OK;
}

static void complete(void *self, uint64_t checkpoint_id) {
    committer *c = self;
    while (c->prepared.count > 0 && c->prepared.items[0] <= checkpoint_id) {
        if (call(c, WEIR_SINK_COMMIT, c->prepared.items[0], NULL) != WEIR_OK) {
            fail_run(c);
            return;
        }
        WEIR_VEC_REMOVE(c->prepared, 0, 1);
    }
}

static bool is_sound(void *self) { return ((committer *)self)->failure.status == WEIR_OK; }

static void close_committer(void *self) {
    committer *c = self;
    for (size_t i = 0; i < c->sealed.count; i++) weir_bytes_free(&c->sealed.items[i].rows);
    free(c->sealed.items);
    free(c->tasks.items);
    free(c->prepared.items);
    weir_arena_free(&c->arena);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

static const weir_service_class committer_class = {.open = open_committer,
                                                   .ready = is_sound,
                                                   .prepare = prepare,
                                                   .complete = complete,
                                                   .settled = is_sound,
                                                   .close = close_committer};

typedef struct {
    weir_env *env;
    weir_bytes rows;
} gatherer;

static weir_status open_gatherer(weir_env *env, void **self, weir_error *err) {
    (void)err;
    gatherer *g = *self = weir_calloc(1, sizeof *g);
    committer *c = env->service;
    g->env = env;
    pthread_mutex_lock(&c->lock);
    WEIR_VEC_PUSH(c->tasks, env->task);
    pthread_mutex_unlock(&c->lock);
    return WEIR_OK;
}

static weir_status gather(void *self, weir_input *in, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    gatherer *g = self;
    const weir_batch *batch = in->batch;
    const weir_text *rows = weir_rows_encode(g->env->scratch, batch->columns, NULL,
                                             batch->column_count, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) weir_bytes_put_text(&g->rows, rows[row]);
    return WEIR_OK;
}

static weir_status seal(void *self, weir_snapshot *into, weir_error *err) {
    (void)err;
    gatherer *g = self;
    committer *c = g->env->service;
    if (g->rows.size == 0) return WEIR_OK;
    pthread_mutex_lock(&c->lock);
    WEIR_VEC_PUSH(c->sealed, (segment){into->checkpoint_id, g->rows});
    c->sealed_bytes += g->rows.size;
    pthread_mutex_unlock(&c->lock);
    g->rows = (weir_bytes){0};
    return WEIR_OK;
}

static bool full(void *self) {
    committer *c = ((gatherer *)self)->env->service;
    pthread_mutex_lock(&c->lock);
    bool is_full = c->sealed_bytes > SEALED_BYTES_MAX;
    pthread_mutex_unlock(&c->lock);
    return is_full;
}

static void close_gatherer(void *self) {
    weir_bytes_free(&((gatherer *)self)->rows);
    free(self);
}

static const weir_operator_class gatherer_class = {.name = "sink",
                                                   .open = open_gatherer,
                                                   .process = gather,
                                                   .snapshot = seal,
                                                   .full = full,
                                                   .close = close_gatherer};

int weir_sink(weir_stream *stream, const char *name,
              int (*sink)(weir_context *context, int step, int64_t transaction, const weir_row *row,
                          void *user),
              void *user) {
    if (!api_stream_usable(stream, __func__) || !api_name_is_free(stream->flow, __func__, name) ||
        !api_flow_given(stream->flow, sink, __func__, "a callback"))
        return 1;
    weir_graph *graph = stream->flow->graph;
    sink_config config = {sink, user};
    weir_node *node = api_stream_feed(stream, &gatherer_class,
                                      weir_arena_copy(&graph->arena, &config, sizeof config), NULL,
                                      weir_arena_format(&graph->arena, "sink \"%s\"", name));
    node->service_class = &committer_class;
    node->commits = true;
    weir_graph_name_state(graph, node, name, "a function's prepared transactions");
    return 0;
}
