/* key_generation.h: makes the parts of a key expire with that key.
 *
 * A key's parts are the separate entries that hold its distinct sets and sorted values. A TTL
 * forgets a key at once, but cannot list its parts. So each time that a key is created it gets a
 * new generation, which goes into the key of every part:
 *
 *   part's key = key, [generation], tag...
 *   generation = WEIR_TAG_GENERATION, time, whether the key may have expired before
 *
 *   (1) A key never finds the parts of an earlier generation. The state's sweep removes them.
 *   (2) A key that was created before the job had a TTL has no generation. */
#ifndef WEIR_AGGREGATE_KEY_GENERATION_H
#define WEIR_AGGREGATE_KEY_GENERATION_H

#include "operators/entries.h"
#include "operators/stateful.h"

/* The keys are in slot 0 of table 0. This table has each one's generation. */
#define WEIR_GENERATIONS_TABLE (WEIR_KEYED_TABLES - 1)

/* No call has these tags. */
#define WEIR_TAG_GENERATION UINT32_MAX
#define WEIR_TAG_ROWS (UINT32_MAX - 1)

/* Whether the state has a TTL, or still has generations from when it did. */
bool weir_key_generations_are_kept(weir_stateful *owner);
/* The generation of each key, in env->scratch. A key that does not exist gets a new one. */
weir_entry **weir_key_generations_fetch(weir_stateful *owner, const weir_touched *keys);
/* What the keys of its parts start with, in the arena. */
weir_text weir_key_generation_prefix(weir_arena *arena, const weir_entry *generation);
/* Whether the key may have had rows that are forgotten. */
bool weir_key_generation_is_repeat(const weir_entry *generation);

/* The `is_needed` of the table of generations, and of a table of parts. */
bool weir_key_generation_is_needed(void *owner, const weir_entry *generation);
bool weir_part_is_needed(weir_stateful *owner, const weir_type *key_type, const weir_entry *part);

#endif
