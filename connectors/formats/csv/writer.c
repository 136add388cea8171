/* writer.c: writes a row as CSV.
 *   (1) The bytes are those that Flink writes, which quotes more fields than it must.
 *   (2) Where those would be read back as other values, a field is quoted or escaped as well; and
 *       where the options leave no way to, the row is at fault. */
#include "connectors/formats/csv/csv.h"

#include "runtime/types/encoding.h"

/* In UTF-16 units. Flink quotes anything longer without looking at it. */
#define BARE_LENGTH_MAX 24

static bool needs_quotes(const weir_csv_config *csv, weir_text text) {
    int highest_special = WEIR_MAX(WEIR_MAX(csv->delimiter, csv->quote), '\r');
    int escape = csv->escape == WEIR_CSV_NONE ? '\\' : csv->escape;
    size_t length = 0;
    for (size_t offset = 0; offset < text.size && length <= BARE_LENGTH_MAX;) {
        int point = (int)weir_utf8_next(text, &offset);
        if (point <= highest_special || point == escape) return true;
        length += point > 0xffff ? 2 : 1;
    }
    return length > BARE_LENGTH_MAX;
}

/* Whether the text, without quotes, would be taken for a NULL or a comment. */
static bool is_ambiguous(const weir_csv_config *csv, weir_text text) {
    return (csv->null_literal && weir_text_equal(text, weir_text_of(csv->null_literal))) ||
           (csv->comments && text.size > 0 && text.data[0] == '#');
}

static bool write_escaped(const weir_csv_config *csv, weir_text text, weir_bytes *out) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = (uint8_t)text.data[i];
        if (c == csv->delimiter || c == csv->escape || c == '\n' || c == '\r') {
            if (csv->escape == WEIR_CSV_NONE) return false;
            weir_bytes_put_u8(out, (uint8_t)csv->escape);
        }
        weir_bytes_put_u8(out, c);
    }
    return true;
}

static bool write_text(const weir_csv_config *csv, weir_text text, weir_bytes *out) {
    if (csv->unquoted) return write_escaped(csv, text, out);
    if (!needs_quotes(csv, text) && !is_ambiguous(csv, text)) {
        weir_bytes_append(out, text.data, text.size);
        return true;
    }
    char *to = weir_bytes_reserve(out, text.size * 2 + 2);
    *to++ = (char)csv->quote;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = (uint8_t)text.data[i];
        if (c == csv->quote || c == csv->escape) *to++ = (char)c;
        *to++ = (char)c;
    }
    *to++ = (char)csv->quote;
    out->size = (size_t)(to - out->data);
    return true;
}

/* False if an item holds the text that parts items. */
static bool write_bare(const weir_csv_config *csv, const weir_column *column, uint32_t row,
                       weir_bytes *out) {
    weir_type_id id = column->type->id;
    if (weir_column_is_null(column, row)) {
        if (csv->null_literal) weir_bytes_append(out, csv->null_literal, strlen(csv->null_literal));
    } else if (id == WEIR_ARRAY || id == WEIR_ROW) {
        weir_list list = id == WEIR_ARRAY ? column->list[row] : (weir_list){0};
        for (uint32_t i = 0; i < list.length + column->type->field_count; i++) {
            if (i > 0) weir_bytes_append(out, csv->item_delimiter, strlen(csv->item_delimiter));
            size_t start = out->size;
            if (id == WEIR_ARRAY)
                write_bare(csv, list.items, list.offset + i, out);
            else
                write_bare(csv, &column->fields[i], row, out);
            if (out->size > start && memmem(out->data + start, out->size - start,
                                            csv->item_delimiter, strlen(csv->item_delimiter)))
                return false;
        }
    } else {
        weir_scalar_write(out, column, row, (weir_spelling){.plain_decimals = !csv->scientific});
    }
    return true;
}

static weir_status refuse(const char *column, const char *what, const char *hint, weir_error *err) {
    weir_error_set(err, WEIR_ERR_DATA, "column \"%s\" holds %s", column, what);
    return weir_error_hint(err, "%s", hint);
}

weir_status weir_csv_encode(weir_encoder *encoder, const weir_column *rows, uint32_t row,
                            uint8_t kind, weir_error *err) {
    (void)kind;
    const weir_csv_config *csv = encoder->plan->config;
    for (uint32_t i = 0; i < rows->type->field_count; i++) {
        const weir_column *column = &rows->fields[i];
        if (i > 0) weir_bytes_put_u8(&encoder->out, (uint8_t)csv->delimiter);
        if (weir_column_is_null(column, row) || weir_type_is_numeric(column->type) ||
            column->type->id == WEIR_BOOLEAN) {
            write_bare(csv, column, row, &encoder->out);
        } else {
            encoder->buffer.size = 0;
            const char *name = rows->type->fields[i].name;
            if (!write_bare(csv, column, row, &encoder->buffer))
                return refuse(name, "an item with the 'csv.array-element-delimiter' in it",
                              "Set that option to a text that no item has.", err);
            if (!write_text(csv, weir_bytes_text(&encoder->buffer), &encoder->out))
                return refuse(name, "the delimiter or a line ending, and quotes are disabled",
                              "Allow quotes, or set 'csv.escape-character'.", err);
        }
    }
    return WEIR_OK;
}
