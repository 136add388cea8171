/* threads.c: the production scheduler. A pool is a queue of actors and the threads that step them.
 * Cooperative actors share one pool, with a thread per core; a blocking actor has a pool to itself.
 *   (1) An actor is in its pool's queue exactly when it is READY.
 *   (2) Threads sleep until the earliest due time, so a job with nothing to do costs nothing.
 *   (3) Threads block all signals, which are the host program's business. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

#include "runtime/base/alloc.h"
#include "runtime/io/scheduler.h"

#define NS_PER_S (1000 * WEIR_NS_PER_MS)

typedef struct pool pool;
typedef struct actor actor;

struct actor {
    weir_actor base;
    weir_step step;
    void *self;
    pool *pool;
    atomic_bool woken; /* Since its last step began. It spares most wakers the lock. */
    enum { ASLEEP, READY, RUNNING } state;
    bool halted;
    int64_t due_ns;
    actor *next;
};

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work, stepped;
    WEIR_VEC(actor *) actors;
    actor *first, *last;
    int64_t due_ns; /* No sleeper is due before this. */
    bool closing;
    WEIR_VEC(pthread_t) threads;
};

typedef struct {
    weir_scheduler base;
    pool *cooperative;
} threads;

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void enqueue(pool *p, actor *a) {
    a->state = READY;
    a->next = NULL;
    *(p->first ? &p->last->next : &p->first) = a;
    p->last = a;
}

static void wake_due_sleepers(pool *p) {
    if (p->due_ns == WEIR_DUE_NEVER) return;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < p->due_ns) return;
    p->due_ns = WEIR_DUE_NEVER;
    for (size_t i = 0; i < p->actors.count; i++) {
        actor *a = p->actors.items[i];
        if (a->state != ASLEEP || a->halted) continue;
        if (a->due_ns <= now_ns)
            enqueue(p, a);
        else
            p->due_ns = WEIR_MIN(p->due_ns, a->due_ns);
    }
}

/* Called and returns with the lock held. */
static void give_turn(pool *p) {
    actor *a = p->first;
    p->first = a->next;
    if (p->first) pthread_cond_signal(&p->work);
    if (!a->halted) {
        a->state = RUNNING;
        pthread_mutex_unlock(&p->lock);
        atomic_exchange(&a->woken, false);
        int64_t due_ns = a->step(a->self);
        pthread_mutex_lock(&p->lock);
        a->due_ns = due_ns;
    }
    a->state = ASLEEP;
    if (a->halted)
        pthread_cond_broadcast(&p->stepped);
    else if (a->due_ns == WEIR_DUE_NOW || atomic_load(&a->woken))
        enqueue(p, a);
    else
        p->due_ns = WEIR_MIN(p->due_ns, a->due_ns);
}

static void *serve(void *argument) {
    pool *p = argument;
    pthread_mutex_lock(&p->lock);
    while (!p->closing) {
        wake_due_sleepers(p);
        struct timespec due = {.tv_sec = p->due_ns / NS_PER_S, .tv_nsec = p->due_ns % NS_PER_S};
        if (p->first)
            give_turn(p);
        else if (p->due_ns == WEIR_DUE_NEVER)
            pthread_cond_wait(&p->work, &p->lock);
        else
            pthread_cond_timedwait(&p->work, &p->lock, &due);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static pool *pool_new(const char *name, uint32_t thread_count) {
    pool *p = weir_calloc(1, sizeof *p);
    p->due_ns = WEIR_DUE_NEVER;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_mutex_init(&p->lock, NULL);
    pthread_cond_init(&p->work, &monotonic);
    pthread_cond_init(&p->stepped, NULL);
    pthread_condattr_destroy(&monotonic);

    char short_name[16];
    snprintf(short_name, sizeof short_name, "%s", name);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (uint32_t i = 0; i < thread_count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, p) != 0)
            weir_panic(__FILE__, __LINE__, "cannot start a thread");
        pthread_setname_np(thread, short_name);
        WEIR_VEC_PUSH(p->threads, thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return p;
}

static void pool_free(pool *p) {
    pthread_mutex_lock(&p->lock);
    WEIR_ASSERT(p->actors.count == 0);
    p->closing = true;
    pthread_cond_broadcast(&p->work);
    pthread_mutex_unlock(&p->lock);
    for (size_t i = 0; i < p->threads.count; i++) pthread_join(p->threads.items[i], NULL);
    pthread_cond_destroy(&p->work);
    pthread_cond_destroy(&p->stepped);
    pthread_mutex_destroy(&p->lock);
    free(p->threads.items);
    free(p->actors.items);
    free(p);
}

static weir_actor *create(weir_scheduler *scheduler, const char *name, weir_actor_kind kind,
                          weir_step step, void *self) {
    pool *p = kind == WEIR_BLOCKING ? pool_new(name, 1) : ((threads *)scheduler)->cooperative;
    actor *a = weir_malloc(sizeof *a);
    *a = (actor){{scheduler}, .step = step, .self = self, .pool = p, .due_ns = WEIR_DUE_NEVER};
    pthread_mutex_lock(&p->lock);
    WEIR_VEC_PUSH(p->actors, a);
    pthread_mutex_unlock(&p->lock);
    return &a->base;
}

static void wake(weir_actor *base) {
    actor *a = (actor *)base;
    if (atomic_exchange(&a->woken, true)) return;
    pthread_mutex_lock(&a->pool->lock);
    if (a->state == ASLEEP && !a->halted) {
        enqueue(a->pool, a);
        pthread_cond_signal(&a->pool->work);
    }
    pthread_mutex_unlock(&a->pool->lock);
}

static void halt(weir_actor *base) {
    actor *a = (actor *)base;
    pthread_mutex_lock(&a->pool->lock);
    a->halted = true;
    while (a->state != ASLEEP) pthread_cond_wait(&a->pool->stepped, &a->pool->lock);
    pthread_mutex_unlock(&a->pool->lock);
}

static void destroy(weir_actor *base) {
    halt(base);
    actor *a = (actor *)base;
    pool *p = a->pool;
    pthread_mutex_lock(&p->lock);
    size_t index = 0;
    while (p->actors.items[index] != a) index++;
    WEIR_VEC_REMOVE(p->actors, index, 1);
    pthread_mutex_unlock(&p->lock);
    if (p != ((threads *)base->scheduler)->cooperative) pool_free(p);
    free(a);
}

static int64_t monotonic_ns(weir_scheduler *scheduler) {
    (void)scheduler;
    return clock_ns(CLOCK_MONOTONIC);
}

static int64_t wall_ms(weir_scheduler *scheduler) {
    (void)scheduler;
    return clock_ns(CLOCK_REALTIME) / WEIR_NS_PER_MS;
}

static uint64_t seed(weir_scheduler *scheduler) {
    (void)scheduler;
    uint64_t bits = 0;
    if (getentropy(&bits, sizeof bits) != 0) weir_panic(__FILE__, __LINE__, "no random numbers");
    return bits;
}

weir_scheduler *weir_threads_new(uint32_t thread_count) {
    threads *t = weir_malloc(sizeof *t);
    *t = (threads){{create, wake, halt, destroy, monotonic_ns, wall_ms, seed},
                   pool_new("weir-task", thread_count)};
    return &t->base;
}

void weir_threads_free(weir_scheduler *scheduler) {
    if (!scheduler) return;
    pool_free(((threads *)scheduler)->cooperative);
    free(scheduler);
}
