/* time_index.h: tells where in a split the rows of some event time and later begin, so that a
 * replay for open windows can leave out what lies before.
 *   (1) No row before a mark has an event time above the mark's, however the rows are ordered.
 *   (2) Marks thin out towards the past. From the best one, a replay reads at most twice the
 *       records that it needs, and a few more. There is also one wherever time has jumped.
 *   (3) It holds for one way of computing event time, its `clock`. Under another it starts anew.
 *   (4) One that starts in the middle of a split takes the rows before it to have had no stray. */
#ifndef WEIR_TIME_INDEX_H
#define WEIR_TIME_INDEX_H

#include "runtime/base/bytes.h"
#include "runtime/types/batch.h"

typedef struct {
    int64_t offset;
    int64_t record_count; /* Before it, as the source counts them. */
    int64_t highest_ms;   /* (1) */
} weir_time_mark;

typedef struct {
    uint64_t clock;
    WEIR_VEC(weir_time_mark) marks;
    int64_t highest_ms;
    bool lacks_past;      /* (4) And it has seen no row yet. */
    int64_t record_count; /* The source sets it before each batch. */
} weir_time_index;

/* Goes on from `saved`, which may be empty or of no use. `has_past` says whether the split has
 * given any record. */
void weir_time_index_open(weir_time_index *index, uint64_t clock, weir_text saved, bool has_past);
void weir_time_index_free(weir_time_index *index);

/* (4) Says what no earlier row was above. Call it if `lacks_past`, before adding. */
void weir_time_index_assume(weir_time_index *index, int64_t highest_ms);
/* `times_ms` has the event times of the batch, whose rows have records. */
void weir_time_index_add(weir_time_index *index, const weir_batch *batch, const int64_t *times_ms,
                         weir_arena *scratch);
/* `offset` is the next to read. */
void weir_time_index_save(weir_time_index *index, int64_t offset, int64_t record_count,
                          weir_bytes *into);

/* The last mark before which all rows are earlier than `since_ms`. False if there is none. */
bool weir_time_index_find(weir_text saved, uint64_t clock, int64_t since_ms, weir_time_mark *mark);

#endif
