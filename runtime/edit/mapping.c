/* mapping.c: pairs a graph's sources with a checkpoint's, and then its states and outputs. */
#include "runtime/edit/mapping.h"

#include "runtime/dataflow/graph/layout.h"

typedef struct {
    weir_mapping m;
    weir_arena *arena;
    bool *taken; /* By index in the saved states. */
} mapper;

static uint64_t digest_of(const uint64_t *digests, const weir_meaning *meaning) {
    return meaning ? digests[meaning->id] : 0;
}

bool *weir_graph_downstream(weir_arena *arena, const weir_graph *graph, const bool *from) {
    bool *reached = weir_arena_copy(arena, from, graph->nodes.count * sizeof *from);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        for (size_t i = 0; i < node->inputs.count; i++)
            reached[id] |= reached[node->inputs.items[i].from->id];
    }
    return reached;
}

const weir_node *weir_mapping_successor(const weir_mapping *m, const weir_state_entry *saved) {
    for (size_t id = 0; id < m->graph->nodes.count; id++)
        if (m->previous[id] == saved) return m->graph->nodes.items[id];
    return NULL;
}

bool weir_mapping_shares_source(const weir_mapping *m, const weir_node *node,
                                const weir_digests *ids) {
    const weir_nodes *sources = &m->sources[node->id];
    for (size_t i = 0; i < sources->count; i++) {
        const weir_state_entry *previous = m->previous[sources->items[i]->id];
        if (previous && weir_digests_have(ids, previous->lineage.meaning)) return true;
    }
    return false;
}

/* Describing */

static void find_sources(mapper *p) {
    const weir_graph *graph = p->m.graph;
    uint32_t *listed_for = WEIR_NEW(p->arena, uint32_t, graph->nodes.count);
    for (uint32_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        weir_nodes *sources = &p->m.sources[id];
        if (weir_node_is_source(node) && node->state_name)
            WEIR_ARENA_PUSH(p->arena, *sources, node);
        if (node->inputs.count == 1) *sources = p->m.sources[node->inputs.items[0].from->id];
        for (size_t i = 0; node->inputs.count > 1 && i < node->inputs.count; i++) {
            const weir_nodes *more = &p->m.sources[node->inputs.items[i].from->id];
            for (size_t k = 0; k < more->count; k++) {
                if (listed_for[more->items[k]->id] == id) continue;
                listed_for[more->items[k]->id] = id;
                WEIR_ARENA_PUSH(p->arena, *sources, more->items[k]);
            }
        }
    }
}

static uint64_t source_likeness(const weir_source_traits *source) {
    uint64_t places = 0;
    for (size_t i = 0; i < source->places.count; i++) places += source->places.items[i];
    return weir_digest(weir_digest(source->kind, source->decoding), places);
}

/* By node id: a digest of the places that its rows go to. */
static uint64_t *find_destinations(mapper *p) {
    const weir_graph *graph = p->m.graph;
    uint64_t *places = WEIR_NEW(p->arena, uint64_t, graph->nodes.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        places[graph->outputs.items[i].rows->id] += graph->outputs.items[i].destination.place;
    for (size_t id = graph->nodes.count; id-- > 0;)
        for (size_t i = 0; i < graph->nodes.items[id]->inputs.count; i++)
            places[graph->nodes.items[id]->inputs.items[i].from->id] += places[id];
    return places;
}

static void list_states(mapper *p, const uint64_t *likenesses) {
    const weir_graph *graph = p->m.graph;
    const uint64_t *destinations = find_destinations(p);
    uint64_t *stems = WEIR_NEW(p->arena, uint64_t, graph->nodes.count); /* Of its sources. */
    p->m.described.states.items = WEIR_NEW(p->arena, weir_state_entry, graph->nodes.count);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        const weir_traits *traits = &node->traits;
        for (size_t i = 0; i < node->inputs.count; i++)
            stems[id] += stems[node->inputs.items[i].from->id];
        if (!node->state_name) continue;
        if (weir_node_is_source(node)) stems[id] = weir_hash(weir_text_of(node->state_stem));
        weir_state_entry *entry = p->m.entry[id] =
            &p->m.described.states.items[p->m.described.states.count++];
        *entry =
            (weir_state_entry){.name = node->state_name,
                               .commits = node->commits,
                               .is_source = weir_node_is_source(node),
                               .by_name = !traits->meaning,
                               .stem = node->state_stem,
                               .shape = node->state_shape,
                               .layout = traits->meaning ? traits->meaning->step : traits->place,
                               .ttl_ms = traits->ttl_ms,
                               .timed = traits->timed,
                               .source = traits->source};
        entry->lineage.likeness =
            entry->by_name ? stems[id]
                           : weir_digest(digest_of(likenesses, traits->meaning), destinations[id]);
    }
}

