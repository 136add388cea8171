/* latest.c: an open-addressed table over records that lie end to end. */
#include "connectors/kit/outbox/latest.h"

#include "runtime/base/hash.h"

#define SLOTS_MIN 256

typedef struct {
    uint64_t hash;
    size_t offset;
    uint32_t size, room;
} entry;

struct weir_latest {
    weir_bytes records;
    WEIR_VEC(entry) entries;
    uint32_t *slots; /* An index in `entries` plus one, or 0. */
    size_t slot_count;
};

weir_latest *weir_latest_new(void) {
    weir_latest *latest = weir_calloc(1, sizeof *latest);
    latest->slots = weir_calloc(latest->slot_count = SLOTS_MIN, sizeof *latest->slots);
    return latest;
}

void weir_latest_free(weir_latest *latest) {
    if (!latest) return;
    weir_bytes_free(&latest->records);
    free(latest->entries.items);
    free(latest->slots);
    free(latest);
}

static weir_text text_of(const weir_latest *latest, const entry *e) {
    return (weir_text){latest->records.data + e->offset, e->size};
}

static bool has_key(const weir_latest *latest, const entry *e, const weir_outgoing *record) {
    weir_reader r = weir_reader_of(text_of(latest, e));
    weir_outgoing held = weir_outgoing_read(&r);
    return weir_text_equal(held.key, record->key) && weir_text_equal(held.topic, record->topic);
}

/* The slot of the record's key or, failing that or a record, the empty one where it would go. */
static uint32_t *find(const weir_latest *latest, uint64_t hash, const weir_outgoing *record) {
    for (size_t i = hash;; i++) {
        uint32_t *slot = &latest->slots[i & (latest->slot_count - 1)];
        if (*slot == 0) return slot;
        const entry *e = &latest->entries.items[*slot - 1];
        if (record && e->hash == hash && has_key(latest, e, record)) return slot;
    }
}

static void reindex(weir_latest *latest, size_t slot_count) {
    free(latest->slots);
    latest->slots = weir_calloc(latest->slot_count = slot_count, sizeof *latest->slots);
    for (size_t i = 0; i < latest->entries.count; i++)
        *find(latest, latest->entries.items[i].hash, NULL) = (uint32_t)i + 1;
}

void weir_latest_put(weir_latest *latest, const weir_outgoing *record) {
    if (latest->entries.count >= latest->slot_count / 2) reindex(latest, latest->slot_count * 2);
    uint64_t hash = weir_hash(record->key);
    uint32_t *slot = find(latest, hash, record);
    if (*slot == 0) {
        WEIR_VEC_PUSH(latest->entries, (entry){.hash = hash});
        *slot = (uint32_t)latest->entries.count;
    }
    entry *e = &latest->entries.items[*slot - 1];
    weir_bytes *records = &latest->records;
    size_t offset = records->size;
    weir_outgoing_put(records, record);
    e->size = (uint32_t)(records->size - offset);
    if (e->size <= e->room) {
        memcpy(records->data + e->offset, records->data + offset, e->size);
        records->size = offset;
    } else {
        e->offset = offset;
        e->room = e->size;
    }
}

size_t weir_latest_key_count(const weir_latest *latest) { return latest->entries.count; }

size_t weir_latest_size_bytes(const weir_latest *latest) {
    return latest->records.size + latest->entries.count * (sizeof(entry) + 4 * sizeof(uint32_t));
}

void weir_latest_drain(weir_latest *latest, void (*take)(void *context, weir_text record),
                       void *context) {
    size_t count = latest->entries.count;
    if (count == 0) return;
    for (size_t i = 0; i < count; i++) take(context, text_of(latest, &latest->entries.items[i]));
    latest->entries.count = latest->records.size = 0;
    bool sparse = latest->slot_count > SLOTS_MIN && count < latest->slot_count / 16;
    reindex(latest, sparse ? latest->slot_count / 2 : latest->slot_count);
}
