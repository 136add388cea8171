/* usual.h: fast paths for values that are written in the usual way.
 *   (1) Each gives the position after the value, or NULL to leave it to the general reader. Where
 *       it gives a value, the general reader would give the same. */
#ifndef WEIR_JSON_USUAL_H
#define WEIR_JSON_USUAL_H

#include "connectors/formats/json/json.h"
#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"

static inline bool weir_json_learn_minute(weir_json_minute *minute, const char *at, bool iso) {
    weir_timestamp time;
    if (!weir_timestamp_parse((weir_text){at, sizeof minute->text}, iso ? 'T' : ' ', &time))
        return false;
    *minute = (weir_json_minute){.known = true, .start_ms = time.ms};
    memcpy(minute->text, at, sizeof minute->text);
    return true;
}

/* Reads `2025-01-31 23:59:59.999"` with up to three decimals. */
WEIR_INLINE const char *weir_json_usual_time(const char *at, const char *end,
                                             weir_json_minute *minute, bool iso,
                                             weir_target target) {
    if (end - at < (ptrdiff_t)sizeof "2025-01-31 23:59:59.999Z") return NULL;
    if ((!minute->known || weir_block_matches(at, minute->text) != 0xffff) &&
        !weir_json_learn_minute(minute, at, iso))
        return NULL;
    at += sizeof minute->text;
    if (at[0] != ':' || at[1] < '0' || at[1] > '5' || !weir_is_digit(at[2])) return NULL;
    int64_t ms = (at[1] - '0') * 10000 + (at[2] - '0') * 1000;
    at += 3;
    if (*at == '.') {
        at++;
        if (weir_is_digit(*at)) ms += (*at++ - '0') * 100;
        if (weir_is_digit(*at)) ms += (*at++ - '0') * 10;
        if (weir_is_digit(*at)) ms += *at++ - '0';
    }
    if (target.column->type->id == WEIR_TIMESTAMP_LTZ && *at++ != 'Z') return NULL;
    if (*at != '"') return NULL;
    weir_timestamp_set(target.column, target.row, (weir_timestamp){minute->start_ms + ms, 0});
    return at + 1;
}

/* Reads a number that its column holds with no rounding but a division's. */
static inline const char *weir_json_usual_number(const char *at, const char *end,
                                                 weir_target target) {
    const weir_type *type = target.column->type;
    weir_json_short number;
    at = weir_json_short_number(at, end, !weir_type_is_integer(type), &number);
    if (!at || type->id == WEIR_FLOAT) return NULL;
    if (type->id == WEIR_DOUBLE) {
        if (number.digits == 0 || llabs(number.digits) >> 53) return NULL; /* It may be -0.0. */
        target.column->f64[target.row] =
            (double)number.digits / (double)(int64_t)weir_powers_of_ten[number.scale];
    } else if (type->id == WEIR_DECIMAL) {
        int32_t zeros = type->scale - number.scale;
        if (zeros < 0 || !weir_decimal_fits(number.digits, type->precision - zeros)) return NULL;
        target.column->i128[target.row] = number.digits * weir_powers_of_ten[zeros];
    } else {
        if (weir_int_wrap(number.digits, type->id) != number.digits) return NULL;
        target.column->i64[target.row] = number.digits;
    }
    return at;
}

#endif
