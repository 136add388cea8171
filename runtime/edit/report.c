/* report.c: measures the input that an edit needs, and puts the edit into words. */
#include "runtime/edit/report.h"

#include <inttypes.h>

const char *const weir_fate_names[] = {"kept", "new", "rebuilt", "dropped", "impossible"};
const char *const weir_output_fate_names[] = {"kept", "continued", "added", "corrected"};

/* What the source's rows are needed for: the first such state, or else a sink. */
static const weir_node *first_in_need(const weir_edit *edit, const weir_pass *pass,
                                      const bool *fed) {
    for (size_t id = 0; id < pass->graph->nodes.count; id++)
        if (fed[id] && pass->use[id] == WEIR_USE_RUN &&
            weir_pass_rebuilds(edit, pass, pass->graph->nodes.items[id]))
            return pass->graph->nodes.items[id];
    const weir_node *sink = NULL;
    for (size_t i = 0; i < edit->corrections.count; i++) {
        const weir_correction *correction = &edit->corrections.items[i];
        for (size_t k = 0; k < correction->inputs.count; k++)
            if (correction->inputs.items[k].pass == pass &&
                fed[correction->inputs.items[k].output->rows->id])
                sink = correction->output->sink;
    }
    return sink;
}

/* By node id: those of the pass that get rows from `node`. */
static bool *fed_by(weir_arena *arena, const weir_pass *pass, const weir_node *node) {
    bool *fed = WEIR_NEW(arena, bool, pass->graph->nodes.count);
    fed[node->id] = true;
    for (size_t id = node->id + 1; id < pass->graph->nodes.count; id++) {
        const weir_node *later = pass->graph->nodes.items[id];
        for (size_t i = 0; pass->use[id] == WEIR_USE_RUN && i < later->inputs.count; i++)
            fed[id] |= fed[later->inputs.items[i].from->id];
    }
    return fed;
}

static void note_gone(const weir_edit *edit, const weir_pass *pass, const weir_node *source,
                      const char *gone, weir_edit_report *report, bool *impossible) {
    const bool *fed = fed_by(&report->arena, pass, source);
    for (size_t id = 0; !pass->earlier && id < pass->graph->nodes.count; id++)
        impossible[id] |= fed[id] && edit->rebuilt[id];
    const weir_node *node = first_in_need(edit, pass, fed);
    if (!node) node = source;
    const char *message =
        weir_arena_format(&report->arena, "this edit needs to %s %s, but the input is gone: %s",
                          node->row_type ? "rebuild" : "correct",
                          node->row_type ? node->state_name : node->label, gone);
    WEIR_ARENA_PUSH(&report->arena, report->obstacles, (weir_obstacle){.message = message});
    report->input_is_gone = true;
}

static weir_status measure(const weir_edit *edit, const weir_pass *pass, weir_run *run,
                           weir_edit_report *report, bool *impossible, weir_error *err) {
    for (size_t id = 0; id < pass->graph->nodes.count; id++) {
        const weir_node *node = pass->graph->nodes.items[id];
        if (pass->use[id] != WEIR_USE_REPLAY) continue;
        weir_reread_report reread = {node->state_name, {.records = WEIR_UNKNOWN_RECORDS}};
        if (pass->earlier)
            reread.source =
                weir_arena_format(&report->arena, "%s of the earlier script", reread.source);
        weir_status status =
            run ? node->operator_class->measure(node, &pass->replays[id], run, &reread.size, err)
                : WEIR_OK;
        if (status > WEIR_AGAIN)
            return weir_error_context(err, "measuring the input of %s", reread.source);
        report->unmeasured |= status == WEIR_AGAIN;
        if (reread.size.gone[0]) note_gone(edit, pass, node, reread.size.gone, report, impossible);
        WEIR_ARENA_PUSH(&report->arena, report->reread, reread);
    }
    return WEIR_OK;
}

static bool has_past(const weir_edit *edit, const weir_node *node) {
    const weir_nodes *sources = &edit->mapping.sources[node->id];
    for (size_t i = 0; i < sources->count; i++)
        if (edit->mapping.previous[sources->items[i]->id]) return true;
    return false;
}

static weir_fate fate_of(const weir_edit *edit, const weir_node *node, bool impossible) {
    for (size_t i = 0; i < edit->obstacles.count; i++)
        impossible |= edit->obstacles.items[i].node == node;
    if (impossible) return WEIR_FATE_IMPOSSIBLE;
    if (edit->rebuilt[node->id] && has_past(edit, node)) return WEIR_FATE_REBUILT;
    return edit->mapping.previous[node->id] ? WEIR_FATE_KEPT : WEIR_FATE_NEW;
}

