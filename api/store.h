/* store.h: sorted items that live in memory and are saved whole: broadcast state, and the state of
 * a source's split. Zeroed, a store is empty. */
#ifndef WEIR_API_STORE_H
#define WEIR_API_STORE_H

#include "runtime/dataflow/context/snapshot.h"

typedef struct {
    weir_text name, value; /* In one allocation. */
} api_item;

typedef struct {
    WEIR_VEC(api_item) items;
    weir_state_handle *saved; /* NULL if it has changed since. */
} api_store;

void api_store_free(api_store *store);

/* The index of the first item whose name is `name` or above. */
size_t api_store_seek(const api_store *store, weir_text name);
void api_store_put(api_store *store, weir_text name, weir_text value);
void api_store_remove(api_store *store, weir_text name);

/* Adds a part of that name, with `data` as its own bytes. */
void api_store_save(api_store *store, weir_snapshot *into, const char *name, weir_text data);
weir_status api_store_restore(api_store *store, const weir_part *part, weir_error *err);

#endif
