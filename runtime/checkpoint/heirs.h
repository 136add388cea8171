/* heirs.h: pairs the states in a checkpoint with the nodes of a graph that may have been edited.
 *   (1) A state's heir is the node of its name, as long as nothing else has the same stem.
 *   (2) Namesakes are numbered in order, so their numbers say nothing after an edit. They are told
 *       apart by their sources and shapes. Those still alike are paired in order if there are as
 *       many as before, and otherwise not at all.
 *   (3) A sink goes by its whole name, since it names files and transactions after that. */
#ifndef WEIR_HEIRS_H
#define WEIR_HEIRS_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/graph/graph.h"

/* An entry for each node that has state, in order. They point into the graph. */
weir_states weir_states_of(weir_arena *arena, const weir_graph *graph);

/* The heir of one of `states`, and the reverse. NULL if there is none. */
const weir_node *weir_heir_of(const weir_states *states, const weir_graph *graph,
                              const weir_state_entry *state);
const weir_state_entry *weir_forebear_of(const weir_states *states, const weir_graph *graph,
                                         const weir_node *node);

/* Whether any node has the state's stem. */
bool weir_has_namesake(const weir_graph *graph, const weir_state_entry *state);

#endif
