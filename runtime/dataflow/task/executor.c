/* executor.c: each step of an actor makes one call.
 *   (1) While a call is queued, no thread is asleep without having been woken. */
#include "runtime/dataflow/task/executor.h"

#include <pthread.h>

#include "runtime/base/alloc.h"

typedef struct {
    weir_executor_call call;
    void *argument;
} queued_call;

typedef struct {
    weir_executor *executor;
    weir_actor *actor;
    const void *running; /* The argument of its call, or NULL. */
    bool awake;
} thread;

struct weir_executor {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    WEIR_VEC(queued_call) queue;
    uint32_t thread_count;
    thread threads[];
};

static int64_t step(void *self) {
    thread *own = self;
    weir_executor *executor = own->executor;
    pthread_mutex_lock(&executor->lock);
    bool has_call = own->awake = executor->queue.count > 0;
    if (has_call) {
        queued_call next = executor->queue.items[0];
        WEIR_VEC_REMOVE(executor->queue, 0, 1);
        own->running = next.argument;
        pthread_mutex_unlock(&executor->lock);
        next.call(next.argument, (uint32_t)(own - executor->threads));
        pthread_mutex_lock(&executor->lock);
        own->running = NULL;
        pthread_cond_broadcast(&executor->ended);
    }
    pthread_mutex_unlock(&executor->lock);
    return has_call ? WEIR_DUE_NOW : WEIR_DUE_NEVER;
}

weir_executor *weir_executor_new(weir_scheduler *scheduler, const char *name,
                                 uint32_t thread_count) {
    weir_executor *executor = weir_calloc(1, sizeof *executor + thread_count * sizeof(thread));
    pthread_mutex_init(&executor->lock, NULL);
    pthread_cond_init(&executor->ended, NULL);
    executor->thread_count = thread_count;
    for (thread *t = executor->threads; t < executor->threads + thread_count; t++)
        *t =
            (thread){executor, .actor = scheduler->create(scheduler, name, WEIR_BLOCKING, step, t)};
    return executor;
}

void weir_executor_free(weir_executor *executor) {
    if (!executor) return;
    pthread_mutex_lock(&executor->lock);
    executor->queue.count = 0;
    pthread_mutex_unlock(&executor->lock);
    for (uint32_t i = 0; i < executor->thread_count; i++)
        weir_actor_free(executor->threads[i].actor);
    pthread_cond_destroy(&executor->ended);
    pthread_mutex_destroy(&executor->lock);
    free(executor->queue.items);
    free(executor);
}

void weir_executor_submit(weir_executor *executor, weir_executor_call call, void *argument) {
    weir_actor *sleeper = NULL;
    pthread_mutex_lock(&executor->lock);
    WEIR_VEC_PUSH(executor->queue, (queued_call){call, argument});
    for (uint32_t i = 0; i < executor->thread_count && !sleeper; i++) {
        thread *t = &executor->threads[i];
        if (!t->awake) sleeper = t->actor;
        t->awake = true;
    }
    pthread_mutex_unlock(&executor->lock);
    weir_actor_wake(sleeper);
}

bool weir_executor_withdraw(weir_executor *executor, const void *argument) {
    pthread_mutex_lock(&executor->lock);
    size_t at = 0;
    while (at < executor->queue.count && executor->queue.items[at].argument != argument) at++;
    bool was_queued = at < executor->queue.count;
    if (was_queued) WEIR_VEC_REMOVE(executor->queue, at, 1);
    for (uint32_t i = 0; i < executor->thread_count; i++)
        while (executor->threads[i].running == argument)
            pthread_cond_wait(&executor->ended, &executor->lock);
    pthread_mutex_unlock(&executor->lock);
    return was_queued;
}
