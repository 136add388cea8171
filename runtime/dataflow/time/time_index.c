/* time_index.c: keeps marks at distances from a split's end that grow geometrically, by a ratio
 * that is small while there are few of them.
 *
 *   saved = u64 clock, and for each mark three varints, of how much it has more than the last:
 *           offsets, offsets that had no record, milliseconds */
#include "runtime/dataflow/time/time_index.h"

/* A fineness of n stands for a ratio of 1 + 1/2^n. */
enum { FINEST = 2, MARKS_WANTED = 24, MARKS_UNTHINNED_MAX = 256, JUMP_MS_MIN = 1000 };

static const weir_time_mark NO_MARK = {.highest_ms = WEIR_TIME_MIN};

/* How far from the end the mark before one at this distance may be. */
static int64_t next_distance(int64_t distance, int fineness) {
    return distance + (distance >> fineness) + (16 >> 2 * fineness);
}

/* From a mark with a time below the result to one with `highest_ms`, time has jumped. */
static int64_t jump_from_ms(const weir_time_index *index, int64_t highest_ms, int fineness) {
    if (highest_ms == WEIR_TIME_MIN) return WEIR_TIME_MIN;
    return highest_ms - ((index->highest_ms - highest_ms) >> fineness) - JUMP_MS_MIN;
}

/* Keeps the first and the last. */
static void thin_to(weir_time_index *index, int fineness) {
    weir_time_mark *marks = index->marks.items;
    size_t kept = index->marks.count - 1;
    int64_t end = marks[kept].offset;
    for (size_t i = kept; i-- > 0;)
        if (i == 0 ||
            end - marks[i - 1].offset > next_distance(end - marks[kept].offset, fineness) ||
            marks[i].highest_ms < jump_from_ms(index, marks[kept].highest_ms, fineness))
            marks[--kept] = marks[i];
    WEIR_VEC_REMOVE(index->marks, 0, kept);
}

static void thin(weir_time_index *index) {
    for (int fineness = FINEST; fineness >= 0 && index->marks.count > MARKS_WANTED; fineness--)
        thin_to(index, fineness);
}

/* It replaces those that are no earlier, as after a log has been truncated, or no better. */
static void push(weir_time_index *index, weir_time_mark mark) {
    while (index->marks.count > 0) {
        const weir_time_mark *last = &index->marks.items[index->marks.count - 1];
        if (last->offset < mark.offset && last->highest_ms < mark.highest_ms) break;
        index->marks.count--;
    }
    WEIR_VEC_PUSH(index->marks, mark);
}

void weir_time_index_assume(weir_time_index *index, int64_t highest_ms) {
    index->highest_ms = highest_ms;
    index->lacks_past = false;
}

void weir_time_index_add(weir_time_index *index, const weir_batch *batch, const int64_t *times_ms,
                         weir_arena *scratch) {
    uint32_t count = batch->row_count;
    int64_t *before_ms = WEIR_RAW(scratch, int64_t, count), highest_ms = index->highest_ms;
    for (uint32_t row = 0; row < count; row++) {
        before_ms[row] = highest_ms;
        highest_ms = WEIR_MAX(highest_ms, times_ms[row]);
    }
    index->highest_ms = highest_ms;

    /* As thin_to() would choose among marks before every row. */
    uint32_t *rows = WEIR_RAW(scratch, uint32_t, count), chosen_count = 0;
    for (uint32_t row = count; row > 0; highest_ms = before_ms[row]) {
        int64_t furthest = WEIR_MAX(count - next_distance(count - row, FINEST), 0);
        int64_t jump_ms = jump_from_ms(index, highest_ms, FINEST);
        for (row--; row > furthest && before_ms[row] >= jump_ms;) row--;
        rows[chosen_count++] = row;
    }
    while (chosen_count-- > 0) {
        const weir_record *record = weir_batch_record(batch, rows[chosen_count]);
        push(index, (weir_time_mark){record->position,
                                     index->record_count + (record - batch->origin->records),
                                     before_ms[rows[chosen_count]]});
    }
    if (index->marks.count > MARKS_UNTHINNED_MAX) thin(index);
}

static uint64_t difference(int64_t a, int64_t b) { return (uint64_t)a - (uint64_t)b; }

void weir_time_index_save(weir_time_index *index, int64_t offset, int64_t record_count,
                          weir_bytes *into) {
    if (index->lacks_past) return;
    push(index, (weir_time_mark){offset, record_count, index->highest_ms});
    thin(index);
    weir_bytes_put_u64(into, index->clock);
    const weir_time_mark *last = &NO_MARK;
    for (size_t i = 0; i < index->marks.count; i++) {
        const weir_time_mark *mark = &index->marks.items[i];
        uint64_t offsets = difference(mark->offset, last->offset);
        weir_bytes_put_varint(into, offsets);
        weir_bytes_put_varint(into, offsets - difference(mark->record_count, last->record_count));
        weir_bytes_put_varint(into, difference(mark->highest_ms, last->highest_ms));
        last = mark;
    }
}

static bool is_sound(const weir_time_mark *mark, const weir_time_mark *last) {
    int64_t ms = mark->highest_ms;
    return mark->offset >= last->offset && mark->offset < INT64_MAX / 4 && ms >= last->highest_ms &&
           (ms == WEIR_TIME_MIN || (ms > INT64_MIN / 8 && ms < INT64_MAX / 8));
}

/* Adds no mark if it is another clock's, or malformed. */
static void read_marks(weir_time_index *index, weir_text saved) {
    weir_reader reader = weir_reader_of(saved);
    bool sound = weir_reader_u64(&reader) == index->clock;
    for (weir_time_mark last = NO_MARK; sound && weir_reader_left(&reader) > 0;) {
        uint64_t offsets = weir_reader_varint(&reader);
        uint64_t records = offsets - weir_reader_varint(&reader);
        weir_time_mark mark = {(int64_t)((uint64_t)last.offset + offsets),
                               (int64_t)((uint64_t)last.record_count + records),
                               (int64_t)((uint64_t)last.highest_ms + weir_reader_varint(&reader))};
        sound = !reader.failed && is_sound(&mark, &last);
        WEIR_VEC_PUSH(index->marks, mark);
        last = mark;
    }
    if (!sound) index->marks.count = 0;
}

void weir_time_index_open(weir_time_index *index, uint64_t clock, weir_text saved, bool has_past) {
    *index = (weir_time_index){.clock = clock, .highest_ms = WEIR_TIME_MIN};
    read_marks(index, saved);
    if (index->marks.count > 0)
        index->highest_ms = index->marks.items[index->marks.count - 1].highest_ms;
    else
        index->lacks_past = has_past;
}

void weir_time_index_free(weir_time_index *index) { free(index->marks.items); }

bool weir_time_index_find(weir_text saved, uint64_t clock, int64_t since_ms, weir_time_mark *mark) {
    weir_time_index index;
    weir_time_index_open(&index, clock, saved, true);
    size_t count = 0;
    for (; count < index.marks.count && index.marks.items[count].highest_ms < since_ms; count++)
        *mark = index.marks.items[count];
    weir_time_index_free(&index);
    return count > 0;
}
