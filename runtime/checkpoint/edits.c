/* edits.c: decides what an edited job keeps.
 *   (1) State is kept if it has an heir (heirs.h) of its shape. That may gain, lose and reorder
 *       members, unless it keeps none, or a later step remembers rows made of the old ones.
 *   (2) A sink's state is only its uncommitted output, so after a clean stop it is nothing to lose.
 *   (3) Rows in flight belong to the old graph's edges, so only that graph can replay them. */
#include "runtime/checkpoint/edits.h"

#include "runtime/channel/channel.h"
#include "runtime/checkpoint/heirs.h"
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
    if (graph->catalog.size > 0)
        weir_snapshot_copy_part(snapshot, &(weir_part){.owner = WEIR_CATALOG_PART,
                                                       .name = WEIR_CATALOG_PART,
                                                       .parallelism = 1,
                                                       .data = graph->catalog});
    manifest->states = weir_states_of(&snapshot->arena, graph);
}

static bool has_member(const weir_names *members, const char *name) {
    for (size_t i = 0; i < members->count; i++)
        if (strcmp(members->items[i], name) == 0) return true;
    return false;
}

static bool has_same_members(const weir_state_entry *state, const weir_node *heir) {
    if (state->members.count != heir->state_members.count) return false;
    for (size_t i = 0; i < state->members.count; i++)
        if (strcmp(state->members.items[i], heir->state_members.items[i]) != 0) return false;
    return true;
}

/* The first of the state's members that the heir has, or with `kept` false, lacks; or NULL. */
static const char *first_member(const weir_state_entry *state, const weir_node *heir, bool kept) {
    for (size_t i = 0; i < state->members.count; i++)
        if (has_member(&heir->state_members, state->members.items[i]) == kept)
            return state->members.items[i];
    return NULL;
}

/* A later step with state, which would be sent retractions of rows that it never had; or NULL. */
static const weir_node *misled_step(const weir_graph *graph, const weir_state_entry *state,
                                    const weir_node *heir) {
    if (!heir->retracts_from_members || has_same_members(state, heir)) return NULL;
    bool *reached = weir_calloc(graph->nodes.count, sizeof *reached);
    const weir_node *misled = NULL;
    reached[heir->id] = true;
    for (size_t id = heir->id + 1; !misled && id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        for (size_t i = 0; i < node->inputs.count; i++)
            reached[id] |= reached[node->inputs.items[i].from->id];
        if (reached[id] && node->row_type && node->state_name) misled = node;
    }
    free(reached);
    return misled;
}

static bool fits(const weir_graph *graph, const weir_state_entry *state, const weir_node *heir) {
    return heir && strcmp(state->shape, heir->state_shape) == 0 &&
           (state->members.count == 0 || first_member(state, heir, true)) &&
           !misled_step(graph, state, heir);
}

static const weir_state_entry *kept_by(const weir_manifest *checkpoint, const weir_graph *graph,
                                       const weir_node *node) {
    const weir_state_entry *state = weir_forebear_of(&checkpoint->states, graph, node);
    return state && fits(graph, state, node) ? state : NULL;
}

const char *weir_edits_keep(const weir_manifest *checkpoint, const weir_graph *graph,
                            const weir_node *node) {
    const weir_state_entry *state = kept_by(checkpoint, graph, node);
    return state ? state->name : NULL;
}

static bool is_needless(const weir_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->needless_states.count; i++) {
        const char *stem = graph->needless_states.items[i];
        if (weir_starts_with(name, stem) &&
            (!name[strlen(stem)] || weir_starts_with(name + strlen(stem), " #")))
            return true;
    }
    return false;
}

static bool is_worth_keeping(const weir_manifest *checkpoint, const weir_graph *graph,
                             const weir_state_entry *state) {
    if (is_needless(graph, state->name) && !weir_heir_of(&checkpoint->states, graph, state))
        return false;
    if (state->commits && checkpoint->mark >= WEIR_MARK_STOPPED) return false;
    for (size_t i = 0; i < checkpoint->snapshot.parts.count; i++) {
        const weir_part *part = &checkpoint->snapshot.parts.items[i];
        if (strcmp(part->owner, state->name) == 0 && !weir_starts_with(part->name, "weir."))
            return true;
    }
    return false;
}

static void add_name(weir_bytes *lines, const char *before, const char *name, const char *after) {
    char printable[512];
    weir_bytes_printf(lines, "%s%s%s", before,
                      weir_text_printable(weir_text_of(name), printable, sizeof printable), after);
}

/* Adds a line for each of the members that `others` lacks, and says whether there was any. */
static bool add_members(weir_bytes *lines, const char *fate, const weir_names *members,
                        const weir_names *others, const char *where, const weir_node *node) {
    size_t size = lines->size;
    for (size_t i = 0; i < members->count; i++) {
        if (has_member(others, members->items[i])) continue;
        add_name(lines, fate, members->items[i], "");
        add_name(lines, where, node->state_name, "\n");
    }
    return lines->size > size;
}

