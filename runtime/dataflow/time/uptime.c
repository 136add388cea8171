/* uptime.c: keeps each source's clock, and finds the slowest. */
#include "runtime/dataflow/time/uptime.h"

/* It read `reading_ms` at the processing time `ticked_ms`, and may run on for `lease_ms`. */
typedef struct {
    int64_t reading_ms, ticked_ms, lease_ms;
} source_clock;

struct weir_uptime {
    pthread_mutex_t lock;
    WEIR_VEC(source_clock) sources;
    atomic_bool wanted;
};

static void *create(weir_run *run) {
    (void)run;
    weir_uptime *uptime = weir_calloc(1, sizeof *uptime);
    pthread_mutex_init(&uptime->lock, NULL);
    return uptime;
}

static void destroy(void *self) {
    weir_uptime *uptime = self;
    pthread_mutex_destroy(&uptime->lock);
    free(uptime->sources.items);
    free(uptime);
}

weir_uptime *weir_uptime_of(weir_run *run) {
    static const weir_shared_class uptime_class = {create, destroy};
    return weir_run_shared(run, &uptime_class);
}

static int64_t reading_at(const source_clock *clock, int64_t now_ms) {
    return clock->reading_ms + WEIR_MIN(WEIR_MAX(now_ms - clock->ticked_ms, 0), clock->lease_ms);
}

int64_t weir_uptime_read(weir_uptime *uptime, int64_t now_ms) {
    atomic_store_explicit(&uptime->wanted, true, memory_order_relaxed);
    pthread_mutex_lock(&uptime->lock);
    int64_t slowest_ms = uptime->sources.count > 0 ? INT64_MAX : now_ms;
    for (size_t i = 0; i < uptime->sources.count; i++)
        slowest_ms = WEIR_MIN(slowest_ms, reading_at(&uptime->sources.items[i], now_ms));
    pthread_mutex_unlock(&uptime->lock);
    return slowest_ms;
}

uint32_t weir_uptime_add_source(weir_uptime *uptime, int64_t now_ms) {
    pthread_mutex_lock(&uptime->lock);
    uint32_t source = (uint32_t)uptime->sources.count;
    WEIR_VEC_PUSH(uptime->sources, (source_clock){now_ms, now_ms, 0});
    pthread_mutex_unlock(&uptime->lock);
    return source;
}

bool weir_uptime_wants_ticks(const weir_uptime *uptime) {
    return atomic_load_explicit(&uptime->wanted, memory_order_relaxed);
}

static void renew_lease(weir_uptime *uptime, uint32_t source, int64_t now_ms, int64_t lease_ms) {
    if (!weir_uptime_wants_ticks(uptime)) return;
    pthread_mutex_lock(&uptime->lock);
    source_clock *clock = &uptime->sources.items[source];
    *clock = (source_clock){reading_at(clock, now_ms), now_ms, WEIR_MAX(clock->lease_ms, lease_ms)};
    pthread_mutex_unlock(&uptime->lock);
}

void weir_uptime_tick(weir_uptime *uptime, uint32_t source, int64_t now_ms) {
    renew_lease(uptime, source, now_ms, WEIR_UPTIME_LEASE_MS);
}

void weir_uptime_end_source(weir_uptime *uptime, uint32_t source, int64_t now_ms) {
    renew_lease(uptime, source, now_ms, INT64_MAX);
}
