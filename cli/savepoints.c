/* savepoints.c: the commands that list, show, verify and delete savepoints. */
#include <inttypes.h>

#include "cli/common/commands.h"
#include "cli/common/target.h"
#include "cli/common/terminal.h"
#include "runtime/checkpoint/savepoint.h"

static const char *shown(weir_arena *arena, const char *string) {
    size_t size = 4 * strlen(string) + 8;
    return weir_text_printable(weir_text_of(string), weir_arena_alloc(arena, size), size);
}

static void print_heading(weir_arena *arena, const char *name, const weir_manifest *manifest) {
    printf("savepoint %s\n", shown(arena, name));
    printf("  time     %s UTC\n", cli_time(manifest->time_ms).string);
    printf("  parent   %s\n", manifest->parent[0] ? shown(arena, manifest->parent) : "none");
    printf("  size     %s\n", cli_size(weir_snapshot_size(&manifest->snapshot, NULL)).string);
    if (manifest->message[0]) printf("  message  %s\n", shown(arena, manifest->message));
    for (size_t i = 0; i < manifest->description.states.count; i++) {
        const weir_state_entry *state = &manifest->description.states.items[i];
        for (size_t k = 0; state->is_source && k < manifest->snapshot.parts.count; k++) {
            const weir_part *part = &manifest->snapshot.parts.items[k];
            if (strcmp(part->owner, state->name) == 0 && part->summary[0])
                printf("  input    %s: %s\n", shown(arena, part->name),
                       shown(arena, part->summary));
        }
    }
}

typedef struct {
    const char *name;
    weir_savepoint savepoint;
} listed;

static int newest_first(const void *a, const void *b) {
    const listed *x = a, *y = b;
    int64_t x_ms = x->savepoint.manifest.time_ms, y_ms = y->savepoint.manifest.time_ms;
    return x_ms != y_ms ? (x_ms < y_ms) - (x_ms > y_ms) : strcmp(x->name, y->name);
}

static weir_status list(cli_arguments *arguments, weir_error *err) {
    weir_arena *arena = &arguments->arena;
    weir_names names = {0};
    cli_target target;
    weir_status status = cli_target_open(arguments, &target, err);
    if (status == WEIR_OK)
        status = weir_savepoint_list(&cli_stores, target.location.savepoints, arena, &names, err);
    if (status == WEIR_OK && names.count == 0)
        fprintf(stderr, "there are no savepoints in %s\n",
                shown(arena, target.location.savepoints));

    /* One that is damaged does not hide the others. */
    listed *all = WEIR_NEW(arena, listed, names.count);
    for (size_t i = 0; i < names.count; i++) {
        weir_error fault;
        all[i].name = names.items[i];
        if (weir_savepoint_open(&cli_stores, target.location.savepoints, all[i].name,
                                &all[i].savepoint, &fault) == WEIR_OK)
            continue;
        *err = fault;
        status = fault.status;
    }
    qsort(all, names.count, sizeof *all, newest_first);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0) putchar('\n');
        if (all[i].savepoint.manifest.job_id)
            print_heading(arena, all[i].name, &all[i].savepoint.manifest);
        else
            printf("savepoint %s cannot be read\n", shown(arena, all[i].name));
        weir_savepoint_close(&all[i].savepoint);
    }
    cli_target_close(&target);
    return status;
}

/* The operands are a job and a name, or else just a savepoint's own folder. */
static weir_status locate(cli_arguments *arguments, const char **folder, const char **name,
                          weir_error *err) {
    const char *first = arguments->operands.items[0];
    *folder = "";
    *name = strchr(first, '/') ? first : weir_arena_format(&arguments->arena, "./%s", first);
    if (arguments->operands.count == 1) return WEIR_OK;
    cli_target target;
    weir_status status = cli_target_open(arguments, &target, err);
    if (status == WEIR_OK)
        *folder = weir_arena_string(&arguments->arena, weir_text_of(target.location.savepoints));
    *name = arguments->operands.items[1];
    cli_target_close(&target);
    return status;
}

