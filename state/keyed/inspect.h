/* inspect.h: what a reader of another job's checkpoint must know about its parts. */
#ifndef WEIR_KEYED_INSPECT_H
#define WEIR_KEYED_INSPECT_H

#include "state/keyed/keyed.h"

bool weir_part_is_keyed(const weir_part *part);

typedef struct {
    size_t count; /* Those after them are of a new base that is not yet whole. */
    /* For each, whether it is a table of RocksDB's. Those check each block as it is read, so a
     * reader that wants a few blocks need not check the whole. */
    const bool *tables;
} weir_needed_handles;

/* The state handles that a restore of this part would read. */
weir_needed_handles weir_part_needs(const weir_part *part, weir_arena *arena);

#endif