static void list_outputs(mapper *p, const uint64_t *likenesses) {
    const weir_graph *graph = p->m.graph;
    bool *waits = WEIR_NEW(p->arena, bool, graph->nodes.count);
    for (size_t id = 0; id < graph->nodes.count; id++)
        waits[id] = graph->nodes.items[id]->traits.waits;
    waits = weir_graph_downstream(p->arena, graph, waits);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const weir_graph_output *output = &graph->outputs.items[i];
        weir_output_entry entry = {.label = output->sink->label,
                                   .destination = output->destination,
                                   .waits = waits[output->rows->id]};
        entry.lineage.likeness =
            weir_digest(digest_of(likenesses, output->meaning), output->destination.place);
        WEIR_ARENA_PUSH(p->arena, p->m.described.outputs, entry);
    }
}

static weir_digests ids_of_sources(mapper *p, const weir_node *node, const uint64_t *ids) {
    weir_digests digests = {0};
    const weir_nodes *sources = &p->m.sources[node->id];
    for (size_t i = 0; i < sources->count; i++)
        WEIR_ARENA_PUSH(p->arena, digests, ids[sources->items[i]->id]);
    return digests;
}

static void add_meanings(mapper *p, const uint64_t *ids) {
    const weir_graph *graph = p->m.graph;
    const uint64_t *digests = weir_meanings_digest(p->arena, &graph->meanings, ids);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const weir_node *node = graph->nodes.items[id];
        weir_state_entry *entry = p->m.entry[id];
        if (!entry) continue;
        entry->lineage.meaning =
            entry->is_source ? ids[id] : digest_of(digests, node->traits.meaning);
        if (!entry->commits) entry->lineage.sources = ids_of_sources(p, node, ids);
        for (size_t i = 0; i < node->state_members.count; i++) {
            const char *name = node->state_members.items[i];
            uint64_t meaning = entry->by_name ? weir_digest_string(0, name)
                                              : digest_of(digests, node->traits.members.items[i]);
            WEIR_ARENA_PUSH(p->arena, entry->members, (weir_member_entry){name, meaning});
        }
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        weir_lineage *lineage = &p->m.described.outputs.items[i].lineage;
        lineage->meaning = digest_of(digests, graph->outputs.items[i].meaning);
        lineage->sources = ids_of_sources(p, graph->outputs.items[i].rows, ids);
    }
}

/* Pairing */

static void pair(mapper *p, const weir_node *node, const weir_state_entry *saved) {
    p->m.previous[node->id] = saved;
    p->taken[saved - p->m.saved->states.items] = true;
}

static bool have_one_name(const weir_state_entry *a, const weir_state_entry *b) {
    return strcmp(a->name, b->name) == 0;
}

static bool is_fed_by(const weir_mapping *m, const weir_node *node, const weir_node *source) {
    const weir_nodes *sources = &m->sources[node->id];
    for (size_t i = 0; i < sources->count; i++)
        if (sources->items[i] == source) return true;
    return false;
}

