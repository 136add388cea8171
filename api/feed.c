/* feed.c: the queue of batches between weir_feed() and a table's source. */
#include "api/feed.h"

#include <time.h>

#include "api/arrow.h"
#include "runtime/dataflow/time/splits.h"

enum { QUEUED_BATCHES_MAX = 16, LOOK_AGAIN_MS = 50 };

typedef struct {
    weir_arena arena;
    weir_batch batch;
} queued_batch;

struct api_feed {
    const char *table;
    const weir_type *row_type;
    pthread_mutex_t lock; /* Guards all but the last of the rest. */
    WEIR_VEC(queued_batch) queue;
    bool ended, draining;
    size_t undrained_count; /* While draining: the batches that are still to be taken. */
    weir_actor *task;       /* While the source is open. */
    pthread_cond_t has_room;
};

api_feed *api_feed_new(const char *table) {
    api_feed *feed = weir_calloc(1, sizeof *feed);
    feed->table = table;
    pthread_mutex_init(&feed->lock, NULL);
    pthread_cond_init(&feed->has_room, NULL);
    return feed;
}

void api_feed_free(api_feed *feed) {
    for (size_t i = 0; i < feed->queue.count; i++) weir_arena_free(&feed->queue.items[i].arena);
    free(feed->queue.items);
    pthread_cond_destroy(&feed->has_room);
    pthread_mutex_destroy(&feed->lock);
    free(feed);
}

const char *api_feed_table(const api_feed *feed) { return feed->table; }

bool api_feed_drain(api_feed *feed) {
    pthread_mutex_lock(&feed->lock);
    if (!feed->draining) feed->undrained_count = feed->queue.count;
    feed->draining = true;
    bool drained = feed->undrained_count == 0;
    pthread_mutex_unlock(&feed->lock);
    return drained;
}

typedef struct {
    weir_env *env;
    api_feed *feed;
    weir_split *split;
    bool started;
} source;

static void set_task(api_feed *feed, weir_actor *task) {
    pthread_mutex_lock(&feed->lock);
    feed->task = task;
    pthread_mutex_unlock(&feed->lock);
}

static weir_status open_source(weir_env *env, void **self, weir_error *err) {
    (void)err;
    source *s = *self = weir_calloc(1, sizeof *s);
    *s = (source){.env = env, .feed = *(api_feed *const *)env->node->config};
    set_task(s->feed, env->task);
    return WEIR_OK;
}

static weir_status poll_source(void *self, weir_error *err) {
    source *s = self;
    api_feed *feed = s->feed;
    if (!s->started) {
        s->started = true;
        s->split = weir_splits_add(s->env->splits, "the program's rows");
        weir_splits_assigned(s->env->splits);
        weir_splits_close(s->env->splits);
    }
    if (!s->split) return WEIR_BLOCKED;

    queued_batch next = {0};
    pthread_mutex_lock(&feed->lock);
    bool ended = feed->ended;
    if (feed->queue.count > 0) {
        next = feed->queue.items[0];
        WEIR_VEC_REMOVE(feed->queue, 0, 1);
        feed->undrained_count -= feed->undrained_count > 0;
        pthread_cond_signal(&feed->has_room);
    }
    pthread_mutex_unlock(&feed->lock);

    if (next.batch.row_count > 0) {
        weir_status status = weir_split_emit(s->split, &next.batch, err);
        weir_arena_free(&next.arena);
        return status;
    }
    if (ended) {
        weir_split_end(s->split);
        s->split = NULL;
        return WEIR_OK;
    }
    weir_split_caught_up(s->split, weir_monotonic_ns(s->env->run->scheduler));
    s->env->wake_at_ms = s->env->now_ms + LOOK_AGAIN_MS; /* Idleness needs fresh proof. */
    return WEIR_BLOCKED;
}

static void close_source(void *self) {
    set_task(((source *)self)->feed, NULL);
    free(self);
}

static const weir_operator_class source_operator = {
    .name = "feed", .open = open_source, .poll = poll_source, .close = close_source};

