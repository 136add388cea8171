/* literal.c: literals, from values and from the ways that SQL spells them. */
#include "operators/expr/cast.h"
#include "operators/expr/node.h"
#include "runtime/types/encoding.h"

static weir_column one_cell(weir_arena *arena, const weir_type *type) {
    return weir_column_new(arena, weir_type_with_not_null(arena, type, true), 1);
}

const weir_expr *weir_expr_null(weir_arena *arena, const weir_type *type) {
    const weir_type *nullable = weir_type_with_not_null(arena, type, false);
    return weir_expr_literal(arena, weir_column_nulls(arena, nullable, 1));
}

const weir_expr *weir_expr_i64(weir_arena *arena, const weir_type *type, int64_t value) {
    weir_column cell = one_cell(arena, type);
    cell.i64[0] = value;
    return weir_expr_literal(arena, cell);
}

const weir_expr *weir_expr_bool(weir_arena *arena, bool value) {
    return weir_expr_i64(arena, weir_type_of(WEIR_BOOLEAN), value);
}

static const weir_expr *text_literal(weir_arena *arena, weir_type_id id, size_t length,
                                     weir_text text) {
    weir_column cell = one_cell(arena, weir_type_sized(arena, id, (int32_t)length, 0));
    cell.text[0] = (weir_text){weir_arena_string(arena, text), text.size};
    return weir_expr_literal(arena, cell);
}

const weir_expr *weir_expr_string(weir_arena *arena, weir_text text) {
    text = weir_utf8_repair(arena, text);
    return text_literal(arena, WEIR_CHAR, weir_utf8_length(text), text);
}

const weir_expr *weir_expr_binary(weir_arena *arena, weir_text bytes) {
    return text_literal(arena, WEIR_BINARY, bytes.size, bytes);
}

weir_status weir_expr_number(weir_arena *arena, weir_text text, const weir_expr **expr,
                             weir_error *err) {
    weir_numeral n;
    int64_t whole;
    if (!weir_numeral_scan(text, &n))
        return weir_error_set(err, WEIR_ERR_USAGE, "%.*s is not a number", WEIR_TEXT_ARGS(text));
    if (text.data[text.size - 1] == '.') text.size--;
    if (weir_int_parse(text, &whole)) {
        weir_type_id id = whole == (int32_t)whole ? WEIR_INT : WEIR_BIGINT;
        *expr = weir_expr_i64(arena, weir_type_of(id), whole);
        return WEIR_OK;
    }
    weir_column cell;
    bool fits;
    if (memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size)) {
        cell = one_cell(arena, weir_type_of(WEIR_DOUBLE));
        fits = weir_double_parse(text, cell.f64) && __builtin_isfinite(cell.f64[0]);
    } else {
        int32_t precision = (int32_t)WEIR_MIN(n.whole.size + n.fraction.size, WEIR_DECIMAL_DIGITS);
        int32_t scale = (int32_t)WEIR_MIN(n.fraction.size, WEIR_DECIMAL_DIGITS);
        cell = one_cell(arena, weir_type_sized(arena, WEIR_DECIMAL, precision, scale));
        fits = n.fraction.size <= WEIR_DECIMAL_DIGITS &&
               weir_decimal_parse(text, precision, scale, cell.i128) == WEIR_DECIMAL_OK;
    }
    if (!fits) {
        weir_error_set(err, WEIR_ERR_USAGE, "the number %.*s is out of range",
                       WEIR_TEXT_ARGS(text));
        return weir_error_hint(err, "A DECIMAL has up to 38 digits. A DOUBLE, written with an "
                                    "exponent as in 1.5E40, reaches 1.7E308.");
    }
    *expr = weir_expr_literal(arena, cell);
    return WEIR_OK;
}

