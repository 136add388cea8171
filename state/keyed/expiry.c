/* expiry.c: sweeps away what has outlived its TTL, so that it goes without being read again.
 *   (1) Reads never depend on the sweep: they check the time for themselves. */
#include "state/keyed/private.h"

#define SWEEPS_PER_TTL 2
#define STEPS_PER_SWEEP 64
#define STEP_MS_MAX 1000
#define BATCH_COUNT 256
/* A step that has fallen behind stops here, and asks to be called again at once. */
#define STEP_COUNT_MAX 16384

/* Moves on to the next slot that can expire, round and round. False if there is none. */
static bool next_sweep(weir_keyed *state) {
    const weir_cache *cache = &state->cache;
    size_t at = weir_cache_seek(cache, state->sweep.table, state->sweep.slot);
    if (weir_cache_find_slot(cache, state->sweep.table, state->sweep.slot)) at++;
    for (size_t i = 0; i < cache->slots.count; i++) {
        const weir_slot *slot = cache->slots.items[(at + i) % cache->slots.count];
        if (state->tables[slot->table].ttl_ms == 0) continue;
        state->sweep = weir_scan_of_slot(slot->table, slot->id);
        return true;
    }
    return false;
}

static void sweep_some(weir_keyed *state, size_t count) {
    weir_entry *entries[BATCH_COUNT];
    for (size_t seen = 0; seen < count && weir_keyed_ok(state);) {
        if (state->sweep.done && !next_sweep(state)) return;
        size_t live_count = state->cache.live_count;
        size_t found = weir_keyed_scan(state, &state->sweep, entries, BATCH_COUNT);
        if (state->tables[state->sweep.table].ordered)
            for (size_t i = 0; i < found; i++) weir_ordered_expire(state, entries[i]);
        size_t removed = live_count - WEIR_MIN(live_count, state->cache.live_count);
        seen += WEIR_MAX(found + removed, BATCH_COUNT / 8);
    }
}

void weir_keyed_sweep(weir_keyed *state) {
    weir_env *env = state->env;
    int64_t sweep_ms = WEIR_MAX(state->shortest_ttl_ms / SWEEPS_PER_TTL, 1);
    int64_t step_ms = WEIR_MIN(sweep_ms / STEPS_PER_SWEEP + 1, STEP_MS_MAX);
    /* The disk's estimate can be 0 while it still has entries. */
    uint64_t entry_count =
        state->cache.live_count + state->disk_entry_count + (state->disk != NULL);
    if (entry_count == 0 || state->swept_ms == WEIR_TIME_MIN) state->swept_ms = env->now_ms;
    if (entry_count == 0) return;

    int64_t due_ms = WEIR_MIN(env->now_ms - state->swept_ms, sweep_ms);
    if (due_ms >= step_ms) {
        double count_per_ms = (double)entry_count / (double)sweep_ms;
        int64_t paid_ms =
            WEIR_MIN(due_ms, (int64_t)WEIR_MIN(STEP_COUNT_MAX / count_per_ms, 1e15) + 1);
        sweep_some(state, (size_t)(count_per_ms * (double)paid_ms) + 1);
        state->swept_ms = env->now_ms - due_ms + paid_ms;
    }
    env->wake_at_ms =
        WEIR_MIN(env->wake_at_ms, WEIR_MAX(state->swept_ms + step_ms, env->now_ms + 1));
}
