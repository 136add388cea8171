/* session_times.h: what a session of changing rows keeps, so that a retraction can shorten or split
 * it. Beside its pane, it has an accumulator for each time at which it has rows:
 *
 *   a key's times:   name = event time   value = accumulator
 *
 *   (1) A time is listed while it has rows, and until its pane expires.
 *   (2) A pane of format 1 has no such list, and keeps its bounds. So does one that it merges
 *       into. */
#ifndef WEIR_WINDOW_SESSION_TIMES_H
#define WEIR_WINDOW_SESSION_TIMES_H

#include "operators/aggregate/accumulator_layout.h"
#include "operators/window/panes.h"

typedef enum {
    WEIR_SESSION_TIME_HAS_ROWS,
    WEIR_SESSION_TIME_EMPTIED,
    WEIR_SESSION_TIME_UNKNOWN, /* The row is a retraction, and there was nothing to take back. */
} weir_session_time;

/* Adds or retracts one row of the batch. */
weir_session_time weir_session_times_add(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                                         const weir_batch *batch, uint32_t row);
/* The pane's last time at or before `time_ms`, and its first at or after. False if it has none. */
bool weir_session_time_before(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                              int64_t *found_ms);
bool weir_session_time_after(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                             int64_t *found_ms);
/* Makes the pane's accumulator anew, from the times within its bounds. */
void weir_session_times_merge(weir_panes *panes, weir_pane *pane);
void weir_session_times_forget(weir_panes *panes, const weir_pane *pane);
/* A weir_entry_migrator for the times of the key whose panes are in `root`. */
bool weir_session_times_migrate(weir_panes *panes, const weir_layout_migration *migration,
                                const weir_entry *root, weir_bytes *buffer);

#endif
