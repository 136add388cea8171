/* help.h: explains the commands and their flags, as --help and as the manual page. */
#ifndef WEIR_CLI_HELP_H
#define WEIR_CLI_HELP_H

#include "cli/common/arguments.h"

/* For one command, or for all if `command` is NULL. */
void cli_print_help(FILE *out, const cli_command *command);

#endif
