/* key_generation.c: gives keys their generations, and recognises the parts of earlier ones. */
#include "operators/aggregate/key_generation.h"

static const weir_text nothing = {"", 0};

bool weir_key_generations_are_kept(weir_stateful *owner) {
    int64_t slot;
    return weir_keyed_has_ttl(owner->state) ||
           weir_keyed_next_slot(owner->state, WEIR_GENERATIONS_TABLE, 0, &slot);
}

static void start_generation(weir_stateful *owner, weir_entry *generation) {
    char room[32];
    weir_bytes value = {room, 0, sizeof room};
    weir_bytes_put_varint(&value, WEIR_TAG_GENERATION);
    weir_bytes_put_varint(&value, (uint64_t)owner->env->now_ms);
    weir_bytes_put_u8(
        &value, weir_keyed_may_have_forgotten(owner->state, weir_key_group(generation->hash)));
    weir_keyed_set(owner->state, generation, weir_bytes_text(&value));
}

weir_entry **weir_key_generations_fetch(weir_stateful *owner, const weir_touched *keys) {
    weir_address *addresses = WEIR_RAW(owner->env->scratch, weir_address, keys->count);
    for (uint32_t i = 0; i < keys->count; i++)
        addresses[i] = (weir_address){0, weir_entry_key(keys->entries[i]), keys->entries[i]->hash};
    weir_entry **generations =
        weir_stateful_fetch(owner, WEIR_GENERATIONS_TABLE, addresses, keys->count);
    for (uint32_t i = 0; i < keys->count; i++)
        if (!weir_entry_exists(keys->entries[i])) start_generation(owner, generations[i]);
    return generations;
}

weir_text weir_key_generation_prefix(weir_arena *arena, const weir_entry *generation) {
    weir_text key = weir_entry_key(generation);
    if (generation->size == 0) return key;
    char *prefix = weir_arena_alloc(arena, key.size + generation->size);
    memcpy(mempcpy(prefix, key.data, key.size), generation->value, generation->size);
    return (weir_text){prefix, key.size + generation->size};
}

bool weir_key_generation_is_repeat(const weir_entry *generation) {
    return generation->size > 0 && generation->value[generation->size - 1];
}

bool weir_key_generation_is_needed(void *owner, const weir_entry *generation) {
    weir_address key = {0, weir_entry_key(generation), generation->hash};
    return weir_keyed_peek(((weir_stateful *)owner)->state, 0, key) != NULL;
}

/* Only the key's type says where it ends. */
static weir_text key_at_start(weir_arena *scratch, const weir_type *key_type, weir_text name) {
    weir_arena_mark mark = weir_arena_here(scratch);
    weir_column *columns = WEIR_RAW(scratch, weir_column, key_type->field_count);
    weir_text key = nothing;
    if (weir_keys_decode(scratch, key_type, &name, 1, columns))
        key = *weir_keys_encode(scratch, columns, NULL, key_type->field_count, 1);
    weir_arena_rewind(scratch, mark);
    return (weir_text){name.data, WEIR_MIN(key.size, name.size)};
}

bool weir_part_is_needed(weir_stateful *owner, const weir_type *key_type, const weir_entry *part) {
    weir_text name = weir_entry_key(part);
    weir_address key = weir_address_of(0, key_at_start(owner->env->scratch, key_type, name));
    if (!weir_keyed_peek(owner->state, 0, key)) return false;
    const weir_entry *generation = weir_keyed_peek(owner->state, WEIR_GENERATIONS_TABLE, key);
    weir_reader rest = weir_reader_of(name);
    weir_reader_take(&rest, key.key.size);
    if (!generation) return weir_reader_varint(&rest) != WEIR_TAG_GENERATION;
    return weir_text_equal(weir_reader_take(&rest, generation->size), weir_entry_value(generation));
}