/* How many of the statements that the source feeds are like ones that the saved source fed. */
static uint64_t count_like_outputs(const weir_mapping *m, const weir_node *source,
                                   const weir_state_entry *saved) {
    uint64_t count = 0;
    for (size_t i = 0; i < m->graph->outputs.count; i++) {
        if (!is_fed_by(m, m->graph->outputs.items[i].rows, source)) continue;
        const weir_output_entry *output = &m->described.outputs.items[i];
        for (size_t k = 0; k < m->saved->outputs.count; k++) {
            const weir_output_entry *other = &m->saved->outputs.items[k];
            if (!weir_digests_have(&other->lineage.sources, saved->lineage.meaning)) continue;
            count += other->destination.place == output->destination.place;
            count += other->lineage.likeness == output->lineage.likeness;
        }
    }
    return count;
}

typedef struct {
    const weir_node *source;
    const weir_state_entry *saved;
    uint64_t score;
} candidate;

static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->source != b->source) return a->source->id < b->source->id ? -1 : 1;
    return (a->saved > b->saved) - (a->saved < b->saved);
}

/* (1) Tables that are declared alike have positions of their own, so they are told apart by what
 * they feed. Only then do names count. */
static void pair_sources(mapper *p) {
    const weir_mapping *m = &p->m;
    WEIR_VEC(candidate) candidates = {0};
    for (size_t id = 0; id < m->graph->nodes.count; id++) {
        const weir_state_entry *entry = m->entry[id];
        for (size_t i = 0; entry && entry->is_source && i < m->saved->states.count; i++) {
            const weir_state_entry *saved = &m->saved->states.items[i];
            if (!saved->is_source || saved->by_name || saved->source.kind != entry->source.kind)
                continue;
            bool alike = source_likeness(&saved->source) == source_likeness(&entry->source);
            bool overlaps =
                alike || weir_digests_overlap(&saved->source.places, &entry->source.places);
            const weir_node *source = m->graph->nodes.items[id];
            /* Only a source that can replay knows which place each of its positions is in. */
            if (!overlaps && !(have_one_name(saved, entry) && source->operator_class->measure))
                continue;
            uint64_t score = (overlaps ? UINT64_C(1) << 62 : 0) |
                             count_like_outputs(m, source, saved) << 2 | (uint64_t)alike << 1 |
                             have_one_name(saved, entry);
            WEIR_ARENA_PUSH(p->arena, candidates, (candidate){source, saved, score});
        }
    }
    if (candidates.count > 0)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        candidate c = candidates.items[i];
        if (!m->previous[c.source->id] && !p->taken[c.saved - m->saved->states.items])
            pair(p, c.source, c.saved);
    }
}

/* A table that has gained topics has the same records as before, so far. */
static bool reads_the_same(const weir_source_traits *before, const weir_source_traits *now) {
    for (size_t i = 0; i < before->places.count; i++)
        if (!weir_digests_have(&now->places, before->places.items[i])) return false;
    return before->decoding == now->decoding;
}

static uint64_t *choose_source_ids(mapper *p, const uint64_t *likenesses) {
    const weir_mapping *m = &p->m;
    uint64_t *ids = WEIR_NEW(p->arena, uint64_t, m->graph->nodes.count);
    weir_digests used = {0};
    for (size_t i = 0; i < m->saved->states.count; i++)
        if (m->saved->states.items[i].is_source)
            WEIR_ARENA_PUSH(p->arena, used, m->saved->states.items[i].lineage.meaning);
    for (size_t id = 0; id < m->graph->nodes.count; id++) {
        const weir_state_entry *entry = m->entry[id], *previous = m->previous[id];
        if (!entry || !entry->is_source) continue;
        ids[id] = likenesses[id];
        if (entry->by_name) continue;
        if (previous && reads_the_same(&previous->source, &entry->source))
            ids[id] = previous->lineage.meaning;
        else
            while (weir_digests_have(&used, ids[id])) ids[id] = weir_digest(ids[id], 0);
        WEIR_ARENA_PUSH(p->arena, used, ids[id]);
    }
    return ids;
}

