/* accumulator_layout.h: keeps stored accumulators readable after an edit that adds, removes or
 * reorders aggregate calls, and after a change of format.
 *
 * The layout is a record, saved with the state, of where each call's bytes are in an accumulator.
 * Calls are matched to it by their names in the node's `state_members`.
 *   (1) If the calls or the format have changed, every accumulator is migrated while the operator
 *       opens. So all of a state has one layout, and processing a row never checks for another.
 *   (2) A call's distinct set or sorted values are separate entries, and are not rewritten. Their
 *       keys hold a tag: a number that stays with the call, and that no later call is given. */
#ifndef WEIR_AGGREGATE_ACCUMULATOR_LAYOUT_H
#define WEIR_AGGREGATE_ACCUMULATOR_LAYOUT_H

#include "operators/aggregate/aggregator.h"
#include "operators/stateful.h"

/* Identifies a call's separate entries. DISTINCT calls that have the same arguments, and were added
 * in the same edit, share one distinct set. They then have one tag, and different positions. */
typedef struct {
    uint32_t tag, position;
} weir_call_id;

#define WEIR_CALLS_PER_TAG 8 /* Under one tag. */

typedef struct weir_layout_migration weir_layout_migration;

/* Reads an accumulator as it was stored, and appends it as it is now to be. */
void weir_migrate_accumulator(const weir_layout_migration *migration, weir_reader *stored,
                              weir_bytes *out);

/* Rewrites the accumulators of an entry in the first table. False if it cannot be decoded. */
typedef bool (*weir_entry_migrator)(weir_stateful *owner, const weir_layout_migration *migration,
                                    weir_entry *entry, weir_bytes *buffer);

/* Call it just after opening the operator's state. Migrates the state if need be, and gives an id
 * for each call, which lasts as long as the aggregator. If the node has `state_members`, they are
 * the aggregator's calls. */
weir_status weir_accumulator_layout_open(weir_stateful *owner, const weir_grouping *grouping,
                                         weir_aggregator *aggregator, weir_entry_migrator migrator,
                                         const weir_call_id **call_ids, weir_error *err);

#endif