weir_status weir_expr_datetime(weir_arena *arena, weir_type_id id, weir_text text,
                               const weir_expr **expr, weir_error *err) {
    weir_timestamp time = {0};
    int64_t days;
    const char *form = "2024-12-31 23:59:59.999";
    bool valid = id == WEIR_TIME || weir_date_from_text(text, &days);
    if (id == WEIR_DATE) {
        form = "2024-12-31";
        valid = valid && !memchr(text.data, ':', text.size);
        if (valid) *expr = weir_expr_i64(arena, weir_type_of(WEIR_DATE), days);
    } else if (id == WEIR_TIME) {
        form = "23:59:59";
        valid = weir_time_from_text(text, &time.ms);
        *expr = weir_expr_i64(arena, weir_type_sized(arena, WEIR_TIME, 0, 0), time.ms);
    } else if ((valid = valid && weir_timestamp_from_text(text, &time))) {
        const char *point = memchr(text.data, '.', text.size);
        int32_t digits = point ? (int32_t)(text.data + text.size - point - 1) : 0;
        weir_column cell = one_cell(arena, weir_type_sized(arena, id, digits, 0));
        weir_timestamp_set(&cell, 0, time);
        *expr = weir_expr_literal(arena, cell);
    }
    if (valid) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE, "'%.*s' is not a valid %s", WEIR_TEXT_ARGS(text),
                   id == WEIR_DATE   ? "DATE"
                   : id == WEIR_TIME ? "TIME"
                                     : "TIMESTAMP");
    return weir_error_hint(err, "Write it like '%s'.", form);
}

/* Neighbours in this list can make up one interval, if the later one has a separator. */
#define UNIT_NAMES "QUARTER|YEAR|MONTH|WEEK|DAY|HOUR|MINUTE|SECOND|MILLISECOND"
static const struct {
    weir_type_id id;
    char separator;
    int64_t size;
} units[] = {
    {WEIR_INTERVAL_MONTHS, 0, 3},
    {WEIR_INTERVAL_MONTHS, 0, 12},
    {WEIR_INTERVAL_MONTHS, '-', 1},
    {WEIR_INTERVAL_MS, 0, 7 * WEIR_DAY_MS},
    {WEIR_INTERVAL_MS, 0, WEIR_DAY_MS},
    {WEIR_INTERVAL_MS, ' ', WEIR_HOUR_MS},
    {WEIR_INTERVAL_MS, ':', WEIR_MINUTE_MS},
    {WEIR_INTERVAL_MS, ':', WEIR_SECOND_MS},
    {WEIR_INTERVAL_MS, 0, 1},
};

static int find_unit(const char *name) {
    weir_text word = weir_text_of(name);
    if (word.size > 0 && (name[word.size - 1] | 0x20) == 's') word.size--;
    return weir_word_index(UNIT_NAMES, word);
}

static bool read_interval(weir_text text, int first, int last, int64_t *value) {
    weir_scanner s = weir_scanner_of(weir_text_trim(text));
    bool negative = weir_scan_char(&s, '-');
    if (!negative) weir_scan_char(&s, '+');
    *value = 0;
    for (int unit = first; unit <= last; unit++) {
        int64_t count;
        if (unit > first && !weir_scan_char(&s, units[unit].separator)) return false;
        if (!weir_scan_number(&s, 1, 10, &count)) return false;
        if (unit > first && count * units[unit].size >= units[unit - 1].size) return false;
        *value += count * units[unit].size;
    }
    if (units[last].size == WEIR_SECOND_MS && weir_scan_char(&s, '.'))
        *value += weir_scan_fraction(&s) / 1000000;
    if (negative) *value = -*value;
    return weir_scan_done(&s) && (units[first].id == WEIR_INTERVAL_MS || *value == (int32_t)*value);
}

weir_status weir_expr_interval(weir_arena *arena, weir_text text, const char *from_unit,
                               const char *to_unit, const weir_expr **expr, weir_error *err) {
    int first = find_unit(from_unit), last = to_unit ? find_unit(to_unit) : first;
    const char *range =
        to_unit ? weir_arena_format(arena, "%s TO %s", from_unit, to_unit) : from_unit;
    bool known = first >= 0 && last >= first;
    for (int unit = first + 1; known && unit <= last; unit++) known = units[unit].separator;
    if (!known) {
        weir_error_set(err, WEIR_ERR_USAGE, "an interval cannot be in %s", range);
        return weir_error_hint(err, "Use one of " UNIT_NAMES ", YEAR TO MONTH, or a range within "
                                    "DAY TO SECOND.");
    }
    int64_t value;
    if (!read_interval(text, first, last, &value)) {
        weir_error_set(err, WEIR_ERR_USAGE, "'%.*s' is not a valid INTERVAL %s",
                       WEIR_TEXT_ARGS(text), range);
        return weir_error_hint(err, "Write it like '10' MINUTE, '1.5' SECOND, '1-06' YEAR TO MONTH "
                                    "or '1 02:30:00' DAY TO SECOND.");
    }
    *expr = weir_expr_i64(arena, weir_type_of(units[first].id), value);
    return WEIR_OK;
}
