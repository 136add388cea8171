/* source.c: a user's own source.
 *   (1) Split i belongs to subtask i modulo the parallelism, and its state is a part of its own, so
 *       it follows the split to any subtask.
 *   (2) A checkpoint falls between two reads, so it has exactly the state that goes with the
 *       rows. */
#include "api/context.h"
#include "runtime/dataflow/time/splits.h"

#define SPLITS_MAX 4096
/* How long a subtask rests when none of its splits has a row. */
#define REST_MS 5

typedef struct {
    int split_count;
    int (*read)(weir_context *context, int split, void *user);
    void *user;
} source_config;

typedef struct {
    weir_output out; /* First, so that its `push` finds the rest. */
    int index;
    char *name;
    weir_split *split; /* NULL once it has ended. */
    bool ended, tried;
    api_store state;
} split_reader;

typedef struct {
    weir_env *env;
    const source_config *config;
    WEIR_VEC(split_reader) readers;
    weir_error failure;
} source;

static weir_status emit(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    (void)port;
    return weir_split_emit(((split_reader *)out)->split, batch, err);
}

static weir_status open_source(weir_env *env, void **self, weir_error *err) {
    source *s = *self = weir_calloc(1, sizeof *s);
    s->env = env;
    s->config = env->node->config;
    for (int i = (int)env->subtask; i < s->config->split_count; i += (int)env->parallelism) {
        WEIR_VEC_PUSH(
            s->readers,
            (split_reader){.out.push = emit, .index = i, .name = weir_format("split %d", i)});
        split_reader *reader = &s->readers.items[s->readers.count - 1];
        for (size_t j = 0; j < env->restored_count; j++) {
            if (strcmp(env->restored[j].name, reader->name) != 0) continue;
            WEIR_TRY(api_store_restore(&reader->state, &env->restored[j], err));
            reader->ended = env->restored[j].data.size > 0;
        }
        if (!reader->ended) reader->split = weir_splits_add(env->splits, reader->name);
    }
    weir_splits_assigned(env->splits);
    weir_splits_close(env->splits);
    return WEIR_OK;
}

/* The one that is furthest behind, of those not yet tried. */
static split_reader *next_reader(source *s) {
    split_reader *next = NULL;
    for (size_t i = 0; i < s->readers.count; i++) {
        split_reader *reader = &s->readers.items[i];
        if (reader->split && !reader->tried && !weir_split_too_far_ahead(reader->split) &&
            (!next ||
             weir_split_watermark_ms(reader->split) < weir_split_watermark_ms(next->split)))
            next = reader;
    }
    return next;
}

static weir_status read_split(source *s, split_reader *reader, weir_error *err) {
    weir_env *env = s->env;
    api_port port = {.row_type = env->node->row_type};
    weir_context context = {.env = env,
                            .arena = env->scratch,
                            .failure = &s->failure,
                            .retries = true,
                            .out = &reader->out,
                            .ports = &port,
                            .port_count = 1,
                            .store = &reader->state,
                            .store_is_writable = true,
                            .split_ended = &reader->ended};
    int64_t started_ns = weir_monotonic_ns(env->run->scheduler);
    api_context_status(&context, s->config->read(&context, reader->index, s->config->user));
    if (api_context_flush(&context) != WEIR_OK) return (*err = s->failure).status;
    if (reader->ended) {
        weir_split_end(reader->split);
        reader->split = NULL;
    } else if (context.row_count == 0) {
        weir_split_caught_up(reader->split, started_ns);
        return WEIR_BLOCKED;
    }
    return WEIR_OK;
}

static weir_status poll_source(void *self, weir_error *err) {
    source *s = self;
    weir_status status = WEIR_BLOCKED;
    split_reader *reader = NULL;
    while (status == WEIR_BLOCKED && (reader = next_reader(s)) != NULL) {
        reader->tried = true;
        status = read_split(s, reader, err);
    }
    /* Without watermarks no split is behind another, so each waits for the others' turns. */
    bool takes_turns = reader && reader->split &&
                       weir_split_watermark_ms(reader->split) == WEIR_TIME_MIN && next_reader(s);
    for (size_t i = 0; !takes_turns && i < s->readers.count; i++) s->readers.items[i].tried = false;
    if (status == WEIR_BLOCKED)
        s->env->wake_at_ms = WEIR_MIN(s->env->wake_at_ms, s->env->now_ms + REST_MS);
    return status;
}

static weir_status snapshot(void *self, weir_snapshot *into, weir_error *err) {
    (void)err;
    source *s = self;
    for (size_t i = 0; i < s->readers.count; i++) {
        split_reader *reader = &s->readers.items[i];
        api_store_save(&reader->state, into, reader->name,
                       weir_text_of(reader->ended ? "ended" : ""));
    }
    return WEIR_OK;
}

static void close_source(void *self) {
    source *s = self;
    for (size_t i = 0; i < s->readers.count; i++) {
        api_store_free(&s->readers.items[i].state);
        free(s->readers.items[i].name);
    }
    free(s->readers.items);
    free(s);
}

static const weir_operator_class source_class = {.name = "source",
                                                 .open = open_source,
                                                 .poll = poll_source,
                                                 .snapshot = snapshot,
                                                 .close = close_source};

void weir_source_end(weir_context *context) {
    if (context && api_context_offers(context, context->split_ended, __func__, "sources"))
        *context->split_ended = true;
}

static weir_status plan(void *context, weir_graph *graph, const weir_table *table, weir_node **node,
                        weir_error *err) {
    (void)err;
    const source_config *config = context;
    *node = weir_table_add_node(graph, table, &source_class, config,
                                api_nullable_columns(&graph->arena, table->row_type),
                                WEIR_OPTION_UNSET);
    weir_graph_name_table_state(
        graph, *node,
        weir_arena_format(&graph->arena, "a function's state for %d splits", config->split_count));
    return WEIR_OK;
}

weir_stream *weir_source(weir_flow *flow, const char *name, const char *columns, int split_count,
                         int (*read)(weir_context *context, int split, void *user), void *user) {
    if (!api_flow_building(flow) ||
        !api_flow_given(flow, name && columns && read, __func__,
                        "a name, columns and a callback") ||
        !api_flow_given(flow, split_count >= 1 && split_count <= SPLITS_MAX, __func__,
                        "1 to 4096 splits"))
        return NULL;
    source_config config = {split_count, read, user};
    weir_table_override override = {
        .plan = plan, .context = weir_arena_copy(&flow->graph->arena, &config, sizeof config)};
    return api_read_table(flow, name, columns, NULL, &override);
}
