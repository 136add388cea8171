/* edits.c: decides what an edited job keeps.
 *   (1) State is kept if a node has its name and its shape.
 *   (2) A sink's state is only its uncommitted output, so after a clean stop it is nothing to lose.
 *   (3) Rows in flight belong to the old graph's edges, so only that graph can replay them. */
#include "runtime/checkpoint/edits.h"

#include "runtime/channel/channel.h"
#include "runtime/graph/layout.h"

#define PLAN "weir.plan"
#define STOP_CLEANLY "Run the job once more as it was, and stop it cleanly with `weir stop`"

void weir_manifest_describe(weir_manifest *manifest, const weir_graph *graph) {
    manifest->fingerprint = weir_graph_fingerprint(graph);
    weir_snapshot *snapshot = &manifest->snapshot;
    if (graph->recall && weir_snapshot_size(snapshot, WEIR_IN_FLIGHT) > 0)
        weir_snapshot_copy_part(
            snapshot,
            &(weir_part){.owner = PLAN, .name = PLAN, .parallelism = 1, .data = graph->plan});
    manifest->states.count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        if (!node->state_name) continue;
        WEIR_ARENA_PUSH(
            &manifest->snapshot.arena, manifest->states,
            (weir_state_entry){node->state_name, node->state_shape ? node->state_shape : "",
                               node->commits, node->inputs.count == 0 && !node->commits});
    }
}

static bool fits(const weir_state_entry *state, const weir_node *node) {
    return strcmp(state->shape, node->state_shape ? node->state_shape : "") == 0;
}

bool weir_edits_keep(const weir_manifest *checkpoint, const weir_node *node) {
    for (size_t i = 0; node->state_name && i < checkpoint->states.count; i++)
        if (strcmp(checkpoint->states.items[i].name, node->state_name) == 0)
            return fits(&checkpoint->states.items[i], node);
    return false;
}

static const weir_node *heir_of(const weir_state_entry *state, const weir_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        if (node->state_name && strcmp(node->state_name, state->name) == 0) return node;
    }
    return NULL;
}

static bool is_lost(const weir_manifest *checkpoint, const weir_state_entry *state,
                    const weir_graph *graph) {
    const weir_node *heir = heir_of(state, graph);
    if (heir && fits(state, heir)) return false;
    if (state->commits && checkpoint->mark >= WEIR_MARK_STOPPED) return false;
    for (size_t i = 0; i < checkpoint->snapshot.parts.count; i++) {
        const weir_part *part = &checkpoint->snapshot.parts.items[i];
        if (strcmp(part->owner, state->name) == 0 && !weir_starts_with(part->name, "weir."))
            return true;
    }
    return false;
}

static void add_line(weir_bytes *lines, const char *fate, const char *name) {
    char printable[512];
    weir_bytes_printf(lines, "%-5s %s\n", fate,
                      weir_text_printable(weir_text_of(name), printable, sizeof printable));
}

bool weir_edits_describe(const weir_manifest *checkpoint, const weir_graph *graph,
                         weir_bytes *lines) {
    bool edited = false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        if (!node->state_name) continue;
        bool kept = weir_edits_keep(checkpoint, node);
        add_line(lines, kept ? "kept" : "new", node->state_name);
        edited |= !kept;
    }
    for (size_t i = 0; i < checkpoint->states.count; i++) {
        if (!is_lost(checkpoint, &checkpoint->states.items[i], graph)) continue;
        add_line(lines, "lost", checkpoint->states.items[i].name);
        edited = true;
    }
    return edited;
}

static weir_status refuse_loss(const weir_state_entry *state, const weir_node *heir,
                               weir_error *err) {
    if (state->commits) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "this edit removes or changes %s, which may have output not yet committed",
                       state->name);
        return weir_error_hint(err,
                               STOP_CLEANLY ". Or give up that output with --accept-state-loss.");
    }
    if (heir)
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "this edit would lose the state of %s, which was [%s] and would be [%s]",
                       state->name, state->shape, heir->state_shape);
    else
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "this edit would lose the state of %s, which is no longer in the job",
                       state->name);
    return weir_error_hint(err, "Nothing has been touched. `weir check` lists what is kept and "
                                "lost, and --accept-state-loss goes on without it.");
}

weir_status weir_edits_recall(const weir_manifest *checkpoint, const weir_graph *graph,
                              weir_graph **earlier, weir_error *err) {
    const weir_snapshot *snapshot = &checkpoint->snapshot;
    *earlier = NULL;
    if (weir_snapshot_size(snapshot, WEIR_IN_FLIGHT) == 0 ||
        checkpoint->fingerprint == weir_graph_fingerprint(graph))
        return WEIR_OK;
    weir_error cause = {.message = "the earlier job cannot be rebuilt"};
    for (size_t i = 0; graph->recall && !*earlier && i < snapshot->parts.count; i++)
        if (strcmp(snapshot->parts.items[i].owner, PLAN) == 0)
            graph->recall(graph, snapshot->parts.items[i].data, earlier, &cause);
    if (*earlier && checkpoint->fingerprint == weir_graph_fingerprint(*earlier)) return WEIR_OK;
    weir_graph_free(*earlier);
    *earlier = NULL;
    weir_error_set(
        err, WEIR_ERR_REFUSED,
        "the last checkpoint holds rows in flight between operators that this edit changes, and %s",
        cause.message);
    return weir_error_hint(err, STOP_CLEANLY ". Then make the edit.");
}

weir_status weir_edits_check(const weir_manifest *checkpoint, const weir_graph *graph,
                             weir_error *err) {
    for (size_t i = 0; i < checkpoint->states.count && !graph->settings.accept_state_loss; i++) {
        const weir_state_entry *state = &checkpoint->states.items[i];
        if (is_lost(checkpoint, state, graph))
            return refuse_loss(state, heir_of(state, graph), err);
    }
    return WEIR_OK;
}
