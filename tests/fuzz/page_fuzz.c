/* page_fuzz.c: edits a page of ordered state as the input says, and checks it against an array.
 * A page is trusted once its checksum has matched, so the input is edits, and not stored bytes. */
#include "state/keyed/page.h"
#include "tests/support/keyed_harness.h"

#define ITEMS_MAX 300

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    weir_keyed *state;
    weir_entry *entry;
    weir_item items[ITEMS_MAX + 1];
    uint32_t count;
} subject;

static void check_page(const subject *s) {
    weir_text page = weir_entry_value(s->entry);
    WEIR_ASSERT(weir_page_header_of(page).count == s->count);
    for (uint32_t i = 0; i < s->count; i++) {
        weir_item item = weir_page_item(page, i), wanted = s->items[i];
        WEIR_ASSERT(weir_text_equal(item.name, wanted.name) &&
                    weir_text_equal(item.value, wanted.value) && item.stamped == wanted.stamped &&
                    item.written_ms == wanted.written_ms);
    }
}

static void splice(subject *s, uint32_t index, uint32_t remove_count, const weir_item *item) {
    weir_page_splice(s->state, s->entry, index, remove_count, item);
    uint32_t later_count = s->count - index - remove_count, to = index + (item != NULL);
    memmove(&s->items[to], &s->items[index + remove_count], later_count * sizeof *item);
    if (item) s->items[index] = *item;
    s->count = to + later_count;
}

static weir_text take_some(weir_reader *input) {
    size_t size = weir_reader_u8(input);
    return weir_reader_take(input, WEIR_MIN(size, weir_reader_left(input)));
}

static void put(subject *s, weir_reader *input, bool stamped) {
    weir_item item = {.stamped = stamped, .written_ms = stamped ? (int64_t)input->offset : 0};
    item.name = take_some(input);
    item.value = take_some(input);
    uint32_t index = 0;
    while (index < s->count && weir_text_compare(s->items[index].name, item.name) < 0) index++;
    bool found;
    WEIR_ASSERT(weir_page_search(weir_entry_value(s->entry), 0, item.name, &found) == index);
    WEIR_ASSERT(found == (index < s->count && weir_text_equal(s->items[index].name, item.name)));
    if (s->count < ITEMS_MAX) splice(s, index, found, &item);
}

static void keep_only(subject *s, uint32_t first, uint32_t count, bool has_totals) {
    weir_bytes from = {0};
    weir_bytes_append(&from, s->entry->value, s->entry->size);
    weir_page_assign(s->state, s->entry, (weir_page_header){(uint16_t)count, 0, has_totals},
                     weir_bytes_text(&from), first);
    weir_bytes_free(&from);
    memmove(s->items, &s->items[first], count * sizeof *s->items);
    s->count = count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    keyed_harness *h = keyed_harness_new((weir_keyed_layout){.table_count = 1}, 1 << 20, 1);
    weir_address address = weir_address_of(0, weir_text_of("key"));
    subject s = {.state = keyed_harness_owner(h, address.hash)};
    weir_keyed_fetch(s.state, 0, &address, 1, &s.entry);
    weir_reader input = weir_reader_of((weir_text){(const char *)data, size});
    while (weir_reader_left(&input) > 0) {
        uint8_t edit = weir_reader_u8(&input);
        if (edit % 8 < 6 || s.count == 0) {
            put(&s, &input, edit & 8);
        } else {
            uint32_t first = weir_reader_u8(&input) % s.count;
            uint32_t count = 1 + weir_reader_u8(&input) % (s.count - first);
            if (edit % 8 == 6)
                splice(&s, first, count, NULL);
            else
                keep_only(&s, first, count, edit & 8);
        }
        check_page(&s);
    }
    keyed_harness_free(h);
    return 0;
}
