/* heirs.c: finds a state's counterpart on the other side of an edit. */
#include "runtime/checkpoint/heirs.h"

#include "runtime/base/hash.h"

weir_states weir_states_of(weir_arena *arena, const weir_graph *graph) {
    weir_states states = {0};
    uint64_t *sources = WEIR_NEW(arena, uint64_t, graph->nodes.count);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        for (size_t i = 0; i < node->inputs.count; i++)
            sources[id] += sources[node->inputs.items[i].from->id];
        if (!node->state_name) continue;
        bool is_source = node->inputs.count == 0 && !node->commits;
        if (is_source) sources[id] = weir_hash(weir_text_of(node->state_stem));
        WEIR_ARENA_PUSH(arena, states,
                        (weir_state_entry){node->state_name, node->state_shape, node->commits,
                                           is_source, node->state_stem, sources[id],
                                           node->state_members});
    }
    return states;
}

static const weir_state_entry *named(const weir_states *states, const char *name) {
    for (size_t i = 0; i < states->count; i++)
        if (strcmp(states->items[i].name, name) == 0) return &states->items[i];
    return NULL;
}

typedef bool (*likeness)(const weir_state_entry *a, const weir_state_entry *b);

static bool are_namesakes(const weir_state_entry *a, const weir_state_entry *b) {
    return strcmp(a->stem, b->stem) == 0;
}

static bool are_twins(const weir_state_entry *a, const weir_state_entry *b) {
    return are_namesakes(a, b) && a->sources == b->sources && strcmp(a->shape, b->shape) == 0;
}

/* How many of the first `count` states are like this one. */
static size_t count_alike(const weir_states *states, size_t count, likeness alike,
                          const weir_state_entry *state) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += alike(&states->items[i], state);
    return found;
}

/* `state` is one of `own`. It works the same in both directions. */
static const weir_state_entry *counterpart(const weir_states *own, const weir_state_entry *state,
                                           const weir_states *other) {
    const weir_state_entry *same_name = named(other, state->name);
    if (state->commits || (same_name && same_name->commits) ||
        (count_alike(own, own->count, are_namesakes, state) == 1 &&
         count_alike(other, other->count, are_namesakes, state) == 1))
        return same_name;
    if (count_alike(own, own->count, are_twins, state) !=
        count_alike(other, other->count, are_twins, state))
        return NULL;
    size_t earlier = count_alike(own, (size_t)(state - own->items), are_twins, state);
    for (size_t i = 0; i < other->count; i++)
        if (are_twins(&other->items[i], state) && earlier-- == 0) return &other->items[i];
    return NULL;
}

const weir_node *weir_heir_of(const weir_states *states, const weir_graph *graph,
                              const weir_state_entry *state) {
    weir_arena arena = {0};
    weir_states present = weir_states_of(&arena, graph);
    const weir_state_entry *entry = counterpart(states, state, &present);
    const weir_node *heir = NULL;
    for (size_t id = 0; entry && id < graph->nodes.count; id++)
        if (graph->nodes.items[id]->state_name == entry->name) heir = graph->nodes.items[id];
    weir_arena_free(&arena);
    return heir;
}

const weir_state_entry *weir_forebear_of(const weir_states *states, const weir_graph *graph,
                                         const weir_node *node) {
    if (!node->state_name) return NULL;
    weir_arena arena = {0};
    weir_states present = weir_states_of(&arena, graph);
    const weir_state_entry *own = named(&present, node->state_name);
    const weir_state_entry *forebear = own ? counterpart(&present, own, states) : NULL;
    weir_arena_free(&arena);
    return forebear;
}

bool weir_has_namesake(const weir_graph *graph, const weir_state_entry *state) {
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        if (node->state_name && strcmp(node->state_stem, state->stem) == 0) return true;
    }
    return false;
}
