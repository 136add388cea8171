/* keyed_harness.h: the keyed states of one node's subtasks, with no operator around them.
 * Background work runs only when the test says so. */
#ifndef WEIR_TEST_KEYED_HARNESS_H
#define WEIR_TEST_KEYED_HARNESS_H

#include "state/keyed/keyed.h"
#include "tests/support/check.h"

#define KEYED_HARNESS_SUBTASKS_MAX 4

typedef struct keyed_harness_actor keyed_harness_actor;

typedef struct {
    weir_scheduler scheduler; /* First, so that its callbacks find the rest. */
    uint64_t seed;
    WEIR_VEC(keyed_harness_actor *) actors;

    weir_keyed_layout layout;
    weir_settings settings; /* `memory_bytes` is read at each opening. */
    weir_run run;
    char *folder;
    int64_t now_ms;
    uint32_t parallelism;
    weir_keyed *states[KEYED_HARNESS_SUBTASKS_MAX];
    weir_env envs[KEYED_HARNESS_SUBTASKS_MAX];
    weir_counters counters[KEYED_HARNESS_SUBTASKS_MAX];
} keyed_harness;

keyed_harness *keyed_harness_new(weir_keyed_layout layout, int64_t memory_bytes,
                                 uint32_t parallelism);
void keyed_harness_free(keyed_harness *h);

/* Closes the states, and opens new ones from `from`, which may be NULL. */
weir_status keyed_harness_reopen(keyed_harness *h, const weir_snapshot *from, uint32_t parallelism,
                                 weir_error *err);
/* Replaces what `into` held. */
void keyed_harness_snapshot(keyed_harness *h, weir_snapshot *into);
void keyed_harness_release(keyed_harness *h);
void keyed_harness_set_time(keyed_harness *h, int64_t now_ms);
void keyed_harness_run_background(keyed_harness *h);

weir_keyed *keyed_harness_owner(const keyed_harness *h, uint64_t hash);
int64_t keyed_harness_rows_held(const keyed_harness *h);

/* Of the pieces that `snapshot` names and `before`, which may be NULL, does not. */
uint64_t keyed_harness_new_bytes(const weir_snapshot *snapshot, const weir_snapshot *before);

#endif
