/* run.c: a run's first failure, and its shared facilities. */
#include "runtime/dataflow/context/run.h"

void weir_run_init(weir_run *run, const weir_settings *settings, weir_scheduler *scheduler,
                   weir_monitor *monitor) {
    *run = (weir_run){.settings = settings,
                      .scheduler = scheduler,
                      .monitor = monitor,
                      .memory.budget_bytes = (uint64_t)settings->memory_bytes,
                      .worker_count = 1};
    /* One facility's `create` may ask for another. */
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&run->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
}

void weir_run_destroy(weir_run *run) {
    for (size_t i = run->shared.count; i-- > 0;)
        run->shared.items[i].kind->destroy(run->shared.items[i].self);
    free(run->shared.items);
    pthread_mutex_destroy(&run->lock);
}

void weir_run_fail(weir_run *run, const weir_error *err) {
    WEIR_ASSERT(err->status > WEIR_AGAIN);
    pthread_mutex_lock(&run->lock);
    if (run->failure.status == WEIR_OK) run->failure = *err;
    pthread_mutex_unlock(&run->lock);
    weir_actor_wake(run->supervisor);
}

weir_status weir_run_failure(weir_run *run, weir_error *err) {
    pthread_mutex_lock(&run->lock);
    weir_status status = run->failure.status;
    if (status != WEIR_OK) *err = run->failure;
    pthread_mutex_unlock(&run->lock);
    return status;
}

void *weir_run_shared(weir_run *run, const weir_shared_class *kind) {
    void *self = NULL;
    pthread_mutex_lock(&run->lock);
    for (size_t i = 0; i < run->shared.count && !self; i++)
        if (run->shared.items[i].kind == kind) self = run->shared.items[i].self;
    if (!self) {
        self = kind->create(run);
        WEIR_VEC_PUSH(run->shared, (weir_shared){kind, self});
    }
    pthread_mutex_unlock(&run->lock);
    return self;
}