weir_status api_feed_plan(void *feed, weir_graph *graph, const weir_table *table, weir_node **node,
                          weir_error *err) {
    api_feed *self = feed;
    if (self->row_type)
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "table \"%s\" is fed, so it cannot be read in two ways", table->name);
    self->row_type = table->row_type;
    *node =
        weir_table_add_node(graph, table, &source_operator,
                            weir_arena_copy(&graph->arena, &self, sizeof self), table->row_type, 1);
    weir_graph_name_table_state(graph, *node, "fed by the program");
    return WEIR_OK;
}

/* Waits a while for room, and says whether there is any. */
static bool wait_for_room(api_feed *feed) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += LOOK_AGAIN_MS * WEIR_NS_PER_MS;
    until.tv_sec += until.tv_nsec / (1000 * WEIR_NS_PER_MS);
    until.tv_nsec %= 1000 * WEIR_NS_PER_MS;
    pthread_mutex_lock(&feed->lock);
    if (feed->queue.count >= QUEUED_BATCHES_MAX)
        pthread_cond_timedwait(&feed->has_room, &feed->lock, &until);
    bool has_room = feed->queue.count < QUEUED_BATCHES_MAX;
    pthread_mutex_unlock(&feed->lock);
    return has_room;
}

/* Before the flow has started there is nobody to wait for, so the queue just grows. */
static weir_status await_job(weir_flow *flow, api_feed *feed, weir_error *err) {
    weir_error outcome;
    weir_status status = WEIR_AGAIN;
    while (flow->hosted && (status = weir_job_outcome(flow->hosted->job, &outcome)) == WEIR_AGAIN)
        if (wait_for_room(feed)) return WEIR_OK;
    if (status == WEIR_AGAIN) return WEIR_OK;
    if (status == WEIR_OK)
        return weir_error_set(err, WEIR_ERR_USAGE, "the flow has ended, so it takes no more rows");
    *err = outcome;
    return status;
}

/* With no batch, ends the table. */
static void enqueue(api_feed *feed, const queued_batch *next) {
    pthread_mutex_lock(&feed->lock);
    if (next) WEIR_VEC_PUSH(feed->queue, *next);
    feed->ended = !next;
    weir_actor_wake(feed->task);
    pthread_mutex_unlock(&feed->lock);
}

static weir_status add_rows(weir_flow *flow, api_feed *feed, const struct ArrowSchema *schema,
                            const struct ArrowArray *array, weir_error *err) {
    if (feed->ended) return weir_error_set(err, WEIR_ERR_USAGE, "the table has been ended");
    if (!schema || !schema->release || !array->release)
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "the Arrow schema or array is absent, or has been released");
    for (int64_t first = 0; first < array->length; first += WEIR_BATCH_ROWS) {
        queued_batch next = {0};
        uint32_t count = (uint32_t)WEIR_MIN(array->length - first, WEIR_BATCH_ROWS);
        weir_status status = weir_arrow_import(&next.arena, feed->row_type, schema, array, first,
                                               count, &next.batch, err);
        if (status == WEIR_OK) status = await_job(flow, feed, err);
        if (status != WEIR_OK) {
            weir_arena_free(&next.arena);
            return status;
        }
        enqueue(feed, &next);
    }
    return WEIR_OK;
}

int weir_feed(weir_flow *flow, const char *table, const struct ArrowSchema *schema,
              const struct ArrowArray *array) {
    if (!flow || !api_flow_given(flow, table, __func__, "a table's name")) return 1;
    api_feed *feed = NULL;
    for (size_t i = 0; i < flow->feeds.count; i++)
        if (flow->feeds.items[i]->row_type && strcmp(flow->feeds.items[i]->table, table) == 0)
            feed = flow->feeds.items[i];
    if (!feed)
        api_misuse(&flow->failure, "the script reads no 'arrow' table \"%s\"", table);
    else if (!array)
        enqueue(feed, NULL);
    else if (add_rows(flow, feed, schema, array, &flow->failure) != WEIR_OK)
        weir_error_context(&flow->failure, "feeding table \"%s\"", table);
    return api_flow_result(flow);
}
