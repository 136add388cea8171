/* carry.c: keeps the terms of a hopping window few, however many windows overlap.
 *
 * Number the windows. A term that must count up to window 0x5a7 is carried from window to window
 * only up to 0x500, and so merges with all the others that expire in the 0x500s. Copies of it wait
 * in window 0x500, to count up to 0x5a0, and in window 0x5a0, to count for the rest. That is a
 * hierarchical timing wheel.
 *   (1) An entry carries at most 15 terms for each digit of the overlap.
 *   (2) Nothing is ever subtracted, so this serves MIN as well as SUM, and sums of doubles do not
 *       drift.
 *   (3) A term with a later last end holds later slices, so merging in that order keeps theirs. */
#include "operators/window/carry.h"

#include "runtime/types/number.h"

#define DIGIT_BITS 4

static void sort_terms(weir_term *terms, size_t count) {
    for (size_t i = 1; i < count; i++) {
        weir_term term = terms[i];
        size_t at = i;
        for (; at > 0 && terms[at - 1].last_end_ms > term.last_end_ms; at--)
            terms[at] = terms[at - 1];
        terms[at] = term;
    }
}

weir_closed weir_closed_read(weir_terms *terms, int64_t end_ms, weir_entry **entries,
                             uint32_t count) {
    weir_arena *scratch = terms->aggregator->scratch;
    weir_term_list list = {WEIR_RAW(scratch, weir_term, count), 0, count};
    uint32_t *starts = WEIR_NEW(scratch, uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        weir_terms_read(terms, entries[i], &list);
        starts[i + 1] = (uint32_t)list.count;
        sort_terms(list.items + starts[i], list.count - starts[i]);
    }
    return (weir_closed){end_ms, entries, count, list.items, starts};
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
static char *sum_of(merges *m, const weir_term *terms, size_t count) {
    if (count == 1) return terms->accumulator;
    char *sum = weir_aggregator_empty(m->aggregator);
    for (size_t i = 0; i < count; i++) {
        m->into[m->count] = sum;
        m->from[m->count++] = terms[i].accumulator;
    }
    return sum;
}

char **weir_closed_totals(weir_terms *terms, const weir_closed *closed) {
    const uint32_t *starts = closed->starts;
    merges m = merges_new(terms->aggregator, starts[closed->count]);
    char **totals = WEIR_RAW(terms->aggregator->scratch, char *, closed->count);
    for (uint32_t i = 0; i < closed->count; i++)
        totals[i] = sum_of(&m, closed->terms + starts[i], starts[i + 1] - starts[i]);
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

/* Shortens each term to a round expiry, and leaves copies in later windows to do the rest. */
static void post_ahead(weir_terms *terms, int64_t stride_ms, weir_closed *closed) {
    weir_arena *scratch = terms->aggregator->scratch;
    WEIR_VEC(weir_address) addresses = {0};
    WEIR_VEC(int64_t) last_ends_ms = {0};
    WEIR_VEC(char *) copied = {0};
    int64_t phase_ms = weir_floor_mod(closed->end_ms, stride_ms);
    int64_t next = (closed->end_ms - phase_ms) / stride_ms + 1;
    for (uint32_t i = 0; i < closed->count; i++) {
        for (uint32_t at = closed->starts[i]; at < closed->starts[i + 1]; at++) {
            weir_term *term = &closed->terms[at];
            if (term->last_end_ms <= closed->end_ms) continue;
            int64_t expiry = (term->last_end_ms - phase_ms) / stride_ms + 1;
            int64_t from = rounded_expiry(next, expiry);
            term->last_end_ms = (from - 1) * stride_ms + phase_ms;
            while (from < expiry) {
                WEIR_ARENA_PUSH(scratch, addresses,
                                address_in(from * stride_ms + phase_ms, closed->entries[i]));
                from = rounded_expiry(from, expiry);
                WEIR_ARENA_PUSH(scratch, last_ends_ms, (from - 1) * stride_ms + phase_ms);
                WEIR_ARENA_PUSH(scratch, copied, term->accumulator);
            }
        }
    }
    char **into =
        weir_terms_locate(terms, addresses.items, last_ends_ms.items, (uint32_t)copied.count);
    weir_aggregator_merge(terms->aggregator, into, copied.items, copied.count);
    weir_terms_commit(terms);
}

/* Drops the terms that have expired, merges those that will expire together, and drops the entries
 * that are left with none. */
static void compact(weir_terms *terms, weir_closed *closed) {
    merges m = merges_new(terms->aggregator, closed->starts[closed->count]);
    weir_term *list = closed->terms;
    uint32_t entry_count = 0, term_count = 0, at = 0;
    for (uint32_t i = 0; i < closed->count; i++) {
        for (uint32_t end = closed->starts[i + 1], first = at; at < end; first = at) {
            int64_t last_end_ms = list[first].last_end_ms;
            while (at < end && list[at].last_end_ms == last_end_ms) at++;
            if (last_end_ms <= closed->end_ms) continue;
            char *sum = sum_of(&m, list + first, at - first);
            list[term_count++] = (weir_term){last_end_ms, sum};
        }
        if (term_count == closed->starts[entry_count]) continue;
        closed->entries[entry_count++] = closed->entries[i];
        closed->starts[entry_count] = term_count;
    }
    closed->count = entry_count;
    weir_aggregator_merge(m.aggregator, m.into, m.from, m.count);
}

void weir_closed_carry(weir_terms *terms, const weir_window *window, weir_closed *closed) {
    if (window->kind != WEIR_WINDOW_HOP && window->kind != WEIR_WINDOW_CUMULATE) return;
    int64_t stride_ms = window->step_ms;
    if (window->kind == WEIR_WINDOW_HOP && window->size_ms / stride_ms > 1 << DIGIT_BITS)
        post_ahead(terms, stride_ms, closed);
    compact(terms, closed);

    weir_arena *scratch = terms->aggregator->scratch;
    weir_address *addresses = WEIR_RAW(scratch, weir_address, closed->count);
    weir_entry **successors = WEIR_RAW(scratch, weir_entry *, closed->count);
    for (uint32_t i = 0; i < closed->count; i++)
        addresses[i] = address_in(closed->end_ms + stride_ms, closed->entries[i]);
    weir_keyed_fetch(terms->state, 0, addresses, closed->count, successors);
    for (uint32_t i = 0; i < closed->count; i++)
        weir_terms_append(terms, successors[i], closed->terms + closed->starts[i],
                          closed->starts[i + 1] - closed->starts[i]);
}
