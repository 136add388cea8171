/* carry.h: turns the terms of a window that has closed into its totals, and into the terms of the
 * windows that follow it. */
#ifndef WEIR_WINDOW_CARRY_H
#define WEIR_WINDOW_CARRY_H

#include "operators/window/grid.h"
#include "operators/window/terms.h"

/* Some entries of one window. Entry i has the terms from starts[i] up to starts[i + 1], in order of
 * their last ends. All of it is in the scratch arena. */
typedef struct {
    int64_t end_ms;
    weir_entry **entries;
    uint32_t count;
    weir_term *terms;
    uint32_t *starts;
} weir_closed;

weir_closed weir_closed_read(weir_terms *terms, int64_t end_ms, weir_entry **entries,
                             uint32_t count);
/* An accumulator for each entry, only to be read. */
char **weir_closed_totals(weir_terms *terms, const weir_closed *closed);
/* Hands on every term that counts in later windows. `closed` is of no use afterwards. */
void weir_closed_carry(weir_terms *terms, const weir_window *window, weir_closed *closed);

#endif