static weir_status open_named(cli_arguments *arguments, weir_savepoint *savepoint,
                              weir_error *err) {
    const char *folder = NULL, *name = NULL;
    *savepoint = (weir_savepoint){0};
    WEIR_TRY(locate(arguments, &folder, &name, err));
    return weir_savepoint_open(&cli_stores, folder, name, savepoint, err);
}

static weir_status show(cli_arguments *arguments, weir_error *err) {
    weir_arena *arena = &arguments->arena;
    weir_savepoint savepoint;
    weir_status status = open_named(arguments, &savepoint, err);
    const weir_manifest *manifest = &savepoint.manifest;
    if (status == WEIR_OK) {
        print_heading(arena, manifest->name, manifest);
        printf("  place    %s\n", shown(arena, savepoint.store->uri));
        printf("  taken at checkpoint %" PRIu64 ", parallelism %" PRIu32 "\n",
               manifest->snapshot.checkpoint_id, manifest->parallelism);
    }
    for (size_t i = 0; i < manifest->description.states.count; i++) {
        const weir_state_entry *state = &manifest->description.states.items[i];
        printf("  state    %s: %s%s%s\n", shown(arena, state->name),
               cli_size(weir_snapshot_size(&manifest->snapshot, state->name)).string,
               state->shape[0] ? ", " : "", shown(arena, state->shape));
        for (size_t k = 0; k < state->members.count; k++)
            printf("             %s\n", shown(arena, state->members.items[k].name));
    }
    weir_savepoint_close(&savepoint);
    return status;
}

static weir_status verify(cli_arguments *arguments, weir_error *err) {
    weir_savepoint savepoint;
    weir_status status = open_named(arguments, &savepoint, err);
    if (status == WEIR_OK) status = weir_snapshot_verify(&savepoint.manifest.snapshot, err);
    if (status == WEIR_OK)
        printf("savepoint %s is sound: every checksum matches (%s)\n",
               shown(&arguments->arena, savepoint.manifest.name),
               cli_size(weir_snapshot_size(&savepoint.manifest.snapshot, NULL)).string);
    weir_savepoint_close(&savepoint);
    return status;
}

static weir_status discard(cli_arguments *arguments, weir_error *err) {
    const char *folder = NULL, *name = NULL;
    WEIR_TRY(locate(arguments, &folder, &name, err));
    WEIR_TRY(weir_savepoint_delete(&cli_stores, folder, name, err));
    printf("deleted savepoint %s\n", shown(&arguments->arena, name));
    return WEIR_OK;
}

const cli_command cli_savepoint_list_command = {
    .name = "savepoint list",
    .operands = "JOB",
    .flags = {cli_script_flags, cli_job_flags},
    .summary = "list a job's savepoints, newest first",
    .examples = {"weir savepoint list totals.sql"},
    .run = list,
};

const cli_command cli_savepoint_show_command = {
    .name = "savepoint show",
    .operands = "JOB [NAME]",
    .flags = {cli_script_flags, cli_job_flags},
    .summary = "describe a savepoint",
    .details = "Describes a job's savepoint or, given only a path, the savepoint that is there.",
    .examples = {"weir savepoint show totals.sql monday"},
    .run = show,
};

const cli_command cli_savepoint_verify_command = {
    .name = "savepoint verify",
    .operands = "JOB [NAME]",
    .flags = {cli_script_flags, cli_job_flags},
    .summary = "check every byte of a savepoint",
    .details = "Reads all of a job's savepoint or, given only a path, of the one that is there.",
    .examples = {"weir savepoint verify backups/monday"},
    .run = verify,
};

const cli_command cli_savepoint_delete_command = {
    .name = "savepoint delete",
    .operands = "JOB [NAME]",
    .flags = {cli_script_flags, cli_job_flags},
    .summary = "delete a savepoint",
    .details =
        "Deletes a job's savepoint or, given only a path, the savepoint that is there. Jobs\n"
        "that started from it have their own copy.",
    .examples = {"weir savepoint delete totals.sql monday"},
    .run = discard,
};
