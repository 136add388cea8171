/* lines.c: reads a file as people save it: with a byte-order mark or without, with either line
 * ending, with blank lines, and with or without an ending on the last line. */
#include "connectors/file/lines.h"

#include <inttypes.h>

#include "connectors/formats/format_class.h"
#include "runtime/base/hash.h"

#define CHUNK_BYTES (256 << 10)
#define REMEMBERED_BYTES 64

static size_t remembered_bytes(const weir_place *place) {
    return (size_t)WEIR_MIN(place->offset_bytes, REMEMBERED_BYTES);
}

static uint32_t crc_before(const weir_lines *lines, const weir_place *place) {
    size_t size = remembered_bytes(place);
    return size == 0 ? 0 : weir_crc32c(0, lines->chunk.data + lines->next - size, size);
}

static weir_status load(weir_lines *lines, weir_content *file, const weir_place *place, size_t size,
                        weir_error *err) {
    bool is_cut = lines->limit_bytes > 0 && lines->limit_bytes - place->offset_bytes < size;
    if (is_cut) size = (size_t)(lines->limit_bytes - place->offset_bytes);
    lines->next = remembered_bytes(place);
    lines->chunk.size = 0;
    weir_bytes_reserve(&lines->chunk, 1); /* So that an empty one has an address. */
    WEIR_TRY(weir_content_read(file, place->offset_bytes - lines->next, lines->next + size,
                               &lines->chunk, err));
    lines->last = is_cut || lines->chunk.size < lines->next + size;
    if (lines->chunk.size >= lines->next && crc_before(lines, place) == place->crc) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_REFUSED,
                          "file \"%s\" has changed since its first %" PRIu64 " lines were read",
                          file->path, place->line_count);
}

bool weir_lines_are_json(const weir_lines *lines) {
    return lines->format->format == &weir_json_format ||
           lines->format->format == &weir_debezium_format;
}

/* Whether its outermost object or array has closed. The format checks the rest. */
static bool is_whole_json(weir_text line) {
    int64_t depth = 0;
    bool in_string = false, closed = false;
    for (size_t i = 0; i < line.size; i++) {
        char c = line.data[i];
        if (c == '"') in_string = !in_string;
        if (in_string) {
            i += c == '\\';
        } else if (c == '{' || c == '[' || c == '}' || c == ']') {
            depth += c == '{' || c == '[' ? 1 : -1;
            closed = depth <= 0;
        }
    }
    return closed;
}

/* A last line was read without its ending, and the file has grown since. */
static weir_status finish_line(weir_lines *lines, const weir_content *file, weir_place *place,
                               weir_error *err) {
    const char *at = lines->chunk.data + lines->next, *end = lines->chunk.data + lines->chunk.size;
    if (lines->next == 0 || at[-1] == '\n') return WEIR_OK;
    if (at < end && *at == '\r') at++;
    bool has_ending = at < end && *at == '\n';
    lines->line_grew = at < end && !has_ending && !weir_lines_are_json(lines);
    if (lines->line_grew)
        return weir_error_set(err, WEIR_ERR_REFUSED,
                              "line %" PRIu64 " of file \"%s\" has grown since it was read",
                              place->line_count, file->path);
    size_t taken = (size_t)(at + has_ending - lines->chunk.data) - lines->next;
    place->offset_bytes += taken;
    lines->next += taken;
    return WEIR_OK;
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
    if (place->offset_bytes == 0 && plan->format != &weir_raw_format && rest.size >= 3 &&
        memcmp(rest.data, "\xef\xbb\xbf", 3) == 0)
        mark = 3;
    rest = (weir_text){rest.data + mark, rest.size - mark};
    bool is_title = place->line_count < lines->title_lines;
    const char *ending = plan->format->find_end && !is_title ? plan->format->find_end(plan, rest)
                                                             : memchr(rest.data, '\n', rest.size);
    if (!ending && (!lines->last || rest.size == 0)) return false;
    if (!ending && lines->may_grow && !(weir_lines_are_json(lines) && is_whole_json(rest))) {
        lines->has_open_line = true;
        return false;
    }

    weir_text line = {rest.data, ending ? (size_t)(ending - rest.data) : rest.size};
    size_t taken = mark + line.size + (ending != NULL);
    if (line.size > 0 && line.data[line.size - 1] == '\r') line.size--;
    bool is_header = plan->has_header && place->line_count == lines->title_lines;
    if (!is_title && !is_header &&
        !(plan->format->is_filler && plan->format->is_filler(plan, line))) {
        if (place->first_record_crc == 0)
            place->first_record_crc = weir_crc32c(0, line.data, line.size) | 1;
        if (place->offset_bytes >= place->given_bytes)
            lines->records[lines->count++] =
                (weir_record){.value = line,
                              .position = (int64_t)place->line_count + 1,
                              .timestamp_ms = WEIR_TIME_MIN};
    }
    place->line_count += 1 + (plan->format->find_end ? count_line_feeds(line) : 0);
    place->offset_bytes += taken;
    lines->next += taken;
    return true;
}

static void put_back_rest(const weir_lines *lines, weir_content *file, const weir_place *place) {
    size_t first = lines->next - remembered_bytes(place);
    weir_content_put_back(file, (weir_text){lines->chunk.data + first, lines->chunk.size - first});
}

weir_status weir_lines_read(weir_lines *lines, weir_content *file, weir_place *place,
                            weir_error *err) {
    uint64_t start_bytes = place->offset_bytes;
    lines->count = 0;
    lines->ended = lines->has_open_line = false;
    for (size_t size = CHUNK_BYTES;; size *= 2) {
        weir_status status = lines->in_hand ? WEIR_OK : load(lines, file, place, size, err);
        if (status == WEIR_AGAIN) return WEIR_OK; /* Still on its way to the place. */
        WEIR_TRY(status);
        if (!lines->in_hand) WEIR_TRY(finish_line(lines, file, place, err));
        do lines->in_hand = take_record(lines, place);
        while (lines->in_hand && lines->count < WEIR_BATCH_ROWS);
        if (!lines->in_hand) put_back_rest(lines, file, place);
        if (lines->last || place->offset_bytes > start_bytes) break;
        if (size < WEIR_LINE_BYTES_MAX) continue;
        weir_error_set(err, WEIR_ERR_DATA,
                       "line %" PRIu64 " of file \"%s\" is longer than the limit of %d MiB",
                       place->line_count + 1, file->path, WEIR_LINE_BYTES_MAX >> 20);
        return weir_error_hint(err, "Give each record a line of its own, and close every quote.");
    }
    lines->ended = lines->last && !lines->in_hand;
    place->crc = crc_before(lines, place);
    return WEIR_OK;
}
