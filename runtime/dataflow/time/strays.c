/* strays.c: tells a stray row from a real leap in event time by the rows that follow it. */
#include "runtime/dataflow/time/strays.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

static bool is_ahead(const weir_split_time *time, const weir_timed_row *row) {
    int64_t usual_ms = time->lead_ms;
    if (time->watermark_ms > row->present_ms + usual_ms)
        usual_ms = time->watermark_ms - row->present_ms;
    return row->event_time_ms - row->present_ms > usual_ms + usual_ms / 2 + WEIR_STEP_MS_MAX;
}

bool weir_row_leaps(const weir_split_time *time, const weir_timed_row *row) {
    if (row->watermark_ms <= time->watermark_ms + WEIR_STEP_MS_MAX) return false;
    return row->watermark_ms > time->watermark_ms + DAY_MS || is_ahead(time, row);
}

static void believe(weir_split_time *time, const weir_timed_row *row) {
    if (row->watermark_ms <= time->watermark_ms) return;
    time->watermark_ms = row->watermark_ms;
    time->lead_ms = WEIR_MAX(time->lead_ms, row->event_time_ms - row->present_ms);
}

static void believe_steps(weir_split_time *time, const weir_timed_row *rows, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!weir_row_leaps(time, &rows[i])) believe(time, &rows[i]);
}

static void remember(weir_recent_rows *recent, const weir_timed_row *rows, uint32_t count) {
    if (count == 0) return;
    uint32_t room = WEIR_COUNT(recent->rows), added = WEIR_MIN(count, room);
    uint32_t kept = WEIR_MIN(recent->count, room - added);
    memmove(recent->rows, recent->rows + recent->count - kept, kept * sizeof *rows);
    memcpy(recent->rows + kept, rows + count - added, added * sizeof *rows);
    recent->count = kept + added;
}

/* With no watermark every row leaps, so time starts from the earliest. */
static void start_time(weir_split_time *time, const weir_recent_rows *recent) {
    const weir_timed_row *earliest = recent->rows;
    for (uint32_t i = 1; i < recent->count; i++)
        if (recent->rows[i].watermark_ms < earliest->watermark_ms) earliest = &recent->rows[i];
    if (!is_ahead(time, earliest) || (time->is_first && recent->count > 1)) believe(time, earliest);
}

static bool is_confirmed(const weir_split_time *time, const weir_recent_rows *recent, uint32_t at) {
    const weir_timed_row *leap = &recent->rows[at];
    int votes = 1;
    for (uint32_t i = at + 1; i < recent->count; i++)
        votes += recent->rows[i].event_time_ms > leap->watermark_ms - WEIR_STEP_MS_MAX ? 1 : -1;
    return votes >= (time->has_backlog || is_ahead(time, leap) ? WEIR_LEAP_VOTES : 1);
}

void weir_strays_judge(weir_split_time *time, weir_recent_rows *recent, const weir_timed_row *rows,
                       uint32_t row_count) {
    remember(recent, rows, row_count);
    if (recent->count == 0) return;
    if (time->watermark_ms == WEIR_TIME_MIN) start_time(time, recent);
    for (uint32_t i = 0; i < recent->count; i++)
        if (!weir_row_leaps(time, &recent->rows[i]) || is_confirmed(time, recent, i))
            believe(time, &recent->rows[i]);
    believe_steps(time, rows, row_count);
    believe_steps(time, recent->rows, recent->count);
    for (uint32_t i = 0; i < recent->count; i++)
        if (weir_row_leaps(time, &recent->rows[i])) return;
    recent->count = 0;
}
