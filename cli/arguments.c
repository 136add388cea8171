/* arguments.c: parses the command line, and explains it. */
#include "cli/arguments.h"

typedef struct {
    const char *name, *letter;
    const char *value; /* What it takes, or NULL. */
    unsigned groups;
    const char *setting; /* The option that it sets... */
    size_t offset;       /* ...or else its field in cli_arguments. With neither, it is --set. */
    const char *help;
} flag;

#define FIELD(name) .offset = offsetof(cli_arguments, name)

static const flag flags[] = {
    {"--parallelism", "-p", "N", CLI_SCRIPT, .setting = "parallelism.default",
     .help = "subtasks for each operator (default: one for each core, up to 8)"},
    {"--set", NULL, "KEY=VALUE", CLI_SCRIPT, .help = "set an option, overriding the script's SET"},
    {"--load", NULL, "PATH", CLI_SCRIPT, FIELD(plugins),
     .help = "a shared object for CREATE FUNCTION ... LANGUAGE C; may be repeated"},
    {"--memory", NULL, "SIZE", CLI_SCRIPT, .setting = "weir.memory",
     .help = "the budget for the whole process, such as 512MiB"},
    {"--address", NULL, "HOST:PORT", CLI_RUN, .setting = "weir.worker.address",
     .help = "be one worker of several, and listen here for the others"},
    {"--advertise", NULL, "HOST:PORT", CLI_RUN, .setting = "weir.worker.advertise",
     .help = "where the others call this worker, if that differs"},
    {"--secret-file", NULL, "PATH", CLI_RUN, .setting = "weir.worker.secret-file",
     .help = "the secret that all workers share; it turns TLS on"},
    {"--insecure", NULL, NULL, CLI_RUN, .setting = "weir.worker.insecure",
     .help = "talk to workers off loopback with no TLS and no secret"},
    {"--from", NULL, "SAVEPOINT", CLI_RUN, .setting = "weir.from",
     .help = "roll back to a savepoint, or fork from it: a name or a path"},
    {"--takeover", NULL, NULL, CLI_RUN, .setting = "weir.takeover",
     .help = "start although another copy is running, which then exits"},
    {"--accept-duplicates", NULL, NULL, CLI_RUN, .setting = "weir.accept-duplicates",
     .help = "go on although a sink is not where the checkpoint says"},
    {"--accept-gaps", NULL, NULL, CLI_RUN, .setting = "weir.accept-gaps",
     .help = "go on although input was deleted before it was read"},
    {"--accept-state-loss", NULL, NULL, CLI_RUN,
     .setting = "execution.state-recovery.ignore-unclaimed-state",
     .help = "go on although an edit to the script drops state"},
    {"--reset-topic", NULL, "TOPIC", CLI_RUN, .setting = "weir.reset-topic",
     .help = "read a topic that was recreated from its start"},
    {"--reset-watermarks", NULL, NULL, CLI_RUN, .setting = "weir.reset-watermarks",
     .help = "forget how far event time had come"},
    {"--verbose", "-v", NULL, CLI_RUN, FIELD(verbose), .help = "log each checkpoint too"},
    {"--savepoint", NULL, "NAME", CLI_STOP, FIELD(request.savepoint),
     .help = "create a savepoint of where the job stops"},
    {"--drain", NULL, NULL, CLI_STOP, FIELD(request.drain),
     .help = "first fire every open window; the job is then finished for good"},
    {"--message", "-m", "TEXT", CLI_MESSAGE, FIELD(request.message),
     .help = "what the savepoint is for"},
    {"--update", NULL, NULL, CLI_TEST, FIELD(update),
     .help = "write the expected rows, instead of comparing with them"},
    {"--option", "-o", "KEY=VALUE", CLI_INFER, .help = "an option of the table, as in WITH"},
    {"--help", "-h", NULL, ~0u, FIELD(help), .help = "show this text"},
};

static weir_status find_flag(const cli_command *command, const char *name, const flag **found,
                             weir_error *err) {
    weir_suggestion suggestion = {.given = name};
    for (const flag *f = flags; f < flags + WEIR_COUNT(flags); f++) {
        if (!(f->groups & command->flag_groups)) continue;
        weir_suggestion_offer(&suggestion, f->name);
        if (strcmp(name, f->name) != 0 && !(f->letter && strcmp(name, f->letter) == 0)) continue;
        *found = f;
        return WEIR_OK;
    }
    weir_error_set(err, WEIR_ERR_USAGE, "`weir %s` has no flag %s", command->name, name);
    weir_error_hint(err, "`weir %s --help` lists its flags.", command->name);
    return weir_suggestion_hint(&suggestion, err);
}

static weir_status apply(cli_arguments *arguments, const flag *f, const char *value,
                         weir_error *err) {
    void *field = (char *)arguments + f->offset;
    if (field == &arguments->plugins) return cli_plugins_load(field, value, err);
    if (f->setting) {
        weir_options_set(&arguments->settings, f->setting, value ? value : "true");
    } else if (f->offset > 0 && value) {
        *(const char **)field = value;
    } else if (f->offset > 0) {
        *(bool *)field = true;
    } else {
        const char *equals = value ? strchr(value, '=') : NULL;
        if (!equals || equals == value)
            return weir_error_set(err, WEIR_ERR_USAGE, "%s takes KEY=VALUE", f->name);
        weir_text key = {value, (size_t)(equals - value)};
        weir_options_set(&arguments->settings, weir_arena_string(&arguments->arena, key),
                         equals + 1);
    }
    return WEIR_OK;
}

