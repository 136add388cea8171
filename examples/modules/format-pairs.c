/* A module with one format, 'pairs', whose messages read "id=7;name=Ada". A column that a message
 * does not name is NULL. */
#include "engine/module.h"
#include "runtime/types/encoding.h"

typedef struct {
    const char *separator;
} pairs_config;

static const weir_option options[] = {
    {"separator", WEIR_OPTION_STRING, offsetof(pairs_config, separator), ";",
     .help = "The character between two pairs."},
    {0},
};

static weir_status plan_pairs(weir_arena *arena, weir_format_plan *plan, void *config,
                              weir_error *err) {
    (void)arena;
    if (strlen(((const pairs_config *)config)->separator) != 1)
        return weir_error_set(err, WEIR_ERR_USAGE, "'pairs.separator' must be one character");
    for (uint32_t i = 0; i < plan->row_type->field_count; i++) {
        const weir_field *field = &plan->row_type->fields[i];
        if (!weir_type_is_string(field->type) && !weir_type_is_numeric(field->type))
            return weir_error_set(err, WEIR_ERR_USAGE, "column \"%s\" is not a string or a number",
                                  field->name);
    }
    return WEIR_OK;
}

/* Its `data` is NULL if no pair has that name. */
static weir_text find_value(weir_text message, char separator, const char *name) {
    size_t name_size = strlen(name);
    for (size_t start = 0, size = 0; start < message.size; start += size + 1) {
        const char *pair = message.data + start,
                   *end = memchr(pair, separator, message.size - start);
        size = end ? (size_t)(end - pair) : message.size - start;
        if (size > name_size && memcmp(pair, name, name_size) == 0 && pair[name_size] == '=')
            return (weir_text){pair + name_size + 1, size - name_size - 1};
    }
    return (weir_text){NULL, 0};
}

static weir_status decode(weir_decoder *decoder, weir_text message, weir_error *err) {
    const pairs_config *config = decoder->plan->config;
    if (!weir_utf8_valid(message))
        return weir_error_set(err, WEIR_ERR_DATA, "the message is not valid UTF-8");
    weir_target row = weir_decoder_add_row(decoder, WEIR_INSERT);
    /* These are only the columns that the job uses. */
    for (uint32_t i = 0; i < decoder->row_type->field_count; i++) {
        const char *name = decoder->row_type->fields[i].name;
        weir_text value = find_value(message, config->separator[0], name);
        weir_target cell = weir_target_field(row, i);
        if (value.data)
            WEIR_TRY(weir_decoder_scalar(decoder, name, value, (weir_spelling){0}, cell, err));
        else
            weir_target_set_null(cell, decoder->arena);
    }
    return WEIR_OK;
}

static weir_status encode(weir_encoder *encoder, const weir_column *rows, uint32_t row,
                          uint8_t kind, weir_error *err) {
    (void)kind;
    const pairs_config *config = encoder->plan->config;
    weir_bytes *out = &encoder->out;
    const char *before = "";
    for (uint32_t i = 0; i < rows->type->field_count; i++) {
        const char *name = rows->type->fields[i].name;
        if (weir_column_is_null(&rows->fields[i], row)) continue;
        weir_bytes_printf(out, "%s%s=", before, name);
        size_t start = out->size;
        weir_scalar_write(out, &rows->fields[i], row, (weir_spelling){0});
        if (memchr(out->data + start, config->separator[0], out->size - start) ||
            memchr(out->data + start, '\n', out->size - start))
            return weir_error_set(err, WEIR_ERR_DATA, "column \"%s\" holds a separator", name);
        before = config->separator;
    }
    return WEIR_OK;
}

static const weir_format_class pairs_format = {
    .name = "pairs",
    .help = "Names and values, as in `id=7;name=Ada`.",
    .options = options,
    .config_bytes = sizeof(pairs_config),
    .plan = plan_pairs,
    .decode = decode,
    .encode = encode,
};

WEIR_MODULE(.formats = WEIR_LIST(weir_format_class, &pairs_format));
