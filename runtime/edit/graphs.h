/* graphs.h: the graphs of the two runs that carry an edit out. Their nodes are copies, which point
 * into the graphs that they are taken from. Their sources stop at a limit, and never end time. */
#ifndef WEIR_EDIT_GRAPHS_H
#define WEIR_EDIT_GRAPHS_H

#include "runtime/edit/edit.h"

/* With what all the owners of its rebuild's parts start. It changes with anything that would make
 * them unfit to go on from, but not with the positions that the rebuild is to reach. */
const char *weir_rebuild_prefix(const weir_edit *edit);
/* The owner of the parts that a pass saves for one of its nodes. */
const char *weir_rebuild_owner(const weir_edit *edit, const char *prefix, const weir_pass *pass,
                               const weir_node *node);

/* Computes the edit's states, and collects its corrections under `prefix` followed by their own
 * owners. Saved states are scanned only if it is `final`, since until then they change. */
weir_graph *weir_rebuild_graph(const weir_edit *edit, const char *prefix, bool final);

/* With what the owners of one stage's corrections start. */
const char *weir_corrections_prefix(weir_arena *arena, uint32_t stage);
/* Sends that stage's corrections in the snapshot to the sinks of `graph`. NULL if it lacks one. */
weir_graph *weir_corrections_graph(const weir_graph *graph, const weir_snapshot *snapshot,
                                   uint32_t stage);

#endif
