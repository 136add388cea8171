/* index.c: a hash table of texts, with linear probing.
 *   (1) It is never more than half full, so every search ends. */
#include "connectors/index.h"

#include "runtime/base/hash.h"

static weir_index_slot *slot_for(const weir_index *index, weir_text text) {
    for (uint64_t at = weir_hash(text);; at++) {
        weir_index_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (slot->rank == 0 || weir_text_equal(slot->text, text)) return slot;
    }
}

static void grow(weir_index *index, weir_arena *arena) {
    weir_index old = *index;
    index->capacity = old.capacity ? old.capacity * 2 : 8;
    index->slots = WEIR_NEW(arena, weir_index_slot, index->capacity);
    for (uint32_t i = 0; i < old.capacity; i++)
        if (old.slots[i].rank != 0) *slot_for(index, old.slots[i].text) = old.slots[i];
}

uint32_t weir_index_find(const weir_index *index, weir_text text) {
    return index->count == 0 ? WEIR_INDEX_ABSENT : slot_for(index, text)->rank - 1;
}

uint32_t weir_index_add(weir_index *index, weir_arena *arena, weir_text text) {
    if (index->count >= index->capacity / 2) grow(index, arena);
    weir_index_slot *slot = slot_for(index, text);
    if (slot->rank == 0) *slot = (weir_index_slot){text, ++index->count};
    return slot->rank - 1;
}
