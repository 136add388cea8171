/* sweep.c: walks over the state, so that what has expired goes without being read again.
 *   (1) Reads never depend on the sweep: they check the time for themselves.
 *   (2) A sweep starts only once something may have expired. It is spread over half a TTL, and the
 *       next starts no sooner than that. So a state with nothing left to expire costs nothing. */
#include "state/keyed/private.h"

#define SWEEPS_PER_TTL 2
#define STEPS_PER_SWEEP 64
#define STEP_MS_MAX 1000
#define BATCH_COUNT 256
/* A step that has fallen behind stops here, and asks to be called again at once. */
#define STEP_COUNT_MAX 16384

/* Moves the scan to the first slot that can expire, from index `at` on. False if there is none. */
static bool seek_slot(weir_keyed *state, size_t at) {
    for (; at < state->cache.slots.count; at++) {
        const weir_slot *slot = state->cache.slots.items[at];
        if (state->tables[slot->table].ttl_ms == 0) continue;
        state->expiry.scan = weir_scan_of_slot(slot->table, slot->id);
        return true;
    }
    return false;
}

static bool next_slot(weir_keyed *state) {
    const weir_scan *scan = &state->expiry.scan;
    return seek_slot(state, weir_cache_seek(&state->cache, scan->table, scan->slot) +
                                !!weir_cache_find_slot(&state->cache, scan->table, scan->slot));
}

/* The scan itself forgets idle keys. Returns how many entries it came to. */
static size_t sweep_batch(weir_keyed *state) {
    weir_entry *entries[BATCH_COUNT];
    uint32_t table = state->expiry.scan.table;
    const weir_keyed_table *layout = &state->tables[table];
    size_t live_count = state->cache.live_count;
    size_t found = weir_keyed_scan(state, &state->expiry.scan, entries, BATCH_COUNT);
    size_t removed = live_count - WEIR_MIN(live_count, state->cache.live_count);
    for (size_t i = 0; i < found; i++) {
        if (layout->expires == WEIR_EXPIRE_ITEMS) weir_ordered_expire(state, entries[i]);
        if (layout->expires == WEIR_EXPIRE_PARTS && !layout->is_needed(state->owner, entries[i]))
            weir_expiry_forget(state, table, entries[i]);
    }
    return found + removed;
}

static bool is_empty(weir_keyed *state, const weir_slot *slot) {
    weir_entry *entries[8];
    for (weir_scan scan = weir_scan_of_slot(slot->table, slot->id); !scan.done;)
        if (weir_keyed_scan(state, &scan, entries, WEIR_COUNT(entries)) > 0) return false;
    return weir_keyed_ok(state);
}

/* The disk is closed, and leaves the checkpoint, only when no slot has anything there. */
static void drop_empty_slots(weir_keyed *state) {
    for (uint32_t table = 0; table < WEIR_KEYED_TABLES; table++)
        for (int64_t id = INT64_MIN; weir_keyed_next_slot(state, table, id, &id); id++) {
            if (is_empty(state, weir_cache_find_slot(&state->cache, table, id))) {
                weir_keyed_drop_slot(state, table, id);
                state->expiry.has_forgotten = true;
            }
            if (id == INT64_MAX) break;
        }
}

static void sweep_some(weir_keyed *state, size_t count) {
    weir_expiry *expiry = &state->expiry;
    for (size_t seen = 0; seen < count && expiry->sweeping && weir_keyed_ok(state);) {
        seen += sweep_batch(state);
        if (expiry->scan.done) expiry->sweeping = next_slot(state);
    }
    if (!expiry->sweeping && expiry->due_ms == WEIR_TIME_MAX && state->disk)
        drop_empty_slots(state);
}

/* Does the share of the sweep that the time since its last step calls for. */
static void take_step(weir_keyed *state, int64_t now_ms, int64_t sweep_ms) {
    weir_expiry *expiry = &state->expiry;
    expiry->entry_count =
        WEIR_MAX(expiry->entry_count, state->cache.live_count + state->disk_entry_count);
    double count_per_ms = (double)expiry->entry_count / (double)sweep_ms;
    int64_t owed_ms = WEIR_MIN(now_ms - expiry->swept_ms, sweep_ms);
    int64_t paid_ms = WEIR_MIN(owed_ms, (int64_t)WEIR_MIN(STEP_COUNT_MAX / count_per_ms, 1e15) + 1);
    sweep_some(state, (size_t)(count_per_ms * (double)paid_ms) + BATCH_COUNT);
    expiry->swept_ms = now_ms - owed_ms + paid_ms;
}

static int64_t next_start_ms(const weir_expiry *expiry) {
    return WEIR_MAX(expiry->due_ms, expiry->rests_until_ms);
}

void weir_keyed_sweep(weir_keyed *state) {
    weir_expiry *expiry = &state->expiry;
    weir_env *env = state->env;
    int64_t now_ms = weir_expiry_running_ms(state);
    int64_t sweep_ms = WEIR_MAX(expiry->shortest_ttl_ms / SWEEPS_PER_TTL, 1);
    int64_t step_ms = WEIR_MIN(sweep_ms / STEPS_PER_SWEEP + 1, STEP_MS_MAX);
    if (!expiry->sweeping && now_ms >= next_start_ms(expiry)) {
        expiry->swept_ms = next_start_ms(expiry);
        expiry->rests_until_ms = now_ms + sweep_ms;
        expiry->due_ms = WEIR_TIME_MAX; /* Whatever is found alive lowers it again. */
        expiry->entry_count = 1;
        expiry->sweeping = seek_slot(state, 0);
    }
    if (expiry->sweeping && now_ms - expiry->swept_ms >= step_ms)
        take_step(state, now_ms, sweep_ms);
    if (!expiry->sweeping && expiry->due_ms == WEIR_TIME_MAX) return;
    int64_t delay_ms = expiry->sweeping ? WEIR_MAX(expiry->swept_ms + step_ms - now_ms, 1)
                                        : WEIR_MAX(next_start_ms(expiry) - now_ms, step_ms);
    env->wake_at_ms = WEIR_MIN(env->wake_at_ms, env->now_ms + delay_ms);
}
