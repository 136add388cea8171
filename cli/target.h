/* target.h: the job that a command's first operand names. */
#ifndef WEIR_CLI_TARGET_H
#define WEIR_CLI_TARGET_H

#include "cli/arguments.h"
#include "sql/sql.h"

extern const weir_stores cli_stores;

/* JOB.suffix for JOB.sql. */
const char *cli_beside(weir_arena *arena, const char *script, const char *suffix);

weir_status cli_compile(cli_arguments *arguments, weir_sql_host host, weir_graph **graph,
                        weir_error *err);
/* Compiles the script, and gives it the default checkpoint folder if it names none. */
weir_status cli_load_script(cli_arguments *arguments, weir_graph **graph, weir_error *err);

typedef struct {
    weir_graph *graph; /* Has no nodes if the operand was a checkpoint folder. */
    weir_store *store;
    const char *savepoints_uri;
} cli_target;

/* Close it even after a failure. */
weir_status cli_target_open(cli_arguments *arguments, cli_target *target, weir_error *err);
void cli_target_close(cli_target *target);

#endif
