/* main.c: the `weir` program: its commands, and its exit status. */
#include "cli/commands.h"

static weir_status print_version(cli_arguments *arguments, weir_error *err) {
    (void)arguments, (void)err;
    puts("weir " WEIR_VERSION);
    return WEIR_OK;
}

static const cli_command commands[] = {
    {"run", "JOB.sql", CLI_SCRIPT | CLI_RUN, "run a script, or resume it from its checkpoint",
     "Runs a script until its input ends. The same command resumes it, after a clean stop or a\n"
     "crash. Ctrl-C or SIGTERM takes a last checkpoint, commits and exits. Checkpoints go to\n"
     "'execution.checkpointing.dir', or else to JOB.checkpoints beside the script.",
     "weir run --parallelism 4 totals.sql", cli_run},
    {"check", "JOB.sql", CLI_SCRIPT, "validate a script",
     "Validates a script without reaching any broker. If the job has a checkpoint, it also lists\n"
     "which state this version of the script keeps, adds and loses.",
     "weir check totals.sql", cli_check},
    {"explain", "JOB.sql", CLI_SCRIPT, "print a script's tasks and shuffles", NULL,
     "weir explain --parallelism 4 totals.sql", cli_explain},
    {"test", "JOB.sql [FOLDER]", CLI_SCRIPT | CLI_TEST,
     "run a script on files, and compare its rows",
     "Runs a script with no broker. FOLDER, by default JOB.tests, holds TABLE.jsonl for each "
     "table\n"
     "that is read and TABLE.expected.jsonl for each that is written; or it holds several such\n"
     "folders. The order of the expected rows does not matter.",
     "weir test totals.sql", cli_test},
    {"infer", "FILE_OR_TOPIC", CLI_INFER, "print a CREATE TABLE for a file or a topic",
     "Samples the start of a file, a folder or, given 'properties.bootstrap.servers', a topic.\n"
     "Prints a table with its format, types, likely event time and watermark.",
     "weir infer orders -o properties.bootstrap.servers=localhost:9092", cli_infer},
    {"stop", "JOB", CLI_SCRIPT | CLI_STOP | CLI_MESSAGE, "end a job cleanly",
     "Has the job take a last checkpoint, commit its output and exit, and waits until it has. For "
     "a\n"
     "job that crashed, it does that itself, without reading a row.",
     "weir stop --savepoint before-upgrade totals.sql", cli_stop},
    {"abort", "JOB.sql", CLI_SCRIPT, "abort a dead job's open transactions",
     "Aborts the Kafka transactions that a crashed job left open, which hold up readers of its\n"
     "topics until they time out. Nothing is lost: the job writes those rows again if it resumes.",
     "weir abort totals.sql", cli_abort},
    {"savepoint create", "JOB NAME", CLI_SCRIPT | CLI_MESSAGE,
     "keep a running or stopped job's state",
     "Copies the job's state and offsets, once its output is committed, to a folder that stands "
     "on\n"
     "its own and can be moved. `weir run --from NAME` starts from it.",
     "weir savepoint create totals.sql monday -m 'before the new filter'", cli_savepoint_create},
    {"savepoint list", "JOB", CLI_SCRIPT, "list a job's savepoints, newest first", NULL,
     "weir savepoint list totals.sql", cli_savepoint_list},
    {"savepoint show", "JOB [NAME]", CLI_SCRIPT, "describe a savepoint",
     "Describes a job's savepoint or, given only a path, the savepoint that is there.",
     "weir savepoint show totals.sql monday", cli_savepoint_show},
    {"savepoint verify", "JOB [NAME]", CLI_SCRIPT, "check every byte of a savepoint",
     "Reads all of a job's savepoint or, given only a path, of the savepoint that is there.",
     "weir savepoint verify backups/monday", cli_savepoint_verify},
    {"savepoint delete", "JOB [NAME]", CLI_SCRIPT, "delete a savepoint",
     "Deletes a job's savepoint or, given only a path, the savepoint that is there. Jobs that\n"
     "started from it have their own copy.",
     "weir savepoint delete totals.sql monday", cli_savepoint_delete},
    {"--version", "", 0, "print the version", NULL, "weir --version", print_version},
    {0},
};

enum { EXIT_FAILED = 1, EXIT_MISUSED = 2 };

int main(int argc, char **argv) {
    cli_arguments arguments = {0};
    weir_error err;
    weir_status status = cli_parse(commands, argc, argv, &arguments, &err);
    int exit_status = EXIT_SUCCESS;
    if (status == WEIR_OK && (arguments.help || !arguments.command)) {
        cli_print_help(arguments.help ? stdout : stderr, commands, arguments.command);
        if (!arguments.help) exit_status = EXIT_MISUSED;
    } else if (status == WEIR_OK) {
        status = arguments.command->run(&arguments, &err);
    }
    if (status != WEIR_OK) {
        char text[WEIR_ERROR_TEXT_SIZE];
        fflush(stdout);
        fprintf(stderr, "weir: %s\n", weir_error_text(&err, text));
        exit_status = status == WEIR_ERR_USAGE ? EXIT_MISUSED : EXIT_FAILED;
    }
    cli_plugins_free(&arguments.plugins);
    weir_arena_free(&arguments.arena);
    return exit_status;
}
