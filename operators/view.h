/* view.h: how an operator shows its keyed state as a table, to `weir state` and to other jobs.
 *
 * Whoever adds a node gives it a view of each thing that it keeps. A reader opens the operator, as
 * a restore would, on its own copy of some key groups of a checkpoint. It walks one table of that
 * state, and `show` turns what it finds into rows.
 *   (1) The operator's first member is a weir_stateful.
 *   (2) The copy is thrown away, so `show` may change it, except for the table that is walked. The
 *       operator gets no rows, and takes no snapshot.
 *   (3) One checkpoint always shows the same rows in the same order, however they are batched.
 *   (4) Columns hold what SQL would show: a SUM, and not its accumulator. */
#ifndef WEIR_VIEW_H
#define WEIR_VIEW_H

#include "operators/stateful.h"

/* Up to WEIR_BATCH_ROWS entries of one slot or, in an ordered table, items. A key's items come in
 * order, and may take several calls. */
typedef struct {
    uint32_t count;
    int64_t slot;
    weir_entry **entries; /* For an item, its root. */
    const weir_text *keys, *values;
    const weir_text *names; /* Of items. */
    const int64_t *places;  /* Of items under their key, from 1. */
} weir_held;

struct weir_view {
    const char *part;          /* "left" or "right" where a node has several views; else NULL. */
    const weir_type *row_type; /* The planner gives it the names of the SQL. */
    /* The columns of `row_type` that the node's input is shuffled by, in that order. Encoded, they
     * are the key of the entry that holds the row. */
    const uint32_t *keys;
    uint32_t key_count;

    uint32_t table; /* The one to walk. */
    bool ordered;   /* As that table is. */
    /* Pushes any number of rows, full or not, and need not release the state. If it is NULL nothing
     * is walked: the rows are what `advance` emits when event time and processing time both end,
     * which suits windows that fire once. `row_type` is then the node's own. */
    weir_status (*show)(void *self, const weir_view *view, const weir_held *held, weir_output *out,
                        weir_error *err);

    bool one_row_per_key; /* Its rows are the node's result, which has one for each key. */

    /* The planner sets these two. */
    const char *name;             /* As users know it: `totals.aggregate`. */
    const struct weir_zone *zone; /* Of its instants; NULL for UTC. */
};

/* Copies the view and its keys. NULL `keys` are the first `key_count` columns. */
void weir_view_add(weir_graph *graph, weir_node *node, weir_view view);

/* Makes `key_count` columns, in env->scratch, of the held keys. */
weir_status weir_view_decode_keys(void *self, const weir_view *view, const weir_held *held,
                                  weir_column *columns, weir_error *err);

/* A `show` for values that are encoded rows of `row_type`. */
weir_status weir_view_show_values(void *self, const weir_view *view, const weir_held *held,
                                  weir_output *out, weir_error *err);
/* A `show` for a view that has no columns but its keys, in order: a row for each entry or item. */
weir_status weir_view_show_keys(void *self, const weir_view *view, const weir_held *held,
                                weir_output *out, weir_error *err);

#endif
