/* ledger.c: the names of a sink's files, and the stored form of its ledger. */
#include "connectors/file/ledger.h"

#include <inttypes.h>

#define LEDGER_VERSION 1
#define HIDDEN_SUFFIX ".inprogress"

char *weir_part_path(const char *folder, weir_file_id id) {
    return weir_format("%s/part-%016" PRIx64 "-%" PRIu64 "-%" PRIu64 "-%" PRIu64, folder, id.tag,
                       id.run, id.subtask, id.number);
}

char *weir_hidden_path(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    return weir_format("%.*s.%s" HIDDEN_SUFFIX, (int)(name - path), path, name);
}

char *weir_folder_of(const char *path) {
    return weir_format("%.*s", (int)WEIR_MAX(strrchr(path, '/') - path, 1), path);
}

bool weir_part_name_parse(const char *name, weir_file_id *id) {
    bool hidden = name[0] == '.';
    if (!weir_starts_with(name + hidden, "part")) return false;
    const char *at = name + hidden + strlen("part");
    uint64_t *numbers[] = {&id->tag, &id->run, &id->subtask, &id->number};
    for (size_t i = 0; i < WEIR_COUNT(numbers); i++) {
        char *end;
        if (*at != '-') return false;
        *numbers[i] = strtoull(at + 1, &end, i == 0 ? 16 : 10);
        at = end;
    }
    return hidden ? weir_starts_with(at, HIDDEN_SUFFIX) : *at == '\0';
}

void weir_ledger_save(const weir_ledger *ledger, weir_snapshot *into) {
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, LEDGER_VERSION);
    weir_bytes_put_string(&data, ledger->lineage);
    weir_bytes_put_string(&data, ledger->root);
    weir_bytes_put_u64(&data, ledger->next.tag);
    weir_bytes_put_varint(&data, ledger->next.run);
    weir_bytes_put_varint(&data, ledger->next.subtask);
    weir_bytes_put_varint(&data, ledger->next.number);
    weir_bytes_put_varint(&data, ledger->entries.count);
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const weir_ledger_entry *entry = &ledger->entries.items[i];
        weir_bytes_put_string(&data, entry->path);
        weir_bytes_put_varint(&data, entry->size_bytes);
        weir_bytes_put_u32(&data, entry->crc);
        weir_bytes_put_u8(&data, entry->finished);
    }
    weir_snapshot_add(into, WEIR_LEDGER_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
}

weir_status weir_ledger_load(const weir_part *part, weir_arena *arena, weir_ledger *ledger,
                             weir_error *err) {
    weir_reader reader = weir_reader_of(part->data);
    *ledger = (weir_ledger){0};
    if (weir_reader_u8(&reader) != LEDGER_VERSION) reader.failed = true;
    ledger->lineage = weir_reader_string(&reader, arena);
    ledger->root = weir_reader_string(&reader, arena);
    ledger->next.tag = weir_reader_u64(&reader);
    ledger->next.run = weir_reader_varint(&reader);
    ledger->next.subtask = weir_reader_varint(&reader);
    ledger->next.number = weir_reader_varint(&reader);
    for (size_t count = weir_reader_count(&reader); count > 0; count--) {
        weir_ledger_entry entry;
        entry.path = weir_reader_string(&reader, arena);
        entry.size_bytes = weir_reader_varint(&reader);
        entry.crc = weir_reader_u32(&reader);
        entry.finished = weir_reader_u8(&reader);
        if (entry.path[0] != '/') reader.failed = true;
        WEIR_ARENA_PUSH(arena, ledger->entries, entry);
    }
    if (weir_reader_done(&reader)) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_CORRUPT, "the ledger of %s is in an unknown format",
                          part->owner);
}
