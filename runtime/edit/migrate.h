/* migrate.h: gives meanings to the states of a checkpoint in format 1, which knew them by name. */
#ifndef WEIR_MIGRATE_H
#define WEIR_MIGRATE_H

#include "runtime/checkpoint/manifest.h"

/* `graph` is the one that is to be restored from it. A later format is left as it is. */
void weir_manifest_migrate(weir_manifest *checkpoint, const weir_graph *graph);

#endif
