/* extract.h: a reader's own copy of one node's parts, all from one checkpoint, which then lasts
 * whatever the owner removes. */
#ifndef WEIR_STATE_EXTRACT_H
#define WEIR_STATE_EXTRACT_H

#include "connectors/state/catalog.h"

#define WEIR_EVERY_GROUP UINT32_MAX

/* Zeroed, it is empty. */
typedef struct {
    /* Set it if no checkpoint will name the state handles. A large local file is then held open and
     * read where it lies, so that it need not be copied from one file system to another. */
    bool borrows;
    weir_snapshot snapshot;
    WEIR_VEC(int) held_fds;
} weir_extract;

/* Takes the node's parts, leaving out those that lack `key_group`. Their state handles are files in
 * `folder`, linked where that can be done. If the owner removes a file first, the catalog moves on
 * to a newer checkpoint. Blocks. */
weir_status weir_extract_take(weir_extract *extract, weir_catalog *catalog, const weir_node *node,
                              uint32_t key_group, const char *folder, weir_error *err);
void weir_extract_free(weir_extract *extract); /* Leaves it empty. */

#endif
