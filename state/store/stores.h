/* stores.h: the checkpoint stores that Weir has, and the choice among them by URI. */
#ifndef WEIR_STORES_H
#define WEIR_STORES_H

#include "runtime/checkpoint/store.h"

/* A weir_stores' `open`. The context is the job's weir_monitor, for waits, or NULL. */
weir_status weir_store_open(void *monitor, const char *uri, weir_store **store, weir_error *err);

/* The folder is created by the first write. */
weir_store *weir_directory_store(const char *path);

#endif