bool weir_edits_describe(const weir_manifest *checkpoint, const weir_graph *graph,
                         weir_bytes *lines) {
    bool edited = false;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        if (!node->state_name) continue;
        const weir_state_entry *state = kept_by(checkpoint, graph, node);
        add_name(lines, state ? "kept  " : "new   ", node->state_name, "\n");
        edited |= !state;
        if (!state) continue;
        edited |= add_members(lines, "new   ", &node->state_members, &state->members,
                              ", starting empty, in ", node);
        edited |= add_members(lines, "lost  ", &state->members, &node->state_members, " in ", node);
    }
    for (size_t i = 0; i < checkpoint->states.count; i++) {
        const weir_state_entry *state = &checkpoint->states.items[i];
        if (fits(graph, state, weir_heir_of(&checkpoint->states, graph, state)) ||
            !is_worth_keeping(checkpoint, graph, state))
            continue;
        add_name(lines, "lost  ", state->name, "\n");
        edited = true;
    }
    return edited;
}

#define WOULD_LOSE "this edit would lose the state of %s"

static void explain_loss(const weir_graph *graph, const weir_state_entry *state,
                         const weir_node *heir, weir_error *err) {
    const weir_node *misled = heir ? misled_step(graph, state, heir) : NULL;
    if (!heir && weir_has_namesake(graph, state))
        weir_error_set(err, WEIR_ERR_REFUSED,
                       WOULD_LOSE ", which cannot be told apart from other steps of that name",
                       state->name);
    else if (!heir)
        weir_error_set(err, WEIR_ERR_REFUSED, WOULD_LOSE ", which is no longer in the job",
                       state->name);
    else if (strcmp(state->shape, heir->state_shape) != 0)
        weir_error_set(err, WEIR_ERR_REFUSED, WOULD_LOSE ", which was [%s] and would be [%s]",
                       state->name, state->shape, heir->state_shape);
    else if (misled)
        weir_error_set(err, WEIR_ERR_REFUSED,
                       WOULD_LOSE ", whose rows cannot change while %s remembers the old ones",
                       state->name, misled->state_name);
    else
        weir_error_set(err, WEIR_ERR_REFUSED, WOULD_LOSE " in %s", first_member(state, heir, false),
                       state->name);
}

static weir_status refuse_loss(const weir_graph *graph, const weir_state_entry *state,
                               const weir_node *heir, weir_error *err) {
    if (state->commits) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "this edit removes or changes %s, which may have output not yet committed",
                       state->name);
        return weir_error_hint(err,
                               STOP_CLEANLY ". Or give up that output with --accept-state-loss.");
    }
    explain_loss(graph, state, heir, err);
    return weir_error_hint(err, "Nothing has been touched. `weir check` lists what is kept and "
                                "lost, and --accept-state-loss goes on without it.");
}

/* The fingerprint sees only names and types. But rows may hold members, as partial aggregates do,
 * and a numbered name may have passed to another step. */
static bool has_same_edges(const weir_manifest *checkpoint, const weir_graph *graph) {
    for (size_t i = 0; i < checkpoint->states.count; i++) {
        const weir_state_entry *state = &checkpoint->states.items[i];
        const weir_node *heir = weir_heir_of(&checkpoint->states, graph, state);
        bool same =
            heir ? strcmp(heir->state_name, state->name) == 0 && has_same_members(state, heir)
                 : state->members.count == 0;
        if (!same) return false;
    }
    return checkpoint->fingerprint == weir_graph_fingerprint(graph);
}

weir_status weir_edits_recall(const weir_manifest *checkpoint, const weir_graph *graph,
                              weir_graph **earlier, weir_error *err) {
    const weir_snapshot *snapshot = &checkpoint->snapshot;
    *earlier = NULL;
    if (weir_snapshot_size(snapshot, WEIR_IN_FLIGHT) == 0 || has_same_edges(checkpoint, graph))
        return WEIR_OK;
    weir_error cause = {.message = "the earlier job cannot be rebuilt"};
    for (size_t i = 0; graph->recall && !*earlier && i < snapshot->parts.count; i++)
        if (strcmp(snapshot->parts.items[i].owner, PLAN) == 0)
            graph->recall(graph, snapshot->parts.items[i].data, earlier, &cause);
    if (*earlier && has_same_edges(checkpoint, *earlier)) return WEIR_OK;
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
        const weir_node *heir = weir_heir_of(&checkpoint->states, graph, state);
        bool whole = fits(graph, state, heir) && !first_member(state, heir, false);
        if (!whole && is_worth_keeping(checkpoint, graph, state))
            return refuse_loss(graph, state, heir, err);
    }
    return WEIR_OK;
}
