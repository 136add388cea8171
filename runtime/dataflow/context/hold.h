/* hold.h: keeps a run from starting, for a subtask that needs a server's answer before its first
 * row and has no service to be `ready` for it. While a hold lasts, no row is read or fired and no
 * checkpoint starts, but a request to stop is honoured. */
#ifndef WEIR_HOLD_H
#define WEIR_HOLD_H

#include "runtime/dataflow/context/run.h"

/* Only while opening. */
void weir_run_hold(weir_run *run);
/* Once for each hold, from any thread. The tasks see all that was written before it. */
void weir_run_release(weir_run *run);
bool weir_run_is_held(weir_run *run);

#endif
