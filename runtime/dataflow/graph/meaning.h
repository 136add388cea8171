/* meaning.h: what a value, a set of rows or a state was computed from, as data.
 *
 * A meaning is one step, such as a call or a filter, applied to other meanings. The leaves are
 * sources. No name that a script gives to a table, a view or an alias is part of one. A checkpoint
 * keeps a digest of each state's meaning, and a state is restored only under the same digest.
 *   (1) Digests are stored. Whatever changes one for an unchanged script needs a new
 *       WEIR_MEANING_VERSION; checkpoints of another version are described again from their script.
 *   (2) A meaning's inputs come before it in its graph's list. */
#ifndef WEIR_MEANING_H
#define WEIR_MEANING_H

#include "runtime/base/arena.h"
#include "runtime/base/hash.h"

#define WEIR_MEANING_VERSION 1

typedef struct weir_node weir_node;
typedef struct weir_meaning weir_meaning;
typedef WEIR_VEC(const weir_meaning *) weir_meanings;

struct weir_meaning {
    uint32_t id;             /* Its index in the list. */
    uint64_t step;           /* A digest of the step: its kind, parameters and types. */
    weir_meanings inputs;    /* None for a constant or a source. */
    bool unordered;          /* As the branches of a union are. */
    const weir_node *source; /* For a leaf that stands for a source's records. */
};

/* Appends a copy of `meaning` to the list. */
const weir_meaning *weir_meaning_add(weir_arena *arena, weir_meanings *list, weir_meaning meaning);

/* A digest of each meaning in the list, by id. `source_ids`, by node id, says what each source
 * counts as. */
uint64_t *weir_meanings_digest(weir_arena *arena, const weir_meanings *list,
                               const uint64_t *source_ids);

/* Each gives the digest of all that went into `digest`, followed by one thing more. */
static inline uint64_t weir_digest(uint64_t digest, uint64_t number) {
    const uint64_t pair[] = {digest, number};
    return weir_hash((weir_text){(const char *)pair, sizeof pair});
}

static inline uint64_t weir_digest_string(uint64_t digest, const char *string) {
    return weir_digest(digest, weir_hash(weir_text_of(string)));
}

#endif
