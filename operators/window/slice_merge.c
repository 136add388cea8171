/* slice_merge.c: keeps the slice accumulators of a hopping window few, however many windows
 * overlap.
 *
 * Number the windows. An accumulator that must count up to window 0x5a7 is passed from each window
 * to the next only up to 0x500, and so merges with all the others that expire in the 0x500s. Copies
 * of it wait in window 0x500, to count up to 0x5a0, and in window 0x5a0, to count for the rest.
 * That is a hierarchical timing wheel.
 *   (1) An entry has at most 15 accumulators for each hexadecimal digit of the overlap.
 *   (2) Nothing is ever subtracted, so this serves MIN as well as SUM, and sums of doubles do not
 *       drift.
 *   (3) An accumulator with a later last end holds later slices, so merging in the order of last
 *       ends keeps the slices in order. */
#include "operators/window/slice_merge.h"

#include "runtime/types/number.h"

#define DIGIT_BITS 4

static void sort_slices(weir_slice_accumulator *slices, size_t count) {
    for (size_t i = 1; i < count; i++) {
        weir_slice_accumulator slice = slices[i];
        size_t at = i;
        for (; at > 0 && slices[at - 1].last_end_ms > slice.last_end_ms; at--)
            slices[at] = slices[at - 1];
        slices[at] = slice;
    }
}

weir_closed_window weir_closed_window_read(weir_slice_store *store, int64_t end_ms,
                                           weir_entry **entries, uint32_t count) {
    weir_arena *scratch = store->aggregator->scratch;
    weir_slice_list list = {WEIR_RAW(scratch, weir_slice_accumulator, count), 0, count};
    uint32_t *starts = WEIR_NEW(scratch, uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        weir_slice_store_read(store, entries[i], &list);
        starts[i + 1] = (uint32_t)list.count;
        sort_slices(list.items + starts[i], list.count - starts[i]);
    }
    return (weir_closed_window){end_ms, entries, count, list.items, starts};
}

/* Merges that are gathered so as to be made a column at a time. */
typedef struct {
    weir_aggregator *aggregator;
    char **into, **from;
    size_t count;
} merges;

static merges merges_new(weir_aggregator *aggregator, size_t capacity) {
    return (merges){aggregator, WEIR_RAW(aggregator->scratch, char *, capacity),
                    WEIR_RAW(aggregator->scratch, char *, capacity), 0};
}

/* The result holds the sum once the merges have been made. */
static char *sum_of(merges *m, const weir_slice_accumulator *slices, size_t count) {
    if (count == 1) return slices->accumulator;
    char *sum = weir_aggregator_empty(m->aggregator);
    for (size_t i = 0; i < count; i++) {
        m->into[m->count] = sum;
        m->from[m->count++] = slices[i].accumulator;
    }
    return sum;
}

char **weir_closed_window_totals(weir_slice_store *store, const weir_closed_window *closed) {
    const uint32_t *starts = closed->starts;
    merges m = merges_new(store->aggregator, starts[closed->count]);
    char **totals = WEIR_RAW(store->aggregator->scratch, char *, closed->count);
    for (uint32_t i = 0; i < closed->count; i++)
        totals[i] = sum_of(&m, closed->slices + starts[i], starts[i + 1] - starts[i]);
    weir_aggregator_merge(m.aggregator, m.into, m.from, m.count);
    return totals;
}

static weir_address address_in(int64_t end_ms, const weir_entry *entry) {
    return (weir_address){end_ms, weir_entry_key(entry), entry->hash};
}

/* `expiry` without its digits below the highest in which it differs from `from`, which is less. */
static int64_t rounded_expiry(int64_t from, int64_t expiry) {
    int highest_bit = 63 - __builtin_clzll((uint64_t)(from ^ expiry));
    return (int64_t)((uint64_t)expiry & UINT64_MAX << (highest_bit / DIGIT_BITS * DIGIT_BITS));
}

/* Shortens each slice accumulator to a round expiry, and leaves copies in later windows to do the
 * rest. */
