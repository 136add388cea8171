/* plan.h: what the functions that add windows to a graph have in common. */
#ifndef WEIR_WINDOW_PLAN_H
#define WEIR_WINDOW_PLAN_H

#include "operators/aggregate/grouping.h"
#include "operators/window/window.h"

/* weir_window_check(), and that the input has the columns that the window reads. */
weir_status weir_window_check_input(const weir_window *window, const weir_type *input_type,
                                    weir_error *err);
/* "HOP of 10 s every 2 s". It says all that saved state depends on. */
const char *weir_window_words(weir_arena *arena, const weir_window *window);

/* Appends window_start, window_end and window_time. */
void weir_window_fields(weir_arena *arena, const weir_window *window, weir_fields *fields);
/* An aggregate's: the keys, the calls, and those three. */
const weir_type *weir_window_row_type(weir_arena *arena, const weir_window *window,
                                      const weir_grouping *grouping, const weir_type *input_type);
/* `keys`, then an attached window's start and end. Adds those two to `key_count`. */
const uint32_t *weir_window_keys(weir_arena *arena, const weir_window *window, const uint32_t *keys,
                                 uint32_t *key_count);

/* For the steps that take only attached windows in event time. `what` is the step. */
weir_status weir_window_check_attached(const weir_window *window, const weir_type *input_type,
                                       const char *what, weir_error *err);

/* Describes the node, names its state, and gives it a port for late rows if that is wanted. */
weir_window_nodes weir_window_finish(weir_graph *graph, weir_node *node, const weir_window *window,
                                     const char *state_name, const char *detail, const char *shape,
                                     bool late_port);

#endif
