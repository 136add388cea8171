/* dead_letters.h: the sink that a script's settings name for its bad records. */
#ifndef WEIR_SQL_DEAD_LETTERS_H
#define WEIR_SQL_DEAD_LETTERS_H

#include "sql/bind/binder.h"

/* Call it when the graph has all of its other nodes. `set` has the script's SET statements. */
weir_status sql_plan_dead_letters(sql_binder *b, const sql_options *set);

#endif