static void copy_to_later_windows(weir_slice_store *store, int64_t stride_ms,
                                  weir_closed_window *closed) {
    weir_arena *scratch = store->aggregator->scratch;
    WEIR_VEC(weir_address) addresses = {0};
    WEIR_VEC(int64_t) last_ends_ms = {0};
    WEIR_VEC(char *) copied = {0};
    int64_t phase_ms = weir_floor_mod(closed->end_ms, stride_ms);
    int64_t next = (closed->end_ms - phase_ms) / stride_ms + 1;
    for (uint32_t i = 0; i < closed->count; i++) {
        for (uint32_t at = closed->starts[i]; at < closed->starts[i + 1]; at++) {
            weir_slice_accumulator *slice = &closed->slices[at];
            if (slice->last_end_ms <= closed->end_ms) continue;
            int64_t expiry = (slice->last_end_ms - phase_ms) / stride_ms + 1;
            int64_t from = rounded_expiry(next, expiry);
            slice->last_end_ms = (from - 1) * stride_ms + phase_ms;
            while (from < expiry) {
                WEIR_ARENA_PUSH(scratch, addresses,
                                address_in(from * stride_ms + phase_ms, closed->entries[i]));
                from = rounded_expiry(from, expiry);
                WEIR_ARENA_PUSH(scratch, last_ends_ms, (from - 1) * stride_ms + phase_ms);
                WEIR_ARENA_PUSH(scratch, copied, slice->accumulator);
            }
        }
    }
    char **into =
        weir_slice_store_locate(store, addresses.items, last_ends_ms.items, (uint32_t)copied.count);
    weir_aggregator_merge(store->aggregator, into, copied.items, copied.count);
    weir_slice_store_commit(store);
}

/* Drops the slice accumulators that have expired, merges those that will expire together, and drops
 * the entries that are left with none. */
static void compact(weir_slice_store *store, weir_closed_window *closed) {
    merges m = merges_new(store->aggregator, closed->starts[closed->count]);
    weir_slice_accumulator *list = closed->slices;
    uint32_t entry_count = 0, slice_count = 0, at = 0;
    for (uint32_t i = 0; i < closed->count; i++) {
        for (uint32_t end = closed->starts[i + 1], first = at; at < end; first = at) {
            int64_t last_end_ms = list[first].last_end_ms;
            while (at < end && list[at].last_end_ms == last_end_ms) at++;
            if (last_end_ms <= closed->end_ms) continue;
            char *sum = sum_of(&m, list + first, at - first);
            list[slice_count++] = (weir_slice_accumulator){last_end_ms, sum};
        }
        if (slice_count == closed->starts[entry_count]) continue;
        closed->entries[entry_count++] = closed->entries[i];
        closed->starts[entry_count] = slice_count;
    }
    closed->count = entry_count;
    weir_aggregator_merge(m.aggregator, m.into, m.from, m.count);
}

void weir_closed_window_merge_forward(weir_slice_store *store, const weir_window *window,
                                      weir_closed_window *closed) {
    if (window->kind != WEIR_WINDOW_HOP && window->kind != WEIR_WINDOW_CUMULATE) return;
    int64_t stride_ms = window->step_ms;
    if (window->kind == WEIR_WINDOW_HOP && window->size_ms / stride_ms > 1 << DIGIT_BITS)
        copy_to_later_windows(store, stride_ms, closed);
    compact(store, closed);

    weir_arena *scratch = store->aggregator->scratch;
    weir_address *addresses = WEIR_RAW(scratch, weir_address, closed->count);
    weir_entry **successors = WEIR_RAW(scratch, weir_entry *, closed->count);
    for (uint32_t i = 0; i < closed->count; i++)
        addresses[i] = address_in(closed->end_ms + stride_ms, closed->entries[i]);
    weir_keyed_fetch(store->state, 0, addresses, closed->count, successors);
    for (uint32_t i = 0; i < closed->count; i++)
        weir_slice_store_append(store, successors[i], closed->slices + closed->starts[i],
                                closed->starts[i + 1] - closed->starts[i]);
}
