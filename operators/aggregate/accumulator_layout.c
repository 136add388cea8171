/* accumulator_layout.c: reads and writes the layout of a state's accumulators, and migrates them.
 *   (1) A layout is a format version, the first unused tag, and then for each call its name, its
 *       width, whether it has a blob, and its id.
 *   (2) If the node has no `state_members`, its calls cannot have changed, so the layout does not
 *       list them. Format 1 then wrote no layout at all. */
#include "operators/aggregate/accumulator_layout.h"

#include "operators/entries.h"

#define LAYOUT_VERSION 2
#define MIGRATE_BATCH 256

typedef struct {
    const char *name;
    size_t offset, bytes, blob_index;
    bool has_blob;
    weir_call_id id;
} member;

struct weir_layout_migration {
    const weir_aggregator *aggregator;
    WEIR_VEC(member) old;
    size_t old_bytes, old_blob_count;
    uint64_t version;
    uint32_t unused_tag;
    const member **old_of_call; /* By fold. NULL for a new one. */
    weir_text *blobs;           /* Room for one old accumulator's. */
};

static void add_old(weir_arena *arena, weir_layout_migration *migration, member m) {
    m.offset = migration->old_bytes;
    m.blob_index = migration->old_blob_count;
    migration->old_bytes += m.bytes;
    migration->old_blob_count += m.has_blob;
    WEIR_ARENA_PUSH(arena, migration->old, m);
}

static bool needs_upgrade(const weir_layout_migration *migration, const weir_kernel *kernel) {
    return migration->version == 1 && kernel->upgrade;
}

/* The width and the blob that the state would have for a kernel. */
static member as_stored(const weir_layout_migration *migration, const weir_kernel *kernel) {
    if (needs_upgrade(migration, kernel)) return (member){.bytes = kernel->format_1_bytes};
    return (member){.bytes = kernel->bytes, .has_blob = kernel->has_blob};
}

static bool any_upgrades(const weir_aggregator *aggregator) {
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        if (aggregator->folds[i].kernel->upgrade) return true;
    return false;
}

static weir_status read_value_layout(const weir_env *env, weir_arena *arena,
                                     weir_layout_migration *migration, weir_error *err) {
    size_t at = 0;
    while (at < env->restored_count && strcmp(env->restored[at].name, WEIR_VALUE_LAYOUT_PART) != 0)
        at++;
    if (at == env->restored_count) return WEIR_OK;
    weir_reader reader = weir_reader_of(env->restored[at].data);
    migration->version = weir_reader_varint(&reader);
    reader.failed |= migration->version < 1 || migration->version > LAYOUT_VERSION;
    migration->unused_tag = weir_reader_u32(&reader);
    while (weir_reader_left(&reader) > 0 && !reader.failed) {
        member m = {.name = weir_reader_string(&reader, arena)};
        m.bytes = weir_reader_u32(&reader);
        m.has_blob = weir_reader_u8(&reader) != 0;
        m.id.tag = weir_reader_u32(&reader);
        m.id.position = weir_reader_u32(&reader);
        reader.failed |= m.id.position >= WEIR_CALLS_PER_TAG;
        add_old(arena, migration, m);
    }
    return reader.failed ? weir_entries_unreadable(env, err) : WEIR_OK;
}

static void write_value_layout(weir_stateful *owner, const weir_layout_migration *migration,
                               const weir_call_id *call_ids) {
    const weir_names *names = &owner->env->node->state_members;
    if (names->count == 0 && !any_upgrades(migration->aggregator)) return;
    weir_bytes *value_layout = &owner->value_layout;
    weir_bytes_put_varint(value_layout, LAYOUT_VERSION);
    weir_bytes_put_u32(value_layout, names->count > 0 ? migration->unused_tag : 0);
    for (size_t i = 0; i < names->count; i++) {
        const weir_kernel *kernel = migration->aggregator->folds[i].kernel;
        weir_bytes_put_string(value_layout, names->items[i]);
        weir_bytes_put_u32(value_layout, kernel->bytes);
        weir_bytes_put_u8(value_layout, kernel->has_blob);
        weir_bytes_put_u32(value_layout, call_ids[i].tag);
        weir_bytes_put_u32(value_layout, call_ids[i].position);
    }
}

/* False if a call is not as wide as it was. */
static bool find_old_calls(weir_layout_migration *migration, const weir_names *names,
                           bool *changed) {
    *changed = names->count != migration->old.count;
    for (size_t i = 0; i < names->count; i++) {
        member expected = as_stored(migration, migration->aggregator->folds[i].kernel);
        size_t at = 0;
        while (at < migration->old.count &&
               strcmp(migration->old.items[at].name, names->items[i]) != 0)
            at++;
        *changed |= at != i;
        if (at == migration->old.count) continue;
        const member *old = migration->old_of_call[i] = &migration->old.items[at];
        if (old->bytes != expected.bytes || old->has_blob != expected.has_blob) return false;
    }
    return true;
}

