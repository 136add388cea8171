/* arguments.h: the command line, parsed against a table of commands and one of flags. */
#ifndef WEIR_CLI_ARGUMENTS_H
#define WEIR_CLI_ARGUMENTS_H

#include <stdio.h>

#include "cli/plugins.h"
#include "runtime/job/job.h"

typedef struct cli_command cli_command;

typedef struct {
    const cli_command *command;
    weir_names operands;
    weir_options settings; /* From --set, and from the flags that stand for an option. */
    weir_request request;
    cli_plugins plugins;
    bool help, verbose, update;
    weir_arena arena;
} cli_arguments;

/* The groups that flags come in. */
enum { CLI_SCRIPT = 1, CLI_RUN = 2, CLI_STOP = 4, CLI_MESSAGE = 8, CLI_TEST = 16, CLI_INFER = 32 };

struct cli_command {
    const char *name;     /* One word, or two. */
    const char *operands; /* As shown in the help; those in brackets may be left out. */
    unsigned flag_groups;
    const char *summary, *details, *example;
    weir_status (*run)(cli_arguments *arguments, weir_error *err);
};

/* A row with no name ends `commands`. Leaves `command` NULL if there is only a call for help. */
weir_status cli_parse(const cli_command *commands, int argc, char **argv, cli_arguments *arguments,
                      weir_error *err);
/* For one command, or for all if `command` is NULL. */
void cli_print_help(FILE *out, const cli_command *commands, const cli_command *command);

#endif
