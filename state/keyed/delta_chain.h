/* delta_chain.h: the state handles that make up an incremental checkpoint of keyed state: perhaps a
 * base, which is a copy of the RocksDB database (disk.h), and then deltas (delta.h) in order. Slow
 * work on them is done by an actor in the background.
 *   (1) The base holds every change that the deltas lack. It may also hold some that they have.
 *   (2) Old deltas go only from the front, and small ones are joined, so that there are never more
 *       than a few hundred.
 *   (3) Each checkpoint takes only a few of a new base's files, so that none takes long to store.
 *       The new base replaces the old one when all of its files are stored. */
#ifndef WEIR_KEYED_DELTA_CHAIN_H
#define WEIR_KEYED_DELTA_CHAIN_H

#include "state/keyed/delta.h"
#include "state/keyed/disk.h"

typedef struct weir_delta_chain weir_delta_chain;

weir_delta_chain *weir_delta_chain_new(weir_env *env, weir_workdir *workdir);
void weir_delta_chain_free(weir_delta_chain *chain);

/* These take the handle over. */
void weir_delta_chain_add_delta(weir_delta_chain *chain, weir_state_handle *handle);
void weir_delta_chain_add_file(weir_delta_chain *chain, const char *name,
                               weir_state_handle *handle);

uint64_t weir_delta_chain_delta_bytes(const weir_delta_chain *chain);
uint64_t weir_delta_chain_base_bytes(const weir_delta_chain *chain);
/* Of the deltas that the store does not have yet. */
uint64_t weir_delta_chain_unstored_bytes(const weir_delta_chain *chain);

/* Marks the deltas so far as the ones to be replaced. */
void weir_delta_chain_mark(weir_delta_chain *chain);
/* Later deltas now hold all that the marked ones did. */
void weir_delta_chain_cut(weir_delta_chain *chain);
/* The disk now holds all that the marked deltas did: makes it the base. Keep the disk open for as
 * long as the chain uses it. */
void weir_delta_chain_rebase(weir_delta_chain *chain, weir_disk *disk);
/* The same, at once. Blocks. */
weir_status weir_delta_chain_rebase_now(weir_delta_chain *chain, weir_disk *disk, weir_error *err);
bool weir_delta_chain_is_rebasing(const weir_delta_chain *chain);
/* Nothing in the base is wanted any more. Not while the chain uses the disk. */
void weir_delta_chain_drop_base(weir_delta_chain *chain);

/* Wakes the task once the disk is no longer stalled. */
void weir_delta_chain_watch_stall(weir_delta_chain *chain, weir_disk *disk);
bool weir_delta_chain_is_watching(const weir_delta_chain *chain);

static inline bool weir_delta_chain_uses_disk(const weir_delta_chain *chain) {
    return weir_delta_chain_is_rebasing(chain) || weir_delta_chain_is_watching(chain);
}

/* Takes in what the background has finished, and names about `step_bytes` more of a new base. */
weir_status weir_delta_chain_progress(weir_delta_chain *chain, uint64_t step_bytes,
                                      weir_error *err);
bool weir_delta_chain_needs_checkpoint(const weir_delta_chain *chain);
/* Adds the part: `data`, which this lengthens, and the handles. */
void weir_delta_chain_save(weir_delta_chain *chain, weir_bytes *data, const char *name,
                           weir_snapshot *into);

/* What weir_delta_chain_save() wrote. The part's handles are the files, and then the deltas. */
typedef struct {
    const char **file_names;
    size_t file_count, delta_count;
} weir_delta_chain_list;

bool weir_delta_chain_parse(weir_reader *reader, const weir_part *part, weir_arena *arena,
                            weir_delta_chain_list *list);

#endif
