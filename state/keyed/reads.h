/* reads.h: makes a batch of reads, several at a time if they have to wait for a device. RocksDB
 * waits for each in turn, while a disk can serve dozens at once.
 *   (1) Each read is made exactly once, and all have ended when a call returns. */
#ifndef WEIR_KEYED_READS_H
#define WEIR_KEYED_READS_H

#include "runtime/dataflow/context/run.h"

/* Makes `count` of the reads, from `first` on. It may be called from several threads at once. */
typedef void (*weir_reads)(void *context, size_t first, size_t count);

/* Tries a few, and spreads the rest unless the system had those in memory. */
void weir_reads_run(weir_run *run, weir_reads read, void *context, size_t count);
/* Divides the reads among the run's threads for them, which it gets when it first needs them. */
void weir_reads_spread(weir_run *run, weir_reads read, void *context, size_t first, size_t count);

#endif
