/* reopen.c: takes the end of time out of a checkpoint. */
#include "runtime/edit/reopen.h"

#include "runtime/dataflow/task/chain.h"
#include "runtime/edit/parts.h"

static bool bound_differs(const weir_mapping *mapping, size_t id) {
    const weir_state_entry *entry = mapping->entry[id], *saved = mapping->previous[id];
    return saved && entry && entry->is_source && entry->source.bound != saved->source.bound;
}

bool weir_bounds_differ(const weir_mapping *mapping) {
    for (size_t id = 0; id < mapping->graph->nodes.count; id++)
        if (bound_differs(mapping, id)) return true;
    return false;
}

static bool has_new_places(const weir_state_entry *entry, const weir_state_entry *saved) {
    for (size_t i = 0; i < entry->source.places.count; i++)
        if (!weir_digests_have(&saved->source.places, entry->source.places.items[i]))
            return !saved->by_name;
    return false;
}

static bool has_new_input(const weir_mapping *mapping) {
    for (size_t id = 0; id < mapping->graph->nodes.count; id++) {
        const weir_state_entry *entry = mapping->entry[id], *saved = mapping->previous[id];
        if (!entry || !entry->is_source || entry->by_name) continue;
        if (!saved || has_new_places(entry, saved) ||
            (!saved->by_name && entry->source.decoding != saved->source.decoding))
            return true;
    }
    return weir_bounds_differ(mapping);
}

static bool feeds_only_appends(weir_arena *arena, const weir_graph *graph, const weir_node *node) {
    bool *reached = WEIR_NEW(arena, bool, graph->nodes.count);
    reached[node->id] = true;
    reached = weir_graph_downstream(arena, graph, reached);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const weir_graph_output *output = &graph->outputs.items[i];
        if (reached[output->rows->id] && output->destination.changelog != WEIR_APPENDS)
            return false;
    }
    return true;
}

static void forget_part(weir_snapshot *snapshot, const char *owner, const char *name) {
    for (size_t i = snapshot->parts.count; i-- > 0;) {
        const weir_part *part = &snapshot->parts.items[i];
        if (strcmp(part->owner, owner) == 0 && strcmp(part->name, name) == 0)
            weir_snapshot_remove_part(snapshot, i);
    }
}

bool weir_forget_end_of_time(weir_snapshot *snapshot, const char *owner) {
    int64_t lowest_ms = 0, highest_ms = 0;
    if (!weir_saved_watermarks(snapshot, owner, &lowest_ms, &highest_ms) ||
        highest_ms != WEIR_TIME_MAX)
        return false;
    forget_part(snapshot, owner, WEIR_WATERMARK_PART);
    return true;
}

bool weir_source_has_ended(const weir_parts *saved) {
    uint32_t count = 0;
    for (size_t i = 0; i < saved->count; i++)
        if (strcmp(saved->items[i].name, WEIR_ENDED_PART) == 0 &&
            ++count == saved->items[i].parallelism)
            return true;
    return false;
}

static const char *reopened_owner(weir_arena *arena, const weir_state_entry *source) {
    return weir_arena_format(arena, WEIR_REOPENED_PREFIX "%s", source->name);
}

bool weir_was_reopened(weir_arena *arena, const weir_manifest *checkpoint,
                       const weir_state_entry *source) {
    const char *owner = reopened_owner(arena, source);
    return weir_snapshot_parts_of(arena, &checkpoint->snapshot, owner).count > 0;
}

/* (4) */
static void reopen_source(weir_snapshot *snapshot, const weir_state_entry *source, bool job_ended) {
    weir_parts parts = weir_snapshot_parts_of(&snapshot->arena, snapshot, source->name);
    if (job_ended || weir_source_has_ended(&parts))
        weir_snapshot_add_whole(snapshot, reopened_owner(&snapshot->arena, source),
                                weir_text_of(""));
    forget_part(snapshot, source->name, WEIR_ENDED_PART);
}

/* (2) */
static bool stays_flushed(weir_arena *arena, const weir_graph *graph, const weir_node *node) {
    return node->traits.timed && node->traits.waits && feeds_only_appends(arena, graph, node);
}

