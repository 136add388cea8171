/* description.h: what a checkpoint says of the job that it is of: the meaning of each state, and of
 * the rows that each statement has written. An edit is judged by this alone.
 *
 * A source is known by an id, which it keeps for as long as its records mean the same. An origin
 * numbers a point at which statements began to read: 0 is the job's start, and each edit that adds
 * statements makes another. */
#ifndef WEIR_DESCRIPTION_H
#define WEIR_DESCRIPTION_H

#include "runtime/dataflow/graph/graph.h"

typedef struct {
    const char *name; /* The one that its operator has stored it under. */
    uint64_t meaning;
} weir_member_entry;

/* What states and outputs have in common. */
typedef struct {
    uint64_t meaning;  /* 0 if nothing can be restored as it. */
    uint64_t likeness; /* The same, but alike for two tables that are declared alike. */
    weir_digests sources;
    uint32_t origin;
} weir_lineage;

typedef struct {
    const char *name; /* Of the node, and the owner of its parts. */
    bool commits, is_source;
    /* A node that has no meaning is known by these two, which its maker chose. */
    bool by_name;
    const char *stem, *shape;

    weir_lineage lineage; /* A source's meaning is its id. */
    uint64_t layout;      /* Equal for states of one kind, with the same parameters and types. */
    WEIR_VEC(weir_member_entry) members;
    int64_t ttl_ms;
    bool timed; /* As in weir_traits, like the rest. */
    weir_source_traits source;
} weir_state_entry;

typedef struct {
    const char *label; /* Of the sink. */
    weir_destination destination;
    weir_lineage lineage;
    bool waits; /* Some step on the way holds rows until the watermark passes. */
} weir_output_entry;

/* Zeroed, it is empty. */
typedef struct {
    uint32_t meaning_version; /* 0 in format 1, which has names, shapes and members' names only. */
    uint64_t fingerprint;     /* See weir_graph_fingerprint(). */
    WEIR_VEC(weir_state_entry) states;
    WEIR_VEC(weir_output_entry) outputs;
} weir_description;

/* NULL if there is none of that name. */
weir_state_entry *weir_description_find(const weir_description *description, const char *name);
/* Those that its members are stored under. */
weir_names weir_state_member_names(weir_arena *arena, const weir_state_entry *state);
bool weir_digests_have(const weir_digests *digests, uint64_t digest);
bool weir_digests_overlap(const weir_digests *a, const weir_digests *b);

/* All but the fingerprint, in a manifest of the present format, or of `format`. */
void weir_description_encode(const weir_description *description, weir_bytes *into);
void weir_description_decode(weir_reader *reader, uint32_t format, weir_arena *arena,
                             weir_description *description);
weir_description weir_description_copy(weir_arena *arena, const weir_description *description);

#endif
