/* stores.h: the checkpoint stores that Weir has, and the choice among them by URI. */
#ifndef WEIR_STORES_H
#define WEIR_STORES_H

#include "runtime/checkpoint/store.h"
#include "runtime/job/monitor.h"

/* A weir_stores' `open`. The context is the job's weir_monitor, for waits, or NULL. */
weir_status weir_store_open(void *monitor, const char *uri, weir_store **store, weir_error *err);

/* The folder is created by the first write. */
weir_store *weir_directory_store(const char *path);

/* `location` is "bucket/folder". The rest comes from AWS's usual variables and files. */
weir_status weir_s3_store(const char *location, weir_monitor *monitor, weir_store **store,
                          weir_error *err);

#endif
