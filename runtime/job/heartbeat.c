/* heartbeat.c: an actor that rewrites a small file, a run's number and a count, every second.
 *   (1) It writes only while one piece of the owner's work has lasted a whole beat, so it costs a
 *       job that is not held up no request.
 *   (2) Only a change shows life, since a dead process leaves its last count behind. */
#include "runtime/job/heartbeat.h"

#include <stdatomic.h>

#include "runtime/checkpoint/manifest_log.h"

struct weir_heartbeat {
    weir_scheduler *scheduler;
    weir_fs *store;
    weir_actor *actor;
    _Atomic uint64_t busy_run, work_count;
    uint64_t last_work_count, beat_count;
    bool has_file;
};

static int64_t beat(void *self) {
    weir_heartbeat *h = self;
    weir_error ignored; /* A mistake about its life costs the job a restart, and nothing more. */
    uint64_t work_count = h->work_count, run = h->busy_run;
    bool held_up = run > 0 && work_count == h->last_work_count;
    h->last_work_count = work_count;
    if (held_up || h->has_file) h->store->remove(h->store, WEIR_HEARTBEAT_FILE, &ignored);
    h->has_file = held_up;
    if (held_up) {
        const uint64_t fields[] = {run, ++h->beat_count};
        weir_text contents = {(const char *)fields, sizeof fields};
        h->store->create(h->store, WEIR_HEARTBEAT_FILE, &contents, 1, false, &ignored);
    }
    return weir_monotonic_ns(h->scheduler) + WEIR_HEARTBEAT_MS * WEIR_NS_PER_MS;
}

weir_heartbeat *weir_heartbeat_new(weir_scheduler *scheduler, weir_fs *store) {
    weir_heartbeat *h = weir_calloc(1, sizeof *h);
    h->scheduler = scheduler;
    h->store = store;
    h->actor = scheduler->create(scheduler, "heartbeat", WEIR_BLOCKING, beat, h);
    weir_actor_wake(h->actor);
    return h;
}

void weir_heartbeat_free(weir_heartbeat *heartbeat) {
    if (heartbeat) weir_actor_free(heartbeat->actor);
    free(heartbeat);
}

void weir_heartbeat_busy(weir_heartbeat *heartbeat, uint64_t run) {
    if (!heartbeat) return;
    heartbeat->work_count++;
    heartbeat->busy_run = run;
}

bool weir_heartbeat_heard(weir_fs *store, const weir_manifest *latest, uint64_t *seen) {
    weir_error ignored;
    weir_bytes bytes = {0};
    store->read(store, WEIR_HEARTBEAT_FILE, 0, 2 * sizeof(uint64_t), &bytes, &ignored);
    weir_reader reader = weir_reader_of(weir_bytes_text(&bytes));
    uint64_t run = weir_reader_u64(&reader), count = weir_reader_u64(&reader), before = *seen;
    weir_bytes_free(&bytes);
    if (reader.failed || run != latest->run) return false;
    *seen = count;
    return before > 0 && count != before;
}
