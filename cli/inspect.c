/* inspect.c: the commands that look at a script without running it. Neither writes anything. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/target.h"
#include "runtime/checkpoint/edits.h"
#include "runtime/checkpoint/ledger.h"
#include "runtime/graph/layout.h"
#include "state/store/stores.h"

static void print_and_free(weir_bytes *text) {
    fwrite(weir_bytes_text(text).data, 1, text->size, stdout);
    weir_bytes_free(text);
}

static weir_status compare_with_checkpoint(const weir_graph *graph, weir_error *err) {
    weir_store *store = NULL;
    WEIR_TRY(weir_store_open(NULL, graph->settings.checkpoint_dir, &store, err));
    weir_manifest latest = {0};
    weir_status status = weir_ledger_latest(store, &latest, err);
    if (status == WEIR_OK && latest.snapshot.checkpoint_id > 0) {
        weir_bytes lines = {0};
        weir_bytes_printf(&lines, "state, against checkpoint %" PRIu64 ":\n",
                          latest.snapshot.checkpoint_id);
        weir_edits_describe(&latest, graph, &lines);
        print_and_free(&lines);
        weir_graph *earlier = NULL;
        status = weir_edits_check(&latest, graph, err);
        if (status == WEIR_OK) status = weir_edits_recall(&latest, graph, &earlier, err);
        weir_graph_free(earlier);
    }
    weir_manifest_free(&latest);
    store->close(store);
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

static weir_status check(cli_arguments *arguments, weir_error *err) {
    weir_graph *graph = NULL;
    char line[1024];
    weir_status status = cli_load_script(arguments, &graph, err);
    for (size_t i = 0; status == WEIR_OK && i < graph->notices.count; i++)
        printf("note: %s\n",
               weir_text_printable(weir_text_of(graph->notices.items[i]), line, sizeof line));
    if (status == WEIR_OK && !graph->ephemeral) status = cli_find_own_folders(graph, err);
    if (status == WEIR_OK && !graph->ephemeral) status = compare_with_checkpoint(graph, err);
    if (status == WEIR_OK)
        printf("%s is valid\n",
               weir_text_printable(weir_text_of(arguments->operands.items[0]), line, sizeof line));
    weir_graph_free(graph);
    return status;
}

static weir_status explain(cli_arguments *arguments, weir_error *err) {
    weir_graph *graph = NULL;
    weir_status status = cli_load_script(arguments, &graph, err);
    if (status == WEIR_OK) {
        weir_layout layout;
        weir_bytes text = {0};
        weir_layout_init(&layout, graph, (uint32_t)graph->settings.parallelism);
        weir_layout_explain(&layout, &text);
        print_and_free(&text);
        weir_layout_free(&layout);
    }
    weir_graph_free(graph);
    return status;
}

const cli_command cli_check_command = {
    .name = "check",
    .operands = "JOB.sql",
    .flags = {cli_script_flags, cli_job_flags},
    .summary = "validate a script",
    .details =
        "Validates a script without reaching any broker. If the job has a checkpoint, it also\n"
        "lists which state this version of the script keeps, adds and loses.",
    .examples = {"weir check totals.sql"},
    .run = check,
};

const cli_command cli_explain_command = {
    .name = "explain",
    .operands = "JOB.sql",
    .flags = {cli_script_flags},
    .summary = "print a script's tasks and shuffles",
    .examples = {"weir explain --parallelism 4 totals.sql"},
    .run = explain,
};
