/* scalar.c: reads and writes single values for the text formats. */
#include "connectors/formats/scalar.h"

#include <stdio.h>
#include <strings.h>

#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"

#define DATE_SIZE 10   /* 2025-01-02 */
#define SECONDS_END 19 /* 2025-01-02 03:04:05 */
#define SCALAR_TEXT_SIZE 64

weir_text weir_text_trimmed(weir_text text) {
    while (text.size > 0 && (uint8_t)text.data[text.size - 1] <= ' ') text.size--;
    while (text.size > 0 && (uint8_t)text.data[0] <= ' ') text.data++, text.size--;
    return text;
}

bool weir_scalar_fits(int64_t value, weir_type_id id) {
    return weir_int_wrap(value, id == WEIR_INTERVAL_MONTHS ? WEIR_INT : id) == value;
}

/* The month and the day may have one digit, and the day may be past the end of its month. */
static bool read_rough_date(weir_text text, weir_date *date) {
    int32_t numbers[3] = {0};
    size_t at = 0;
    for (int i = 0; i < 3; i++) {
        if (i > 0 && (at == text.size || text.data[at++] != '-')) return false;
        size_t end = WEIR_MIN(text.size, at + (i == 0 ? 4 : 2));
        while (at < end && text.data[at] >= '0' && text.data[at] <= '9')
            numbers[i] = numbers[i] * 10 + (text.data[at++] - '0');
        if (at < 4) return false;
    }
    *date = (weir_date){numbers[0], numbers[1], numbers[2]};
    return at == text.size && date->month >= 1 && date->month <= 12 && date->day >= 1 &&
           date->day <= 31;
}

static bool read_date(weir_text text, weir_spelling spelling, int64_t *days) {
    if (weir_date_parse(text, days)) return true;
    weir_date date;
    if (!spelling.loose || !read_rough_date(text, &date)) return false;
    *days = weir_date_to_days((weir_date){date.year, date.month, 1}) + date.day - 1;
    return true;
}

static bool read_time(weir_text text, int64_t *time_ms) {
    if (text.size >= 8 && weir_time_parse(text, time_ms)) return true;
    *time_ms = 0;
    return weir_text_equal(text, weir_text_of("24:00:00"));
}

/* Java's lenience, for what the strict parser has refused: the 30th of February is the month's
 * last day, 24:00:00 is the next midnight, and a fraction may have no digits. */
static bool read_rough_timestamp(weir_text text, char separator, weir_timestamp *time) {
    char copy[SCALAR_TEXT_SIZE];
    weir_date date;
    if (text.size < SECONDS_END || text.size > sizeof copy ||
        !read_rough_date((weir_text){text.data, DATE_SIZE}, &date))
        return false;
    memcpy(copy, text.data, text.size);
    if (text.size == SECONDS_END + 1 && copy[SECONDS_END] == '.') text.size--;
    int32_t last_day = weir_month_length(date.year, date.month);
    weir_digits_print(copy + DATE_SIZE - 2, (uint64_t)WEIR_MIN(date.day, last_day), 2);
    char *hour = copy + DATE_SIZE + 1;
    bool midnight = hour[0] == '2' && hour[1] == '4';
    if (midnight) hour[0] = hour[1] = '0';
    if (!weir_timestamp_parse((weir_text){copy, text.size}, separator, time)) return false;
    if (!midnight) return true;
    time->ms += WEIR_DAY_MS;
    return time->ms % WEIR_DAY_MS == 0 && time->nanos == 0;
}

/* Takes "Z" off the end; or, in ISO-8601, an offset: "+02:00", "+0200" or "+02". */
static bool take_offset(weir_text *text, bool iso, int64_t *offset_ms) {
    if (text->size > 0 && text->data[text->size - 1] == 'Z') {
        text->size--;
        return true;
    }
    size_t sign = DATE_SIZE;
    while (sign < text->size && text->data[sign] != '+' && text->data[sign] != '-') sign++;
    if (!iso || sign >= text->size) return false;
    const char *digits = text->data + sign + 1;
    size_t size = text->size - sign - 1;
    if (size != 2 && size != 4 && !(size == 5 && digits[2] == ':')) return false;
    char clock[] = {digits[0], digits[1], ':', '0', '0'};
    if (size > 2) memcpy(clock + 3, digits + size - 2, 2);
    if (!weir_time_parse((weir_text){clock, sizeof clock}, offset_ms)) return false;
    if (*offset_ms > 18 * WEIR_HOUR_MS) return false;
    if (text->data[sign] == '-') *offset_ms = -*offset_ms;
    text->size = sign;
    return true;
}

