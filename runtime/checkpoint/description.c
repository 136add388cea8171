/* description.c: the stored form of a job's description. */
#include "runtime/checkpoint/description.h"

#include "runtime/checkpoint/manifest.h"

weir_state_entry *weir_description_find(const weir_description *description, const char *name) {
    for (size_t i = 0; i < description->states.count; i++)
        if (strcmp(description->states.items[i].name, name) == 0)
            return &description->states.items[i];
    return NULL;
}

weir_names weir_state_member_names(weir_arena *arena, const weir_state_entry *state) {
    weir_names names = {0};
    for (size_t i = 0; i < state->members.count; i++)
        WEIR_ARENA_PUSH(arena, names, state->members.items[i].name);
    return names;
}

bool weir_digests_have(const weir_digests *digests, uint64_t digest) {
    for (size_t i = 0; i < digests->count; i++)
        if (digests->items[i] == digest) return true;
    return false;
}

bool weir_digests_overlap(const weir_digests *a, const weir_digests *b) {
    for (size_t i = 0; i < a->count; i++)
        if (weir_digests_have(b, a->items[i])) return true;
    return false;
}

static void put_digests(weir_bytes *into, const weir_digests *digests) {
    weir_bytes_put_varint(into, digests->count);
    for (size_t i = 0; i < digests->count; i++) weir_bytes_put_u64(into, digests->items[i]);
}

static weir_digests read_digests(weir_reader *reader, weir_arena *arena) {
    weir_digests digests = {0};
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--)
        WEIR_ARENA_PUSH(arena, digests, weir_reader_u64(reader));
    return digests;
}

static void put_lineage(weir_bytes *into, const weir_lineage *lineage) {
    weir_bytes_put_u64(into, lineage->meaning);
    weir_bytes_put_u64(into, lineage->likeness);
    put_digests(into, &lineage->sources);
    weir_bytes_put_varint(into, lineage->origin);
}

static weir_lineage read_lineage(weir_reader *reader, weir_arena *arena) {
    weir_lineage lineage = {.meaning = weir_reader_u64(reader)};
    lineage.likeness = weir_reader_u64(reader);
    lineage.sources = read_digests(reader, arena);
    lineage.origin = (uint32_t)weir_reader_varint(reader);
    return lineage;
}

static void put_state(weir_bytes *into, const weir_state_entry *state) {
    weir_bytes_put_string(into, state->name);
    weir_bytes_put_string(into, state->shape);
    weir_bytes_put_u8(into, state->commits);
    weir_bytes_put_u8(into, state->is_source);
    weir_bytes_put_string(into, state->stem);
    weir_bytes_put_u8(into, state->by_name);
    put_lineage(into, &state->lineage);
    weir_bytes_put_u64(into, state->layout);
    weir_bytes_put_varint(into, (uint64_t)state->ttl_ms);
    weir_bytes_put_u8(into, state->timed);
    if (state->is_source) {
        weir_bytes_put_u64(into, state->source.kind);
        weir_bytes_put_u64(into, state->source.decoding);
        weir_bytes_put_u64(into, state->source.bound);
        put_digests(into, &state->source.places);
    }
    weir_bytes_put_varint(into, state->members.count);
    for (size_t i = 0; i < state->members.count; i++) {
        weir_bytes_put_string(into, state->members.items[i].name);
        weir_bytes_put_u64(into, state->members.items[i].meaning);
    }
}

static void read_meanings(weir_reader *reader, weir_arena *arena, weir_state_entry *state) {
    state->by_name = weir_reader_u8(reader) != 0;
    state->lineage = read_lineage(reader, arena);
    state->layout = weir_reader_u64(reader);
    state->ttl_ms = (int64_t)weir_reader_varint(reader);
    state->timed = weir_reader_u8(reader) != 0;
    if (!state->is_source) return;
    state->source.kind = weir_reader_u64(reader);
    state->source.decoding = weir_reader_u64(reader);
    state->source.bound = weir_reader_u64(reader);
    state->source.places = read_digests(reader, arena);
}

static weir_state_entry read_state(weir_reader *reader, uint32_t format, weir_arena *arena) {
    weir_state_entry state = {.name = weir_reader_string(reader, arena), .by_name = true};
    state.shape = weir_reader_string(reader, arena);
    state.commits = weir_reader_u8(reader) != 0;
    state.is_source = weir_reader_u8(reader) != 0;
    state.stem = weir_reader_string(reader, arena);
    if (format == 1)
        state.lineage.likeness = weir_reader_u64(reader);
    else
        read_meanings(reader, arena, &state);
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--) {
        weir_member_entry member = {.name = weir_reader_string(reader, arena)};
        member.meaning = format == 1 ? weir_digest_string(0, member.name) : weir_reader_u64(reader);
        WEIR_ARENA_PUSH(arena, state.members, member);
    }
    return state;
}

static void put_output(weir_bytes *into, const weir_output_entry *output) {
    weir_bytes_put_string(into, output->label);
    weir_bytes_put_u8(into, (uint8_t)output->destination.changelog);
    weir_bytes_put_u64(into, output->destination.place);
    weir_bytes_put_u64(into, output->destination.key_encoding);
    weir_bytes_put_u64(into, output->destination.encoding);
    put_lineage(into, &output->lineage);
    weir_bytes_put_u8(into, output->waits);
}

static weir_output_entry read_output(weir_reader *reader, weir_arena *arena) {
    weir_output_entry output = {.label = weir_reader_string(reader, arena)};
    uint8_t changelog = weir_reader_u8(reader);
    if (changelog > WEIR_RETRACTS) reader->failed = true;
    output.destination.changelog = reader->failed ? WEIR_APPENDS : (weir_changelog)changelog;
    output.destination.place = weir_reader_u64(reader);
    output.destination.key_encoding = weir_reader_u64(reader);
    output.destination.encoding = weir_reader_u64(reader);
    output.lineage = read_lineage(reader, arena);
    output.waits = weir_reader_u8(reader) != 0;
    return output;
}

void weir_description_encode(const weir_description *description, weir_bytes *into) {
    weir_bytes_put_varint(into, description->states.count);
    for (size_t i = 0; i < description->states.count; i++)
        put_state(into, &description->states.items[i]);
    weir_bytes_put_u32(into, description->meaning_version);
    weir_bytes_put_varint(into, description->outputs.count);
    for (size_t i = 0; i < description->outputs.count; i++)
        put_output(into, &description->outputs.items[i]);
}

void weir_description_decode(weir_reader *reader, uint32_t format, weir_arena *arena,
                             weir_description *description) {
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--)
        WEIR_ARENA_PUSH(arena, description->states, read_state(reader, format, arena));
    if (format == 1) return;
    description->meaning_version = weir_reader_u32(reader);
    for (size_t left = weir_reader_count(reader); left > 0 && !reader->failed; left--)
        WEIR_ARENA_PUSH(arena, description->outputs, read_output(reader, arena));
}

weir_description weir_description_copy(weir_arena *arena, const weir_description *description) {
    weir_description copy = {.fingerprint = description->fingerprint};
    weir_bytes bytes = {0};
    weir_description_encode(description, &bytes);
    weir_reader reader = weir_reader_of(weir_bytes_text(&bytes));
    weir_description_decode(&reader, WEIR_FORMAT_VERSION, arena, &copy);
    weir_bytes_free(&bytes);
    return copy;
}
