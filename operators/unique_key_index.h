/* unique_key_index.h: finds the old row of a key that an earlier step has forgotten and then
 * emitted again, so that the old row can be retracted.
 *
 * A GROUP BY or a deduplication emits one row for each of its keys, which makes that key unique in
 * its output. Once its TTL has passed, it emits the key's next row as an insert. A join or a
 * ranking whose own key has stayed in use would then hold both rows. So under each of its own keys,
 * it also indexes its rows by that unique key:
 *
 *   name = the unique key   value = row
 *
 *   (1) The index is in a table with the same TTL as the rows, and its TTL is renewed with
 *       theirs. */
#ifndef WEIR_UNIQUE_KEY_INDEX_H
#define WEIR_UNIQUE_KEY_INDEX_H

#include "operators/stateful.h"

#define WEIR_UNIQUE_KEY_COLUMNS_MAX 32

typedef struct {
    const weir_type *row_type; /* NULL if that input needs no index. */
    uint32_t keys[WEIR_UNIQUE_KEY_COLUMNS_MAX], key_count;
} weir_unique_key_index;

/* For one of the operator's inputs, which has retractions. */
weir_unique_key_index weir_unique_key_index_of(const weir_stateful *self, uint32_t input);
/* Updates the index with a batch, leaving out the rows whose root is NULL. Gives, in env->scratch,
 * a delete for each row that the batch replaces without retracting it. Apply those before the
 * batch. */
weir_status weir_unique_key_index_update(weir_stateful *self,
                                         const weir_unique_key_index *unique_index,
                                         const weir_batch *batch, weir_entry *const *roots,
                                         weir_batch *deletes, weir_error *err);

#endif
