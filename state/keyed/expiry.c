/* expiry.c: decides when a key has been idle for its TTL, and forgets it.
 *
 *   part = (u8 0 (the same as the group before) | u8 1, i64 clock) for each key group
 *
 *   (1) Each key group has a clock: how long the job has run (uptime.h) since it got a TTL. It is
 *       saved with the group, so it stands still while the job is down.
 *   (2) An entry's stamp is the time at which it was last seen, rounded up to a step. So a busy key
 *       is saved once in a step, and entries that are seen together expire together.
 *   (3) What has no stamp by this clock counts as seen at time 0. */
#include "state/keyed/ordered.h"
#include "state/keyed/private.h"

#define CLOCK_PART "ttl clock"
#define STEPS_PER_TTL 16
/* Format 1 first stamped by the wall clock. No job runs for as long as that had. */
#define WALL_STAMP_MS_MIN (INT64_C(1) << 40)

/* The clock */

static weir_status restore_clocks(weir_keyed *state, const weir_part *part, weir_error *err) {
    if (part->subtask >= part->parallelism || part->parallelism > WEIR_KEY_GROUPS)
        return weir_keyed_malformed(err, "a part");
    weir_reader reader = weir_reader_of(part->data);
    int64_t clock_ms = 0;
    for (uint32_t group = weir_first_key_group(part->subtask, part->parallelism);
         group < weir_first_key_group(part->subtask + 1, part->parallelism); group++) {
        if (weir_reader_u8(&reader)) clock_ms = weir_reader_i64(&reader);
        if (clock_ms < 0 || clock_ms >= WALL_STAMP_MS_MIN) reader.failed = true;
        state->expiry.restored_ms[group] = clock_ms;
    }
    return weir_reader_done(&reader) ? WEIR_OK : weir_keyed_malformed(err, "a part");
}

weir_status weir_expiry_open(weir_keyed *state, weir_error *err) {
    weir_expiry *expiry = &state->expiry;
    weir_env *env = state->env;
    expiry->uptime = weir_uptime_of(env->run);
    expiry->opened_ms = weir_uptime_read(expiry->uptime, env->now_ms);
    expiry->read_at_ms = env->now_ms;
    for (size_t i = 0; i < env->restored_count; i++)
        if (strcmp(env->restored[i].name, CLOCK_PART) == 0)
            WEIR_TRY(restore_clocks(state, &env->restored[i], err));
    return WEIR_OK;
}

int64_t weir_expiry_running_ms(weir_keyed *state) {
    weir_expiry *expiry = &state->expiry;
    if (expiry->read_at_ms != state->env->now_ms) {
        expiry->read_at_ms = state->env->now_ms;
        int64_t reading_ms = weir_uptime_read(expiry->uptime, expiry->read_at_ms);
        expiry->running_ms = WEIR_MAX(expiry->running_ms, reading_ms - expiry->opened_ms);
    }
    return expiry->running_ms;
}

static int64_t clock_of(weir_keyed *state, uint32_t key_group) {
    return state->expiry.restored_ms[key_group] + weir_expiry_running_ms(state);
}

void weir_expiry_snapshot(weir_keyed *state, weir_snapshot *into) {
    weir_bytes data = {0};
    for (uint32_t group = state->first_group; group < state->end_group; group++) {
        bool differs =
            group == state->first_group || clock_of(state, group) != clock_of(state, group - 1);
        weir_bytes_put_u8(&data, differs);
        if (differs) weir_bytes_put_i64(&data, clock_of(state, group));
    }
    weir_snapshot_add(into, CLOCK_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
    state->expiry.has_forgotten = false;
}

bool weir_keyed_has_ttl(const weir_keyed *state) { return state->expiry.shortest_ttl_ms > 0; }

bool weir_keyed_may_have_forgotten(weir_keyed *state, uint32_t key_group) {
    return weir_keyed_has_ttl(state) && clock_of(state, key_group) >= state->expiry.shortest_ttl_ms;
}

/* Stamps */

bool weir_expiry_has_passed(weir_keyed *state, uint32_t table, uint64_t hash, int64_t stamp_ms) {
    weir_expiry *expiry = &state->expiry;
    if (stamp_ms >= WALL_STAMP_MS_MIN) stamp_ms = 0;
    int64_t idle_ms = clock_of(state, weir_key_group(hash)) - stamp_ms;
    int64_t left_ms = state->tables[table].ttl_ms - idle_ms;
    /* Even if it has passed: removing an item can move others to where this sweep has been. */
    expiry->due_ms = WEIR_MIN(expiry->due_ms, expiry->running_ms + WEIR_MAX(left_ms, 0));
    return left_ms <= 0;
}

int64_t weir_expiry_stamp_now(weir_keyed *state, uint32_t table, uint64_t hash) {
    weir_expiry *expiry = &state->expiry;
    int64_t now_ms = clock_of(state, weir_key_group(hash));
    expiry->due_ms = WEIR_MIN(expiry->due_ms, expiry->running_ms + state->tables[table].ttl_ms);
    return now_ms;
}

static void renew(weir_keyed *state, uint32_t table, weir_entry *entry) {
    int64_t step_ms = WEIR_MAX(state->tables[table].ttl_ms / STEPS_PER_TTL, 1);
    int64_t now_ms = weir_expiry_stamp_now(state, table, entry->hash);
    int64_t *stamp_ms = weir_entry_stamp(entry);
    bool exists = weir_entry_exists(entry);
    if (exists && *stamp_ms >= now_ms && *stamp_ms < now_ms + step_ms) return;
    *stamp_ms = (now_ms + step_ms - 1) / step_ms * step_ms;
    if (exists) weir_keyed_write(state, entry, entry->size);
}

/* Forgetting */

void weir_expiry_forget(weir_keyed *state, uint32_t table, weir_entry *entry) {
    if (state->tables[table].ordered)
        weir_ordered_clear(state, entry);
    else
        weir_keyed_remove(state, entry);
    state->expiry.has_forgotten = true;
}

void weir_expiry_check(weir_keyed *state, uint32_t table, weir_entry *entry) {
    if (!(entry->flags & WEIR_ENTRY_STAMPED) || !weir_entry_exists(entry) ||
        !weir_expiry_has_passed(state, table, entry->hash, *weir_entry_stamp(entry)))
        return;
    const weir_keyed_table *layout = &state->tables[table];
    if (layout->is_needed && layout->is_needed(state->owner, entry))
        renew(state, table, entry);
    else
        weir_expiry_forget(state, table, entry);
}

void weir_expiry_see(weir_keyed *state, uint32_t table, weir_entry *const *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!entries[i] || !(entries[i]->flags & WEIR_ENTRY_STAMPED)) continue;
        weir_expiry_check(state, table, entries[i]);
        renew(state, table, entries[i]);
    }
}
