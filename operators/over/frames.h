/* frames.h: works out the calls of an OVER clause for every row of one sorted partition. */
#ifndef WEIR_OVER_FRAMES_H
#define WEIR_OVER_FRAMES_H

#include "operators/aggregate/function.h"
#include "operators/over/sorted.h"

typedef struct weir_frames weir_frames;

/* The plan must outlive it. */
weir_frames *weir_frames_new(const weir_sorted_over_plan *plan, const weir_type *input_type);
void weir_frames_free(weir_frames *frames); /* Accepts NULL. */

/* Makes a column in `arena` for each call. `rows` may be more than a batch's worth. */
weir_status weir_frames_compute(weir_frames *frames, weir_arena *arena, const weir_batch *rows,
                                weir_column *results, weir_overflows *overflows, weir_error *err);

#endif
