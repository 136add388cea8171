/* keyed_harness.c: gives keyed states a run, and a scheduler whose actors wait for their turn. */
#include "tests/support/keyed_harness.h"

struct keyed_harness_actor {
    weir_actor head;
    weir_step step;
    void *self;
    bool due;
};

static weir_actor *create_actor(weir_scheduler *scheduler, const char *name, weir_actor_kind kind,
                                weir_step step, void *self) {
    (void)name, (void)kind;
    keyed_harness_actor *actor = weir_malloc(sizeof *actor);
    *actor = (keyed_harness_actor){{scheduler}, step, self, false};
    WEIR_VEC_PUSH(((keyed_harness *)scheduler)->actors, actor);
    return &actor->head;
}

static void wake_actor(weir_actor *actor) { ((keyed_harness_actor *)actor)->due = true; }
static void halt_actor(weir_actor *actor) { ((keyed_harness_actor *)actor)->step = NULL; }
static int64_t read_clock(weir_scheduler *scheduler) {
    return ((keyed_harness *)scheduler)->now_ms;
}
static uint64_t make_seed(weir_scheduler *s) { return weir_random(&((keyed_harness *)s)->seed); }

void keyed_harness_run_background(keyed_harness *h) {
    for (size_t i = 0; i < h->actors.count; i++) {
        keyed_harness_actor *actor = h->actors.items[i];
        if (actor->step && actor->due) actor->due = actor->step(actor->self) != WEIR_DUE_NEVER;
    }
}

static void close_states(keyed_harness *h) {
    if (h->parallelism == 0) return;
    for (uint32_t i = 0; i < h->parallelism; i++) weir_keyed_close(h->states[i]);
    memset(h->states, 0, sizeof h->states);
    weir_run_destroy(&h->run);
    while (h->actors.count > 0) free(h->actors.items[--h->actors.count]);
}

weir_status keyed_harness_reopen(keyed_harness *h, const weir_snapshot *from, uint32_t parallelism,
                                 weir_error *err) {
    close_states(h);
    h->parallelism = parallelism;
    weir_run_init(&h->run, &h->settings, &h->scheduler, NULL);
    h->run.local_dir = h->folder;
    h->run.memory.budget_bytes = (uint64_t)h->settings.memory_bytes;
    for (uint32_t i = 0; i < parallelism; i++) {
        h->envs[i] = (weir_env){.run = &h->run,
                                .subtask = i,
                                .parallelism = parallelism,
                                .counters = &h->counters[i],
                                .restored = from ? from->parts.items : NULL,
                                .restored_count = from ? from->parts.count : 0,
                                .now_ms = h->now_ms,
                                .wake_at_ms = WEIR_TIME_MAX};
        WEIR_TRY(weir_keyed_open(&h->envs[i], &h->layout, &h->states[i], err));
    }
    return WEIR_OK;
}

keyed_harness *keyed_harness_new(weir_keyed_layout layout, int64_t memory_bytes,
                                 uint32_t parallelism) {
    weir_error err;
    keyed_harness *h = weir_calloc(1, sizeof *h);
    h->scheduler = (weir_scheduler){create_actor, wake_actor, halt_actor, halt_actor,
                                    read_clock,   read_clock, make_seed};
    h->layout = layout;
    h->settings.memory_bytes = memory_bytes;
    h->folder = check_folder();
    assert_ok(keyed_harness_reopen(h, NULL, parallelism, &err));
    return h;
}

void keyed_harness_free(keyed_harness *h) {
    close_states(h);
    check_folder_remove(h->folder);
    free(h->actors.items);
    free(h);
}

void keyed_harness_snapshot(keyed_harness *h, weir_snapshot *into) {
    weir_error err;
    weir_snapshot_free(into);
    *into = (weir_snapshot){.owner = "test", .parallelism = h->parallelism};
    for (into->subtask = 0; into->subtask < h->parallelism; into->subtask++)
        assert_ok(weir_keyed_snapshot(h->states[into->subtask], into, &err));
}

void keyed_harness_release(keyed_harness *h) {
    weir_error err;
    for (uint32_t i = 0; i < h->parallelism; i++) assert_ok(weir_keyed_release(h->states[i], &err));
}

void keyed_harness_set_time(keyed_harness *h, int64_t now_ms) {
    h->now_ms = now_ms;
    for (uint32_t i = 0; i < h->parallelism; i++) h->envs[i].now_ms = now_ms;
}

weir_keyed *keyed_harness_owner(const keyed_harness *h, uint64_t hash) {
    return h->states[weir_key_group_owner(weir_key_group(hash), h->parallelism)];
}

int64_t keyed_harness_rows_held(const keyed_harness *h) {
    int64_t count = 0;
    for (uint32_t i = 0; i < h->parallelism; i++)
        count += weir_counter_get(&h->counters[i].rows_held);
    return count;
}

static bool names_handle(const weir_snapshot *snapshot, const weir_state_handle *handle) {
    for (size_t i = 0; snapshot && i < snapshot->parts.count; i++)
        for (size_t at = 0; at < snapshot->parts.items[i].handle_count; at++)
            if (snapshot->parts.items[i].handles[at] == handle) return true;
    return false;
}

uint64_t keyed_harness_new_bytes(const weir_snapshot *snapshot, const weir_snapshot *before) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshot->parts.count; i++)
        for (size_t at = 0; at < snapshot->parts.items[i].handle_count; at++) {
            const weir_state_handle *handle = snapshot->parts.items[i].handles[at];
            if (!names_handle(before, handle)) bytes += weir_state_handle_size(handle);
        }
    return bytes;
}