/* Takes the flag at `**next`, and its value, off the NULL-ended list. */
static weir_status take_flag(cli_arguments *arguments, char ***next, weir_error *err) {
    const char *word = *(*next)++;
    size_t name_size = strcspn(word, "=");
    const char *name = weir_arena_string(&arguments->arena, (weir_text){word, name_size});
    const char *value = word[name_size] == '=' ? word + name_size + 1 : NULL;
    const flag *f = flags;
    WEIR_TRY(find_flag(arguments->command, name, &f, err));
    if (value && !f->value) return weir_error_set(err, WEIR_ERR_USAGE, "%s takes no value", name);
    if (f->value && !value && **next) value = *(*next)++;
    if (f->value && !value)
        return weir_error_set(err, WEIR_ERR_USAGE, "%s needs %s", name, f->value);
    return apply(arguments, f, value, err);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static weir_status take_command(const cli_command *commands, cli_arguments *arguments, char ***next,
                                weir_error *err) {
    const char *first = **next, *second = (*next)[1];
    const char *both = weir_arena_format(&arguments->arena, "%s %s", first, second ? second : "");
    bool is_family = false;
    for (const cli_command *c = commands; c->name; c++) {
        is_family |= strncmp(c->name, both, strlen(first) + 1) == 0;
        if (strcmp(c->name, first) != 0 && strcmp(c->name, both) != 0) continue;
        arguments->command = c;
        *next += strchr(c->name, ' ') ? 2 : 1;
        return WEIR_OK;
    }
    if (is_family && (arguments->help || (second && asks_for_help(second)))) {
        arguments->help = true;
        return WEIR_OK;
    }
    weir_suggestion suggestion = {.given = is_family ? both : first};
    for (const cli_command *c = commands; c->name; c++) weir_suggestion_offer(&suggestion, c->name);
    weir_error_set(err, WEIR_ERR_USAGE, "there is no command \"%s\"", suggestion.given);
    weir_error_hint(err, "`weir --help` lists the commands.");
    return weir_suggestion_hint(&suggestion, err);
}

static weir_status check_operands(const cli_arguments *arguments, weir_error *err) {
    const cli_command *command = arguments->command;
    size_t most = command->operands[0] != '\0', optional = 0;
    for (const char *c = command->operands; *c; c++) {
        most += *c == ' ';
        optional += *c == '[';
    }
    if (arguments->operands.count <= most && arguments->operands.count >= most - optional)
        return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE, "`weir %s` takes %s", command->name,
                   most > 0 ? command->operands : "nothing more");
    return weir_error_hint(err, "For example: %s", command->example);
}

weir_status cli_parse(const cli_command *commands, int argc, char **argv, cli_arguments *arguments,
                      weir_error *err) {
    arguments->settings.arena = &arguments->arena;
    char **next = argv + (argc > 0);
    arguments->help = *next && asks_for_help(*next);
    next += arguments->help;
    if (!*next) return WEIR_OK;
    WEIR_TRY(take_command(commands, arguments, &next, err));
    for (bool flags_end = false; arguments->command && *next;) {
        if (!flags_end && strcmp(*next, "--") == 0) {
            flags_end = true;
            next++;
        } else if (!flags_end && (*next)[0] == '-') {
            WEIR_TRY(take_flag(arguments, &next, err));
        } else {
            WEIR_ARENA_PUSH(&arguments->arena, arguments->operands, *next);
            next++;
        }
    }
    return arguments->help || !arguments->command ? WEIR_OK : check_operands(arguments, err);
}

static void print_command(FILE *out, const cli_command *command) {
    fprintf(out, "usage: weir %s [FLAGS] %s\n\n%s\n\n", command->name, command->operands,
            command->details ? command->details : command->summary);
    for (const flag *f = flags; f < flags + WEIR_COUNT(flags); f++) {
        if (!(f->groups & command->flag_groups)) continue;
        int width = fprintf(out, "  %s%s%s %s", f->letter ? f->letter : "  ",
                            f->letter ? ", " : "  ", f->name, f->value ? f->value : "");
        fprintf(out, "%*s%s\n", 28 - width, "", f->help);
    }
    fprintf(out, "\nexample: %s\n", command->example);
}

void cli_print_help(FILE *out, const cli_command *commands, const cli_command *command) {
    if (command) {
        print_command(out, command);
        return;
    }
    fputs("Weir runs Flink SQL from Kafka to Kafka, exactly once.\n\nusage: weir COMMAND ...\n\n",
          out);
    for (const cli_command *c = commands; c->name; c++) {
        int width = fprintf(out, "  %s %s", c->name, c->operands);
        fprintf(out, "%*s%s\n", 32 - width, "", c->summary);
    }
    fputs("\nJOB is a script, or its checkpoint folder. `weir COMMAND --help` tells more.\n"
          "The exit status is 0 for success, 1 if the job fails, 2 if the script or a flag is "
          "wrong.\n",
          out);
}
