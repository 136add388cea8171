/* reopen.h: lets a job go on whose input had ended, and now goes further.
 *
 * The end of the input moved event time to its end, and closed every window that was open.
 *   (1) Event time starts again from the next rows.
 *   (2) An append-only sink keeps the rows that the end forced out, and none of them comes again.
 *   (3) Any other state that the end of time has cleared is rebuilt, and its sink corrected.
 *   (4) Until the edit is complete, the checkpoint notes which sources had ended. Time ends again
 *       in a replay that shows what was written, or that rebuilds the states of (2). */
#ifndef WEIR_REOPEN_H
#define WEIR_REOPEN_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/edit/mapping.h"

/* Whether any source that goes on from a saved one ends elsewhere than that did. */
bool weir_bounds_differ(const weir_mapping *mapping);
/* Changes the checkpoint that the mapping is from, if there is more to read. Returns whether it
 * has.
 */
bool weir_reopen(weir_manifest *checkpoint, const weir_mapping *mapping);

/* Whether all subtasks of a source had ended when they saved these parts. */
bool weir_source_has_ended(const weir_parts *saved);
/* (4) */
bool weir_was_reopened(weir_arena *arena, const weir_manifest *checkpoint,
                       const weir_state_entry *source);
/* (2) By node id: the steps whose rows the end has forced out to append-only sinks, and those
 * before them that serve nothing else. `has_written` marks the nodes of statements with a past. */
bool *weir_flushed_steps(weir_arena *arena, const weir_manifest *checkpoint,
                         const weir_mapping *mapping, const bool *has_written);
/* (1) Returns whether the state's time had ended. */
bool weir_forget_end_of_time(weir_snapshot *snapshot, const char *owner);

#endif