static bool read_timestamp(weir_text text, weir_spelling spelling, weir_target target) {
    if (spelling.loose) text = weir_text_trimmed(text);
    int64_t offset_ms = 0;
    if (target.column->type->id == WEIR_TIMESTAMP_LTZ &&
        !take_offset(&text, spelling.iso, &offset_ms))
        return false;
    if (!spelling.iso && text.size < SECONDS_END) return false;
    char separator = spelling.iso ? 'T' : ' ';
    if (spelling.iso && text.size > DATE_SIZE && text.data[DATE_SIZE] == 't') separator = 't';
    weir_timestamp time;
    if (!weir_timestamp_parse(text, separator, &time) &&
        (spelling.iso || !read_rough_timestamp(text, separator, &time)))
        return false;
    time.ms -= offset_ms;
    weir_timestamp_set(target.column, target.row, time);
    return true;
}

/* Padding is required, and space may come between groups of four, as in a wrapped text. */
static bool read_base64(weir_text text, weir_arena *arena, weir_text *bytes) {
    char *packed = weir_arena_alloc(arena, text.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (size % 4 != 0 || (uint8_t)text.data[i] > ' ') packed[size++] = text.data[i];
    char *start = weir_arena_alloc(arena, size + 1);
    char *end = size % 4 == 0 ? weir_base64_decode(start, (weir_text){packed, size}) : NULL;
    if (end) *bytes = (weir_text){start, (size_t)(end - start)};
    return end != NULL;
}

static bool read_float(weir_text text, double *value) {
    float narrow = 0;
    bool parsed = weir_float_parse(text, &narrow);
    *value = narrow;
    return parsed;
}

static bool read_other(weir_text text, weir_spelling spelling, weir_arena *arena,
                       weir_target target) {
    weir_column *column = target.column;
    uint32_t row = target.row;
    switch (column->type->id) {
    case WEIR_NULL: weir_target_set_null(target, arena); return true;
    case WEIR_BOOLEAN:
        text = weir_text_trimmed(text);
        column->i64[row] = text.size == 4 && strncasecmp(text.data, "true", 4) == 0;
        return true;
    case WEIR_TINYINT:
    case WEIR_SMALLINT:
    case WEIR_INT:
    case WEIR_BIGINT:
    case WEIR_INTERVAL_MONTHS:
    case WEIR_INTERVAL_MS:
        return weir_int_parse(weir_text_trimmed(text), &column->i64[row]) &&
               weir_scalar_fits(column->i64[row], column->type->id);
    case WEIR_FLOAT: return read_float(weir_text_trimmed(text), &column->f64[row]);
    case WEIR_DOUBLE: return weir_double_parse(weir_text_trimmed(text), &column->f64[row]);
    case WEIR_CHAR:
    case WEIR_VARCHAR: column->text[row] = text; return true;
    case WEIR_BINARY:
    case WEIR_VARBINARY: return read_base64(text, arena, &column->text[row]);
    case WEIR_DATE: return read_date(text, spelling, &column->i64[row]);
    case WEIR_TIME: return read_time(text, &column->i64[row]);
    case WEIR_TIMESTAMP:
    case WEIR_TIMESTAMP_LTZ: return read_timestamp(text, spelling, target);
    default: return false;
    }
}

weir_scalar_result weir_scalar_read(weir_text text, weir_spelling spelling, weir_arena *arena,
                                    weir_target target) {
    const weir_type *type = target.column->type;
    if (type->id != WEIR_DECIMAL)
        return read_other(text, spelling, arena, target) ? WEIR_SCALAR_OK : WEIR_SCALAR_MALFORMED;
    switch (weir_decimal_parse(weir_text_trimmed(text), type->precision, type->scale,
                               &target.column->i128[target.row])) {
    case WEIR_DECIMAL_OK: return WEIR_SCALAR_OK;
    case WEIR_DECIMAL_OVERFLOW: return WEIR_SCALAR_TOO_LARGE;
    default: return WEIR_SCALAR_MALFORMED;
    }
}

/* For the types whose text is short. */
static char *print_scalar(char *out, const weir_column *column, uint32_t row,
                          weir_spelling spelling) {
    switch (column->type->id) {
    case WEIR_BOOLEAN: return stpcpy(out, column->i64[row] ? "true" : "false");
    case WEIR_FLOAT: return weir_float_print(out, (float)column->f64[row]);
    case WEIR_DOUBLE: return weir_double_print(out, column->f64[row]);
    case WEIR_DECIMAL: {
        weir_decimal value = {column->i128[row], column->type->scale};
        return spelling.plain_decimals ? weir_decimal_print(out, value)
                                       : weir_decimal_print_java(out, value, true);
    }
    case WEIR_DATE: return weir_date_print(out, column->i64[row]);
    case WEIR_TIME: return weir_time_print(out, column->i64[row], WEIR_DIGITS_NEEDED);
    case WEIR_TIMESTAMP:
    case WEIR_TIMESTAMP_LTZ:
        out = weir_timestamp_print(out, weir_timestamp_get(column, row), spelling.iso ? 'T' : ' ',
                                   WEIR_DIGITS_NEEDED);
        if (column->type->id == WEIR_TIMESTAMP_LTZ) *out++ = 'Z';
        return out;
    default: return weir_int_print(out, column->i64[row]);
    }
}

void weir_scalar_write(weir_bytes *out, const weir_column *column, uint32_t row,
                       weir_spelling spelling) {
    char *end;
    if (weir_type_is_string(column->type)) {
        weir_bytes_append(out, column->text[row].data, column->text[row].size);
        return;
    }
    if (weir_type_is_binary(column->type)) {
        weir_text bytes = column->text[row];
        end = weir_base64_encode(weir_bytes_reserve(out, weir_base64_size(bytes.size)), bytes);
    } else {
        end = print_scalar(weir_bytes_reserve(out, SCALAR_TEXT_SIZE), column, row, spelling);
    }
    out->size = (size_t)(end - out->data);
}

/* Java writes a fraction in threes, and leaves out the seconds of a whole local minute. */
static char *print_java_time(char *out, const weir_column *column, uint32_t row) {
    weir_type_id id = column->type->id;
    weir_timestamp time =
        id == WEIR_TIME ? (weir_timestamp){column->i64[row], 0} : weir_timestamp_get(column, row);
    int32_t digits = time.nanos % 1000 ? 9 : time.nanos ? 6 : time.ms % 1000 ? 3 : 0;
    out = id == WEIR_TIME ? weir_time_print(out, time.ms, digits)
                          : weir_timestamp_print(out, time, 'T', digits);
    if (id == WEIR_TIMESTAMP_LTZ) return stpcpy(out, "Z");
    return digits == 0 && time.ms % WEIR_MINUTE_MS == 0 ? out - 3 : out;
}

static void write_java_list(weir_bytes *out, weir_list list, bool is_map) {
    weir_bytes_put_u8(out, is_map ? '{' : '[');
    for (uint32_t i = list.offset; i < list.offset + list.length; i++) {
        if (i > list.offset) weir_bytes_append(out, ", ", 2);
        if (is_map) {
            weir_value_write_java(out, &list.items->fields[0], i);
            weir_bytes_put_u8(out, '=');
        }
        weir_value_write_java(out, is_map ? &list.items->fields[1] : list.items, i);
    }
    weir_bytes_put_u8(out, is_map ? '}' : ']');
}

void weir_value_write_java(weir_bytes *out, const weir_column *column, uint32_t row) {
    const weir_type *type = column->type;
    char text[SCALAR_TEXT_SIZE];
    if (weir_column_is_null(column, row)) {
        weir_bytes_printf(out, "null");
    } else if (weir_type_shape(type) == WEIR_SHAPE_LIST) {
        write_java_list(out, column->list[row], type->id != WEIR_ARRAY);
    } else if (type->id == WEIR_ROW) {
        weir_bytes_printf(out, "+I[");
        for (uint32_t i = 0; i < type->field_count; i++) {
            if (i > 0) weir_bytes_printf(out, ", ");
            weir_value_write_java(out, &column->fields[i], row);
        }
        weir_bytes_printf(out, "]");
    } else if (weir_type_is_binary(type)) {
        weir_bytes_printf(out, "[");
        for (size_t i = 0; i < column->text[row].size; i++)
            weir_bytes_printf(out, "%s%d", i > 0 ? ", " : "", (int8_t)column->text[row].data[i]);
        weir_bytes_printf(out, "]");
    } else if (type->id == WEIR_DECIMAL) {
        weir_decimal value = {column->i128[row], type->scale};
        weir_bytes_append(out, text, (size_t)(weir_decimal_print_java(text, value, false) - text));
    } else if (type->id == WEIR_TIME || weir_type_is_timestamp(type)) {
        weir_bytes_append(out, text, (size_t)(print_java_time(text, column, row) - text));
    } else {
        weir_scalar_write(out, column, row, (weir_spelling){0});
    }
}
