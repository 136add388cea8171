/* cast.c: converts a column to another type.
 *   (1) A conversion that changes no cell shares them.
 *   (2) A number that does not fit fails its row, except that a written CAST from one integer type
 *       to another keeps the low bits. */
#include "operators/expr/cast.h"

#include <math.h>

#include "operators/expr/overflow.h"
#include "runtime/types/encoding.h"

weir_timestamp weir_wall_clock(const weir_column *column, uint32_t row, const weir_zone *zone) {
    if (column->type->id == WEIR_DATE) return (weir_timestamp){column->i64[row] * WEIR_DAY_MS, 0};
    if (column->type->id == WEIR_TIME) return (weir_timestamp){column->i64[row], 0};
    weir_timestamp time = weir_timestamp_get(column, row);
    if (column->type->id == WEIR_TIMESTAMP_LTZ) time.ms = weir_zone_to_local(zone, time.ms);
    return time;
}

void weir_wall_clock_set(weir_column *column, uint32_t row, const weir_zone *zone,
                         weir_timestamp time) {
    weir_type_id id = column->type->id;
    if (id == WEIR_TIMESTAMP_LTZ) time.ms = weir_zone_to_instant(zone, time.ms);
    if (id == WEIR_DATE)
        column->i64[row] = weir_floor_div(time.ms, WEIR_DAY_MS);
    else if (id == WEIR_TIME)
        column->i64[row] = weir_floor_mod(time.ms, WEIR_DAY_MS);
    else
        weir_timestamp_set(column, row, time);
}

static void each_row(weir_call *call, void (*convert)(weir_call *, uint32_t)) {
    weir_call_run(call, &(weir_function){.row = convert}, call->result.type);
}

static void to_time(weir_call *call, uint32_t row) {
    const weir_column *from = &call->args[0];
    const weir_type *to = call->result.type;
    /* An instant must not pass through local time, which repeats an hour each autumn. */
    const weir_zone *zone = from->type->id == to->id ? NULL : call->expr->zone;
    weir_timestamp time = weir_wall_clock(from, row, zone);
    bool loses_digits =
        to->id == WEIR_TIME ? weir_type_is_timestamp(from->type) : to->id != WEIR_DATE;
    if (loses_digits && to->precision < from->type->precision)
        time = weir_timestamp_truncate(time, to->precision);
    weir_wall_clock_set(&call->result, row, zone, time);
}

static void to_text(weir_call *call, uint32_t row) {
    const weir_column *from = &call->args[0];
    const weir_type *to = call->result.type;
    bool characters = weir_type_is_string(to);
    weir_text *text = &call->result.text[row];
    if (weir_type_is_string(from->type) || !characters) {
        *text = weir_arg_text(call, 0, row);
    } else {
        weir_cell_print(call->buffer, from, row, call->expr->zone);
        weir_return_buffer(call, row);
    }
    size_t limit = (size_t)to->precision;
    text->size = characters ? weir_utf8_skip(*text, limit) : WEIR_MIN(text->size, limit);
    if (to->id != WEIR_CHAR && to->id != WEIR_BINARY) return;
    size_t missing = limit - (characters ? weir_utf8_length(*text) : text->size);
    if (missing == 0 || !weir_call_allows(call, row, missing)) return;
    weir_bytes_append(call->buffer, text->data, text->size);
    memset(weir_bytes_reserve(call->buffer, missing), characters ? ' ' : 0, missing);
    call->buffer->size += missing;
    weir_return_buffer(call, row);
}

static void fail_to_fit(weir_call *call, uint32_t row) {
    if (!call->faults || weir_column_is_null(&call->result, row)) {
        weir_return_null(call, row);
        return;
    }
    weir_cell_print(call->buffer, &call->args[0], row, NULL);
    weir_call_overflow(call, row,
                       "'%.*s' does not fit in %s; use a wider type, or TRY_CAST to get NULL",
                       WEIR_TEXT_ARGS(weir_bytes_text(call->buffer)),
                       weir_type_name(call->arena, call->result.type));
    call->buffer->size = 0;
}

static void to_integer(weir_call *call, uint32_t row, weir_i128 whole) {
    call->result.i64[row] = (int64_t)whole;
    if (!weir_integer_fits(whole, call->result.type->id)) fail_to_fit(call, row);
}

