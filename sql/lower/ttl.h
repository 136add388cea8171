/* ttl.h: what one step's TTL asks of the others.
 *
 * A key that stays busy in one step may hold rows that are idle in a later one. If that forgot
 * them, it would drop their deletes.
 *   (1) A GROUP BY and a deduplication repeat a key's row whenever they see the key. A ranking
 *       repeats its rows only if a later step has a TTL.
 *   (2) A regular join and OVER may hold too many rows to repeat. What is remembered of those rows
 *       never expires. */
#ifndef WEIR_SQL_TTL_H
#define WEIR_SQL_TTL_H

#include "sql/lower/lowering.h"

/* For a node of l->step with state, whose traits are set. */
void sql_apply_ttl(sql_lowering *l, const weir_node *node);
/* Whether a step before this one may retract a row that it has not repeated for a whole TTL. */
bool sql_takes_idle_retractions(const sql_lowering *l, const sql_rel *step);

#endif
