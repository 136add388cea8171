/* raw.c: the 'raw' format: a message is the value of the table's one column.
 *   (1) A NULL is written as a null message.
 *   (2) Bytes that are not valid in the charset are a fault, and so is a character that it lacks.
 */
#include "connectors/formats/format_class.h"

#include "runtime/types/encoding.h"
#include "runtime/types/number.h"

#define BYTE_ORDER_MARK 0xfeff

typedef enum { UTF_8, US_ASCII, ISO_8859_1, UTF_16, UTF_16BE, UTF_16LE } charset;

typedef struct {
    charset charset;
    int little_endian;
} raw_config;

static const weir_option options[] = {
    {"charset", WEIR_OPTION_CHOICE, offsetof(raw_config, charset), "UTF-8",
     .choices = "UTF-8|US-ASCII|ISO-8859-1|UTF-16|UTF-16BE|UTF-16LE",
     .help = "The encoding of a string."},
    {"endianness", WEIR_OPTION_CHOICE, offsetof(raw_config, little_endian), "big-endian",
     .choices = "big-endian|little-endian", .help = "The byte order of a number."},
    {0},
};

/* 0 for a type that is not a number of a fixed size. */
static size_t width_of(const weir_type *type) {
    static const uint8_t widths[WEIR_ROW + 1] = {
        [WEIR_BOOLEAN] = 1, [WEIR_TINYINT] = 1, [WEIR_SMALLINT] = 2, [WEIR_INT] = 4,
        [WEIR_BIGINT] = 8,  [WEIR_FLOAT] = 4,   [WEIR_DOUBLE] = 8,
    };
    return widths[type->id];
}

static weir_status plan_format(weir_arena *arena, weir_format_plan *plan, void *config,
                               weir_error *err) {
    (void)config;
    if (plan->row_type->field_count != 1)
        return weir_error_set(err, WEIR_ERR_USAGE, "the 'raw' format holds one column, not %u",
                              plan->row_type->field_count);
    weir_field field = plan->row_type->fields[0];
    if (width_of(field.type) || weir_type_shape(field.type) == WEIR_SHAPE_TEXT) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE, "the 'raw' format cannot hold the %s of column \"%s\"",
                   weir_type_name(arena, field.type), field.name);
    return weir_error_hint(err, "It holds a string, bytes, a boolean, an integer or a float.");
}

static uint64_t load(const char *bytes, size_t width, bool little_endian) {
    uint64_t value = 0;
    memcpy(&value, bytes, width);
    return little_endian ? value : __builtin_bswap64(value) >> (64 - 8 * width);
}

static void store(weir_bytes *out, uint64_t value, size_t width, bool little_endian) {
    if (!little_endian) value = __builtin_bswap64(value) >> (64 - 8 * width);
    weir_bytes_append(out, &value, width);
}

/* NULL if the text is malformed. */
static char *from_utf16(char *out, weir_text text, charset from) {
    bool little_endian = from == UTF_16LE;
    size_t at = 0;
    if (from == UTF_16 && text.size >= 2) {
        little_endian = load(text.data, 2, true) == BYTE_ORDER_MARK;
        if (load(text.data, 2, little_endian) == BYTE_ORDER_MARK) at = 2;
    }
    for (; at + 2 <= text.size; at += 2) {
        uint64_t point = load(text.data + at, 2, little_endian);
        if (point >= 0xd800 && point < 0xe000) {
            uint64_t low = at + 4 <= text.size ? load(text.data + at + 2, 2, little_endian) : 0;
            if (point >= 0xdc00 || low < 0xdc00 || low >= 0xe000) return NULL;
            point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
            at += 2;
        }
        out = weir_utf8_put(out, (uint32_t)point);
    }
    return at < text.size ? NULL : out;
}

static bool read_string(weir_arena *arena, weir_text text, charset from, weir_text *string) {
    *string = text;
    if (from == UTF_8) return weir_utf8_valid(text);
    char *start = weir_arena_alloc(arena, text.size * 2 + 1), *out = start;
    if (from >= UTF_16) out = from_utf16(out, text, from);
    for (size_t i = 0; from < UTF_16 && i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (from == US_ASCII && byte >= 0x80) return false;
        out = weir_utf8_put(out, byte);
    }
    if (out) *string = (weir_text){start, (size_t)(out - start)};
    return out != NULL;
}