static void to_decimal_slowly(weir_call *call, uint32_t row) {
    const weir_column *from = &call->args[0];
    int32_t precision = call->result.type->precision, scale = call->result.type->scale;
    weir_i128 *out = &call->result.i128[row];
    bool fits;
    if (weir_type_shape(from->type) == WEIR_SHAPE_F64)
        fits = weir_decimal_from_double(from->f64[row], precision, scale, out);
    else if (from->type->id == WEIR_DECIMAL)
        fits = weir_decimal_rescale(weir_arg_decimal(call, 0, row), precision, scale, out);
    else
        fits = weir_decimal_rescale((weir_decimal){from->i64[row], 0}, precision, scale, out);
    if (!fits) fail_to_fit(call, row);
}

/* Casts that add digits after the point and lose none before it. False if one would be lost. */
static bool to_decimal_exactly(weir_call *call) {
    const weir_column *from = &call->args[0];
    const weir_type *to = call->result.type;
    bool wide = from->type->id == WEIR_DECIMAL;
    int32_t more = to->scale - (wide ? from->type->scale : 0);
    if (weir_type_shape(from->type) == WEIR_SHAPE_F64 || more < 0 || more > to->precision)
        return false;
    /* With this bias, one unsigned comparison tests both bounds. */
    __uint128_t bias = (__uint128_t)weir_powers_of_ten[to->precision - more] - 1, span = bias * 2;
    __uint128_t factor = (__uint128_t)weir_powers_of_ten[more];
    const weir_i128 *decimals = from->i128;
    const int64_t *integers = from->i64;
    weir_i128 *out = call->result.i128;
    bool overflow = false;
    uint32_t n = call->row_count;
    if (wide && more == 0) {
        for (uint32_t i = 0; i < n; i++) overflow |= (__uint128_t)decimals[i] + bias > span;
        call->result.i128 = from->i128;
    } else if (more == 0 && to->precision >= 19) {
        for (uint32_t i = 0; i < n; i++) out[i] = integers[i];
    } else {
        for (uint32_t i = 0; i < n; i++) {
            __uint128_t value = (__uint128_t)(wide ? decimals[i] : integers[i]);
            overflow |= value + bias > span;
            out[i] = (weir_i128)(value * factor);
        }
    }
    return !overflow;
}

static void from_decimal(weir_call *call, uint32_t row) {
    weir_decimal value = weir_arg_decimal(call, 0, row);
    weir_column *to = &call->result;
    if (to->type->id == WEIR_BOOLEAN) {
        to->i64[row] = value.unscaled != 0;
    } else if (weir_type_is_integer(to->type)) {
        to_integer(call, row, value.unscaled / weir_powers_of_ten[value.scale]);
    } else {
        double wide = weir_decimal_to_double(value);
        to->f64[row] = to->type->id == WEIR_FLOAT ? (float)wide : wide;
    }
}

static void from_floating(weir_call *call) {
    const double *from = call->args[0].f64;
    weir_column to = call->result;
    weir_type_id id = to.type->id;
    for (uint32_t i = 0; i < call->row_count; i++) {
        if (id == WEIR_FLOAT) {
            to.f64[i] = (float)from[i];
            if (isinf(to.f64[i]) && !isinf(from[i])) fail_to_fit(call, i);
        } else if (id == WEIR_BOOLEAN) {
            to.i64[i] = from[i] != 0;
        } else if (from[i] >= -0x1p63 && from[i] < 0x1p63) {
            to_integer(call, i, (int64_t)from[i]);
        } else {
            fail_to_fit(call, i);
        }
    }
}

static bool wraps(const weir_call *call) {
    return weir_type_is_integer(call->args[0].type) && weir_type_is_integer(call->result.type) &&
           weir_expr_is_call(call->expr, "CAST") && call->expr->index == 0;
}

static void from_integer(weir_call *call) {
    const int64_t *from = call->args[0].i64;
    weir_column to = call->result;
    weir_type_id id = to.type->id;
    uint32_t n = call->row_count;
    if (id == WEIR_DOUBLE)
        for (uint32_t i = 0; i < n; i++) to.f64[i] = (double)from[i];
    else if (id == WEIR_FLOAT)
        for (uint32_t i = 0; i < n; i++) to.f64[i] = (float)from[i];
    else if (id == WEIR_BOOLEAN)
        for (uint32_t i = 0; i < n; i++) to.i64[i] = from[i] != 0;
    else if (wraps(call))
        for (uint32_t i = 0; i < n; i++) to.i64[i] = weir_int_wrap(from[i], id);
    else
        for (uint32_t i = 0; i < n; i++) to_integer(call, i, from[i]);
}

