/* lives.h: ties the parts of a key's aggregates, which are entries of their own, to that key.
 *
 * A TTL forgets a key at once, but cannot list its parts. So each time that a key comes into being
 * it starts a life, which is in the name of every part:
 *
 *   part's key = key, [life], tag...          life = WEIR_TAG_LIFE, time, whether it is a repeat
 *
 *   (1) A key never finds the parts of an earlier life. The sweep removes them.
 *   (2) A key from before the job had a TTL has no life in its names. */
#ifndef WEIR_AGGREGATE_LIVES_H
#define WEIR_AGGREGATE_LIVES_H

#include "operators/entries.h"
#include "operators/stateful.h"

/* The keys are in slot 0 of table 0. This table has each one's life. */
#define WEIR_LIVES_TABLE (WEIR_KEYED_TABLES - 1)

/* No call has these tags. */
#define WEIR_TAG_LIFE UINT32_MAX
#define WEIR_TAG_ROWS (UINT32_MAX - 1)

/* Whether the state has a TTL, or still has lives from when it did. */
bool weir_lives_are_kept(weir_stateful *owner);
/* The life of each key, in env->scratch. One that does not exist starts a new one. */
weir_entry **weir_lives_fetch(weir_stateful *owner, const weir_touched *keys);
/* What the names of its parts start with, in the arena. */
weir_text weir_life_prefix(weir_arena *arena, const weir_entry *life);
/* Whether the key may have had rows that are forgotten. */
bool weir_life_is_repeat(const weir_entry *life);

/* The `is_needed` of the table of lives, and of a table of parts. */
bool weir_life_is_needed(void *owner, const weir_entry *life);
bool weir_part_is_needed(weir_stateful *owner, const weir_type *key_type, const weir_entry *part);

#endif
