/* keyed_rig.h: the keyed states of one node's subtasks, with no operator around them. Background
 * work runs only when the test says so. */
#ifndef WEIR_TEST_KEYED_RIG_H
#define WEIR_TEST_KEYED_RIG_H

#include "state/keyed/keyed.h"
#include "tests/support/check.h"

#define RIG_SUBTASKS_MAX 4

typedef struct rig_actor rig_actor;

typedef struct {
    weir_scheduler scheduler; /* First, so that its callbacks find the rest. */
    uint64_t seed;
    WEIR_VEC(rig_actor *) actors;

    weir_keyed_layout layout;
    weir_settings settings; /* `memory_bytes` is read at each opening. */
    weir_run run;
    char *folder;
    int64_t now_ms;
    uint32_t parallelism;
    weir_keyed *states[RIG_SUBTASKS_MAX];
    weir_env envs[RIG_SUBTASKS_MAX];
    weir_counters counters[RIG_SUBTASKS_MAX];
} keyed_rig;

keyed_rig *rig_new(weir_keyed_layout layout, int64_t memory_bytes, uint32_t parallelism);
void rig_free(keyed_rig *rig);

/* Closes the states, and opens new ones from `from`, which may be NULL. */
weir_status rig_reopen(keyed_rig *rig, const weir_snapshot *from, uint32_t parallelism,
                       weir_error *err);
/* Replaces what `into` held. */
void rig_snapshot(keyed_rig *rig, weir_snapshot *into);
void rig_release(keyed_rig *rig);
void rig_set_time(keyed_rig *rig, int64_t now_ms);
void rig_run_background(keyed_rig *rig);

weir_keyed *rig_owner(const keyed_rig *rig, uint64_t hash);
int64_t rig_rows_held(const keyed_rig *rig);

/* Of the pieces that `snapshot` names and `before`, which may be NULL, does not. */
uint64_t rig_new_bytes(const weir_snapshot *snapshot, const weir_snapshot *before);

#endif
