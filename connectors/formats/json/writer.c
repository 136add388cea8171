/* writer.c: writes cells as JSON, by a tree of writers made from the row type.
 *   (1) The bytes are those that Flink writes. Kafka places a record by the bytes of its key, so
 *       they must never change. */
#include "connectors/formats/json/json.h"

#include <math.h>

#include "runtime/types/datetime.h"
#include "runtime/types/encoding.h"

/* No character grows by more when it is escaped. */
#define ESCAPE_GROWTH 6

struct weir_json_writer {
    const weir_json_config *config;
    weir_spelling spelling;
    const char *name; /* Its column, for errors. */
    /* Of a field: `,"name":`, with a block of padding so that it can be copied by blocks. */
    weir_text key;
    weir_json_minute minute;     /* Of a timestamp. */
    weir_json_writer **children; /* A row's fields; or a list's item, or a map's value. */
};

static char *put_unit(char *out, uint32_t unit) {
    const char big_endian[] = {(char)(unit >> 8), (char)unit};
    return weir_hex_encode(mempcpy(out, "\\u", 2), (weir_text){big_endian, 2}, true);
}

/* Writes the character at `*offset`, which the scan has stopped at. */
static char *put_unusual(char *out, weir_text text, size_t *offset, bool surrogates) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    uint32_t point = weir_utf8_next(text, offset);
    if (point > 0xffff && surrogates)
        return put_unit(put_unit(out, 0xd7c0 + (point >> 10)), 0xdc00 + (point & 0x3ff));
    if (point >= 0x80) return weir_utf8_put(out, point);
    const char *meaning = memchr(meanings, (int)point, sizeof meanings - 1);
    if (!meaning) return put_unit(out, point);
    *out++ = '\\';
    *out++ = letters[meaning - meanings];
    return out;
}

/* Copies and marks at once, by blocks that may overlap. Returns whether nothing needed escaping. */
static inline bool copy_plain(char *to, weir_text text) {
    char block[WEIR_BLOCK_BYTES];
    if (text.size < sizeof block) {
        for (size_t i = 0; i < text.size; i++) {
            to[i] = text.data[i];
            if ((int8_t)to[i] < ' ' || to[i] == '"' || to[i] == '\\') return false;
        }
        return true;
    }
    uint32_t marked = 0;
    for (size_t at = 0, last = text.size - sizeof block;; at = WEIR_MIN(at + sizeof block, last)) {
        memcpy(block, text.data + at, sizeof block);
        memcpy(to + at, block, sizeof block);
        weir_json_marks marks = weir_json_mark(block);
        marked |= marks.stops | marks.unusual;
        if (at == last) return marked == 0;
    }
}

static char *copy_escaped(char *to, weir_text text, bool surrogates) {
    for (size_t offset = 0; offset < text.size;) {
        const char *at = text.data + offset;
        size_t plain = (size_t)(weir_json_plain_end(text.data, at, text.data + text.size) - at);
        to = mempcpy(to, at, plain);
        offset += plain;
        if (offset < text.size) to = put_unusual(to, text, &offset, surrogates);
    }
    return to;
}

void weir_json_write_string(weir_bytes *out, weir_text text, bool surrogates) {
    char *to = weir_bytes_reserve(out, text.size * ESCAPE_GROWTH + 2);
    *to++ = '"';
    to = copy_plain(to, text) ? to + text.size : copy_escaped(to, text, surrogates);
    *to++ = '"';
    out->size = (size_t)(to - out->data);
}

/* Of whole milliseconds. False if the year does not have four digits. */
static bool write_usual_time(weir_json_writer *writer, const weir_column *column, uint32_t row,
                             weir_bytes *out) {
    weir_json_minute *minute = &writer->minute;
    int64_t time_ms = column->i64[row];
    char *to = weir_bytes_reserve(out, WEIR_DATETIME_TEXT_SIZE);
    if (!minute->known || (uint64_t)time_ms - (uint64_t)minute->start_ms >= WEIR_MINUTE_MS) {
        weir_timestamp_print(to, (weir_timestamp){time_ms, 0}, writer->spelling.iso ? 'T' : ' ', 0);
        if (!weir_is_digit(*to)) return false;
        *minute = (weir_json_minute){.known = true,
                                     .start_ms = time_ms - weir_floor_mod(time_ms, WEIR_MINUTE_MS)};
        memcpy(minute->text, to, sizeof minute->text);
    }
    uint32_t ms = (uint32_t)(time_ms - minute->start_ms);
    *to++ = '"';
    to = mempcpy(to, minute->text, sizeof minute->text);
    to[0] = ':';
    weir_digits_print(to + 1, ms / 1000, 2);
    to[3] = '.';
    weir_digits_print(to + 4, ms % 1000, 3);
    to += 3 + 2 * (ms % 1000 != 0) + (ms % 100 != 0) + (ms % 10 != 0);
    if (column->type->id == WEIR_TIMESTAMP_LTZ) *to++ = 'Z';
    *to++ = '"';
    out->size = (size_t)(to - out->data);
    return true;
}

static weir_text render_key(weir_arena *arena, const char *name) {
    weir_bytes bytes = {0};
    weir_bytes_put_u8(&bytes, ',');
    weir_json_write_string(&bytes, weir_text_of(name), true);
    weir_bytes_put_u8(&bytes, ':');
    char *padded = weir_arena_calloc(arena, 1, bytes.size + WEIR_BLOCK_BYTES);
    weir_text key = {memcpy(padded, bytes.data, bytes.size), bytes.size};
    weir_bytes_free(&bytes);
    return key;
}

