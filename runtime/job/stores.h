/* stores.h: opens checkpoint stores on the real file systems. */
#ifndef WEIR_STORES_H
#define WEIR_STORES_H

#include "runtime/dataflow/context/store.h"

/* A weir_stores' `open`. The context is the job's weir_monitor, which shows waits, or NULL. */
weir_status weir_store_open(void *monitor, const char *uri, weir_fs **store, weir_error *err);

#endif
