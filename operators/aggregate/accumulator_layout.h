/* accumulator_layout.h: carries stored accumulators over an edit that adds, removes or reorders
 * calls, and over a change of format.
 *
 * The calls are the node's state_members, and the state's layout says where each one's bytes are.
 *   (1) If either has changed, every accumulator is rewritten while the operator opens. So all
 *       of a state has one layout, and rows pay nothing for it.
 *   (2) What a call keeps beside the accumulators is not moved. It is found by a tag that stays
 *       with the call, and that no later call is given. */
#ifndef WEIR_AGGREGATE_ACCUMULATOR_LAYOUT_H
#define WEIR_AGGREGATE_ACCUMULATOR_LAYOUT_H

#include "operators/aggregate/aggregator.h"
#include "operators/stateful.h"

/* DISTINCT calls that came together and have the same arguments share a tag, and each has a place
 * under it. */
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

/* For an operator whose state has just been opened. Gives a seat for each call, which lasts as long
 * as the aggregator. If the node has members, they are the aggregator's calls. */
weir_status weir_accumulator_layout_open(weir_stateful *owner, const weir_grouping *grouping,
                                         weir_aggregator *aggregator, weir_entry_migrator migrator,
                                         const weir_call_id **call_ids, weir_error *err);

#endif
