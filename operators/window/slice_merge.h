/* slice_merge.h: turns the slice accumulators of a window that has closed into its totals, and into
 * the slice accumulators of the windows that follow it. */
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
/* Hands on every slice accumulator that counts in later windows. `closed` is of no use afterwards.
 */
void weir_closed_window_merge_forward(weir_slice_store *store, const weir_window *window,
                                      weir_closed_window *closed);

#endif
