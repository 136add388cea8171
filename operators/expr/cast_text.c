/* cast_text.c: reads text as a value of another type, accepting what Flink reads rightly. */
#include <math.h>

#include "operators/expr/cast.h"

/* y[-m[-d]], and then anything after a whole date and a space. */
bool weir_date_from_text(weir_text text, int64_t *days) {
    weir_scanner s = weir_scanner_of(weir_text_trim(text));
    int64_t parts[3] = {0, 1, 1};
    int count = 0;
    for (; count < 3 && (count == 0 || weir_scan_char(&s, '-')); count++)
        if (!weir_scan_number(&s, 1, 4, &parts[count])) return false;
    weir_date date = {(int32_t)parts[0], (int32_t)parts[1], (int32_t)parts[2]};
    if (!weir_scan_done(&s) && (count < 3 || weir_scan_peek(&s) != ' ')) return false;
    if (!weir_date_exists(date)) return false;
    *days = weir_date_to_days(date);
    return true;
}

/* h[:m[:s[.fraction]]] with at least `parts_min` parts. The hour is not checked. */
static bool scan_clock(weir_scanner *s, int parts_min, weir_timestamp *time) {
    int64_t parts[3] = {0};
    int count = 0;
    for (; count < 3 && (count == 0 || weir_scan_char(s, ':')); count++)
        if (!weir_scan_number(s, 1, 2, &parts[count])) return false;
    int32_t nanos = count == 3 && weir_scan_char(s, '.') ? weir_scan_fraction(s) : 0;
    time->ms = ((parts[0] * 60 + parts[1]) * 60 + parts[2]) * WEIR_SECOND_MS + nanos / 1000000;
    time->nanos = nanos % 1000000;
    return count >= parts_min && parts[1] < 60 && parts[2] < 60;
}

bool weir_time_from_text(weir_text text, int64_t *time_ms) {
    weir_scanner s = weir_scanner_of(weir_text_trim(text));
    weir_timestamp time;
    if (!scan_clock(&s, 1, &time) || !weir_scan_done(&s) || time.ms >= WEIR_DAY_MS) return false;
    *time_ms = time.ms;
    return true;
}

/* yyyy-m-d[ h:m:s[.fraction]]. As in ISO 8601, 24:00:00 is the end of its day. */
bool weir_timestamp_from_text(weir_text text, weir_timestamp *time) {
    weir_scanner s = weir_scanner_of(text);
    int64_t year, month, day;
    if (!weir_scan_number(&s, 4, 4, &year) || !weir_scan_char(&s, '-') ||
        !weir_scan_number(&s, 1, 2, &month) || !weir_scan_char(&s, '-') ||
        !weir_scan_number(&s, 1, 2, &day))
        return false;
    weir_date date = {(int32_t)year, (int32_t)month, (int32_t)day};
    *time = (weir_timestamp){0};
    if (weir_scan_char(&s, ' ') && !scan_clock(&s, 3, time)) return false;
    if (!weir_scan_done(&s) || !weir_date_exists(date) ||
        time->ms + (time->nanos > 0) > WEIR_DAY_MS)
        return false;
    time->ms += weir_date_to_days(date) * WEIR_DAY_MS;
    return true;
}

/* A fraction is allowed, and dropped. */
static bool read_integer(weir_text text, weir_type_id id, int64_t *value) {
    weir_scanner s = weir_scanner_of(text);
    weir_text whole = weir_scan_until(&s, ".");
    weir_scan_char(&s, '.');
    bool fraction = weir_is_digit(weir_scan_peek(&s));
    while (weir_is_digit(weir_scan_peek(&s))) s.next++;
    if (!weir_scan_done(&s)) return false;
    *value = 0;
    if (fraction && (whole.size == 0 || (whole.size == 1 && strchr("+-", whole.data[0]))))
        return true;
    return weir_int_parse(whole, value) && *value == weir_int_wrap(*value, id);
}

/* Whether a number that was written in digits has been read as an infinity. */
static bool is_too_large(weir_text text, double value) {
    return isinf(value) && !memchr(text.data, 'I', text.size);
}

bool weir_cell_from_text(const weir_zone *zone, weir_text text, weir_column *to, uint32_t row) {
    const weir_type *type = to->type;
    switch (type->id) {
    case WEIR_BOOLEAN: {
        int word = weir_word_index("f|false|n|no|0|t|true|y|yes|1", text);
        to->i64[row] = word >= 5;
        return word >= 0;
    }
    case WEIR_FLOAT: {
        float value;
        if (!weir_float_parse(weir_text_trim(text), &value)) return false;
        to->f64[row] = value;
        return !is_too_large(text, value);
    }
    case WEIR_DOUBLE:
        return weir_double_parse(weir_text_trim(text), &to->f64[row]) &&
               !is_too_large(text, to->f64[row]);
    case WEIR_DECIMAL:
        return weir_decimal_parse(weir_text_trim(text), type->precision, type->scale,
                                  &to->i128[row]) == WEIR_DECIMAL_OK;
    case WEIR_DATE: return weir_date_from_text(text, &to->i64[row]);
    case WEIR_TIME: return weir_time_from_text(text, &to->i64[row]);
    case WEIR_TIMESTAMP:
    case WEIR_TIMESTAMP_LTZ: {
        weir_timestamp time;
        if (!weir_timestamp_from_text(text, &time)) return false;
        weir_wall_clock_set(to, row, zone, weir_timestamp_truncate(time, type->precision));
        return true;
    }
    default: return read_integer(weir_text_trim(text), type->id, &to->i64[row]);
    }
}

void weir_cast_from_text(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    if (weir_cell_from_text(call->expr->zone, text, &call->result, row)) return;
    if (!call->faults) {
        weir_return_null(call, row);
        return;
    }
    weir_call_fail(call, row, "cannot cast '%s' to %s; TRY_CAST would give NULL",
                   weir_call_quote(call, text), weir_type_name(call->arena, call->result.type));
}
