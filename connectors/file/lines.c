/* lines.c: reads a file as people save it: with a byte-order mark or without, with either line
 * ending, with blank lines, and with or without an ending on the last line. */
#include "connectors/file/lines.h"

#include <inttypes.h>

#include "connectors/formats/format_class.h"
#include "runtime/base/hash.h"

#define CHUNK_BYTES (256 << 10)
#define REMEMBERED_BYTES 64

static const struct {
    weir_text magic;
    const char *what, *remedy;
} foreign_files[] = {
    {{"\x1f\x8b\x08", 3}, "compressed with gzip", "Unpack it with gunzip."},
    {{"\x28\xb5\x2f\xfd", 4}, "compressed with Zstandard", "Unpack it with unzstd."},
    {{"\xfd\x37zXZ", 6}, "compressed with xz", "Unpack it with unxz."},
    {{"PK\x03\x04", 4}, "a zip archive or a workbook", "Unpack it, or save it as text."},
    {{"\xff\xfe", 2}, "in UTF-16", "Convert it with iconv -f UTF-16 -t UTF-8."},
    {{"\xfe\xff", 2}, "in UTF-16", "Convert it with iconv -f UTF-16 -t UTF-8."},
};

static bool starts_with(const weir_bytes *chunk, weir_text magic) {
    return chunk->size >= magic.size && memcmp(chunk->data, magic.data, magic.size) == 0;
}

static weir_status refuse_foreign(const weir_lines *lines, const char *path, weir_error *err) {
    const weir_bytes *chunk = &lines->chunk;
    for (size_t i = 0; i < WEIR_COUNT(foreign_files); i++) {
        if (!starts_with(chunk, foreign_files[i].magic)) continue;
        weir_error_set(err, WEIR_ERR_DATA, "file \"%s\" is %s", path, foreign_files[i].what);
        return weir_error_hint(err, "%s", foreign_files[i].remedy);
    }
    const char *c = chunk->data;
    if (lines->format->format == &weir_raw_format || chunk->size < 4 || !c[0] == !c[1] ||
        !c[0] != !c[2] || !c[1] != !c[3])
        return WEIR_OK;
    weir_error_set(err, WEIR_ERR_DATA, "file \"%s\" is in UTF-16", path);
    return weir_error_hint(err, "Convert it with iconv -f UTF-16%s -t UTF-8.", c[0] ? "LE" : "BE");
}

static size_t remembered_bytes(const weir_place *place) {
    return (size_t)WEIR_MIN(place->offset_bytes, REMEMBERED_BYTES);
}

static uint32_t crc_before(const weir_lines *lines, const weir_place *place) {
    size_t size = remembered_bytes(place);
    return size == 0 ? 0 : weir_crc32c(0, lines->chunk.data + lines->next - size, size);
}

static weir_status load(weir_lines *lines, const char *path, const weir_place *place, size_t size,
                        weir_error *err) {
    lines->next = remembered_bytes(place);
    lines->chunk.size = 0;
    weir_bytes_reserve(&lines->chunk, 1); /* So that an empty one has an address. */
    WEIR_TRY(weir_file_read(path, place->offset_bytes - lines->next, lines->next + size,
                            &lines->chunk, err));
    lines->last = lines->chunk.size < lines->next + size;
    if (place->offset_bytes == 0) return refuse_foreign(lines, path, err);
    if (lines->chunk.size >= lines->next && crc_before(lines, place) == place->crc) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_REFUSED,
                   "file \"%s\" has changed since its first %" PRIu64 " lines were read", path,
                   place->line_count);
    return weir_error_hint(err, "Put the old file back. Or give the new one another name, and run "
                                "with --accept-gaps to go without the rest of the old one.");
}

static size_t count_line_feeds(weir_text text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += text.data[i] == '\n';
    return count;
}

/* False if the chunk has no whole record left. */
static bool take_record(weir_lines *lines, weir_place *place) {
    const weir_format_plan *plan = lines->format;
    weir_text rest = {lines->chunk.data + lines->next, lines->chunk.size - lines->next};
    size_t mark = 0;
    if (place->offset_bytes == 0 && plan->format != &weir_raw_format &&
        starts_with(&lines->chunk, weir_text_of("\xef\xbb\xbf")))
        mark = 3;
    rest = (weir_text){rest.data + mark, rest.size - mark};
    const char *ending = plan->format->find_end ? plan->format->find_end(plan, rest)
                                                : memchr(rest.data, '\n', rest.size);
    if (!ending && (!lines->last || rest.size == 0)) return false;

    weir_text line = {rest.data, ending ? (size_t)(ending - rest.data) : rest.size};
    size_t taken = mark + line.size + (ending != NULL);
    if (line.size > 0 && line.data[line.size - 1] == '\r') line.size--;
    bool is_header = plan->has_header && place->line_count == 0;
    if (!is_header && !(plan->format->is_filler && plan->format->is_filler(plan, line)))
        lines->records[lines->count++] = (weir_record){.value = line,
                                                       .position = (int64_t)place->line_count + 1,
                                                       .timestamp_ms = WEIR_TIME_MIN};
    place->line_count += 1 + (plan->format->find_end ? count_line_feeds(line) : 0);
    place->offset_bytes += taken;
    lines->next += taken;
    return true;
}

weir_status weir_lines_read(weir_lines *lines, const char *path, weir_place *place,
                            weir_error *err) {
    uint64_t start_bytes = place->offset_bytes;
    lines->count = 0;
    for (size_t size = CHUNK_BYTES;; size *= 2) {
        if (!lines->in_hand) WEIR_TRY(load(lines, path, place, size, err));
        do lines->in_hand = take_record(lines, place);
        while (lines->in_hand && lines->count < WEIR_BATCH_ROWS);
        if (lines->last || place->offset_bytes > start_bytes) break;
        if (size < WEIR_LINE_BYTES_MAX) continue;
        weir_error_set(err, WEIR_ERR_DATA,
                       "line %" PRIu64 " of file \"%s\" is longer than the limit of %d MiB",
                       place->line_count + 1, path, WEIR_LINE_BYTES_MAX >> 20);
        return weir_error_hint(err, "Give each record a line of its own, and close every quote.");
    }
    lines->ended = lines->last && !lines->in_hand;
    place->crc = crc_before(lines, place);
    return WEIR_OK;
}
