/* slice_accumulators.h: stores what one key has in one window: the slice accumulators that merge
 * into its result.
 *
 * A slice is a stretch of time whose rows all fall in the same windows (grid.h). A slice
 * accumulator holds the aggregates of one or more slices, and its last end: the end of the last
 * window that they count in.
 *   (1) An entry's value is its slice accumulators, in no order. Two may have the same last end. */
#ifndef WEIR_WINDOW_SLICE_ACCUMULATORS_H
#define WEIR_WINDOW_SLICE_ACCUMULATORS_H

#include "operators/aggregate/accumulator_layout.h"
#include "operators/entries.h"

typedef struct {
    int64_t last_end_ms;
    char *accumulator;
} weir_slice_accumulator;

typedef WEIR_VEC(weir_slice_accumulator) weir_slice_list;

/* Set the first two, and zero the rest. */
typedef struct {
    weir_keyed *state;
    weir_aggregator *aggregator;

    weir_bytes buffer;
    weir_touched opened;
    weir_slice_list *opened_slices;
    bool unreadable;
} weir_slice_store;

void weir_slice_store_free(weir_slice_store *store);

/* For each address in the first table, gives the open accumulator that has that last end, and makes
 * it if need be. They may be changed until weir_slice_store_commit(), which must come next. */
char **weir_slice_store_locate(weir_slice_store *store, const weir_address *addresses,
                               const int64_t *last_ends_ms, uint32_t count);
void weir_slice_store_commit(weir_slice_store *store);

/* Appends the entry's slice accumulators to a list in the scratch arena. They are only to be read.
 */
void weir_slice_store_read(weir_slice_store *store, const weir_entry *entry, weir_slice_list *list);
/* Adds slice accumulators that come from another entry. */
void weir_slice_store_append(weir_slice_store *store, weir_entry *entry,
                             const weir_slice_accumulator *more, size_t count);

/* A weir_entry_migrator. */
bool weir_slice_store_migrate(weir_stateful *owner, const weir_layout_migration *migration,
                              weir_entry *entry, weir_bytes *buffer);

#endif
