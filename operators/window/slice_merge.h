/* slice_merge.h: when a window closes, merges its slice accumulators into its results, and then
 * into the next window. */
#ifndef WEIR_WINDOW_SLICE_MERGE_H
#define WEIR_WINDOW_SLICE_MERGE_H

#include "operators/window/grid.h"
#include "operators/window/slice_accumulators.h"

/* Some entries of one window. Entry i has the slice accumulators from starts[i] up to starts[i +
 * 1], in order of their last ends. All of it is in the scratch arena. */
typedef struct {
    int64_t end_ms;
    weir_entry **entries;
    uint32_t count;
    weir_slice_accumulator *slices;
    uint32_t *starts;
} weir_closed_window;

weir_closed_window weir_closed_window_read(weir_slice_store *store, int64_t end_ms,
                                           weir_entry **entries, uint32_t count);
/* An accumulator for each entry, only to be read. */
char **weir_closed_window_totals(weir_slice_store *store, const weir_closed_window *closed);
/* Merges into later windows every slice accumulator that counts in them. `closed` is of no use
 * afterwards. */
void weir_closed_window_merge_forward(weir_slice_store *store, const weir_window *window,
                                      weir_closed_window *closed);

#endif
