/* view_walk.h: goes through the state behind a view, and has the view show it.
 *   (1) One state always gives the same rows in the same order, so a count says how far it is. */
#ifndef WEIR_VIEW_WALK_H
#define WEIR_VIEW_WALK_H

#include "operators/view.h"

/* Set the first five, and zero the rest. */
typedef struct {
    const weir_view *view;           /* It has a `show`. */
    uint64_t first_hash, last_hash;  /* Of the keys to show. */
    int64_t first_place, last_place; /* Of the items to show, as in weir_traits. */

    weir_scan scan;
    bool started;
    bool in_slot;  /* Otherwise the next slot is yet to be found, from `scan.slot` up. */
    bool in_items; /* It stands at this key, whose next item has this name and place. */
    weir_bytes next_key, next_name;
    int64_t next_place;
} weir_view_walk;

/* Shows up to a batch of the opened operator's state. WEIR_AGAIN while there is more. */
weir_status weir_view_walk_step(weir_view_walk *walk, void *opened, weir_output *out,
                                weir_error *err);
void weir_view_walk_free(weir_view_walk *walk); /* Leaves it zeroed. */

#endif
