/* slice_accumulators.h: the value of one key's entry in one window: the slice accumulators that add
 * up to its result.
 *
 * A slice accumulator is an accumulator, and the end of the last window in which it counts.
 *   (1) A stored value is its slice accumulators one after another, in no order. Two may have one
 * last end. */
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

/* For each address in the first table, the open accumulator of its slice accumulator with that last
 * end, which is made if need be. They may be changed until weir_slice_store_commit(), which must
 * come next. */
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
