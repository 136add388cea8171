/* report.h: what an edit keeps, what it rebuilds from how much input, and what it cannot do. */
#ifndef WEIR_EDIT_REPORT_H
#define WEIR_EDIT_REPORT_H

#include "runtime/edit/run_plan.h"

typedef enum {
    WEIR_FATE_KEPT,
    WEIR_FATE_NEW,
    WEIR_FATE_REBUILT,
    WEIR_FATE_DROPPED,
    WEIR_FATE_IMPOSSIBLE,
} weir_fate;

extern const char *const weir_fate_names[], *const weir_output_fate_names[];

typedef struct {
    const char *name;
    weir_fate fate;
} weir_state_report;

typedef struct {
    const char *label; /* Of the sink. */
    weir_output_fate fate;
} weir_output_report;

typedef struct {
    const char *source;
    weir_replay_size size;
} weir_reread_report;

/* Zeroed, it is empty. It points into the plan. */
typedef struct {
    WEIR_VEC(weir_state_report) states;
    WEIR_VEC(weir_output_report) outputs;
    WEIR_VEC(weir_reread_report) reread;
    WEIR_VEC(weir_obstacle) obstacles;
    bool input_is_gone;
    bool unmeasured; /* A server did not answer. */
    weir_arena arena;
} weir_edit_report;

/* Asks the sources what they still have, unless `run` is NULL. It needs only settings, a scheduler
 * and a monitor. Blocks. */
weir_status weir_edit_report_make(const weir_run_plan *plan, weir_run *run,
                                  weir_edit_report *report, weir_error *err);
void weir_edit_report_free(weir_edit_report *report);

/* Appends a line for each state, output and source. Returns whether any is not as it was. */
bool weir_edit_report_describe(const weir_edit_report *report, weir_bytes *lines);
/* Refuses the edit for its first obstacle that the settings do not accept. */
weir_status weir_edit_report_check(const weir_edit_report *report, const weir_run_plan *plan,
                                   weir_error *err);

#endif
