/* cache.c: lays entries out in memory.
 *
 * An entry is its header, its key padded to 8 bytes, perhaps a stamp (the time of its last use),
 * and room for a value. A value that outgrows the room moves to the heap, behind its capacity.
 *   (1) Buckets are chosen by a hash's low bits and scans go by its high ones, so filling one table
 *       from a scan of another makes no clusters.
 *   (2) A table is at most three quarters full.
 *   (3) Where most values have outgrown their room, new entries get none. */
#include "state/keyed/cache.h"

#define BUCKETS_MIN 4
#define CHUNK_BYTES_MAX 32768
#define ROOM_BYTES_MAX 512
#define HEAP_OVERHEAD_BYTES 16 /* What an allocator adds or rounds up, roughly. */

struct weir_cache_chunk {
    weir_cache_chunk *older;
    size_t size_bytes;
};

static void *take(weir_cache *cache, size_t size_bytes) {
    cache->bytes += size_bytes + HEAP_OVERHEAD_BYTES;
    return weir_malloc(size_bytes);
}

static void *take_zeroed(weir_cache *cache, size_t size_bytes) {
    return memset(take(cache, size_bytes), 0, size_bytes);
}

static void give_back(weir_cache *cache, void *memory, size_t size_bytes) {
    cache->bytes -= size_bytes + HEAP_OVERHEAD_BYTES;
    free(memory);
}

/* Entries */

static size_t packed_bytes(size_t key_size, uint16_t flags, size_t room_bytes) {
    size_t stamp_bytes = flags & WEIR_ENTRY_STAMPED ? sizeof(int64_t) : 0;
    return sizeof(weir_entry) + (key_size + 7) / 8 * 8 + stamp_bytes + room_bytes;
}

static bool is_on_heap(const weir_entry *entry) { return (entry->flags & WEIR_ENTRY_ON_HEAP) != 0; }

static size_t heap_capacity(const weir_entry *entry) {
    return is_on_heap(entry) ? ((const size_t *)entry->value)[-1] : 0;
}

static size_t footprint(const weir_entry *entry) {
    return packed_bytes(entry->key_size, entry->flags, entry->room_bytes) + heap_capacity(entry);
}

static void free_heap_value(weir_cache *cache, weir_shard *shard, weir_entry *entry) {
    if (!is_on_heap(entry)) return;
    size_t capacity = heap_capacity(entry);
    shard->entry_bytes -= capacity;
    shard->heap_count--;
    give_back(cache, entry->value - sizeof capacity, sizeof capacity + capacity);
}

static void count_in(weir_cache *cache, weir_shard *shard, weir_entry *entry) {
    size_t bytes = footprint(entry);
    entry->flags |= WEIR_ENTRY_EXISTS;
    shard->live_bytes += bytes;
    cache->live_bytes += bytes;
    shard->live_count++;
    cache->live_count++;
}

static void count_out(weir_cache *cache, weir_shard *shard, weir_entry *entry) {
    size_t bytes = footprint(entry);
    entry->flags &= (uint16_t) ~(WEIR_ENTRY_EXISTS | WEIR_ENTRY_WRITABLE);
    shard->live_bytes -= bytes;
    cache->live_bytes -= bytes;
    shard->live_count--;
    cache->live_count--;
}

static void note_garbage(weir_cache *cache, weir_shard *shard) {
    if (shard->has_garbage) return;
    shard->has_garbage = true;
    WEIR_VEC_PUSH(cache->with_garbage, shard->id);
}

static void move_value_to_heap(weir_cache *cache, weir_shard *shard, weir_entry *entry,
                               size_t size) {
    /* A value that has grown once will probably grow again. */
    size_t capacity = (size + (entry->size > 0 ? size / 4 : 0) + 7) / 8 * 8;
    size_t *block = take(cache, sizeof *block + capacity);
    *block = capacity;
    memcpy(block + 1, entry->value, WEIR_MIN(entry->size, size));
    free_heap_value(cache, shard, entry);
    entry->value = (char *)(block + 1);
    entry->flags |= WEIR_ENTRY_ON_HEAP;
    shard->entry_bytes += capacity;
    shard->heap_count++;
}

