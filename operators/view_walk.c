/* view_walk.c: scans a view's table slot by slot, and each key's items in order. */
#include "operators/view_walk.h"

#include "state/keyed/ordered.h"

typedef struct {
    weir_entry *entries[WEIR_BATCH_ROWS];
    weir_text keys[WEIR_BATCH_ROWS], values[WEIR_BATCH_ROWS], names[WEIR_BATCH_ROWS];
    int64_t places[WEIR_BATCH_ROWS];
    uint32_t count;
} gathered;

static void gather(gathered *g, weir_entry *entry, weir_text name, weir_text value, int64_t place) {
    g->entries[g->count] = entry;
    g->keys[g->count] = weir_entry_key(entry);
    g->names[g->count] = name;
    g->values[g->count] = value;
    g->places[g->count++] = place;
}

static void remember(weir_bytes *into, weir_text text) {
    into->size = 0;
    weir_bytes_append(into, text.data, text.size);
}

/* False if there is no room for all of them, and the walk has been set back to this root. */
static bool gather_items(weir_view_walk *walk, weir_keyed *state, weir_entry *root, gathered *g) {
    weir_text first = {"", 0};
    int64_t place = 1;
    weir_cursor cursor;
    if (walk->first_place == WEIR_LAST_PLACE) {
        if (weir_ordered_last(state, root, &cursor)) gather(g, root, cursor.name, cursor.value, 1);
        return true;
    }
    if (walk->in_items) {
        /* Another key with the same hash may come before it again. */
        if (!weir_text_equal(weir_entry_key(root), weir_bytes_text(&walk->next_key))) return true;
        first = weir_bytes_text(&walk->next_name);
        place = walk->next_place;
        walk->in_items = false;
    }
    bool more = weir_ordered_seek(state, root, first, &cursor);
    for (; more && g->count < WEIR_BATCH_ROWS; place++) {
        if (place >= walk->first_place) gather(g, root, cursor.name, cursor.value, place);
        more = place < walk->last_place && weir_cursor_next(&cursor);
    }
    if (!more) return true;
    walk->in_items = true;
    remember(&walk->next_key, weir_entry_key(root));
    remember(&walk->next_name, cursor.name);
    walk->next_place = place;
    walk->scan.next = root->hash;
    walk->scan.done = false;
    return false;
}

static bool begin_slot(weir_view_walk *walk, weir_keyed *state) {
    uint32_t table = walk->view->table;
    int64_t slot = 0;
    if (!weir_keyed_next_slot(state, table, walk->started ? walk->scan.slot : INT64_MIN, &slot))
        return false;
    walk->scan = (weir_scan){table, slot, walk->first_hash, walk->last_hash, false};
    walk->in_items = false;
    return walk->started = walk->in_slot = true;
}

weir_status weir_view_walk_step(weir_view_walk *walk, void *opened, weir_output *out,
                                weir_error *err) {
    const weir_view *view = walk->view;
    weir_keyed *state = ((weir_stateful *)opened)->state;
    weir_arena *scratch = ((weir_stateful *)opened)->env->scratch;
    if (!walk->in_slot && !begin_slot(walk, state)) return weir_keyed_status(state, err);

    weir_entry **found = WEIR_RAW(scratch, weir_entry *, WEIR_BATCH_ROWS);
    size_t count = weir_keyed_scan(state, &walk->scan, found, walk->in_items ? 8 : WEIR_BATCH_ROWS);
    gathered *g = WEIR_RAW(scratch, gathered, 1);
    g->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!view->ordered)
            gather(g, found[i], weir_text_of(""), weir_entry_value(found[i]), 1);
        else if (!gather_items(walk, state, found[i], g))
            break;
    }
    WEIR_TRY(weir_keyed_status(state, err));
    weir_held held = {g->count,  walk->scan.slot, g->entries, g->keys,
                      g->values, g->names,        g->places};
    if (held.count > 0) WEIR_TRY(view->show(opened, view, &held, out, err));
    WEIR_TRY(weir_keyed_release(state, err));

    walk->in_slot = !walk->scan.done;
    if (walk->scan.done && walk->scan.slot == INT64_MAX) return WEIR_OK;
    walk->scan.slot += walk->scan.done;
    return WEIR_AGAIN;
}

void weir_view_walk_free(weir_view_walk *walk) {
    weir_bytes_free(&walk->next_key);
    weir_bytes_free(&walk->next_name);
    *walk = (weir_view_walk){0};
}
