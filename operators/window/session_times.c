/* session_times.c: stores an accumulator for each time in a session of changing rows. */
#include "operators/window/session_times.h"

#include "operators/entries.h"
#include "state/keyed/ordered.h"

static weir_entry *times_of(weir_panes *panes, const weir_entry *root) {
    weir_address address = weir_address_of(0, weir_entry_key(root));
    return *weir_stateful_fetch(&panes->base, WEIR_SESSION_TIMES_TABLE, &address, 1);
}

static char *open_accumulator(weir_panes *panes, weir_text stored) {
    weir_reader reader = weir_reader_of(weir_stateful_copy(&panes->base, stored));
    char *accumulator = weir_aggregator_open(panes->aggregator, &reader);
    if (!weir_reader_done(&reader)) weir_entries_unreadable(panes->base.env, &panes->failure);
    return accumulator;
}

weir_session_time weir_session_times_add(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                                         const weir_batch *batch, uint32_t row) {
    weir_keyed *state = panes->base.state;
    weir_entry *times = times_of(panes, pane->root);
    char spelt[8];
    weir_text name = weir_name_of_i64(time_ms, spelt), stored;
    bool is_listed = weir_ordered_get(state, times, name, &stored);
    if (!is_listed && weir_kind_retracts(weir_batch_kind(batch, row)))
        return WEIR_SESSION_TIME_UNKNOWN;
    char *accumulator =
        is_listed ? open_accumulator(panes, stored) : weir_aggregator_empty(panes->aggregator);
    weir_batch one = weir_batch_take(panes->base.env->scratch, batch, &row, 1);
    weir_aggregator_add(panes->aggregator, &one, &accumulator);
    if (weir_aggregator_rows(panes->aggregator, accumulator) == 0) {
        weir_ordered_remove(state, times, name);
        return WEIR_SESSION_TIME_EMPTIED;
    }
    panes->buffer.size = 0;
    weir_aggregator_store(panes->aggregator, accumulator, &panes->buffer);
    weir_ordered_put(state, times, name, weir_bytes_text(&panes->buffer));
    return WEIR_SESSION_TIME_HAS_ROWS;
}

static bool is_within(const weir_pane *pane, const weir_cursor *at) {
    int64_t time_ms = weir_name_to_i64(at->name.data);
    return time_ms >= pane->view.span.start_ms && time_ms < pane->view.span.end_ms;
}

static bool seek(weir_panes *panes, const weir_pane *pane, int64_t time_ms, bool back,
                 weir_cursor *at) {
    char name[8];
    return (back ? weir_ordered_seek_back
                 : weir_ordered_seek)(panes->base.state, times_of(panes, pane->root),
                                      weir_name_of_i64(time_ms, name), at) &&
           is_within(pane, at);
}

static bool find(weir_panes *panes, const weir_pane *pane, int64_t time_ms, bool back,
                 int64_t *found_ms) {
    weir_cursor at;
    if (!seek(panes, pane, time_ms, back, &at)) return false;
    *found_ms = weir_name_to_i64(at.name.data);
    return true;
}

bool weir_session_time_before(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                              int64_t *found_ms) {
    return find(panes, pane, time_ms, true, found_ms);
}

bool weir_session_time_after(weir_panes *panes, const weir_pane *pane, int64_t time_ms,
                             int64_t *found_ms) {
    return find(panes, pane, time_ms, false, found_ms);
}

void weir_session_times_merge(weir_panes *panes, weir_pane *pane) {
    pane->accumulator = weir_aggregator_empty(panes->aggregator);
    weir_cursor at;
    for (bool more = seek(panes, pane, pane->view.span.start_ms, false, &at); more;
         more = weir_cursor_next(&at) && is_within(pane, &at)) {
        char *part = open_accumulator(panes, at.value);
        weir_aggregator_merge(panes->aggregator, &pane->accumulator, &part, 1);
    }
}

void weir_session_times_forget(weir_panes *panes, const weir_pane *pane) {
    weir_entry *times = times_of(panes, pane->root);
    char name[8];
    for (int64_t time_ms = pane->view.span.start_ms; find(panes, pane, time_ms, false, &time_ms);)
        weir_ordered_remove(panes->base.state, times, weir_name_of_i64(time_ms, name));
}

bool weir_session_times_migrate(weir_panes *panes, const weir_layout_migration *migration,
                                const weir_entry *root, weir_bytes *buffer) {
    weir_keyed *state = panes->base.state;
    weir_entry *times = times_of(panes, root);
    weir_cursor at;
    for (bool more = weir_ordered_seek(state, times, weir_text_of(""), &at); more;) {
        weir_text name = weir_stateful_copy(&panes->base, at.name);
        weir_reader reader = weir_reader_of(at.value);
        buffer->size = 0;
        weir_migrate_accumulator(migration, &reader, buffer);
        if (!weir_reader_done(&reader)) return false;
        weir_ordered_put(state, times, name, weir_bytes_text(buffer));
        more = weir_ordered_seek(state, times, name, &at) && weir_cursor_next(&at);
    }
    return true;
}