char *weir_entry_resize(weir_cache *cache, weir_entry *entry, size_t size) {
    WEIR_ASSERT(size <= UINT32_MAX);
    weir_shard *shard = weir_entry_shard(cache, entry);
    size_t capacity = is_on_heap(entry) ? heap_capacity(entry) : entry->room_bytes;
    bool wasteful = capacity > ROOM_BYTES_MAX && size < capacity / 4;
    if (wasteful || size > capacity) {
        if (weir_entry_exists(entry)) count_out(cache, shard, entry);
        move_value_to_heap(cache, shard, entry, size);
    }
    if (!weir_entry_exists(entry)) count_in(cache, shard, entry);
    if (size > entry->size) memset(entry->value + entry->size, 0, size - entry->size);
    entry->size = (uint32_t)size;
    return entry->value;
}

void weir_entry_erase(weir_cache *cache, weir_entry *entry) {
    if (!weir_entry_exists(entry)) return;
    weir_shard *shard = weir_entry_shard(cache, entry);
    count_out(cache, shard, entry);
    entry->size = 0;
    note_garbage(cache, shard);
}

void weir_entry_make_dirty(weir_cache *cache, weir_entry *entry) {
    weir_shard *shard = weir_entry_shard(cache, entry);
    size_t capacity = shard->dirty.capacity;
    if (shard->dirty.count == 0) WEIR_VEC_PUSH(cache->dirty, shard->id);
    WEIR_VEC_PUSH(shard->dirty, entry);
    cache->bytes += (shard->dirty.capacity - capacity) * sizeof entry;
    entry->flags |= WEIR_ENTRY_DIRTY;
}

/* Shards */

static size_t bucket_bytes(const weir_shard *shard) {
    return ((size_t)shard->mask + 1) * sizeof(weir_bucket);
}

static void place(weir_shard *shard, weir_bucket bucket) {
    uint64_t at = bucket.hash;
    while (shard->buckets[at & shard->mask].entry) at++;
    shard->buckets[at & shard->mask] = bucket;
}

static void double_buckets(weir_cache *cache, weir_shard *shard) {
    weir_bucket *old = shard->buckets;
    size_t old_bytes = bucket_bytes(shard);
    shard->buckets = take_zeroed(cache, 2 * old_bytes);
    shard->mask = shard->mask * 2 + 1;
    for (size_t i = 0; i < old_bytes / sizeof *old; i++)
        if (old[i].entry) place(shard, old[i]);
    give_back(cache, old, old_bytes);
}

/* Chunks grow with the shard, so that the unused end of the newest is a small part of the whole. */
static void add_chunk(weir_cache *cache, weir_shard *shard, size_t entry_bytes) {
    size_t entry_count = WEIR_MIN(shard->count / 4 + 2, CHUNK_BYTES_MAX / entry_bytes);
    size_t room_bytes = WEIR_MAX(entry_count, 1) * entry_bytes;
    WEIR_ASSERT(room_bytes <= UINT32_MAX);
    weir_cache_chunk *chunk = take(cache, sizeof *chunk + room_bytes);
    *chunk = (weir_cache_chunk){shard->chunks, sizeof *chunk + room_bytes};
    shard->chunks = chunk;
    shard->next = (char *)(chunk + 1);
    shard->left_bytes = (uint32_t)room_bytes;
}

