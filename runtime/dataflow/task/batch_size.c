/* batch_size.c: halves a batch that is slow, and doubles one that is quick. */
#include "runtime/dataflow/task/batch_size.h"

#include "runtime/io/scheduler.h"
#include "runtime/types/batch.h"

#define CALL_NS (4 * WEIR_NS_PER_MS)

void weir_batch_size_adapt(weir_batch_size *size, uint32_t row_count, int64_t took_ns) {
    bool halving_was_vain = size->unhalved_ns > 0 && 4 * took_ns > 3 * size->unhalved_ns;
    size->fixed_ns = halving_was_vain ? WEIR_MIN(took_ns, size->unhalved_ns) /* (1) */
                                      : WEIR_MIN(took_ns, size->fixed_ns - size->fixed_ns / 16);
    size->unhalved_ns = 0;
    int64_t limit_ns = WEIR_MAX(CALL_NS, 4 * size->fixed_ns);
    if (took_ns > limit_ns && size->rows == 1) {
        size->rows = 2; /* Only a second size tells a row's cost from a batch's. */
    } else if (took_ns > limit_ns) {
        size->rows = WEIR_MAX(WEIR_MIN(size->rows, row_count) / 2, 1);
        size->unhalved_ns = took_ns;
    } else if (took_ns < limit_ns / 2 && row_count >= size->rows) {
        size->rows = WEIR_MIN(2 * size->rows, WEIR_BATCH_ROWS);
    }
}
