/* memory.h: one budget for an engine, divided evenly among its jobs, then by use, and then evenly
 * among each use's members.
 *   (1) The shares leave a margin for code, stacks and batches.
 *   (2) Members join when they open, so an allowance may shrink until all have. */
#ifndef WEIR_MEMORY_H
#define WEIR_MEMORY_H

#include <stdatomic.h>

#include "runtime/base/error.h"
#include "runtime/status/memory_use.h"

/* An engine's budget. */
typedef struct {
    uint64_t budget_bytes;
    atomic_uint job_count;
    /* RocksDB's block cache, for all of its jobs. The first that needs one sets these. */
    void *_Atomic disk_cache;
    void (*free_disk_cache)(void *disk_cache);
} weir_memory_pool;

/* One run's part of it. */
typedef struct {
    uint64_t budget_bytes;  /* The most, however large its part of the pool is. */
    weir_memory_pool *pool; /* NULL for a run that shares with no other. */
    atomic_uint members[WEIR_MEMORY_USES];
    _Atomic int64_t used_bytes[WEIR_MEMORY_USES];
    atomic_bool measured[WEIR_MEMORY_USES]; /* Somebody has said what it uses. */
} weir_memory;

void weir_memory_join(weir_memory *memory, weir_memory_use use);
uint64_t weir_memory_share(const weir_memory *memory, weir_memory_use use);
/* One member's part of the share. Cheap enough to ask for each batch. */
uint64_t weir_memory_allowance(weir_memory *memory, weir_memory_use use);

/* Says how much one member uses now, for people to see. `*told_bytes` is the member's own, starts
 * at 0, and remembers what it said last. Cheap enough for each batch. */
void weir_memory_tell(weir_memory *memory, weir_memory_use use, int64_t *told_bytes,
                      int64_t used_bytes);

/* The machine's, or the container's where that is less. */
uint64_t weir_machine_memory_bytes(void);
uint32_t weir_machine_cores(void);

#endif
