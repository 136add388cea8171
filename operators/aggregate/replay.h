/* replay.h: a kernel that keeps a call's rows, and plays those that still count to the function's
 * own kernel when a result is wanted. It gives any function DISTINCT, merging and retraction, at a
 * cost that grows with the group. */
#ifndef WEIR_AGGREGATE_REPLAY_H
#define WEIR_AGGREGATE_REPLAY_H

#include "operators/aggregate/function.h"

/* It serves fold->replayed. */
extern const weir_kernel weir_replay_kernel;

#endif
