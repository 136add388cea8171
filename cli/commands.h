/* commands.h: what the `weir` program can be asked to do. main.c has the table. */
#ifndef WEIR_CLI_COMMANDS_H
#define WEIR_CLI_COMMANDS_H

#include "cli/arguments.h"

weir_status cli_run(cli_arguments *arguments, weir_error *err);
weir_status cli_check(cli_arguments *arguments, weir_error *err);
weir_status cli_test(cli_arguments *arguments, weir_error *err);
weir_status cli_explain(cli_arguments *arguments, weir_error *err);
weir_status cli_infer(cli_arguments *arguments, weir_error *err);

weir_status cli_stop(cli_arguments *arguments, weir_error *err);
weir_status cli_abort(cli_arguments *arguments, weir_error *err);
weir_status cli_savepoint_create(cli_arguments *arguments, weir_error *err);
weir_status cli_savepoint_list(cli_arguments *arguments, weir_error *err);
weir_status cli_savepoint_show(cli_arguments *arguments, weir_error *err);
weir_status cli_savepoint_verify(cli_arguments *arguments, weir_error *err);
weir_status cli_savepoint_delete(cli_arguments *arguments, weir_error *err);

/* Runs a job in this process until it ends, for `request` if that is not NULL. */
weir_status cli_host_job(const weir_graph *graph, const weir_request *request, bool verbose,
                         weir_error *err);
/* Whether a signal asked the last such job to stop, so that it may not have read all its input. */
bool cli_job_was_signalled(void);

#endif
