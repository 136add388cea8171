/* help.c: explains the commands and their flags, as --help and as the manual page.
 *   (1) Both are drawn from the tables that the parser reads, so neither can fall behind. */
#include "cli/help.h"

#include "cli/common/commands.h"

#define PURPOSE "runs Flink SQL from Kafka to Kafka, exactly once"
#define JOB_OPERAND "JOB is a script, or its checkpoint folder."
#define EXIT_STATUS                                                                                \
    "The exit status is 0 for success, 1 if the job fails, 2 if the script or a flag is wrong."

enum { FLAG_WIDTH = 29, COMMAND_WIDTH = 32 };

/* Ends a line that is `width` wide so far with `words`, in a column or else below. */
static void print_beside(FILE *out, int width, int column, const char *words) {
    if (width + 2 > column) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", column - width, "", words);
}

static void print_command(FILE *out, const cli_command *command) {
    fprintf(out, "usage: weir %s [FLAGS] %s\n\n%s\n\n", command->name, command->operands,
            command->details ? command->details : command->summary);
    const cli_flag *f = NULL;
    for (size_t i = 0; (f = cli_command_flag(command, i)); i++) {
        int width = fprintf(out, "  %s%s%s %s", f->letter ? f->letter : "  ",
                            f->letter ? ", " : "  ", f->name, f->value ? f->value : "");
        print_beside(out, width, FLAG_WIDTH, f->help);
    }
    fputc('\n', out);
    for (size_t i = 0; i < CLI_EXAMPLES_MAX && command->examples[i]; i++)
        fprintf(out, "%-9s%s\n", i == 0 ? "example:" : "", command->examples[i]);
}

void cli_print_help(FILE *out, const cli_command *command) {
    if (command) {
        print_command(out, command);
        return;
    }
    fputs("Weir " PURPOSE ".\n\nusage: weir COMMAND ...\n\n", out);
    for (const cli_command *const *c = cli_commands; *c; c++) {
        int width = fprintf(out, "  %s %s", (*c)->name, (*c)->operands);
        print_beside(out, width, COMMAND_WIDTH, (*c)->summary);
    }
    fputs("\n" JOB_OPERAND " `weir COMMAND --help` tells more.\n" EXIT_STATUS "\n", out);
}

/* Prints `request`, and then `text` so that roff takes none of it for markup. */
static void roff(const char *request, const char *text) {
    printf("%s\\&", request);
    for (const char *c = text; *c; c++) {
        const char *escape = *c == '-'    ? "\\-"
                             : *c == '\\' ? "\\e"
                             : *c == '\'' ? "\\(aq"
                             : *c == '`'  ? "\\(ga"
                             : *c == '\n' ? "\n\\&"
                                          : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*c);
    }
}

static void roff_flag(const cli_flag *f) {
    fputs("\n.TP\n", stdout);
    if (f->letter) {
        roff("\\fB", f->letter);
        fputs("\\fR, ", stdout);
    }
    roff("\\fB", f->name);
    if (f->value) roff(" \\fI", f->value);
    roff("\\fR\n", f->help);
}

static void roff_command(const cli_command *command) {
    roff("\n.SS weir ", command->name);
    if (*command->operands) roff(" ", command->operands);
    roff("\n", command->details ? command->details : command->summary);
    for (size_t t = 0; t < CLI_FLAG_TABLES_MAX && command->flags[t]; t++) {
        if (command->flags[t] == cli_script_flags)
            fputs("\n.PP\nIt takes the flags under SCRIPT FLAGS.", stdout);
        else
            for (const cli_flag *f = command->flags[t]; f->name; f++) roff_flag(f);
    }
    fputs("\n.PP\n.RS 4\n.EX", stdout);
    for (size_t i = 0; i < CLI_EXAMPLES_MAX && command->examples[i]; i++)
        roff("\n", command->examples[i]);
    fputs("\n.EE\n.RE", stdout);
}

static weir_status print_manual(cli_arguments *arguments, weir_error *err) {
    (void)arguments, (void)err;
    fputs(
        ".TH WEIR 1 \"\" \"Weir " WEIR_VERSION "\"\n"
        ".SH NAME\nweir \\- " PURPOSE "\n"
        ".SH SYNOPSIS\n.B weir\n.I COMMAND\n.RI [ FLAGS ]\n.RI [ OPERANDS ]\n"
        ".SH DESCRIPTION\nWeir reads Kafka topics, runs a job, and writes to Kafka exactly once.\n"
        "Results go to standard output, and the log to standard error.\n" JOB_OPERAND "\n"
        ".SH COMMANDS",
        stdout);
    for (const cli_command *const *c = cli_commands; *c; c++) roff_command(*c);
    fputs("\n.SH SCRIPT FLAGS", stdout);
    for (const cli_flag *f = cli_script_flags; f->name; f++) roff_flag(f);
    fputs("\n.SH ENVIRONMENT\n"
          ".TP\n.B NO_COLOR\nIf it is set and not empty, nothing is coloured.\n"
          ".TP\n.B TMPDIR\nWhere working files go, unless the script says.\n"
          ".SH EXIT STATUS\n" EXIT_STATUS "\n"
          ".SH SEE ALSO\nThe full manual is installed in\n.IR share/doc/weir .\n",
          stdout);
    return WEIR_OK;
}

const cli_command cli_manual_command = {
    .name = "manual",
    .operands = "",
    .summary = "print the manual page, as roff",
    .examples = {"weir manual | man -l -"},
    .run = print_manual,
};