weir_json_writer *weir_json_writer_new(weir_arena *arena, const weir_json_config *config,
                                       const weir_type *type, const char *name) {
    weir_json_writer *writer = WEIR_NEW(arena, weir_json_writer, 1);
    *writer = (weir_json_writer){
        .config = config,
        .spelling = {.iso = config->iso_timestamps, .plain_decimals = config->plain_decimals},
        .name = name,
        .children = WEIR_NEW(arena, weir_json_writer *, type->field_count + 1)};
    if (type->element) {
        const weir_type *item = type->element;
        writer->children[0] = weir_json_writer_new(
            arena, config, type->id == WEIR_ARRAY ? item : item->fields[1].type, name);
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        weir_field field = type->fields[i];
        writer->children[i] =
            weir_json_writer_new(arena, config, field.type, name ? name : field.name);
        writer->children[i]->key = render_key(arena, field.name);
    }
    return writer;
}

/* Members are all written with a comma before them, and the first comma then becomes `opening`. */
static void enclose(weir_bytes *out, size_t start, char opening, char closing) {
    if (out->size == start) weir_bytes_put_u8(out, ',');
    out->data[start] = opening;
    weir_bytes_put_u8(out, (uint8_t)closing);
}

static weir_status write_row(const weir_json_writer *writer, const weir_column *column,
                             uint32_t row, weir_bytes *out, weir_error *err) {
    size_t start = out->size;
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        const weir_column *field = &column->fields[i];
        bool is_null = weir_column_is_null(field, row);
        if (is_null && writer->config->omit_nulls) continue;
        weir_text key = writer->children[i]->key;
        char *to = weir_bytes_reserve(out, key.size + WEIR_NUMBER_TEXT_SIZE);
        for (size_t at = 0; at < key.size; at += WEIR_BLOCK_BYTES)
            memcpy(to + at, key.data + at, WEIR_BLOCK_BYTES);
        out->size += key.size;
        if (!is_null && weir_type_is_integer(field->type))
            out->size = (size_t)(weir_int_print(to + key.size, field->i64[row]) - out->data);
        else if (!is_null && weir_type_is_string(field->type))
            weir_json_write_string(out, field->text[row], true);
        else
            WEIR_TRY(weir_json_write(writer->children[i], field, row, out, err));
    }
    enclose(out, start, '{', '}');
    return WEIR_OK;
}

static weir_status write_array(const weir_json_writer *writer, weir_list list, weir_bytes *out,
                               weir_error *err) {
    size_t start = out->size;
    for (uint32_t i = list.offset; i < list.offset + list.length; i++) {
        weir_bytes_put_u8(out, ',');
        WEIR_TRY(weir_json_write(writer->children[0], list.items, i, out, err));
    }
    enclose(out, start, '[', ']');
    return WEIR_OK;
}

static weir_status write_map(const weir_json_writer *writer, weir_list list, weir_bytes *out,
                             weir_error *err) {
    const weir_json_config *config = writer->config;
    size_t start = out->size;
    for (uint32_t i = list.offset; i < list.offset + list.length; i++) {
        const weir_column *keys = &list.items->fields[0];
        bool is_null = weir_column_is_null(keys, i);
        if (is_null && config->null_key_mode == WEIR_NULL_KEY_DROP) continue;
        if (is_null && config->null_key_mode == WEIR_NULL_KEY_FAIL) {
            weir_error_set(err, WEIR_ERR_DATA,
                           "column \"%s\" holds a map with a NULL key, which JSON cannot",
                           writer->name);
            return weir_error_hint(err, "Set the format's 'map-null-key.mode' to 'DROP' or "
                                        "'LITERAL'.");
        }
        weir_bytes_put_u8(out, ',');
        weir_json_write_string(out, is_null ? weir_text_of(config->null_key) : keys->text[i], true);
        weir_bytes_put_u8(out, ':');
        WEIR_TRY(weir_json_write(writer->children[0], &list.items->fields[1], i, out, err));
    }
    enclose(out, start, '{', '}');
    return WEIR_OK;
}

weir_status weir_json_write(weir_json_writer *writer, const weir_column *column, uint32_t row,
                            weir_bytes *out, weir_error *err) {
    if (weir_column_is_null(column, row)) {
        weir_bytes_append(out, "null", 4);
        return WEIR_OK;
    }
    bool quoted = false;
    switch (column->type->id) {
    case WEIR_ROW: return write_row(writer, column, row, out, err);
    case WEIR_ARRAY: return write_array(writer, column->list[row], out, err);
    case WEIR_MAP:
    case WEIR_MULTISET: return write_map(writer, column->list[row], out, err);
    case WEIR_CHAR:
    case WEIR_VARCHAR: weir_json_write_string(out, column->text[row], true); return WEIR_OK;
    case WEIR_FLOAT:
    case WEIR_DOUBLE: quoted = !isfinite(column->f64[row]); break;
    case WEIR_BINARY:
    case WEIR_VARBINARY:
    case WEIR_DATE:
    case WEIR_TIME: quoted = true; break;
    case WEIR_TIMESTAMP:
    case WEIR_TIMESTAMP_LTZ:
        if (column->type->precision <= 3 && write_usual_time(writer, column, row, out))
            return WEIR_OK;
        quoted = true;
        break;
    default: break;
    }
    if (quoted) weir_bytes_put_u8(out, '"');
    weir_scalar_write(out, column, row, writer->spelling);
    if (quoted) weir_bytes_put_u8(out, '"');
    return WEIR_OK;
}