static inline weir_entry *add_entry(weir_cache *cache, weir_shard *shard, uint64_t hash,
                                    weir_text key, uint16_t room_bytes) {
    const weir_slot *slot = shard->slot;
    size_t size_bytes = packed_bytes(key.size, slot->entry_flags, room_bytes);
    if (!shard->next || size_bytes > shard->left_bytes) add_chunk(cache, shard, size_bytes);
    weir_entry *entry = (weir_entry *)shard->next;
    shard->next += size_bytes;
    shard->left_bytes -= (uint32_t)size_bytes;
    shard->entry_bytes += size_bytes;
    *entry = (weir_entry){.hash = hash,
                          .value = shard->next - room_bytes,
                          .key_size = (uint32_t)key.size,
                          .shard = shard->id,
                          .flags = slot->entry_flags,
                          .room_bytes = room_bytes};
    if (key.size > 0) memcpy(entry + 1, key.data, key.size);

    if (shard->count >= shard->mask - shard->mask / 4) double_buckets(cache, shard);
    place(shard, (weir_bucket){hash, entry});
    shard->count++;
    note_garbage(cache, shard);
    return entry;
}

weir_entry *weir_shard_add(weir_cache *cache, weir_shard *shard, uint64_t hash, weir_text key) {
    bool outgrown = shard->heap_count > shard->count / 2 + 4;
    return add_entry(cache, shard, hash, key, outgrown ? 0 : shard->slot->room_bytes);
}

weir_shard *weir_cache_add_shard(weir_cache *cache, weir_slot *slot, uint32_t group) {
    weir_shard *shard = take(cache, sizeof *shard);
    *shard = (weir_shard){.slot = slot, .group = group, .mask = BUCKETS_MIN - 1};
    shard->buckets = take_zeroed(cache, bucket_bytes(shard));
    if (cache->free_ids.count > 0) {
        shard->id = cache->free_ids.items[--cache->free_ids.count];
        cache->shards.items[shard->id] = shard;
    } else {
        shard->id = (uint32_t)cache->shards.count;
        WEIR_VEC_PUSH(cache->shards, shard);
    }
    if (slot->shard_count++ == 0) slot->shards = take_zeroed(cache, WEIR_KEY_GROUPS * sizeof shard);
    slot->shards[group] = shard;
    return shard;
}

void weir_cache_free_shard(weir_cache *cache, weir_shard *shard) {
    for (size_t i = 0; shard->heap_count > 0; i++) {
        __builtin_prefetch(shard->buckets[(i + 16) & shard->mask].entry);
        if (shard->buckets[i].entry) free_heap_value(cache, shard, shard->buckets[i].entry);
    }
    while (shard->chunks) {
        weir_cache_chunk *chunk = shard->chunks;
        shard->chunks = chunk->older;
        give_back(cache, chunk, chunk->size_bytes);
    }
    weir_shard_forget_order(cache, shard);
    give_back(cache, shard->buckets, bucket_bytes(shard));
    cache->bytes -= shard->dirty.capacity * sizeof *shard->dirty.items;
    free(shard->dirty.items);
    cache->live_bytes -= shard->live_bytes;
    cache->live_count -= shard->live_count;
    cache->shards.items[shard->id] = NULL;
    WEIR_VEC_PUSH(cache->free_ids, shard->id);

    weir_slot *slot = shard->slot;
    if (slot->shards[shard->group] == shard) slot->shards[shard->group] = NULL;
    if (--slot->shard_count == 0) {
        give_back(cache, slot->shards, WEIR_KEY_GROUPS * sizeof shard);
        slot->shards = NULL;
    }
    give_back(cache, shard, sizeof *shard);
}

