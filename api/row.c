/* row.c: reads and writes the cells of users' rows, checking each use. */
#include "api/row.h"

#include <stdarg.h>
#include <stdio.h>

#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"

/* The years 0 to 9999, roughly. */
#define TIME_LIMIT_MS INT64_C(253402300800000)

void api_misuse(weir_error *failure, const char *format, ...) {
    if (failure->status != WEIR_OK) return;
    char message[sizeof failure->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    weir_error_set(failure, WEIR_ERR_USAGE, "%s", message);
}

weir_row api_row_add(weir_batch *batch, uint32_t capacity, weir_arena *arena, weir_error *failure) {
    for (uint32_t i = 0; i < batch->column_count; i++)
        weir_column_set_null(arena, &batch->columns[i], capacity, batch->row_count);
    return (weir_row){batch->columns, batch->column_count, batch->row_count++, capacity, arena,
                      failure,        WEIR_INSERT};
}

static weir_column *column_of(const weir_row *row, int column, const char *function) {
    if (!row) return NULL;
    if (column >= 0 && (uint32_t)column < row->column_count) return &row->columns[column];
    api_misuse(row->failure, "%s: there is no column %d in a row of %u", function, column,
               row->column_count);
    return NULL;
}

static void refuse(const weir_row *row, int column, const char *function, const char *why) {
    api_misuse(row->failure, "%s: column %d is %s%s", function, column,
               weir_type_name(row->arena, row->columns[column].type), why);
}

_Static_assert((int)WEIR_CHANGE_INSERT == WEIR_INSERT &&
                   (int)WEIR_CHANGE_UPDATE_BEFORE == WEIR_UPDATE_BEFORE &&
                   (int)WEIR_CHANGE_UPDATE_AFTER == WEIR_UPDATE_AFTER &&
                   (int)WEIR_CHANGE_DELETE == WEIR_DELETE,
               "a row's change is its kind");

int weir_get_change(const weir_row *row) { return row ? row->kind : WEIR_CHANGE_INSERT; }

int weir_is_null(const weir_row *row, int column) {
    const weir_column *c = column_of(row, column, __func__);
    return !c || weir_column_is_null(c, row->index);
}

/* NULL if there is no value. */
static const weir_column *to_read(const weir_row *row, int column, const char *function) {
    const weir_column *c = column_of(row, column, function);
    return c && !weir_column_is_null(c, row->index) ? c : NULL;
}

int64_t weir_get_int(const weir_row *row, int column) {
    const weir_column *c = to_read(row, column, __func__);
    if (!c) return 0;
    if (weir_type_is_timestamp(c->type)) return weir_timestamp_get(c, row->index).ms;
    if (weir_type_shape(c->type) == WEIR_SHAPE_I64) return c->i64[row->index];
    refuse(row, column, __func__, "");
    return 0;
}

static weir_decimal decimal_at(const weir_column *c, uint32_t index) {
    return (weir_decimal){c->i128[index], c->type->scale};
}

double weir_get_double(const weir_row *row, int column) {
    const weir_column *c = to_read(row, column, __func__);
    if (!c) return 0;
    if (weir_type_shape(c->type) == WEIR_SHAPE_F64) return c->f64[row->index];
    if (weir_type_is_integer(c->type)) return (double)c->i64[row->index];
    if (c->type->id == WEIR_DECIMAL) return weir_decimal_to_double(decimal_at(c, row->index));
    refuse(row, column, __func__, "");
    return 0;
}

const char *weir_get_text(const weir_row *row, int column, size_t *size) {
    const weir_column *c = to_read(row, column, __func__);
    char digits[WEIR_DECIMAL_TEXT_SIZE];
    weir_text text = {"", 0};
    if (c && weir_type_shape(c->type) == WEIR_SHAPE_TEXT)
        text = c->text[row->index];
    else if (c && c->type->id == WEIR_DECIMAL)
        text = (weir_text){
            digits, (size_t)(weir_decimal_print(digits, decimal_at(c, row->index)) - digits)};
    else if (c)
        refuse(row, column, __func__, "");
    if (size) *size = text.size;
    return c ? weir_arena_string(row->arena, text) : NULL;
}

static weir_column *to_write(weir_row *row, int column, const char *function) {
    weir_column *c = column_of(row, column, function);
    if (!c || row->capacity > 0) return c;
    api_misuse(row->failure, "%s: this row is only to be read", function);
    return NULL;
}

static void mark_set(weir_column *c, uint32_t index) {
    if (c->valid) c->valid[index / 64] |= UINT64_C(1) << (index % 64);
}

static void finish(weir_row *row, int column, const char *function, bool fitted) {
    if (fitted)
        mark_set(&row->columns[column], row->index);
    else
        refuse(row, column, function, ", which cannot hold that value");
}

static bool int_fits(const weir_type *type, int64_t value) {
    if (type->id == WEIR_BOOLEAN) return true;
    if (type->id == WEIR_TIME) return value >= 0 && value < WEIR_DAY_MS;
    if (type->id == WEIR_DATE) return value == (int32_t)value;
    return weir_int_wrap(value, type->id) == value;
}

void weir_set_int(weir_row *row, int column, int64_t value) {
    weir_column *c = to_write(row, column, __func__);
    if (!c) return;
    bool fitted = false;
    if (weir_type_is_timestamp(c->type)) {
        fitted = value > -TIME_LIMIT_MS && value < TIME_LIMIT_MS;
        if (fitted) weir_timestamp_set(c, row->index, (weir_timestamp){value, 0});
    } else if (c->type->id == WEIR_DECIMAL) {
        fitted = weir_decimal_rescale((weir_decimal){value, 0}, c->type->precision, c->type->scale,
                                      &c->i128[row->index]);
    } else if (weir_type_shape(c->type) == WEIR_SHAPE_F64) {
        weir_set_double(row, column, (double)value);
        return;
    } else if (weir_type_shape(c->type) == WEIR_SHAPE_I64) {
        fitted = int_fits(c->type, value);
        c->i64[row->index] = c->type->id == WEIR_BOOLEAN ? value != 0 : value;
    }
    finish(row, column, __func__, fitted);
}

void weir_set_double(weir_row *row, int column, double value) {
    weir_column *c = to_write(row, column, __func__);
    if (!c) return;
    bool fitted = weir_type_shape(c->type) == WEIR_SHAPE_F64;
    if (fitted) c->f64[row->index] = c->type->id == WEIR_FLOAT ? (double)(float)value : value;
    if (c->type->id == WEIR_DECIMAL)
        fitted = weir_decimal_from_double(value, c->type->precision, c->type->scale,
                                          &c->i128[row->index]);
    finish(row, column, __func__, fitted);
}

static void set_text(weir_row *row, int column, weir_text text, const char *function) {
    weir_column *c = to_write(row, column, function);
    if (!c) return;
    if (!text.data) {
        weir_column_set_null(row->arena, c, row->capacity, row->index);
        return;
    }
    bool fitted =
        weir_type_is_binary(c->type) || (weir_type_is_string(c->type) && weir_utf8_valid(text));
    if (fitted) c->text[row->index] = (weir_text){weir_arena_string(row->arena, text), text.size};
    if (c->type->id == WEIR_DECIMAL)
        fitted = weir_decimal_parse(text, c->type->precision, c->type->scale,
                                    &c->i128[row->index]) == WEIR_DECIMAL_OK;
    finish(row, column, function, fitted);
}

void weir_set_text(weir_row *row, int column, const char *text) {
    set_text(row, column, text ? weir_text_of(text) : (weir_text){0}, __func__);
}

void weir_set_bytes(weir_row *row, int column, const void *data, size_t size) {
    set_text(row, column, (weir_text){data, size}, __func__);
}

static void mark_all_set(weir_column *c, uint32_t index) {
    mark_set(c, index);
    for (uint32_t i = 0; c->type->id == WEIR_ROW && i < c->type->field_count; i++)
        mark_all_set(&c->fields[i], index);
}

void weir_set_from(weir_row *row, int column, const weir_row *from, int from_column) {
    weir_column *c = to_write(row, column, __func__);
    const weir_column *source = column_of(from, from_column, __func__);
    if (!c || !source) return;
    bool both_text = (weir_type_is_string(c->type) && weir_type_is_string(source->type)) ||
                     (weir_type_is_binary(c->type) && weir_type_is_binary(source->type));
    if (!both_text && !weir_type_equal(c->type, source->type)) {
        refuse(row, column, __func__,
               weir_arena_format(row->arena, ", not %s", weir_type_name(row->arena, source->type)));
        return;
    }
    if (c == source && row->index == from->index) return;
    mark_all_set(c, row->index);
    weir_column_set(row->arena, c, row->capacity, row->index, source, from->index);
}