static const weir_member_entry *find_member(const weir_state_entry *state, uint64_t meaning) {
    for (size_t i = 0; i < state->members.count; i++)
        if (state->members.items[i].meaning == meaning) return &state->members.items[i];
    return NULL;
}

static bool has_all_members(const weir_state_entry *saved, const weir_state_entry *entry) {
    for (size_t i = 0; i < entry->members.count; i++)
        if (!find_member(saved, entry->members.items[i].meaning)) return false;
    return true;
}

/* What a TTL has forgotten is wanted again once there is none. */
static bool means_the_same(const weir_state_entry *saved, const weir_state_entry *entry) {
    return !saved->by_name && !entry->by_name && !entry->is_source &&
           saved->lineage.meaning == entry->lineage.meaning && has_all_members(saved, entry) &&
           (saved->ttl_ms == 0 || entry->ttl_ms > 0);
}

static bool serves_the_same(const weir_state_entry *saved, const weir_state_entry *entry) {
    return saved->lineage.likeness == entry->lineage.likeness && means_the_same(saved, entry);
}

static bool writes_to_the_same_place(const weir_state_entry *saved, const weir_state_entry *entry) {
    return saved->commits && entry->commits && saved->layout != 0 && saved->layout == entry->layout;
}

/* Format 1 does not say where a sink writes. */
static bool is_the_same_sink(const weir_state_entry *saved, const weir_state_entry *entry) {
    return entry->commits && have_one_name(saved, entry) &&
           strcmp(saved->shape, entry->shape) == 0 &&
           (saved->layout == 0 || saved->layout == entry->layout);
}

typedef bool (*relation)(const weir_state_entry *saved, const weir_state_entry *entry);

static void pair_where(mapper *p, relation holds) {
    const weir_mapping *m = &p->m;
    for (size_t id = 0; id < m->graph->nodes.count; id++)
        for (size_t i = 0; m->entry[id] && !m->previous[id] && i < m->saved->states.count; i++)
            if (!p->taken[i] && holds(&m->saved->states.items[i], m->entry[id]))
                pair(p, m->graph->nodes.items[id], &m->saved->states.items[i]);
}

static bool have_one_stem(const weir_state_entry *a, const weir_state_entry *b) {
    return a->by_name && b->by_name && strcmp(a->stem, b->stem) == 0;
}

static bool are_twins(const weir_state_entry *a, const weir_state_entry *b) {
    return have_one_stem(a, b) && a->lineage.likeness == b->lineage.likeness;
}

static size_t count_where(const weir_description *description, relation holds,
                          const weir_state_entry *entry) {
    size_t count = 0;
    for (size_t i = 0; i < description->states.count; i++)
        count += holds(&description->states.items[i], entry);
    return count;
}

/* (4) */
static void pair_by_name(mapper *p, const weir_node *node) {
    const weir_mapping *m = &p->m;
    const weir_state_entry *entry = m->entry[node->id];
    bool alone = count_where(&m->described, have_one_stem, entry) == 1 &&
                 count_where(m->saved, have_one_stem, entry) == 1;
    relation holds = alone ? have_one_stem : are_twins;
    if (count_where(&m->described, holds, entry) != count_where(m->saved, holds, entry)) return;
    for (size_t i = 0; !m->previous[node->id] && i < m->saved->states.count; i++) {
        const weir_state_entry *saved = &m->saved->states.items[i];
        if (!p->taken[i] && holds(saved, entry) && strcmp(saved->shape, entry->shape) == 0 &&
            has_all_members(saved, entry))
            pair(p, node, saved);
    }
}

/* Of several that fit, it takes only the one of its own name. */
static void pair_by_layout(mapper *p, const weir_node *node) {
    const weir_mapping *m = &p->m;
    const weir_state_entry *entry = m->entry[node->id], *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < m->saved->states.count; i++) {
        const weir_state_entry *saved = &m->saved->states.items[i];
        if (p->taken[i] || saved->layout != entry->layout ||
            !weir_mapping_shares_source(m, node, &saved->lineage.sources))
            continue;
        if (have_one_name(saved, entry)) {
            pair(p, node, saved);
            return;
        }
        found = saved;
        count++;
    }
    if (count == 1) pair(p, node, found);
}