static void move_entry(weir_cache *cache, weir_shard *from, weir_entry *entry, weir_shard *to) {
    weir_entry *copy = add_entry(cache, to, entry->hash, weir_entry_key(entry),
                                 is_on_heap(entry) ? 0 : entry->room_bytes);
    if (is_on_heap(entry)) {
        copy->value = entry->value;
        from->heap_count--;
        to->heap_count++;
        to->entry_bytes += heap_capacity(entry);
    } else {
        memcpy(copy->value, entry->value, entry->size);
    }
    copy->size = entry->size;
    copy->flags = entry->flags;
    if (entry->flags & WEIR_ENTRY_STAMPED) *weir_entry_stamp(copy) = *weir_entry_stamp(entry);
    if (entry->flags & WEIR_ENTRY_DIRTY) weir_entry_make_dirty(cache, copy);
    if (weir_entry_exists(entry)) count_in(cache, to, copy);
    entry->flags &= (uint16_t)~WEIR_ENTRY_ON_HEAP;
}

void weir_shard_pack(weir_cache *cache, weir_shard *shard, const weir_packing *packing) {
    const weir_bucket *sorted = weir_shard_sorted(cache, shard);
    weir_shard *packed = NULL;
    for (uint32_t i = 0; i < shard->count; i++) {
        if (i + 8 < shard->count) __builtin_prefetch(sorted[i + 8].entry);
        weir_entry *entry = sorted[i].entry;
        if ((entry->flags & packing->flags) != packing->flags ||
            (packed && packed->entry_bytes >= packing->bytes_max)) {
            packing->leave(packing->context, shard, entry);
            continue;
        }
        if (!packed) packed = weir_cache_add_shard(cache, shard->slot, shard->group);
        entry->flags &= (uint16_t)~packing->clear_flags;
        move_entry(cache, shard, entry, packed);
    }
    weir_cache_free_shard(cache, shard);
}

static void insertion_sort(weir_bucket *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        weir_bucket item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].hash > item.hash; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Hashes are spread evenly, so one or two rounds of dealing leave next to nothing to compare. */
static void sort_by_hash(weir_bucket *items, size_t count, weir_bucket *spare) {
    enum { PILE_BITS_MAX = 10, FEW = 24 };
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        low = WEIR_MIN(low, items[i].hash);
        high = WEIR_MAX(high, items[i].hash);
    }
    if (count > FEW && low < high) {
        int pile_bits = WEIR_MIN(64 - __builtin_clzll(count), PILE_BITS_MAX);
        int shift = WEIR_MAX(64 - __builtin_clzll(high - low) - pile_bits, 0);
        size_t pile_count = (size_t)((high - low) >> shift) + 1;
        uint32_t ends[(1 << PILE_BITS_MAX) + 1];
        memset(ends, 0, (pile_count + 1) * sizeof *ends);
        for (size_t i = 0; i < count; i++) ends[((items[i].hash - low) >> shift) + 1]++;
        for (size_t i = 1; i < pile_count; i++) ends[i] += ends[i - 1];
        for (size_t i = 0; i < count; i++) spare[ends[(items[i].hash - low) >> shift]++] = items[i];
        memcpy(items, spare, count * sizeof *items);
        for (size_t i = 0, start = 0; i < pile_count; start = ends[i++])
            if (ends[i] - start > FEW) sort_by_hash(items + start, ends[i] - start, spare);
    }
    insertion_sort(items, count);
}

const weir_bucket *weir_shard_sorted(weir_cache *cache, weir_shard *shard) {
    if (shard->sorted && shard->sorted_count == shard->count) return shard->sorted;
    weir_shard_forget_order(cache, shard);
    size_t size_bytes = ((size_t)shard->count + 1) * sizeof(weir_bucket);
    shard->sorted = take(cache, size_bytes);
    for (size_t i = 0; i <= shard->mask; i++) { /* No branch here could be predicted. */
        shard->sorted[shard->sorted_count] = shard->buckets[i];
        shard->sorted_count += shard->buckets[i].entry != NULL;
    }
    weir_bucket *spare = weir_malloc(size_bytes);
    sort_by_hash(shard->sorted, shard->count, spare);
    free(spare);
    return shard->sorted;
}

