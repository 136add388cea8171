/* keyed_rig.c: gives keyed states a run, and a scheduler whose actors wait for their turn. */
#include "tests/support/keyed_rig.h"

struct rig_actor {
    weir_actor head;
    weir_step step;
    void *self;
    bool due;
};

static weir_actor *create_actor(weir_scheduler *scheduler, const char *name, weir_actor_kind kind,
                                weir_step step, void *self) {
    (void)name, (void)kind;
    rig_actor *actor = weir_malloc(sizeof *actor);
    *actor = (rig_actor){{scheduler}, step, self, false};
    WEIR_VEC_PUSH(((keyed_rig *)scheduler)->actors, actor);
    return &actor->head;
}

static void wake_actor(weir_actor *actor) { ((rig_actor *)actor)->due = true; }
static void halt_actor(weir_actor *actor) { ((rig_actor *)actor)->step = NULL; }
static int64_t read_clock(weir_scheduler *scheduler) { return ((keyed_rig *)scheduler)->now_ms; }
static uint64_t make_seed(weir_scheduler *s) { return weir_random(&((keyed_rig *)s)->seed); }

void rig_run_background(keyed_rig *rig) {
    for (size_t i = 0; i < rig->actors.count; i++) {
        rig_actor *actor = rig->actors.items[i];
        if (actor->step && actor->due) actor->due = actor->step(actor->self) != WEIR_DUE_NEVER;
    }
}

static void close_states(keyed_rig *rig) {
    if (rig->parallelism == 0) return;
    for (uint32_t i = 0; i < rig->parallelism; i++) weir_keyed_close(rig->states[i]);
    memset(rig->states, 0, sizeof rig->states);
    weir_run_destroy(&rig->run);
    while (rig->actors.count > 0) free(rig->actors.items[--rig->actors.count]);
}

weir_status rig_reopen(keyed_rig *rig, const weir_snapshot *from, uint32_t parallelism,
                       weir_error *err) {
    close_states(rig);
    rig->parallelism = parallelism;
    weir_run_init(&rig->run, &rig->settings, &rig->scheduler, NULL);
    rig->run.local_dir = rig->folder;
    rig->run.memory.budget_bytes = (uint64_t)rig->settings.memory_bytes;
    for (uint32_t i = 0; i < parallelism; i++) {
        rig->envs[i] = (weir_env){.run = &rig->run,
                                  .subtask = i,
                                  .parallelism = parallelism,
                                  .counters = &rig->counters[i],
                                  .restored = from ? from->parts.items : NULL,
                                  .restored_count = from ? from->parts.count : 0,
                                  .now_ms = rig->now_ms,
                                  .wake_at_ms = WEIR_TIME_MAX};
        WEIR_TRY(weir_keyed_open(&rig->envs[i], &rig->layout, &rig->states[i], err));
    }
    return WEIR_OK;
}

keyed_rig *rig_new(weir_keyed_layout layout, int64_t memory_bytes, uint32_t parallelism) {
    weir_error err;
    keyed_rig *rig = weir_calloc(1, sizeof *rig);
    rig->scheduler = (weir_scheduler){create_actor, wake_actor, halt_actor, halt_actor,
                                      read_clock,   read_clock, make_seed};
    rig->layout = layout;
    rig->settings.memory_bytes = memory_bytes;
    rig->folder = check_folder();
    assert_ok(rig_reopen(rig, NULL, parallelism, &err));
    return rig;
}

void rig_free(keyed_rig *rig) {
    close_states(rig);
    check_folder_remove(rig->folder);
    free(rig->actors.items);
    free(rig);
}

void rig_snapshot(keyed_rig *rig, weir_snapshot *into) {
    weir_error err;
    weir_snapshot_free(into);
    *into = (weir_snapshot){.owner = "test", .parallelism = rig->parallelism};
    for (into->subtask = 0; into->subtask < rig->parallelism; into->subtask++)
        assert_ok(weir_keyed_snapshot(rig->states[into->subtask], into, &err));
}

void rig_release(keyed_rig *rig) {
    weir_error err;
    for (uint32_t i = 0; i < rig->parallelism; i++)
        assert_ok(weir_keyed_release(rig->states[i], &err));
}

void rig_set_time(keyed_rig *rig, int64_t now_ms) {
    rig->now_ms = now_ms;
    for (uint32_t i = 0; i < rig->parallelism; i++) rig->envs[i].now_ms = now_ms;
}

weir_keyed *rig_owner(const keyed_rig *rig, uint64_t hash) {
    return rig->states[weir_key_group_owner(weir_key_group(hash), rig->parallelism)];
}

int64_t rig_rows_held(const keyed_rig *rig) {
    int64_t count = 0;
    for (uint32_t i = 0; i < rig->parallelism; i++)
        count += weir_counter_get(&rig->counters[i].rows_held);
    return count;
}

static bool names_piece(const weir_snapshot *snapshot, const weir_piece *piece) {
    for (size_t i = 0; snapshot && i < snapshot->parts.count; i++)
        for (size_t at = 0; at < snapshot->parts.items[i].piece_count; at++)
            if (snapshot->parts.items[i].pieces[at] == piece) return true;
    return false;
}

uint64_t rig_new_bytes(const weir_snapshot *snapshot, const weir_snapshot *before) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < snapshot->parts.count; i++)
        for (size_t at = 0; at < snapshot->parts.items[i].piece_count; at++) {
            const weir_piece *piece = snapshot->parts.items[i].pieces[at];
            if (!names_piece(before, piece)) bytes += weir_piece_size(piece);
        }
    return bytes;
}