/* A member whose meaning has changed, in a state that is kept all the same, goes by its name. */
static void name_members_as_saved(weir_state_entry *entry, const weir_state_entry *saved) {
    for (size_t i = 0; i < entry->members.count; i++) {
        weir_member_entry *member = &entry->members.items[i];
        const weir_member_entry *same = find_member(saved, member->meaning);
        if (same) member->name = same->name;
    }
}

static void pair_states(mapper *p, bool by_layout) {
    const weir_mapping *m = &p->m;
    pair_where(p, is_the_same_sink);
    pair_where(p, writes_to_the_same_place);
    pair_where(p, serves_the_same);
    pair_where(p, means_the_same);
    for (size_t id = 0; id < m->graph->nodes.count; id++) {
        const weir_node *node = m->graph->nodes.items[id];
        weir_state_entry *entry = m->entry[id];
        if (!entry || entry->commits) continue;
        if (!m->previous[id] && entry->by_name) pair_by_name(p, node);
        if (!m->previous[id] && !entry->by_name && !entry->is_source && by_layout &&
            !node->traits.takes_retractions)
            pair_by_layout(p, node);
        if (m->previous[id]) name_members_as_saved(entry, m->previous[id]);
    }
}

/* How an append-only sink spells its rows has no bearing on those that it has. */
static bool writes_the_same(const weir_output_entry *saved, const weir_output_entry *entry) {
    const weir_destination *a = &saved->destination, *b = &entry->destination;
    return saved->lineage.meaning == entry->lineage.meaning && a->place == b->place &&
           a->changelog == b->changelog &&
           (a->changelog == WEIR_APPENDS || a->encoding == b->encoding);
}

static void pair_outputs(mapper *p) {
    const weir_mapping *m = &p->m;
    bool *taken = WEIR_NEW(p->arena, bool, m->saved->outputs.count);
    for (size_t i = 0; i < m->described.outputs.count; i++) {
        for (size_t k = 0; !m->same_output[i] && k < m->saved->outputs.count; k++) {
            const weir_output_entry *saved = &m->saved->outputs.items[k];
            if (taken[k] || !writes_the_same(saved, &m->described.outputs.items[i])) continue;
            m->same_output[i] = saved;
            taken[k] = true;
        }
    }
}

weir_mapping weir_mapping_make(weir_arena *arena, const weir_graph *graph,
                               const weir_description *saved, bool by_layout) {
    size_t count = graph->nodes.count;
    mapper p = {{.graph = graph,
                 .saved = saved,
                 .described = {WEIR_MEANING_VERSION, weir_graph_fingerprint(graph)},
                 .entry = WEIR_NEW(arena, weir_state_entry *, count),
                 .previous = WEIR_NEW(arena, const weir_state_entry *, count),
                 .sources = WEIR_NEW(arena, weir_nodes, count),
                 .same_output = WEIR_NEW(arena, const weir_output_entry *, graph->outputs.count)},
                arena,
                WEIR_NEW(arena, bool, saved->states.count)};
    uint64_t *like_ids = WEIR_NEW(arena, uint64_t, count);
    for (size_t id = 0; id < count; id++) {
        const weir_node *node = graph->nodes.items[id];
        if (!weir_node_is_source(node) || !node->state_name) continue;
        like_ids[id] = node->traits.meaning ? source_likeness(&node->traits.source)
                                            : weir_digest_string(0, node->state_name);
    }
    const uint64_t *likenesses = weir_meanings_digest(arena, &graph->meanings, like_ids);
    find_sources(&p);
    list_states(&p, likenesses);
    list_outputs(&p, likenesses);
    pair_sources(&p);
    add_meanings(&p, choose_source_ids(&p, like_ids));
    pair_states(&p, by_layout);
    pair_outputs(&p);
    return p.m;
}
