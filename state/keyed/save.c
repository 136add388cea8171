/* save.c: takes the snapshot at a barrier, and renews the chain when it has grown too long.
 *
 * A renewal compacts the chain (delta_chain.h). It walks the shards, a step at each barrier, and
 * writes their entries again, to a new delta or to the disk. The deltas from before its start can
 * then be dropped.
 *
 *   part = varint version, progress of each key group, the chain's list
 *   progress = u8 0 (the same as the group before) | u8 1, i64...
 *
 *   (1) A barrier costs what changed, and during a renewal a step of twice that or a few megabytes.
 *       A new base's files are only linked or sent, so their steps are longer.
 *   (2) The chain stays within a small multiple of the state that is alive.
 *   (3) What a restore must replay grows with the cache, and not with the disk. */
#include "state/keyed/private.h"

#define STEP_BYTES_MIN ((uint64_t)4 << 20)
#define REPLAY_BYTES_MAX ((uint64_t)32 << 20) /* Beyond the size of the cache. */
/* Compaction writes each change several times. Unless its files are stored faster than that, each
 * base takes longer than the last, and the deltas pile up meanwhile. */
#define BASE_STEP_PER_DELTA 16
#define SLACK_BYTES ((uint64_t)16 << 10)

static bool needs_renewal(weir_keyed *state) {
    uint64_t delta_bytes = weir_delta_chain_delta_bytes(state->chain);
    uint64_t cached_bytes = state->cache.live_bytes;
    if (!state->disk) return delta_bytes > 2 * cached_bytes + SLACK_BYTES;
    /* Deltas are slow to restore, and files are not. */
    uint64_t disk_bytes = weir_disk_size_bytes(state->disk);
    return delta_bytes > cached_bytes + WEIR_MIN(disk_bytes / 4, REPLAY_BYTES_MAX) + SLACK_BYTES ||
           weir_delta_chain_base_bytes(state->chain) > 2 * disk_bytes + STEP_BYTES_MIN;
}

/* Returns how many bytes that was worth. */
static uint64_t renew_shard(weir_keyed *state, weir_shard *shard) {
    if (state->renewal == WEIR_RENEW_INTO_DISK) {
        const weir_bucket *sorted = weir_shard_sorted(&state->cache, shard);
        for (uint32_t i = 0; i < shard->count; i++)
            weir_keyed_write_back(state, shard, sorted[i].entry);
        weir_shard_forget_order(&state->cache, shard);
        return shard->entry_bytes;
    }
    for (size_t i = 0; i <= shard->mask; i++) {
        if (i + 16 <= shard->mask) __builtin_prefetch(shard->buckets[i + 16].entry, 1);
        weir_entry *entry = shard->buckets[i].entry;
        if (!entry || !weir_entry_exists(entry)) continue;
        entry->flags |= WEIR_ENTRY_DIRTY;
        weir_keyed_log(state, shard, entry);
    }
    return shard->live_bytes;
}

static void renew(weir_keyed *state) {
    if (state->renewal == WEIR_RENEW_NOT) {
        if (weir_delta_chain_is_rebasing(state->chain) || !needs_renewal(state)) return;
        state->renewal = state->disk ? WEIR_RENEW_INTO_DISK : WEIR_RENEW_INTO_DELTAS;
        state->renewal_walk = WEIR_WALK_START;
        weir_delta_chain_mark(state->chain);
    }
    for (uint64_t bytes = 0; bytes < state->step_bytes;) {
        if (state->disk && weir_disk_is_stalled(state->disk)) return;
        weir_shard *shard = weir_cache_next_shard(&state->cache, &state->renewal_walk);
        if (shard) {
            bytes += renew_shard(state, shard);
            continue;
        }
        if (state->disk) {
            WEIR_KEYED_ATTEMPT(state, weir_disk_flush(state->disk, &state->failure));
            if (weir_keyed_ok(state)) weir_delta_chain_rebase(state->chain, state->disk);
        } else {
            weir_delta_chain_cut(state->chain);
        }
        state->renewal = WEIR_RENEW_NOT;
        return;
    }
}

