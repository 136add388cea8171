/* allocator.h: tunes the process's allocator, in a build that has chosen one. */
#ifndef WEIR_CLI_ALLOCATOR_H
#define WEIR_CLI_ALLOCATOR_H

#include <stdint.h>

#ifdef WEIR_MIMALLOC
/* Call it before the job's threads start. */
void cli_allocator_fit(int64_t budget_bytes);
#else
static inline void cli_allocator_fit(int64_t budget_bytes) { (void)budget_bytes; }
#endif

#endif
