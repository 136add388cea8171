/* roster.c: reads and writes the legend of a state's accumulators, and refits them.
 *   (1) A legend is a format version, the first unused tag, and then for each call its name, its
 *       width, whether it has a blob, and its seat.
 *   (2) Calls that are not members cannot have changed, so a legend does not list them. Format 1
 *       then wrote none at all. */
#include "operators/aggregate/roster.h"

#include "operators/entries.h"

#define LEGEND_VERSION 2
#define REFIT_BATCH 256

typedef struct {
    const char *name;
    size_t offset, bytes, blob_index;
    bool has_blob;
    weir_seat seat;
} member;

struct weir_refit {
    const weir_aggregator *aggregator;
    WEIR_VEC(member) old;
    size_t old_bytes, old_blob_count;
    uint64_t version;
    uint32_t unused_tag;
    const member **old_of_call; /* By fold. NULL for a new one. */
    weir_text *blobs;           /* Room for one old accumulator's. */
};

static void add_old(weir_arena *arena, weir_refit *refit, member m) {
    m.offset = refit->old_bytes;
    m.blob_index = refit->old_blob_count;
    refit->old_bytes += m.bytes;
    refit->old_blob_count += m.has_blob;
    WEIR_ARENA_PUSH(arena, refit->old, m);
}

static bool needs_upgrade(const weir_refit *refit, const weir_kernel *kernel) {
    return refit->version == 1 && kernel->upgrade;
}

/* The width and the blob that the state would have for a kernel. */
static member as_stored(const weir_refit *refit, const weir_kernel *kernel) {
    if (needs_upgrade(refit, kernel)) return (member){.bytes = kernel->format_1_bytes};
    return (member){.bytes = kernel->bytes, .has_blob = kernel->has_blob};
}

static bool any_upgrades(const weir_aggregator *aggregator) {
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        if (aggregator->folds[i].kernel->upgrade) return true;
    return false;
}

static weir_status read_legend(const weir_env *env, weir_arena *arena, weir_refit *refit,
                               weir_error *err) {
    size_t at = 0;
    while (at < env->restored_count && strcmp(env->restored[at].name, WEIR_LEGEND_PART) != 0) at++;
    if (at == env->restored_count) return WEIR_OK;
    weir_reader reader = weir_reader_of(env->restored[at].data);
    refit->version = weir_reader_varint(&reader);
    reader.failed |= refit->version < 1 || refit->version > LEGEND_VERSION;
    refit->unused_tag = weir_reader_u32(&reader);
    while (weir_reader_left(&reader) > 0 && !reader.failed) {
        member m = {.name = weir_reader_string(&reader, arena)};
        m.bytes = weir_reader_u32(&reader);
        m.has_blob = weir_reader_u8(&reader) != 0;
        m.seat.tag = weir_reader_u32(&reader);
        m.seat.place = weir_reader_u32(&reader);
        reader.failed |= m.seat.place >= WEIR_SEAT_PLACES;
        add_old(arena, refit, m);
    }
    return reader.failed ? weir_entries_unreadable(env, err) : WEIR_OK;
}

static void write_legend(weir_stateful *owner, const weir_refit *refit, const weir_seat *seats) {
    const weir_names *names = &owner->env->node->state_members;
    if (names->count == 0 && !any_upgrades(refit->aggregator)) return;
    weir_bytes *legend = &owner->legend;
    weir_bytes_put_varint(legend, LEGEND_VERSION);
    weir_bytes_put_u32(legend, names->count > 0 ? refit->unused_tag : 0);
    for (size_t i = 0; i < names->count; i++) {
        const weir_kernel *kernel = refit->aggregator->folds[i].kernel;
        weir_bytes_put_string(legend, names->items[i]);
        weir_bytes_put_u32(legend, kernel->bytes);
        weir_bytes_put_u8(legend, kernel->has_blob);
        weir_bytes_put_u32(legend, seats[i].tag);
        weir_bytes_put_u32(legend, seats[i].place);
    }
}

/* False if a call is not as wide as it was. */
static bool find_old_calls(weir_refit *refit, const weir_names *names, bool *changed) {
    *changed = names->count != refit->old.count;
    for (size_t i = 0; i < names->count; i++) {
        member expected = as_stored(refit, refit->aggregator->folds[i].kernel);
        size_t at = 0;
        while (at < refit->old.count && strcmp(refit->old.items[at].name, names->items[i]) != 0)
            at++;
        *changed |= at != i;
        if (at == refit->old.count) continue;
        const member *old = refit->old_of_call[i] = &refit->old.items[at];
        if (old->bytes != expected.bytes || old->has_blob != expected.has_blob) return false;
    }
    return true;
}

/* For (2). */
static void assume_same_calls(weir_arena *arena, weir_refit *refit) {
    const weir_aggregator *aggregator = refit->aggregator;
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        add_old(arena, refit, as_stored(refit, aggregator->folds[i].kernel));
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        refit->old_of_call[i] = &refit->old.items[i];
}

