/* store.c: a sorted array of items.
 *   (1) Saved, it is a version and then each name and value. One that has not changed names the
 *       same handle again, which costs a checkpoint nothing. */
#include "api/store.h"

#define STORE_VERSION 1

static void free_item(const api_item *item) { free((char *)item->name.data); }

static void forget_saved(api_store *store) {
    weir_state_handle_release(store->saved);
    store->saved = NULL;
}

void api_store_free(api_store *store) {
    for (size_t i = 0; i < store->items.count; i++) free_item(&store->items.items[i]);
    free(store->items.items);
    forget_saved(store);
}

size_t api_store_seek(const api_store *store, weir_text name) {
    size_t low = 0, high = store->items.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (weir_text_compare(store->items.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const api_store *store, size_t at, weir_text name) {
    return at < store->items.count && weir_text_equal(store->items.items[at].name, name);
}

void api_store_put(api_store *store, weir_text name, weir_text value) {
    char *bytes = weir_malloc(name.size + value.size + 1);
    memcpy(bytes, name.data, name.size);
    memcpy(bytes + name.size, value.data, value.size);
    api_item item = {{bytes, name.size}, {bytes + name.size, value.size}};
    size_t at = api_store_seek(store, name);
    if (is_at(store, at, name)) {
        free_item(&store->items.items[at]);
    } else {
        WEIR_VEC_PUSH(store->items, item);
        memmove(store->items.items + at + 1, store->items.items + at,
                (store->items.count - 1 - at) * sizeof item);
    }
    store->items.items[at] = item;
    forget_saved(store);
}

void api_store_remove(api_store *store, weir_text name) {
    size_t at = api_store_seek(store, name);
    if (!is_at(store, at, name)) return;
    free_item(&store->items.items[at]);
    WEIR_VEC_REMOVE(store->items, at, 1);
    forget_saved(store);
}

void api_store_save(api_store *store, weir_snapshot *into, const char *name, weir_text data) {
    if (!store->saved) {
        weir_bytes bytes = {0};
        weir_bytes_put_u8(&bytes, STORE_VERSION);
        for (size_t i = 0; i < store->items.count; i++) {
            weir_bytes_put_text(&bytes, store->items.items[i].name);
            weir_bytes_put_text(&bytes, store->items.items[i].value);
        }
        store->saved = weir_state_handle_of_bytes(&bytes, WEIR_HANDLE_LASTING);
    }
    weir_snapshot_add(into, name, data, &store->saved, 1);
}

weir_status api_store_restore(api_store *store, const weir_part *part, weir_error *err) {
    weir_bytes buffer = {0};
    weir_text contents = {0};
    weir_status status = part->handle_count == 1
                             ? weir_state_handle_read(part->handles[0], &buffer, &contents, err)
                             : WEIR_OK;
    weir_reader reader = weir_reader_of(contents);
    reader.failed = weir_reader_u8(&reader) != STORE_VERSION;
    while (weir_reader_left(&reader) > 0) {
        weir_text name = weir_reader_text(&reader);
        api_store_put(store, name, weir_reader_text(&reader));
    }
    weir_bytes_free(&buffer);
    if (status != WEIR_OK || !reader.failed) return status;
    return weir_error_set(err, WEIR_ERR_CORRUPT, "the state of %s is in an unknown format",
                          part->owner);
}
