/* unique_key_index.h: takes back the old row of a key that an earlier step has forgotten and
 * started afresh.
 *
 * A GROUP BY or a deduplication emits one row for each of its keys. Once its TTL has passed, it
 * emits that key's next row as an insert. A join or a ranking whose own key has stayed busy would
 * then hold both rows. So under each of its keys it also lists its rows by the earlier step's key:
 *
 *   name = the earlier step's key   value = row
 *
 *   (1) That list is in a table with the same TTL as the rows, and is seen whenever they are. */
#ifndef WEIR_UNIQUE_KEY_INDEX_H
#define WEIR_UNIQUE_KEY_INDEX_H

#include "operators/stateful.h"

#define WEIR_UNIQUE_KEY_COLUMNS_MAX 32

typedef struct {
    const weir_type *row_type; /* NULL if that input needs no list. */
    uint32_t keys[WEIR_UNIQUE_KEY_COLUMNS_MAX], key_count;
} weir_unique_key_index;

/* For one of the operator's inputs, which has retractions. */
weir_unique_key_index weir_unique_key_index_of(const weir_stateful *self, uint32_t input);
/* Brings the lists up to date with a batch, leaving out the rows whose root is NULL. Gives deletes
 * of the rows that it replaces unannounced, in env->scratch. Apply those before the batch. */
weir_status weir_unique_key_index_update(weir_stateful *self,
                                         const weir_unique_key_index *unique_index,
                                         const weir_batch *batch, weir_entry *const *roots,
                                         weir_batch *deletes, weir_error *err);

#endif
