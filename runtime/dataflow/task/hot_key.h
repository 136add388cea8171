/* hot_key.h: finds the commonest key among the rows that reach one subtask, from a sample. */
#ifndef WEIR_HOT_KEY_H
#define WEIR_HOT_KEY_H

#include "runtime/dataflow/graph/graph.h"

enum { WEIR_HOT_KEY_BYTES = 160, WEIR_HOT_KEY_CANDIDATES = 8 };

typedef struct {
    uint64_t hash;
    int64_t rows, doubtful_rows; /* Of the first, the second were inherited from another key. */
} weir_key_candidate;

typedef struct {
    weir_key_candidate candidates[WEIR_HOT_KEY_CANDIDATES];
    uint64_t random, named_hash;
    int64_t rows, samples; /* In this round. */
    char name[WEIR_HOT_KEY_BYTES];

    pthread_mutex_t lock; /* For the last round's result. */
    char key[WEIR_HOT_KEY_BYTES];
    double share;
} weir_hot_key;

weir_hot_key *weir_hot_key_new(void);
void weir_hot_key_free(weir_hot_key *hot); /* Accepts NULL. */

/* Looks at one row of a batch that came by a hashed edge. */
void weir_hot_key_sample(weir_hot_key *hot, const weir_edge *edge, const weir_batch *batch,
                         weir_arena *scratch);
/* From any thread. Returns the key's share of the subtask's rows, or 0 if none stands out. */
double weir_hot_key_read(weir_hot_key *hot, char key[WEIR_HOT_KEY_BYTES]);

#endif
