/* sliced.h: the two operators that aggregate windows which lie on a grid and fire once. */
#ifndef WEIR_WINDOW_SLICED_H
#define WEIR_WINDOW_SLICED_H

#include "operators/window/window.h"

/* The configuration of both. Columns are those of `input_type`. */
typedef struct {
    weir_window window;
    /* An attached window's start and end are its last two keys. A call with a distinct set is
     * DISTINCT, although the grouping no longer says so. */
    weir_grouping grouping;
    const bool *distinct_sets; /* As in weir_slicing. */
    const weir_type *input_type, *key_type;
    bool partial; /* The keyed operator is fed by the partial one, with the rows of combiner.h. */
} weir_sliced;

extern const weir_operator_class weir_partial_operator, weir_sliced_operator;

#endif
