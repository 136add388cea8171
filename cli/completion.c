/* completion.c: completes commands and flags in a shell.
 *   (1) A shell's script holds no names. It passes the words so far to `weir completion`, which
 *       answers from the parser's tables, and falls back on file names if there is no answer. */
#include "cli/common/commands.h"

static const struct {
    const char *shell, *script;
} scripts[] = {
    {"bash", "_weir() {\n"
             "    local words=\"${COMP_WORDS[*]:1:COMP_CWORD}\"\n"
             "    mapfile -t COMPREPLY < <(weir completion bash --after=\"$words\" 2>/dev/null)\n"
             "}\n"
             "complete -o default -F _weir weir\n"},
    {"zsh",
     "#compdef weir\n"
     "_weir() {\n"
     "    local -a found\n"
     "    found=(${(f)\"$(weir completion zsh --after=\"${words[2,CURRENT]}\" 2>/dev/null)\"})\n"
     "    if (($#found)); then compadd -a found; else _files; fi\n"
     "}\n"
     "if [[ $funcstack[1] == _weir ]]; then _weir; else compdef _weir weir; fi\n"},
    {"fish", "function __weir_words\n"
             "    set -l words (commandline -opc) (commandline -ct)\n"
             "    weir completion fish --after=\"$words[2..-1]\" 2>/dev/null\n"
             "end\n"
             "complete -c weir -f -n '__weir_words | string length -q' -a '(__weir_words)'\n"},
};

static void offer_choices(const char *choices, const char *begun) {
    for (size_t size = 0; *choices; choices += size + (choices[size] == '|')) {
        size = strcspn(choices, "|");
        if (weir_starts_with(choices, begun) && strlen(begun) <= size)
            printf("%.*s\n", (int)size, choices);
    }
}

/* Whether `name` is the whole word that ends just before `word` in `line`. */
static bool comes_before(const char *line, const char *word, const char *name) {
    size_t size = strlen(name) + 2;
    return (size_t)(word - line) >= size && *(word - size) == ' ' &&
           weir_starts_with(word - size + 1, name);
}

static void offer_flags(const cli_command *command, const char *line, const char *word) {
    const cli_flag *f = NULL;
    for (size_t i = 0; (f = cli_command_flag(command, i)); i++) {
        if (word[0] == '-' && weir_starts_with(f->name, word)) puts(f->name);
        if (f->value && strchr(f->value, '|') && comes_before(line, word, f->name))
            offer_choices(f->value, word);
    }
    if (word[0] != '-' && strchr(command->operands, '|')) offer_choices(command->operands, word);
}

/* Prints what the last word of `line` may become. */
static void offer(const char *line) {
    const char *space = strrchr(line, ' '), *word = space ? space + 1 : line;
    weir_text last = {0};
    for (const cli_command *const *c = cli_commands; *c; c++) {
        const char *name = (*c)->name;
        if (weir_starts_with(line, name) && line[strlen(name)] == ' ') offer_flags(*c, line, word);
        if (!weir_starts_with(name, line)) continue;
        weir_text next = {name + (word - line), strcspn(name + (word - line), " ")};
        if (!weir_text_equal(next, last)) printf("%.*s\n", (int)next.size, next.data);
        last = next;
    }
}

static weir_status complete(cli_arguments *arguments, weir_error *err) {
    const char *line = cli_flag_value(arguments, "--after");
    for (size_t i = 0; i < WEIR_COUNT(scripts); i++) {
        if (strcmp(arguments->operands.items[0], scripts[i].shell) != 0) continue;
        if (line)
            offer(line);
        else
            fputs(scripts[i].script, stdout);
        return WEIR_OK;
    }
    return weir_error_set(err, WEIR_ERR_USAGE, "there are completions for bash, zsh and fish");
}

static const cli_flag completion_flags[] = {
    {"--after", .value = "WORDS",
     .help = "list what the last of these words may become, for that script"},
    {0},
};

const cli_command cli_completion_command = {
    .name = "completion",
    .operands = "bash|zsh|fish",
    .flags = {completion_flags},
    .summary = "print a shell's completion script",
    .examples = {"source <(weir completion bash)"},
    .run = complete,
};