static void list_fates(const weir_edit *edit, const bool *impossible, weir_edit_report *report) {
    const weir_graph *graph = edit->graph;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        if (!node->state_name) continue;
        WEIR_ARENA_PUSH(&report->arena, report->states,
                        (weir_state_report){node->state_name, fate_of(edit, node, impossible[id])});
    }
    /* One that a state of its name replaces is not worth a line. */
    for (size_t i = 0; i < edit->mapping.saved->states.count; i++) {
        const weir_state_entry *saved = &edit->mapping.saved->states.items[i];
        weir_fate fate = WEIR_FATE_DROPPED;
        for (size_t k = 0; k < edit->obstacles.count; k++)
            if (edit->obstacles.items[k].saved == saved) fate = WEIR_FATE_IMPOSSIBLE;
        if (weir_mapping_successor(&edit->mapping, saved) ||
            (fate == WEIR_FATE_DROPPED &&
             weir_description_find(&edit->mapping.described, saved->name)))
            continue;
        WEIR_ARENA_PUSH(&report->arena, report->states, (weir_state_report){saved->name, fate});
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        WEIR_ARENA_PUSH(&report->arena, report->outputs,
                        (weir_output_report){graph->outputs.items[i].sink->label, edit->fates[i]});
}

weir_status weir_edit_report_make(const weir_run_plan *plan, weir_run *run,
                                  weir_edit_report *report, weir_error *err) {
    const weir_edit *edit = &plan->edit;
    if (!edit->graph) return WEIR_OK;
    bool *impossible = WEIR_NEW(&report->arena, bool, edit->graph->nodes.count);
    bool reads = plan->kind == WEIR_RUN_REBUILD || plan->kind == WEIR_RUN_SETTLE;
    for (size_t i = 0; reads && i < edit->passes.count; i++)
        WEIR_TRY(measure(edit, edit->passes.items[i], run, report, impossible, err));
    for (size_t i = 0; i < edit->obstacles.count; i++)
        WEIR_ARENA_PUSH(&report->arena, report->obstacles, edit->obstacles.items[i]);
    list_fates(edit, impossible, report);
    return WEIR_OK;
}

void weir_edit_report_free(weir_edit_report *report) {
    weir_arena_free(&report->arena);
    *report = (weir_edit_report){0};
}

static void add_line(weir_bytes *lines, const char *fate, const char *name) {
    char printable[512];
    weir_bytes_printf(lines, "%-11s%s", fate,
                      weir_text_printable(weir_text_of(name), printable, sizeof printable));
}

bool weir_edit_report_describe(const weir_edit_report *report, weir_bytes *lines) {
    bool edited = false;
    for (size_t i = 0; i < report->states.count; i++) {
        const weir_state_report *state = &report->states.items[i];
        add_line(lines, weir_fate_names[state->fate], state->name);
        weir_bytes_printf(lines, "\n");
        edited |= state->fate != WEIR_FATE_KEPT;
    }
    for (size_t i = 0; i < report->outputs.count; i++) {
        const weir_output_report *output = &report->outputs.items[i];
        if (output->fate == WEIR_OUTPUT_KEPT) continue;
        add_line(lines, weir_output_fate_names[output->fate], output->label);
        weir_bytes_printf(lines, "\n");
        edited = true;
    }
    for (size_t i = 0; i < report->reread.count; i++) {
        const weir_reread_report *reread = &report->reread.items[i];
        add_line(lines, "read again", reread->source);
        if (reread->size.records != WEIR_UNKNOWN_RECORDS)
            weir_bytes_printf(lines, ": %" PRId64 " records", reread->size.records);
        else if (reread->size.bytes > 0)
            weir_bytes_printf(lines, ": %" PRId64 " bytes", reread->size.bytes);
        weir_bytes_printf(lines, "\n");
    }
    return edited;
}

/* Whether --keep-state would leave nothing to read again. */
static bool could_keep_state(const weir_run_plan *plan) {
    weir_arena arena = {0};
    weir_manifest checkpoint = plan->saved;
    checkpoint.decisions |= WEIR_KEEP_STATE;
    weir_edit edit = {plan->edit.graph, &checkpoint, &checkpoint, .arena = &arena};
    weir_edit_plan(&edit);
    bool could = edit.obstacles.count == 0 && plan->edit.written == plan->edit.checkpoint;
    for (size_t i = 0; i < edit.passes.count; i++)
        for (size_t id = 0; id < edit.passes.items[i]->graph->nodes.count; id++)
            could &= edit.passes.items[i]->use[id] != WEIR_USE_REPLAY;
    weir_edit_free(&edit);
    weir_arena_free(&arena);
    return could;
}

weir_status weir_edit_report_check(const weir_edit_report *report, const weir_run_plan *plan,
                                   weir_error *err) {
    for (size_t i = 0; i < report->obstacles.count; i++) {
        const weir_obstacle *obstacle = &report->obstacles.items[i];
        const weir_settings *settings = &plan->edit.graph->settings;
        if (obstacle->kind == WEIR_LOSES_STATE
                ? settings->accept_state_loss
                : obstacle->kind == WEIR_REPEATS_ROWS && settings->accept_duplicates)
            continue;
        weir_error_set(err, WEIR_ERR_REFUSED, "%s", obstacle->message);
        const char *way = "--accept-state-loss goes on without it.";
        if (obstacle->kind == WEIR_REPEATS_ROWS)
            way = "--accept-duplicates goes on, and repeats them.";
        else if (obstacle->kind == WEIR_AMBIGUOUS)
            way = "Edit the statements and run the job, and then add the others.";
        else if (!settings->keep_state && could_keep_state(plan))
            way = "--keep-state keeps the state as it is, and applies the edit from now on. "
                  "--accept-state-loss goes on with what can still be computed.";
        return weir_error_hint(err, "Nothing has been touched. %s", way);
    }
    return WEIR_OK;
}
