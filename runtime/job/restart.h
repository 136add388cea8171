/* restart.h: Flink's restart strategies, as a pure function of when faults happened. */
#ifndef WEIR_RESTART_H
#define WEIR_RESTART_H

#include "runtime/dataflow/context/settings.h"

/* Zeroed, there has been no fault. Release it with free(faults_ms.items). */
typedef struct {
    int64_t attempts, last_fault_ms;
    WEIR_VEC(int64_t) faults_ms; /* Those within the failure rate's interval. */
} weir_restarts;

#define WEIR_GIVE_UP (-1)

/* Notes a fault, and returns the pause before the restart, or WEIR_GIVE_UP. */
int64_t weir_restart_delay_ms(const weir_restart_settings *settings, weir_restarts *restarts,
                              int64_t monotonic_ms, uint64_t random_bits);

#endif
