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
            forget_part(&checkpoint->snapshot, saved->name, WEIR_ENDED_PART);
        }
        weir_description_find(&checkpoint->description, saved->name)->source.bound =
            entry->source.bound;
    }
    bool *cleared = WEIR_NEW(arena, bool, graph->nodes.count);
    for (size_t i = 0; i < checkpoint->description.states.count; i++) {
        const weir_state_entry *saved = &checkpoint->description.states.items[i];
        int64_t lowest_ms = 0, highest_ms = 0;
        if (!weir_digests_overlap(&saved->lineage.sources, &going_on) ||
            !weir_saved_watermarks(&checkpoint->snapshot, saved->name, &lowest_ms, &highest_ms) ||
            highest_ms != WEIR_TIME_MAX)
            continue;
        forget_part(&checkpoint->snapshot, saved->name, WEIR_WATERMARK_PART); /* (1) */
        const weir_node *node = weir_mapping_successor(mapping, saved);
        if (!node || !(node->traits.timed || node->traits.waits)) continue;
        cleared[node->id] = !(node->traits.timed && node->traits.waits &&
                              feeds_only_appends(arena, graph, node)); /* (2) */
    }
    void_meanings(checkpoint, mapping, cleared);
    return true;
}
