/* inspect.c: looks into a part of keyed state without restoring it. */
#include "state/keyed/inspect.h"

#include "state/keyed/private.h"

bool weir_part_is_keyed(const weir_part *part) { return strcmp(part->name, WEIR_KEYED_PART) == 0; }

weir_needed_handles weir_part_needs(const weir_part *part, weir_arena *arena) {
    bool *tables = WEIR_NEW(arena, bool, part->handle_count);
    weir_needed_handles all = {part->handle_count, tables};
    weir_reader reader = weir_reader_of(part->data);
    if (!weir_part_is_keyed(part) || weir_reader_varint(&reader) != WEIR_KEYED_FORMAT) return all;
    uint32_t end_group = weir_first_key_group(part->subtask + 1, part->parallelism);
    for (uint32_t group = weir_first_key_group(part->subtask, part->parallelism); group < end_group;
         group++)
        if (weir_reader_u8(&reader))
            weir_reader_take(&reader, WEIR_KEYED_PROGRESS_COUNT * sizeof(int64_t));
    weir_delta_chain_list list;
    if (!weir_delta_chain_parse(&reader, part, arena, &list)) return all;
    for (size_t i = 0; i < list.file_count; i++)
        tables[i] = weir_disk_file_kind(list.file_names[i]) == WEIR_DISK_FILE_TABLE;
    return (weir_needed_handles){list.file_count + list.delta_count, tables};
}
