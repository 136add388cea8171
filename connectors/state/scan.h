/* scan.h: gives the rows of a view, by running its operator on a copy of its state (extract.h), one
 * slice at a time. A slice is a range of key groups.
 *   (1) It keeps within its budget of memory as any job does, by spilling.
 *   (2) One extract always gives the same rows in the same order, so a count says where it is. */
#ifndef WEIR_STATE_SCAN_H
#define WEIR_STATE_SCAN_H

#include "connectors/state/extract.h"

typedef struct weir_state_scan weir_state_scan;

typedef struct {
    uint32_t slice;     /* Unless it `samples`, the subtask that saved it. */
    uint64_t row_count; /* Of that slice, that have been given. */
} weir_scan_place;

/* All that it points to must outlive the scan. */
typedef struct {
    weir_shown shown;
    const weir_snapshot *extract;
    int64_t time_ms;       /* Of the checkpoint. What had outlived its TTL by then is left out. */
    const weir_text *key;  /* If not NULL, only rows near this encoded key are given. */
    bool samples;          /* Few rows are wanted, so start with few key groups. */
    weir_scan_place start; /* Zero for the beginning. */

    const weir_settings *settings;
    weir_scheduler *scheduler;
    weir_monitor *monitor;
    const char *folder;
    uint64_t memory_bytes;

    weir_status (*take)(void *context, const weir_batch *rows, weir_error *err);
    void *context;
} weir_scan_plan;

weir_state_scan *weir_state_scan_new(const weir_scan_plan *plan);
void weir_state_scan_free(weir_state_scan *scan); /* Accepts NULL. */

bool weir_state_scan_done(const weir_state_scan *scan);
weir_scan_place weir_state_scan_place(const weir_state_scan *scan);
/* Until it is done: loads a slice if it needs one, which blocks, and otherwise takes a short step.
 */
bool weir_state_scan_needs_slice(const weir_state_scan *scan);
weir_status weir_state_scan_load(weir_state_scan *scan, weir_error *err);
weir_status weir_state_scan_step(weir_state_scan *scan, weir_error *err);

#endif
