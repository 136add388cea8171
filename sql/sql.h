/* sql.h: compiles a Flink SQL script into a job graph.
 *   (1) Compiling touches no file, server or thread.
 *   (2) Whatever the script says is honoured, reported in a notice, or refused by name. */
#ifndef WEIR_SQL_H
#define WEIR_SQL_H

#include "runtime/graph/graph.h"

/* A script past any of these limits is refused. */
#define WEIR_SQL_BYTES_MAX (4 << 20)
#define WEIR_SQL_DEPTH_MAX 250     /* Levels of expressions, subqueries and views. */
#define WEIR_SQL_COLUMNS_MAX 4096  /* In one table or query. */
#define WEIR_SQL_STEPS_MAX 2000000 /* Expressions and columns, once views are expanded. */

/* `overrides` win over the script's SET statements. The graph keeps no pointer to any argument;
 * release it with weir_graph_free(). A fault in the script is WEIR_ERR_USAGE, and its message
 * starts with "script_name:line:column: ". */
weir_status weir_sql_compile(weir_text script, const char *script_name,
                             const weir_setting *overrides, size_t override_count,
                             weir_graph **graph, weir_error *err);

#endif
