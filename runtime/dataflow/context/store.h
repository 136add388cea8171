/* store.h: a checkpoint store is one folder of a file system.
 *   (1) A file in it is written once, whole, and never changed. */
#ifndef WEIR_STORE_H
#define WEIR_STORE_H

#include "runtime/io/file_system.h"

/* How a job reaches stores by URI. Opening one writes nothing. */
typedef struct {
    weir_status (*open)(void *context, const char *uri, weir_fs **store, weir_error *err);
    void *context;
} weir_stores;

#endif