static bool can_share(const weir_aggregate_call *a, const weir_aggregate_call *b) {
    return a->distinct && b->distinct && a->arg_count == b->arg_count &&
           memcmp(a->args, b->args, a->arg_count * sizeof *a->args) == 0;
}

static weir_seat seat_of(weir_refit *refit, const weir_aggregate_call *calls, uint32_t call,
                         const weir_seat *seats) {
    if (refit->old_of_call[call]) return refit->old_of_call[call]->seat;
    for (uint32_t i = call; i-- > 0;) {
        if (refit->old_of_call[i] || !can_share(&calls[i], &calls[call])) continue;
        if (seats[i].place + 1 == WEIR_SEAT_PLACES) break;
        return (weir_seat){seats[i].tag, seats[i].place + 1};
    }
    return (weir_seat){refit->unused_tag++, 0};
}

void weir_refit_accumulator(const weir_refit *refit, weir_reader *stored, weir_bytes *out) {
    const weir_aggregator *aggregator = refit->aggregator;
    weir_text fixed = weir_reader_take(stored, refit->old_bytes);
    for (size_t i = 0; i < refit->old_blob_count; i++) refit->blobs[i] = weir_reader_text(stored);
    if (stored->failed) return;
    char *accumulator = weir_arena_calloc(aggregator->scratch, 1, aggregator->bytes);
    for (uint32_t i = 0; i < aggregator->fold_count; i++) {
        const member *old = refit->old_of_call[i];
        const weir_fold *fold = &aggregator->folds[i];
        if (!old) continue;
        if (needs_upgrade(refit, fold->kernel))
            fold->kernel->upgrade(fold, fixed.data + old->offset, accumulator);
        else if (old->bytes > 0)
            memcpy(weir_fold_part(fold, accumulator), fixed.data + old->offset, old->bytes);
        if (!old->has_blob) continue;
        weir_text blob = refit->blobs[old->blob_index];
        *weir_fold_blob(fold, accumulator) = (weir_blob){(char *)blob.data, blob.size, 0};
    }
    weir_aggregator_store(aggregator, accumulator, out);
}

static weir_status refit_slot(weir_stateful *owner, const weir_refit *refit, weir_refitter refitter,
                              int64_t slot, weir_error *err) {
    weir_arena_mark mark = weir_arena_here(owner->env->scratch);
    weir_bytes buffer = {0};
    weir_status status = WEIR_OK;
    for (weir_scan scan = weir_scan_of_slot(0, slot); status == WEIR_OK && !scan.done;) {
        weir_entry *entries[REFIT_BATCH];
        size_t count = weir_keyed_scan(owner->state, &scan, entries, REFIT_BATCH);
        bool readable = true;
        for (size_t i = 0; readable && i < count; i++) {
            buffer.size = 0;
            readable = refitter(owner, refit, entries[i], &buffer);
        }
        weir_arena_rewind(owner->env->scratch, mark);
        status = weir_keyed_release(owner->state, err);
        if (status == WEIR_OK && !readable) status = weir_entries_unreadable(owner->env, err);
    }
    weir_bytes_free(&buffer);
    return status;
}

weir_status weir_roster_open(weir_stateful *owner, const weir_grouping *grouping,
                             weir_aggregator *aggregator, weir_refitter refitter,
                             const weir_seat **seats, weir_error *err) {
    weir_arena *arena = &aggregator->arena;
    weir_refit refit = {aggregator, .version = 1,
                        .old_of_call = WEIR_NEW(arena, const member *, grouping->call_count + 1)};
    WEIR_TRY(read_legend(owner->env, arena, &refit, err));
    bool changed = false;
    const weir_env *env = owner->env;
    const weir_names *stored =
        env->stored_members.count > 0 ? &env->stored_members : &env->node->state_members;
    if (!find_old_calls(&refit, stored, &changed)) return weir_entries_unreadable(owner->env, err);

    weir_seat *taken = WEIR_NEW(arena, weir_seat, grouping->call_count);
    for (uint32_t i = 0; i < grouping->call_count; i++)
        taken[i] = seat_of(&refit, grouping->calls, i, taken);
    *seats = taken;
    write_legend(owner, &refit, taken);
    if (!changed && refit.old.count == 0) assume_same_calls(arena, &refit);
    refit.blobs = WEIR_NEW(arena, weir_text, refit.old_blob_count);
    changed |= refit.version == 1 && any_upgrades(aggregator);
    for (int64_t slot = INT64_MIN; changed && weir_keyed_next_slot(owner->state, 0, slot, &slot);
         slot++) {
        WEIR_TRY(refit_slot(owner, &refit, refitter, slot, err));
        if (slot == INT64_MAX) break;
    }
    return WEIR_OK;
}