void weir_keyed_start_chain(weir_keyed *state) {
    weir_shard_walk place = WEIR_WALK_START;
    state->renewal = state->disk ? WEIR_RENEW_INTO_DISK : WEIR_RENEW_INTO_DELTAS;
    for (weir_shard *shard; (shard = weir_cache_next_shard(&state->cache, &place));)
        renew_shard(state, shard);
    state->renewal = WEIR_RENEW_NOT;
    if (!state->disk) return;
    WEIR_KEYED_ATTEMPT(state, weir_disk_flush(state->disk, &state->failure));
    WEIR_KEYED_ATTEMPT(state,
                       weir_delta_chain_rebase_now(state->chain, state->disk, &state->failure));
}

/* When the windows of a burst have gone, so can the database that they needed. */
static void close_disk_if_empty(weir_keyed *state) {
    if (!state->disk || weir_delta_chain_uses_disk(state->chain)) return;
    for (size_t i = 0; i < state->cache.slots.count; i++)
        if (state->cache.slots.items[i]->on_disk) return;
    weir_delta_chain_drop_base(state->chain);
    weir_disk_close(state->disk);
    weir_filter_free(&state->written);
    state->disk = NULL;
    state->disk_entry_count = 0;
    state->renewal = WEIR_RENEW_NOT;
}

static void put_progress(const weir_keyed *state, weir_bytes *data) {
    for (uint32_t group = state->first_group; group < state->end_group; group++) {
        const int64_t *progress = state->progress[group];
        bool differs = group == state->first_group || memcmp(progress, state->progress[group - 1],
                                                             sizeof state->progress[group]) != 0;
        weir_bytes_put_u8(data, differs);
        if (differs) weir_bytes_append(data, progress, sizeof state->progress[group]);
    }
}

weir_status weir_keyed_snapshot(weir_keyed *state, weir_snapshot *into, weir_error *err) {
    WEIR_TRY(weir_keyed_status(state, err));
    state->unstored_bytes = weir_delta_chain_unstored_bytes(state->chain);
    weir_keyed_cache_limit(state);
    weir_keyed_log_dirty(state);
    state->step_bytes = WEIR_MAX(2 * state->delta.size_bytes, STEP_BYTES_MIN);
    uint64_t base_step_bytes =
        WEIR_MAX(BASE_STEP_PER_DELTA * state->delta.size_bytes, STEP_BYTES_MIN);
    close_disk_if_empty(state);
    if (state->disk) weir_keyed_report_disk(state);
    renew(state);

    weir_state_handle *handle = NULL;
    WEIR_KEYED_ATTEMPT(state, weir_delta_finish(&state->delta, &handle, &state->failure));
    if (handle) weir_delta_chain_add_delta(state->chain, handle);
    WEIR_KEYED_ATTEMPT(state,
                       weir_delta_chain_progress(state->chain, base_step_bytes, &state->failure));
    WEIR_TRY(weir_keyed_status(state, err));
    state->wants_renewal = !weir_delta_chain_is_rebasing(state->chain) && needs_renewal(state);

    weir_bytes data = {0};
    weir_bytes_put_varint(&data, WEIR_KEYED_FORMAT);
    put_progress(state, &data);
    weir_delta_chain_save(state->chain, &data, WEIR_KEYED_PART, into);
    weir_bytes_free(&data);
    if (weir_keyed_has_ttl(state)) weir_expiry_snapshot(state, into);
    return WEIR_OK;
}

bool weir_keyed_wants_checkpoint(weir_keyed *state) {
    return state->expiry.has_forgotten || state->wants_renewal ||
           state->renewal != WEIR_RENEW_NOT || weir_delta_chain_needs_checkpoint(state->chain);
}
