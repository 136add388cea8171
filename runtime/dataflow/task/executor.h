/* executor.h: a few blocking actors that take calls from one queue, for work that waits.
 *   (1) A call that is submitted runs once, unless it is withdrawn or the executor is freed first.
 *   (2) The executor does not touch a call once its `run` has begun. */
#ifndef WEIR_EXECUTOR_H
#define WEIR_EXECUTOR_H

#include "runtime/io/scheduler.h"

typedef struct weir_executor weir_executor;

/* `thread` is the index of the executor's thread that makes the call. */
typedef void (*weir_executor_call)(void *argument, uint32_t thread);

weir_executor *weir_executor_new(weir_scheduler *scheduler, const char *name,
                                 uint32_t thread_count);
/* Waits for the calls that have begun. Accepts NULL. */
void weir_executor_free(weir_executor *executor);

/* These two may be called from any thread. */
void weir_executor_submit(weir_executor *executor, weir_executor_call call, void *argument);
/* True if the call with that argument had not begun, and now never will. Otherwise waits until it
 * has ended. So it never waits for an actor to be given a turn. */
bool weir_executor_withdraw(weir_executor *executor, const void *argument);

#endif