void weir_shard_extend_order(weir_cache *cache, weir_shard *shard, const weir_bucket *added,
                             size_t count) {
    if (!shard->sorted || shard->sorted_count + count != shard->count) return;
    weir_bucket *merged = take(cache, ((size_t)shard->count + 1) * sizeof *merged), *to = merged;
    const weir_bucket *old = shard->sorted, *end = old + shard->sorted_count;
    for (size_t i = 0; i < count; i++) {
        while (old < end && old->hash < added[i].hash) *to++ = *old++;
        *to++ = added[i];
    }
    memcpy(to, old, (size_t)(end - old) * sizeof *old);
    weir_shard_forget_order(cache, shard);
    shard->sorted = merged;
    shard->sorted_count = shard->count;
}

void weir_shard_forget_order(weir_cache *cache, weir_shard *shard) {
    if (!shard->sorted) return;
    give_back(cache, shard->sorted, ((size_t)shard->sorted_count + 1) * sizeof(weir_bucket));
    shard->sorted = NULL;
    shard->sorted_count = 0;
}

/* Slots */

size_t weir_cache_seek(const weir_cache *cache, uint32_t table, int64_t id) {
    size_t low = 0, high = cache->slots.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const weir_slot *slot = cache->slots.items[middle];
        if (slot->table < table || (slot->table == table && slot->id < id))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

weir_slot *weir_cache_find_slot(const weir_cache *cache, uint32_t table, int64_t id) {
    size_t at = weir_cache_seek(cache, table, id);
    weir_slot *slot = at < cache->slots.count ? cache->slots.items[at] : NULL;
    return slot && slot->table == table && slot->id == id ? slot : NULL;
}

weir_slot *weir_cache_add_slot(weir_cache *cache, uint32_t table, int64_t id, uint32_t value_bytes,
                               bool stamped) {
    weir_slot *slot = take(cache, sizeof *slot);
    *slot = (weir_slot){.id = id, .table = table, .entry_flags = stamped ? WEIR_ENTRY_STAMPED : 0};
    if (value_bytes <= ROOM_BYTES_MAX) slot->room_bytes = (uint16_t)((value_bytes + 7) / 8 * 8);
    size_t at = weir_cache_seek(cache, table, id);
    WEIR_VEC_PUSH(cache->slots, slot);
    weir_slot **slots = cache->slots.items;
    memmove(&slots[at + 1], &slots[at], (cache->slots.count - 1 - at) * sizeof slot);
    slots[at] = slot;
    return slot;
}

void weir_cache_free_slot(weir_cache *cache, weir_slot *slot) {
    for (uint32_t group = 0; slot->shards; group++)
        if (slot->shards[group]) weir_cache_free_shard(cache, slot->shards[group]);
    WEIR_VEC_REMOVE(cache->slots, weir_cache_seek(cache, slot->table, slot->id), 1);
    give_back(cache, slot, sizeof *slot);
}

weir_shard *weir_cache_next_shard(const weir_cache *cache, weir_shard_walk *place) {
    for (size_t at = weir_cache_seek(cache, place->table, place->slot); at < cache->slots.count;
         at++) {
        const weir_slot *slot = cache->slots.items[at];
        if (slot->table != place->table || slot->id != place->slot)
            *place = (weir_shard_walk){.table = slot->table, .slot = slot->id};
        while (slot->shards && place->group < WEIR_KEY_GROUPS) {
            weir_shard *shard = slot->shards[place->group++];
            if (shard) return shard;
        }
    }
    return NULL;
}

void weir_cache_free(weir_cache *cache) {
    while (cache->slots.count > 0)
        weir_cache_free_slot(cache, cache->slots.items[cache->slots.count - 1]);
    WEIR_ASSERT(cache->bytes == 0 && cache->live_bytes == 0);
    free(cache->slots.items);
    free(cache->shards.items);
    free(cache->free_ids.items);
    free(cache->dirty.items);
    free(cache->with_garbage.items);
    *cache = (weir_cache){0};
}
