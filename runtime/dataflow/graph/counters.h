/* counters.h: what one subtask of an operator tells people about itself.
 *   (1) The subtask writes them, a batch at a time, and anybody reads them without a lock.
 *   (2) No result depends on them. */
#ifndef WEIR_COUNTERS_H
#define WEIR_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

typedef _Atomic int64_t weir_counter;

static inline int64_t weir_counter_get(const weir_counter *counter) {
    return atomic_load_explicit(counter, memory_order_relaxed);
}
static inline void weir_counter_set(weir_counter *counter, int64_t value) {
    atomic_store_explicit(counter, value, memory_order_relaxed);
}
static inline void weir_counter_add(weir_counter *counter, int64_t more) {
    weir_counter_set(counter, weir_counter_get(counter) + more);
}

enum { WEIR_FAULTS_MAX = 8, WEIR_REASON_BYTES = 160 };

/* Its words are constant once fault_count covers it. */
typedef struct {
    weir_counter rows;
    char reason[WEIR_REASON_BYTES], example[2 * WEIR_REASON_BYTES];
} weir_fault_counter;

typedef struct {
    weir_counter rows_in, rows_out, watermark_ms; /* The task keeps these three. */
    weir_counter rows_late;                       /* Dropped or set aside for being late. */
    weir_counter rows_filtered;                   /* Left out by a condition. */
    weir_counter records_skipped;                 /* Sound, but with no row in them. */
    weir_counter values_nulled;                   /* Faulty fields read as NULL. */
    weir_counter retractions_ignored;             /* Of rows that state did not hold. */
    weir_counter rows_held;                       /* Entries in state, roughly. */
    /* The end of the earliest window that holds rows, or the event time of the earliest timer that
     * will emit some. It starts as WEIR_TIME_MAX, for none. */
    weir_counter next_window_end_ms;
    weir_counter firings;     /* How often the watermark has reached that. The task keeps it. */
    weir_counter unbounded;   /* 1 if neither time nor a TTL ever clears its state. */
    weir_counter rows_behind; /* A source's lag. */
    weir_counter work_done,
        work_total; /* Of a source, in its splits' offsets. splits.c keeps them. */

    weir_counter rows_bad, fault_count; /* reject.c keeps the rest. */
    weir_fault_counter faults[WEIR_FAULTS_MAX];
} weir_counters;

#endif