bool *weir_flushed_steps(weir_arena *arena, const weir_manifest *checkpoint,
                         const weir_mapping *mapping, const bool *has_written) {
    const weir_graph *graph = mapping->graph;
    bool *flushed = WEIR_NEW(arena, bool, graph->nodes.count);
    if (!weir_snapshot_has_prefix(&checkpoint->snapshot, WEIR_REOPENED_PREFIX)) return flushed;
    for (size_t id = 0; id < graph->nodes.count; id++)
        flushed[id] = mapping->previous[id] && weir_node_is_source(graph->nodes.items[id]) &&
                      weir_was_reopened(arena, checkpoint, mapping->previous[id]);
    flushed = weir_graph_downstream(arena, graph, flushed);
    for (size_t id = 0; id < graph->nodes.count; id++)
        flushed[id] &= has_written[id] && stays_flushed(arena, graph, graph->nodes.items[id]);
    flushed = weir_graph_downstream(arena, graph, flushed);

    bool *serves_others = WEIR_NEW(arena, bool, graph->nodes.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        serves_others[graph->outputs.items[i].rows->id] = true;
    for (size_t id = graph->nodes.count; id-- > 0;) {
        const weir_node *node = graph->nodes.items[id];
        flushed[id] |= node->row_type && !node->traits.timed && !serves_others[id];
        for (size_t i = 0; i < node->inputs.count; i++)
            serves_others[node->inputs.items[i].from->id] |= !flushed[id];
    }
    return flushed;
}

/* (3) */
static void void_meanings(weir_manifest *checkpoint, const weir_mapping *mapping,
                          const bool *cleared) {
    const weir_graph *graph = mapping->graph;
    weir_description *description = &checkpoint->description;
    const bool *reached = weir_graph_downstream(&checkpoint->snapshot.arena, graph, cleared);
    for (size_t id = 0; id < graph->nodes.count; id++)
        if (reached[id] && mapping->previous[id] && weir_node_is_stateful(graph->nodes.items[id]))
            weir_description_find(description, mapping->previous[id]->name)->lineage.meaning = 0;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const weir_output_entry *saved = mapping->same_output[i];
        if (saved && reached[graph->outputs.items[i].rows->id] &&
            saved->destination.changelog != WEIR_APPENDS)
            description->outputs.items[saved - description->outputs.items].lineage.meaning = 0;
    }
}

bool weir_reopen(weir_manifest *checkpoint, const weir_mapping *mapping) {
    const weir_graph *graph = mapping->graph;
    weir_arena *arena = &checkpoint->snapshot.arena;
    bool ended = weir_mark_ends_time(checkpoint->mark);
    if (!(ended ? has_new_input(mapping) : weir_bounds_differ(mapping))) return false;
    if (ended) checkpoint->mark = WEIR_MARK_STOPPED;

    weir_digests going_on = {0};
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_state_entry *entry = mapping->entry[id], *saved = mapping->previous[id];
        if (!saved || !entry->is_source) continue;
        if (bound_differs(mapping, id) || has_new_places(entry, saved) ||
            (ended && entry->source.bound == 0)) {
            WEIR_ARENA_PUSH(arena, going_on, saved->lineage.meaning);
            reopen_source(&checkpoint->snapshot, saved, ended);
        }
        weir_description_find(&checkpoint->description, saved->name)->source.bound =
            entry->source.bound;
    }
    bool *cleared = WEIR_NEW(arena, bool, graph->nodes.count);
    for (size_t i = 0; i < checkpoint->description.states.count; i++) {
        const weir_state_entry *saved = &checkpoint->description.states.items[i];
        if (!weir_digests_overlap(&saved->lineage.sources, &going_on) ||
            !weir_forget_end_of_time(&checkpoint->snapshot, saved->name))
            continue;
        const weir_node *node = weir_mapping_successor(mapping, saved);
        if (node && (node->traits.timed || node->traits.waits))
            cleared[node->id] = !stays_flushed(arena, graph, node);
    }
    void_meanings(checkpoint, mapping, cleared);
    return true;
}