/* Converts the fields or items of a call's rows. Their faults go to `log`. */
static weir_column convert_part(const weir_call *call, const weir_column *part, uint32_t count,
                                const weir_type *type, weir_fault_log *log) {
    *log = (weir_fault_log){.row_count = count};
    weir_call inner = *call;
    inner.args = part;
    inner.row_count = count;
    inner.faults = log;
    inner.log_rows = NULL;
    weir_call_run(&inner, &(weir_function){.column = weir_cast_column}, type);
    return inner.result;
}

static void to_row(weir_call *call) {
    const weir_type *type = call->result.type;
    weir_fault_log *logs = WEIR_NEW(call->arena, weir_fault_log, type->field_count);
    weir_column *fields = WEIR_NEW(call->arena, weir_column, type->field_count);
    for (uint32_t f = 0; f < type->field_count; f++) {
        weir_column field = call->args[0].fields[f];
        if (call->args[0].valid) { /* What lies under a NULL row must not be read as a value. */
            size_t words = weir_bitmap_words(call->row_count);
            uint64_t *valid = weir_arena_copy(call->arena, call->args[0].valid, words * 8);
            for (size_t w = 0; field.valid && w < words; w++) valid[w] &= field.valid[w];
            field.valid = valid;
        }
        fields[f] = convert_part(call, &field, call->row_count, type->fields[f].type, &logs[f]);
    }
    /* Failing a row clears its fields, so it is done before they are those shared ones. */
    for (uint32_t f = 0; f < type->field_count; f++)
        for (uint32_t i = 0; logs[f].messages && i < call->row_count; i++)
            if (logs[f].messages[i]) weir_call_fail(call, i, "%s", logs[f].messages[i]);
    call->result.fields = fields;
}

static void to_list(weir_call *call, uint32_t row) {
    weir_list list = call->args[0].list[row];
    call->result.list[row] = (weir_list){0};
    if (list.length == 0) return;
    uint32_t *selection = WEIR_RAW(call->arena, uint32_t, list.length);
    for (uint32_t i = 0; i < list.length; i++) selection[i] = list.offset + i;
    weir_column items = weir_column_take(call->arena, list.items, selection, list.length);
    weir_fault_log log;
    items = convert_part(call, &items, list.length, call->result.type->element, &log);
    call->result.list[row] =
        (weir_list){weir_arena_copy(call->arena, &items, sizeof items), 0, list.length};
    for (uint32_t i = 0; log.messages && i < list.length; i++)
        if (log.messages[i]) weir_call_fail(call, row, "%s", log.messages[i]);
}

static bool keeps_cells(const weir_type *from, const weir_type *to) {
    weir_shape shape = weir_type_shape(to);
    if (shape != weir_type_shape(from)) return false;
    if (to->id == WEIR_VARCHAR)
        return weir_type_is_string(from) && to->precision >= from->precision;
    if (to->id == WEIR_VARBINARY && to->precision == WEIR_LENGTH_MAX) return true;
    if (to->id == WEIR_DOUBLE || to->id == WEIR_BIGINT) return true;
    if (weir_type_is_integer(to)) return from->id <= to->id;
    if (weir_type_is_timestamp(to)) return from->id == to->id && to->precision >= from->precision;
    return shape != WEIR_SHAPE_ROW && weir_type_equal(from, to);
}

void weir_cast_column(weir_call *call) {
    const weir_type *from = call->args[0].type, *to = call->result.type;
    if (from->id == WEIR_NULL)
        call->result = weir_column_nulls(call->arena, to, call->row_count);
    else if (keeps_cells(from, to))
        call->result.cells = call->args[0].cells;
    else if (to->id == WEIR_ROW)
        to_row(call);
    else if (weir_type_shape(to) == WEIR_SHAPE_LIST)
        each_row(call, to_list);
    else if (weir_type_shape(to) == WEIR_SHAPE_TEXT)
        each_row(call, to_text);
    else if (weir_type_is_string(from))
        each_row(call, weir_cast_from_text);
    else if (to->id >= WEIR_DATE && to->id <= WEIR_TIMESTAMP_LTZ)
        each_row(call, to_time);
    else if (to->id == WEIR_DECIMAL) {
        if (!to_decimal_exactly(call)) each_row(call, to_decimal_slowly);
    } else if (from->id == WEIR_DECIMAL)
        each_row(call, from_decimal);
    else if (weir_type_shape(from) == WEIR_SHAPE_F64)
        from_floating(call);
    else
        from_integer(call);
}
