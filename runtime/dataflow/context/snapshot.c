/* snapshot.c: collects parts, and holds a reference to each of their handles. */
#include "runtime/dataflow/context/snapshot.h"

void weir_snapshot_copy_part(weir_snapshot *snapshot, const weir_part *part) {
    weir_arena *arena = &snapshot->arena;
    weir_part copy = *part;
    copy.owner = weir_arena_string(arena, weir_text_of(part->owner ? part->owner : ""));
    copy.name = weir_arena_string(arena, weir_text_of(part->name));
    copy.summary = weir_arena_string(arena, weir_text_of(part->summary ? part->summary : ""));
    if (part->position.topic)
        copy.position.topic = weir_arena_string(arena, weir_text_of(part->position.topic));
    copy.data.data = weir_arena_copy(arena, part->data.data, part->data.size);
    copy.handles = WEIR_RAW(arena, weir_state_handle *, part->handle_count);
    for (size_t i = 0; i < part->handle_count; i++)
        copy.handles[i] = weir_state_handle_retain(part->handles[i]);
    WEIR_ARENA_PUSH(arena, snapshot->parts, copy);
}

weir_part *weir_snapshot_add(weir_snapshot *snapshot, const char *name, weir_text data,
                             weir_state_handle *const *handles, size_t handle_count) {
    weir_snapshot_copy_part(snapshot, &(weir_part){.owner = snapshot->owner,
                                                   .name = name,
                                                   .subtask = snapshot->subtask,
                                                   .parallelism = snapshot->parallelism,
                                                   .data = data,
                                                   .handles = (weir_state_handle **)handles,
                                                   .handle_count = handle_count});
    return &snapshot->parts.items[snapshot->parts.count - 1];
}

void weir_snapshot_remove_part(weir_snapshot *snapshot, size_t index) {
    const weir_part *part = &snapshot->parts.items[index];
    for (size_t i = 0; i < part->handle_count; i++) weir_state_handle_release(part->handles[i]);
    WEIR_VEC_REMOVE(snapshot->parts, index, 1);
}

weir_parts weir_snapshot_parts_of(weir_arena *arena, const weir_snapshot *snapshot,
                                  const char *owner) {
    weir_parts parts = {0};
    for (size_t i = 0; i < snapshot->parts.count; i++)
        if (strcmp(snapshot->parts.items[i].owner, owner) == 0)
            WEIR_ARENA_PUSH(arena, parts, snapshot->parts.items[i]);
    return parts;
}

void weir_snapshot_absorb(weir_snapshot *snapshot, weir_snapshot *from) {
    for (size_t i = 0; i < from->parts.count; i++)
        weir_snapshot_copy_part(snapshot, &from->parts.items[i]);
    weir_snapshot_free(from);
}

void weir_snapshot_free(weir_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->parts.count; i++)
        for (size_t k = 0; k < snapshot->parts.items[i].handle_count; k++)
            weir_state_handle_release(snapshot->parts.items[i].handles[k]);
    weir_arena_free(&snapshot->arena);
    *snapshot = (weir_snapshot){0};
}
