/* committable.c: lists of committables, and their stored form. */
#include "connectors/kit/two_phase/committable.h"

#define PART_VERSION 1

void weir_committables_add(weir_committables *list, uint64_t checkpoint_id, uint64_t row_count,
                           weir_text data) {
    weir_committable added = {.checkpoint_id = checkpoint_id, .row_count = row_count};
    weir_bytes_append(&added.data, data.data, data.size);
    WEIR_VEC_PUSH(*list, added);
    size_t at = list->count - 1;
    for (; at > 0 && list->items[at - 1].checkpoint_id > checkpoint_id; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = added;
}

uint64_t weir_committables_remove_done(weir_committables *list) {
    uint64_t row_count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].done) {
            row_count += list->items[i].row_count;
            weir_bytes_free(&list->items[i].data);
        } else {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
    return row_count;
}

void weir_committables_free(weir_committables *list) {
    for (size_t i = 0; i < list->count; i++) weir_bytes_free(&list->items[i].data);
    free(list->items);
    *list = (weir_committables){0};
}

weir_sink_progress weir_sink_progress_merge(weir_sink_progress a, weir_sink_progress b) {
    if (a.time_ms == WEIR_TIME_MAX) return b;
    if (b.time_ms == WEIR_TIME_MAX) return a;
    if (a.idle != b.idle) return a.idle ? b : a;
    a.time_ms = a.idle ? WEIR_MAX(a.time_ms, b.time_ms) : WEIR_MIN(a.time_ms, b.time_ms);
    return a;
}

void weir_committables_save(const weir_committables *list, weir_sink_progress progress,
                            const char *lineage, weir_snapshot *into) {
    if (list->count == 0 && progress.time_ms == WEIR_TIME_MAX) return;
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, PART_VERSION);
    weir_bytes_put_string(&data, lineage);
    weir_bytes_put_i64(&data, progress.time_ms);
    weir_bytes_put_u8(&data, progress.idle);
    for (size_t i = 0; i < list->count; i++) {
        weir_bytes_put_varint(&data, list->items[i].checkpoint_id);
        weir_bytes_put_varint(&data, list->items[i].row_count);
        weir_bytes_put_text(&data, weir_bytes_text(&list->items[i].data));
    }
    weir_snapshot_add(into, WEIR_COMMITTABLES_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
}

weir_status weir_committables_load(const weir_part *part, const char *lineage,
                                   weir_committables *list, weir_sink_progress *progress,
                                   weir_error *err) {
    weir_reader reader = weir_reader_of(part->data);
    if (weir_reader_u8(&reader) != PART_VERSION) reader.failed = true;
    bool ours = weir_text_equal(weir_reader_text(&reader), weir_text_of(lineage));
    weir_sink_progress saved = {.time_ms = weir_reader_i64(&reader)};
    saved.idle = weir_reader_u8(&reader) != 0;
    if (ours) *progress = weir_sink_progress_merge(*progress, saved);
    while (ours && !reader.failed && weir_reader_left(&reader) > 0) {
        uint64_t checkpoint_id = weir_reader_varint(&reader);
        uint64_t row_count = weir_reader_varint(&reader);
        weir_committables_add(list, checkpoint_id, row_count, weir_reader_text(&reader));
    }
    if (!reader.failed) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_CORRUPT,
                          "the uncommitted output of %s is in an unknown format", part->owner);
}
