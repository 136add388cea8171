/* hold.c: counts the holds on a run. */
#include "runtime/dataflow/context/hold.h"

static void *create_count(weir_run *run) {
    (void)run;
    return weir_calloc(1, sizeof(atomic_uint));
}

static atomic_uint *count_of(weir_run *run) {
    static const weir_shared_class count = {create_count, free};
    return weir_run_shared(run, &count);
}

void weir_run_hold(weir_run *run) { atomic_fetch_add(count_of(run), 1); }

void weir_run_release(weir_run *run) {
    if (atomic_fetch_sub(count_of(run), 1) == 1) weir_actor_wake(run->supervisor);
}

bool weir_run_is_held(weir_run *run) { return atomic_load(count_of(run)) > 0; }
