/* terms.h: the value of one key's entry in one window: the terms that add up to its result.
 *
 * A term is an accumulator, and the end of the last window in which it counts.
 *   (1) A stored value is its terms one after another, in no order. Two may have one last end. */
#ifndef WEIR_WINDOW_TERMS_H
#define WEIR_WINDOW_TERMS_H

#include "operators/aggregate/roster.h"
#include "operators/entries.h"

typedef struct {
    int64_t last_end_ms;
    char *accumulator;
} weir_term;

typedef WEIR_VEC(weir_term) weir_term_list;

/* Set the first two, and zero the rest. */
typedef struct {
    weir_keyed *state;
    weir_aggregator *aggregator;

    weir_bytes buffer;
    weir_touched opened;
    weir_term_list *opened_terms;
    bool unreadable;
} weir_terms;

void weir_terms_free(weir_terms *terms);

/* For each address in the first table, the open accumulator of its term with that last end, which
 * is made if need be. They may be changed until weir_terms_commit(), which must come next. */
char **weir_terms_locate(weir_terms *terms, const weir_address *addresses,
                         const int64_t *last_ends_ms, uint32_t count);
void weir_terms_commit(weir_terms *terms);

/* Appends the entry's terms to a list in the scratch arena. They are only to be read. */
void weir_terms_read(weir_terms *terms, const weir_entry *entry, weir_term_list *list);
/* Adds terms that come from another entry. */
void weir_terms_append(weir_terms *terms, weir_entry *entry, const weir_term *more, size_t count);

/* A weir_refitter. */
bool weir_terms_refit(weir_stateful *owner, const weir_refit *refit, weir_entry *entry,
                      weir_bytes *buffer);

#endif
