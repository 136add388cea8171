/* reads.c: shares reads between the caller and the run's threads for them.
 *   (1) The caller makes the reads that no thread has begun, so it waits only for the device. */
#include "state/keyed/reads.h"

#include <sys/resource.h>

#include "runtime/dataflow/task/executor.h"

#define SHARES_MAX 8
#define SHARE_COUNT_MIN ((size_t)16)
#define COLD_SECTORS 32 /* Four pages, for one share of reads. */

typedef struct {
    weir_reads read;
    void *context;
    size_t first, count;
} share;

static void read_share(void *self, uint32_t thread) {
    (void)thread;
    share *own = self;
    own->read(own->context, own->first, own->count);
}

static void *create_readers(weir_run *run) {
    return weir_executor_new(run->scheduler, "weir-read", 2 * SHARES_MAX);
}

static void destroy_readers(void *readers) { weir_executor_free(readers); }

static const weir_shared_class readers_class = {create_readers, destroy_readers};

void weir_reads_spread(weir_run *run, weir_reads read, void *context, size_t first, size_t count) {
    weir_executor *readers = weir_run_shared(run, &readers_class);
    share shares[SHARES_MAX];
    size_t share_count = WEIR_MIN(WEIR_MAX(count / SHARE_COUNT_MIN, 1), SHARES_MAX);
    for (size_t i = 0; i < share_count; i++) {
        size_t start = count * i / share_count, end = count * (i + 1) / share_count;
        shares[i] = (share){read, context, first + start, end - start};
        if (i > 0) weir_executor_submit(readers, read_share, &shares[i]);
    }
    read_share(&shares[0], 0);
    for (size_t i = share_count; --i > 0;)
        if (weir_executor_withdraw(readers, &shares[i])) read_share(&shares[i], 0); /* (1) */
}

static long sectors_read(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_inblock : 0;
}

void weir_reads_run(weir_run *run, weir_reads read, void *context, size_t count) {
    if (count < 3 * SHARE_COUNT_MIN) {
        read(context, 0, count);
        return;
    }
    long sectors = sectors_read();
    read(context, 0, SHARE_COUNT_MIN);
    if (sectors_read() - sectors >= COLD_SECTORS)
        weir_reads_spread(run, read, context, SHARE_COUNT_MIN, count - SHARE_COUNT_MIN);
    else
        read(context, SHARE_COUNT_MIN, count - SHARE_COUNT_MIN);
}
