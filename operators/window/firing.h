/* firing.h: takes closed windows out of keyed state, in order of their ends, a batch at a time.
 *
 * It serves every operator whose first table has a slot for each window end.
 *   (1) Rows go only to slots beyond the frontier, and only slots within it are fired. So rows may
 *       arrive between any two batches.
 *   (2) A snapshot records in each key group how far its slot has been fired, so a restore at any
 *       parallelism fires the rest and no more.
 *   (3) The output's watermark stays behind every window that is still to be fired. */
#ifndef WEIR_WINDOW_FIRING_H
#define WEIR_WINDOW_FIRING_H

#include "operators/window/grid.h"
#include "state/keyed/keyed.h"

/* The head of the operator's own struct, so that the callbacks below can serve as its own. */
typedef struct weir_firing weir_firing;

/* Emits entries of the slot `end_ms`, which need not be removed. With WEIR_AGAIN it is given those
 * that still exist once more, so it must have removed what it has emitted. */
typedef weir_status (*weir_fire)(weir_firing *firing, int64_t end_ms, weir_entry **entries,
                                 uint32_t count, weir_output *out, weir_error *err);

struct weir_firing {
    weir_env *env;
    const weir_window *window;
    weir_keyed *state;
    weir_fire fire;

    /* The rest is private. */
    uint32_t table_count;
    int64_t clock_frontier_ms;
    weir_scan scan;
    bool scanning;
    int64_t resumed_end_ms; /* No later slot was part fired when the state was saved. */
};

/* Slots of the other tables are dropped when the frontier passes them. */
weir_status weir_firing_open(weir_firing *firing, weir_env *env, const weir_window *window,
                             const weir_keyed_layout *layout, weir_fire fire, weir_error *err);
void weir_firing_close(weir_firing *firing);

/* Rows may join the windows that end after this. */
int64_t weir_firing_frontier_ms(weir_firing *firing);
/* Ends `process`: lets go of the entries, and asks to be woken if windows go by the clock. */
weir_status weir_firing_release(weir_firing *firing, weir_error *err);

weir_status weir_firing_advance(void *firing, weir_output *out, weir_error *err);
weir_status weir_firing_snapshot(void *firing, weir_snapshot *into, weir_error *err);
bool weir_firing_full(void *firing);
bool weir_firing_wants_checkpoint(void *firing);

#define WEIR_FIRING_CALLBACKS                                                                      \
    .advance = weir_firing_advance, .snapshot = weir_firing_snapshot, .full = weir_firing_full,    \
    .wants_checkpoint = weir_firing_wants_checkpoint

#endif