static weir_status write_string(weir_bytes *out, weir_text text, charset to, weir_error *err) {
    if (to == UTF_16 && text.size > 0) store(out, BYTE_ORDER_MARK, 2, false);
    for (size_t offset = 0; offset < text.size;) {
        uint32_t point = weir_utf8_next(text, &offset);
        if (to < UTF_16 && point >= (to == US_ASCII ? 0x80 : 0x100)) {
            weir_error_set(err, WEIR_ERR_DATA, "the 'raw.charset' has no character U+%04X", point);
            return weir_error_hint(err, "Use 'UTF-8', or replace such characters in the query.");
        }
        if (to < UTF_16) {
            weir_bytes_put_u8(out, (uint8_t)point);
            continue;
        }
        if (point > 0xffff) store(out, 0xd7c0 + (point >> 10), 2, to == UTF_16LE);
        store(out, point > 0xffff ? 0xdc00 + (point & 0x3ff) : point, 2, to == UTF_16LE);
    }
    return WEIR_OK;
}

typedef union {
    uint64_t bits;
    float narrow;
    double wide;
} number;

static weir_status decode(weir_decoder *decoder, weir_text message, weir_error *err) {
    const raw_config *config = decoder->plan->config;
    weir_field field = decoder->plan->row_type->fields[0];
    size_t width = width_of(field.type);
    if (width && message.size != width)
        return weir_error_set(
            err, WEIR_ERR_DATA, "the message has %zu bytes, but the %s of column \"%s\" takes %zu",
            message.size, weir_type_name(decoder->arena, field.type), field.name, width);
    weir_target row = weir_decoder_add_row(decoder, WEIR_INSERT);
    if (decoder->row_type->field_count == 0) return WEIR_OK;
    weir_column *column = &row.column->fields[0];
    number value = {width ? load(message.data, width, config->little_endian) : 0};
    if (weir_type_is_string(field.type)) {
        if (read_string(decoder->arena, message, config->charset, &column->text[row.row]))
            return WEIR_OK;
        weir_error_set(err, WEIR_ERR_DATA, "the message is not valid text in its 'raw.charset'");
        return weir_error_hint(err, "Set that option, or declare column \"%s\" as BYTES.",
                               field.name);
    }
    if (field.type->id == WEIR_BOOLEAN && value.bits > 1) /* Such as the letter "f". */
        return weir_decoder_scalar(decoder, field.name, message, (weir_spelling){0},
                                   weir_target_field(row, 0), err);
    if (width == 0)
        column->text[row.row] = message;
    else if (weir_type_shape(field.type) == WEIR_SHAPE_F64)
        column->f64[row.row] = width == 4 ? value.narrow : value.wide;
    else
        column->i64[row.row] = weir_int_wrap((int64_t)value.bits, field.type->id);
    return WEIR_OK;
}

static weir_status encode(weir_encoder *encoder, const weir_column *rows, uint32_t row,
                          uint8_t kind, weir_error *err) {
    (void)kind;
    const raw_config *config = encoder->plan->config;
    const weir_column *column = &rows->fields[0];
    size_t width = width_of(column->type);
    if (weir_column_is_null(column, row)) {
        encoder->null = true;
    } else if (weir_type_is_string(column->type) && config->charset != UTF_8) {
        return write_string(&encoder->out, column->text[row], config->charset, err);
    } else if (width == 0) {
        weir_bytes_append(&encoder->out, column->text[row].data, column->text[row].size);
    } else {
        number value = {0};
        if (column->type->id == WEIR_FLOAT)
            value.narrow = (float)column->f64[row];
        else if (column->type->id == WEIR_DOUBLE)
            value.wide = column->f64[row];
        else
            value.bits = (uint64_t)column->i64[row];
        store(&encoder->out, value.bits, width, config->little_endian);
    }
    return WEIR_OK;
}

const weir_format_class weir_raw_format = {
    .name = "raw",
    .help = "The whole message as one column: a string, bytes, a boolean or a number.",
    .options = options,
    .config_bytes = sizeof(raw_config),
    .plan = plan_format,
    .decode = decode,
    .encode = encode,
};
