/* recall.h: lets a later, edited script rebuild this one's graph, to replay its rows in flight. */
#ifndef WEIR_SQL_RECALL_H
#define WEIR_SQL_RECALL_H

#include "sql/parse/script.h"
#include "sql/sql.h"

/* Sets the graph's `plan` and `recall`. */
weir_status sql_make_recallable(weir_graph *graph, const weir_sql_host *host, sql_script *script,
                                const weir_setting *overrides, size_t override_count);

#endif
