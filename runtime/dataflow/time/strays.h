/* strays.h: keeps a stray row from the future from moving a split's watermark.
 *
 * A row leaps if it would move the watermark by more than a day, or by more than ten minutes while
 * it is also that far ahead of the present. Any other row moves the watermark at once.
 *   (1) A leap is believed when the rows from it on that it leaves on time outnumber those that it
 *       makes late by WEIR_LEAP_VOTES.
 *   (2) If it is not ahead of the present and no more rows are waiting, any majority will do. So
 *       sparse input is not delayed.
 *   (3) Where believed rows have run ahead of the present, others may run about as far ahead.
 *   (4) This only ever delays a watermark, so none of it needs to be in a checkpoint. */
#ifndef WEIR_STRAYS_H
#define WEIR_STRAYS_H

#include "runtime/types/batch.h"

enum { WEIR_STEP_MS_MAX = 10 * 60 * 1000, WEIR_LEAP_VOTES = 32 };

typedef struct {
    int64_t event_time_ms;
    int64_t watermark_ms; /* That it proposes. */
    int64_t present_ms;   /* The clock, or its record's timestamp if that is earlier. */
} weir_timed_row;

/* The latest rows of a split, while one of them is a leap that is not believed. */
typedef struct {
    uint32_t count;
    weir_timed_row rows[2 * WEIR_LEAP_VOTES];
} weir_recent_rows;

/* What is believed of a split and its source. */
typedef struct {
    int64_t watermark_ms;
    int64_t lead_ms; /* How far the source's rows have run ahead of the present. */
    bool is_first;   /* No split has a watermark yet, so two rows are enough to set the time. */
    bool has_backlog;
} weir_split_time;

/* Moves `time` on by these rows, which may be none, and by those before them that they confirm. */
void weir_strays_judge(weir_split_time *time, weir_recent_rows *recent, const weir_timed_row *rows,
                       uint32_t row_count);
bool weir_row_leaps(const weir_split_time *time, const weir_timed_row *row);

#endif
