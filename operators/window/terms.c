/* terms.c: finds and stores terms: where they lie if accumulators have a fixed width, and otherwise
 * by opening each entry once for a batch. */
#include "operators/window/terms.h"

#define END_BYTES sizeof(int64_t)

void weir_terms_free(weir_terms *terms) { weir_bytes_free(&terms->buffer); }

void weir_terms_read(weir_terms *terms, const weir_entry *entry, weir_term_list *list) {
    weir_aggregator *aggregator = terms->aggregator;
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    while (weir_reader_left(&reader) > 0) {
        weir_term term = {.last_end_ms = weir_reader_i64(&reader)};
        if (aggregator->in_place && weir_reader_left(&reader) >= aggregator->bytes)
            term.accumulator = (char *)weir_reader_take(&reader, aggregator->bytes).data;
        else
            term.accumulator = weir_aggregator_open(aggregator, &reader);
        WEIR_ARENA_PUSH(aggregator->scratch, *list, term);
    }
    terms->unreadable |= reader.failed;
}

static weir_text stored(weir_terms *terms, const weir_term *list, size_t count) {
    terms->buffer.size = 0;
    for (size_t i = 0; i < count; i++) {
        weir_bytes_put_i64(&terms->buffer, list[i].last_end_ms);
        weir_aggregator_store(terms->aggregator, list[i].accumulator, &terms->buffer);
    }
    return weir_bytes_text(&terms->buffer);
}

void weir_terms_append(weir_terms *terms, weir_entry *entry, const weir_term *more, size_t count) {
    weir_text added = stored(terms, more, count);
    size_t at = entry->size;
    memcpy(weir_keyed_write(terms->state, entry, at + added.size) + at, added.data, added.size);
}

static void locate_in_place(weir_terms *terms, weir_entry **entries, const int64_t *last_ends_ms,
                            uint32_t count, char **accumulators) {
    size_t term_bytes = END_BYTES + terms->aggregator->bytes;
    size_t *offsets = WEIR_RAW(terms->aggregator->scratch, size_t, count);
    for (uint32_t i = 0; i < count; i++) {
        weir_entry *entry = entries[i];
        size_t at = 0;
        while (at + term_bytes <= entry->size &&
               memcmp(entry->value + at, &last_ends_ms[i], END_BYTES) != 0)
            at += term_bytes;
        char *value = weir_keyed_write(terms->state, entry, WEIR_MAX(entry->size, at + term_bytes));
        memcpy(value + at, &last_ends_ms[i], END_BYTES);
        offsets[i] = at + END_BYTES;
    }
    /* Only now have the values stopped moving. */
    for (uint32_t i = 0; i < count; i++) accumulators[i] = entries[i]->value + offsets[i];
}

static void locate_in_copies(weir_terms *terms, weir_entry **entries, const int64_t *last_ends_ms,
                             uint32_t count, char **accumulators) {
    weir_arena *scratch = terms->aggregator->scratch;
    terms->opened = weir_entries_touched(scratch, entries, count);
    terms->opened_terms = WEIR_NEW(scratch, weir_term_list, terms->opened.count);
    for (uint32_t i = 0; i < terms->opened.count; i++)
        weir_terms_read(terms, terms->opened.entries[i], &terms->opened_terms[i]);
    for (uint32_t i = 0; i < count; i++) {
        weir_term_list *list = &terms->opened_terms[terms->opened.of_row[i]];
        size_t at = 0;
        while (at < list->count && list->items[at].last_end_ms != last_ends_ms[i]) at++;
        if (at == list->count)
            WEIR_ARENA_PUSH(scratch, *list,
                            (weir_term){last_ends_ms[i], weir_aggregator_empty(terms->aggregator)});
        accumulators[i] = list->items[at].accumulator;
    }
}

char **weir_terms_locate(weir_terms *terms, const weir_address *addresses,
                         const int64_t *last_ends_ms, uint32_t count) {
    weir_entry **entries = WEIR_RAW(terms->aggregator->scratch, weir_entry *, count);
    char **accumulators = WEIR_RAW(terms->aggregator->scratch, char *, count);
    weir_keyed_fetch(terms->state, 0, addresses, count, entries);
    if (terms->aggregator->in_place)
        locate_in_place(terms, entries, last_ends_ms, count, accumulators);
    else
        locate_in_copies(terms, entries, last_ends_ms, count, accumulators);
    return accumulators;
}

void weir_terms_commit(weir_terms *terms) {
    for (uint32_t i = 0; i < terms->opened.count; i++) {
        const weir_term_list *list = &terms->opened_terms[i];
        weir_keyed_set(terms->state, terms->opened.entries[i],
                       stored(terms, list->items, list->count));
    }
    terms->opened.count = 0;
}

bool weir_terms_refit(weir_stateful *owner, const weir_refit *refit, weir_entry *entry,
                      weir_bytes *buffer) {
    weir_reader reader = weir_reader_of(weir_entry_value(entry));
    while (weir_reader_left(&reader) > 0 && !reader.failed) {
        weir_bytes_put_i64(buffer, weir_reader_i64(&reader));
        weir_refit_accumulator(refit, &reader, buffer);
    }
    weir_keyed_set(owner->state, entry, weir_bytes_text(buffer));
    return !reader.failed;
}
