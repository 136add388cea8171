/* raw.c: the 'raw' format: a message is the value of the table's one column.
 *   (1) A NULL is written as a null message.
 *   (2) Bytes that are not valid in the charset are a fault, and so is a character that it
 *       lacks. */
#include "connectors/formats/format_class.h"

#include "runtime/types/charset.h"
#include "runtime/types/encoding.h"
#include "runtime/types/number.h"

/* In the order of the option's choices. */
static const char *const charsets[] = {"UTF-8",  "US-ASCII", "ISO-8859-1",
                                       "UTF-16", "UTF-16BE", "UTF-16LE"};

typedef struct {
    int charset;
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

bool weir_raw_is_utf8(const weir_format_plan *plan) {
    const raw_config *config = plan->config;
    return weir_type_is_string(plan->row_type->fields[0].type) && config->charset == 0;
}

/* `*converter` stays NULL for UTF-8. */
static weir_status new_converter(const raw_config *config, weir_direction direction,
                                 weir_converter **converter, weir_error *err) {
    *converter = NULL;
    if (config->charset == 0) return WEIR_OK;
    return weir_converter_new(charsets[config->charset], direction, NULL, converter, err);
}

/* For a charset that planning has found. */
static weir_converter *open_converter(const weir_format_plan *plan, weir_direction direction) {
    weir_converter *converter;
    weir_error err;
    weir_status status = new_converter(plan->config, direction, &converter, &err);
    WEIR_ASSERT(status == WEIR_OK);
    return converter;
}

static void open_decoder(weir_decoder *decoder) {
    decoder->self = open_converter(decoder->plan, WEIR_TO_UTF8);
}
static void open_encoder(weir_encoder *encoder) {
    encoder->self = open_converter(encoder->plan, WEIR_FROM_UTF8);
}
static void close_decoder(weir_decoder *decoder) { weir_converter_free(decoder->self); }
static void close_encoder(weir_encoder *encoder) { weir_converter_free(encoder->self); }

static weir_status plan_format(weir_arena *arena, weir_format_plan *plan, void *config,
                               weir_error *err) {
    weir_converter *converter;
    WEIR_TRY(new_converter(config, WEIR_TO_UTF8, &converter, err));
    weir_converter_free(converter);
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

static bool read_string(weir_decoder *decoder, weir_text message, weir_text *string) {
    *string = message;
    if (!decoder->self) return weir_utf8_valid(message);
    decoder->buffer.size = 0;
    if (!weir_convert(decoder->self, &message, true, &decoder->buffer)) return false;
    *string = weir_bytes_text(&decoder->buffer);
    string->data = weir_arena_string(decoder->arena, *string);
    return true;
}

static weir_status write_string(weir_encoder *encoder, weir_text text, weir_error *err) {
    if (weir_convert(encoder->self, &text, true, &encoder->out)) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_DATA, "the 'raw.charset' has no character U+%04X",
                   weir_utf8_next(text, &(size_t){0}));
    return weir_error_hint(err, "Use 'UTF-8', or replace such characters in the query.");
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
        if (read_string(decoder, message, &column->text[row.row])) return WEIR_OK;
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
    } else if (weir_type_is_string(column->type) && encoder->self) {
        return write_string(encoder, column->text[row], err);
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
    .open_decoder = open_decoder,
    .decode = decode,
    .close_decoder = close_decoder,
    .open_encoder = open_encoder,
    .encode = encode,
    .close_encoder = close_encoder,
};
