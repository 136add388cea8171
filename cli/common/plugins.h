/* plugins.h: the shared objects that --load names, and the SQL functions that they define.
 *   (1) A script can name a symbol but never a file, so it runs only code that the person who
 *       started it has chosen. */
#ifndef WEIR_CLI_PLUGINS_H
#define WEIR_CLI_PLUGINS_H

#include "sql/sql.h"
#include "weir/weir.h"

/* Zeroed, it has none. */
typedef struct {
    WEIR_VEC(void *) objects;
    weir_flow *definitions; /* It never runs: it only holds what the objects define. */
    /* If set, a function that no object has is defined from these, and fails when it is called. */
    weir_text signatures;
} cli_plugins;

weir_status cli_plugins_load(cli_plugins *plugins, const char *path, weir_error *err);
/* Not before every graph that uses them has been freed. */
void cli_plugins_free(cli_plugins *plugins);

/* Of the functions that have been defined so far. */
weir_text cli_plugins_signatures(const cli_plugins *plugins, weir_arena *arena);

/* For weir_sql_host. */
weir_status cli_plugins_define(void *plugins, weir_arena *arena, const char *name,
                               const char *symbol, weir_sql_function *function, weir_error *err);

#endif
