/* migrate.c: compiles the script in a checkpoint's catalog, and takes the meanings from that.
 *   (1) The catalog has no options of tables. They are taken to be those of the tables of the same
 *       names in the present script, and a source that has none stays known by its name.
 *   (2) A job whose state could not be shown has no catalog, and is taken to be unedited.
 *   (3) A state that the script no longer compiles to has no meaning. Its successor is rebuilt. */
#include "runtime/edit/migrate.h"

#include "runtime/edit/mapping.h"
#include "runtime/edit/parts.h"

static bool is_same_table(const weir_node *a, const weir_node *b) {
    return a->table && b->table && strcmp(a->table, b->table) == 0;
}

static const weir_node *source_named(const weir_graph *graph, const char *name) {
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        if (weir_node_is_source(node) && node->state_name && strcmp(node->state_name, name) == 0)
            return node;
    }
    return NULL;
}

/* (1) */
static void lend_options(weir_graph *earlier, const weir_graph *graph) {
    for (size_t id = 0; id < earlier->nodes.count; id++) {
        weir_node *node = earlier->nodes.items[id];
        if (!weir_node_is_source(node) || !node->state_name || node->operator_class->poll) continue;
        const weir_node *present = source_named(graph, node->state_name);
        if (present)
            node->traits.source = present->traits.source;
        else
            node->traits.meaning = NULL;
    }
    for (size_t i = 0; i < earlier->outputs.count; i++) {
        weir_graph_output *output = &earlier->outputs.items[i];
        for (size_t k = 0; k < graph->outputs.count; k++)
            if (is_same_table(graph->outputs.items[k].sink, output->sink))
                output->destination = graph->outputs.items[k].destination;
    }
}

static void give_meaning(weir_state_entry *saved, const weir_state_entry *compiled) {
    bool fits = compiled && (saved->is_source || strcmp(saved->shape, compiled->shape) == 0);
    if (saved->commits || (saved->is_source && (!fits || compiled->by_name))) return;
    saved->by_name = false;
    saved->lineage = (weir_lineage){0};
    if (!fits) return; /* (3) */
    saved->lineage = compiled->lineage;
    saved->layout = compiled->layout;
    saved->ttl_ms = compiled->ttl_ms;
    saved->timed = compiled->timed;
    saved->source = compiled->source;
    for (size_t i = 0; i < saved->members.count; i++)
        for (size_t k = 0; k < compiled->members.count; k++)
            if (strcmp(saved->members.items[i].name, compiled->members.items[k].name) == 0)
                saved->members.items[i].meaning = compiled->members.items[k].meaning;
}

/* The sinks' states are named for where they write, which shows a table that has moved. */
static bool was_written(const weir_description *saved, const weir_graph *graph,
                        const weir_output_entry *output) {
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const weir_node *sink = graph->outputs.items[i].sink;
        if (strcmp(sink->label, output->label) == 0)
            return !sink->state_name || weir_description_find(saved, sink->state_name);
    }
    return true;
}

/* A statement that is unedited gives the same table, even where its tables are now read otherwise,
 * as those with Debezium's changes and a key are. */
static void update_output_meanings(weir_manifest *checkpoint, const weir_graph *graph) {
    weir_description *saved = &checkpoint->description;
    weir_graph *as_now = weir_catalog_graph(graph, &checkpoint->snapshot, WEIR_SCRIPT_TO_COMPARE);
    if (as_now && as_now->outputs.count == saved->outputs.count) {
        weir_mapping now = weir_mapping_make(&as_now->arena, as_now, &(weir_description){0}, false);
        for (size_t i = 0; i < saved->outputs.count; i++)
            saved->outputs.items[i].lineage.meaning =
                now.described.outputs.items[i].lineage.meaning;
    }
    weir_graph_free(as_now);
}

void weir_manifest_migrate(weir_manifest *checkpoint, const weir_graph *graph) {
    weir_description *saved = &checkpoint->description;
    weir_arena *arena = &checkpoint->snapshot.arena;
    if (saved->meaning_version != 0) return;
    saved->meaning_version = WEIR_MEANING_VERSION;
    if (graph->outputs.count == 0 || saved->states.count == 0) return;
    weir_graph *earlier = weir_catalog_graph(graph, &checkpoint->snapshot, WEIR_SCRIPT_TO_INSPECT);
    if (!earlier && weir_snapshot_has_prefix(&checkpoint->snapshot, WEIR_CATALOG_PART)) return;
    if (earlier) lend_options(earlier, graph);

    weir_mapping mapping =
        weir_mapping_make(arena, earlier ? earlier : graph, &(weir_description){0}, false);
    weir_description compiled = weir_description_copy(arena, &mapping.described);
    weir_graph_free(earlier);
    for (size_t i = 0; i < saved->states.count; i++)
        give_meaning(&saved->states.items[i],
                     weir_description_find(&compiled, saved->states.items[i].name));
    saved->outputs = compiled.outputs;
    update_output_meanings(checkpoint, graph);
    for (size_t i = 0; i < saved->outputs.count; i++)
        if (!was_written(saved, graph, &saved->outputs.items[i]))
            saved->outputs.items[i].destination.place = 0;
}