/* For (2). */
static void assume_same_calls(weir_arena *arena, weir_layout_migration *migration) {
    const weir_aggregator *aggregator = migration->aggregator;
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        add_old(arena, migration, as_stored(migration, aggregator->folds[i].kernel));
    for (uint32_t i = 0; i < aggregator->fold_count; i++)
        migration->old_of_call[i] = &migration->old.items[i];
}

static bool can_share(const weir_aggregate_call *a, const weir_aggregate_call *b) {
    return a->distinct && b->distinct && a->arg_count == b->arg_count &&
           memcmp(a->args, b->args, a->arg_count * sizeof *a->args) == 0;
}

static weir_call_id call_id_of(weir_layout_migration *migration, const weir_aggregate_call *calls,
                               uint32_t call, const weir_call_id *call_ids) {
    if (migration->old_of_call[call]) return migration->old_of_call[call]->id;
    for (uint32_t i = call; i-- > 0;) {
        if (migration->old_of_call[i] || !can_share(&calls[i], &calls[call])) continue;
        if (call_ids[i].position + 1 == WEIR_CALLS_PER_TAG) break;
        return (weir_call_id){call_ids[i].tag, call_ids[i].position + 1};
    }
    return (weir_call_id){migration->unused_tag++, 0};
}

void weir_migrate_accumulator(const weir_layout_migration *migration, weir_reader *stored,
                              weir_bytes *out) {
    const weir_aggregator *aggregator = migration->aggregator;
    weir_text fixed = weir_reader_take(stored, migration->old_bytes);
    for (size_t i = 0; i < migration->old_blob_count; i++)
        migration->blobs[i] = weir_reader_text(stored);
    if (stored->failed) return;
    char *accumulator = weir_arena_calloc(aggregator->scratch, 1, aggregator->bytes);
    for (uint32_t i = 0; i < aggregator->fold_count; i++) {
        const member *old = migration->old_of_call[i];
        const weir_fold *fold = &aggregator->folds[i];
        if (!old) continue;
        if (needs_upgrade(migration, fold->kernel))
            fold->kernel->upgrade(fold, fixed.data + old->offset, accumulator);
        else if (old->bytes > 0)
            memcpy(weir_fold_part(fold, accumulator), fixed.data + old->offset, old->bytes);
        if (!old->has_blob) continue;
        weir_text blob = migration->blobs[old->blob_index];
        *weir_fold_blob(fold, accumulator) = (weir_blob){(char *)blob.data, blob.size, 0};
    }
    weir_aggregator_store(aggregator, accumulator, out);
}

static weir_status migrate_slot(weir_stateful *owner, const weir_layout_migration *migration,
                                weir_entry_migrator migrator, int64_t slot, weir_error *err) {
    weir_arena_mark mark = weir_arena_here(owner->env->scratch);
    weir_bytes buffer = {0};
    weir_status status = WEIR_OK;
    for (weir_scan scan = weir_scan_of_slot(0, slot); status == WEIR_OK && !scan.done;) {
        weir_entry *entries[MIGRATE_BATCH];
        size_t count = weir_keyed_scan(owner->state, &scan, entries, MIGRATE_BATCH);
        bool readable = true;
        for (size_t i = 0; readable && i < count; i++) {
            buffer.size = 0;
            readable = migrator(owner, migration, entries[i], &buffer);
        }
        weir_arena_rewind(owner->env->scratch, mark);
        status = weir_keyed_release(owner->state, err);
        if (status == WEIR_OK && !readable) status = weir_entries_unreadable(owner->env, err);
    }
    weir_bytes_free(&buffer);
    return status;
}

weir_status weir_accumulator_layout_open(weir_stateful *owner, const weir_grouping *grouping,
                                         weir_aggregator *aggregator, weir_entry_migrator migrator,
                                         const weir_call_id **call_ids, weir_error *err) {
    weir_arena *arena = &aggregator->arena;
    weir_layout_migration migration = {
        aggregator, .version = 1,
        .old_of_call = WEIR_NEW(arena, const member *, grouping->call_count + 1)};
    WEIR_TRY(read_value_layout(owner->env, arena, &migration, err));
    bool changed = false;
    const weir_env *env = owner->env;
    const weir_names *stored =
        env->stored_members.count > 0 ? &env->stored_members : &env->node->state_members;
    if (!find_old_calls(&migration, stored, &changed))
        return weir_entries_unreadable(owner->env, err);

    weir_call_id *taken = WEIR_NEW(arena, weir_call_id, grouping->call_count);
    for (uint32_t i = 0; i < grouping->call_count; i++)
        taken[i] = call_id_of(&migration, grouping->calls, i, taken);
    *call_ids = taken;
    write_value_layout(owner, &migration, taken);
    if (!changed && migration.old.count == 0) assume_same_calls(arena, &migration);
    migration.blobs = WEIR_NEW(arena, weir_text, migration.old_blob_count);
    changed |= migration.version == 1 && any_upgrades(aggregator);
    for (int64_t slot = INT64_MIN; changed && weir_keyed_next_slot(owner->state, 0, slot, &slot);
         slot++) {
        WEIR_TRY(migrate_slot(owner, &migration, migrator, slot, err));
        if (slot == INT64_MAX) break;
    }
    return WEIR_OK;
}
