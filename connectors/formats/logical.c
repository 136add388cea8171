/* logical.c: the table of Connect's and Debezium's types, and the conversions that they share with
 * Avro's. */
#include "connectors/formats/logical.h"

#include <inttypes.h>

#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."
/* More than the 1,000 digits that a column of PostgreSQL can be declared with. */
#define UNSCALED_BYTES_MAX 512

static const weir_connect_type connect_types[] = {
    {CONNECT "Date", WEIR_CARRIED_AS_COUNT, WEIR_DATE, 0},
    {CONNECT "Time", WEIR_CARRIED_AS_COUNT, WEIR_TIME, 3},
    {CONNECT "Timestamp", WEIR_CARRIED_AS_COUNT, WEIR_TIMESTAMP_LTZ, 3},
    {CONNECT "Decimal", WEIR_CARRIED_AS_BYTES, WEIR_DECIMAL, 0},
    {DEBEZIUM "time.Date", WEIR_CARRIED_AS_COUNT, WEIR_DATE, 0},
    {DEBEZIUM "time.Time", WEIR_CARRIED_AS_COUNT, WEIR_TIME, 3},
    {DEBEZIUM "time.MicroTime", WEIR_CARRIED_AS_COUNT, WEIR_TIME, 6},
    {DEBEZIUM "time.NanoTime", WEIR_CARRIED_AS_COUNT, WEIR_TIME, 9},
    {DEBEZIUM "time.Timestamp", WEIR_CARRIED_AS_COUNT, WEIR_TIMESTAMP, 3},
    {DEBEZIUM "time.MicroTimestamp", WEIR_CARRIED_AS_COUNT, WEIR_TIMESTAMP, 6},
    {DEBEZIUM "time.NanoTimestamp", WEIR_CARRIED_AS_COUNT, WEIR_TIMESTAMP, 9},
    {DEBEZIUM "time.IsoDate", WEIR_CARRIED_AS_TEXT, WEIR_DATE, 0},
    {DEBEZIUM "time.IsoTime", WEIR_CARRIED_AS_TEXT, WEIR_TIME, 9},
    {DEBEZIUM "time.IsoTimestamp", WEIR_CARRIED_AS_TEXT, WEIR_TIMESTAMP, 9},
    {DEBEZIUM "time.ZonedTime", WEIR_CARRIED_AS_TEXT, WEIR_TIME, 9},
    {DEBEZIUM "time.ZonedTimestamp", WEIR_CARRIED_AS_TEXT, WEIR_TIMESTAMP_LTZ, 9},
    {DEBEZIUM "data.VariableScaleDecimal", WEIR_CARRIED_AS_STRUCT, WEIR_DECIMAL, 0},
};

const weir_connect_type *weir_connect_type_find(const char *name) {
    for (size_t i = 0; i < WEIR_COUNT(connect_types); i++)
        if (strcmp(connect_types[i].name, name) == 0) return &connect_types[i];
    return NULL;
}

bool weir_logical_suits(weir_type_id logical, const weir_type *column) {
    if (logical == WEIR_DECIMAL) return weir_type_is_numeric(column);
    if (logical == WEIR_TIMESTAMP || logical == WEIR_TIMESTAMP_LTZ)
        return weir_type_is_timestamp(column);
    return logical == column->id;
}

static bool set_time(weir_timestamp time, weir_target target) {
    if (target.column->type->id == WEIR_TIME) return weir_scalar_set_time(target, time);
    weir_timestamp_set(target.column, target.row, time);
    return true;
}

bool weir_logical_read_count(int64_t count, int32_t digits, weir_target target) {
    if (target.column->type->id != WEIR_DATE)
        return set_time(weir_timestamp_of_nanos(count * weir_powers_of_ten[9 - digits]), target);
    target.column->i64[target.row] = count;
    return count == (int32_t)count;
}

bool weir_logical_read_text(weir_text text, weir_arena *arena, weir_target target) {
    weir_type_id id = target.column->type->id;
    if (id == WEIR_DATE) {
        if (text.size > 0 && text.data[text.size - 1] == 'Z') text.size--;
        return weir_date_parse(text, &target.column->i64[target.row]);
    }
    if (id == WEIR_TIME) {
        const char day[] = "1970-01-01T";
        char *stamp = weir_arena_alloc(arena, sizeof day + text.size);
        memcpy(stpcpy(stamp, day), text.data, text.size);
        text = (weir_text){stamp, strlen(day) + text.size};
    }
    weir_i128 nanos = 0;
    weir_column instant = {.type = &(weir_type){.id = WEIR_TIMESTAMP_LTZ, .precision = 9},
                           .i128 = &nanos};
    if (weir_scalar_read(text, (weir_spelling){.iso = true}, arena,
                         (weir_target){&instant, 1, 0}) != WEIR_SCALAR_OK)
        return false;
    weir_timestamp time = weir_timestamp_of_nanos(nanos);
    if (id == WEIR_TIME) time.ms = weir_floor_mod(time.ms, WEIR_DAY_MS);
    return set_time(time, target);
}

/* Such as "-12345e-2". It works on decimal digits, so the value may be of any size. */
static weir_text numeral_of(weir_text unscaled, int64_t scale, weir_arena *arena) {
    bool negative = (int8_t)unscaled.data[0] < 0;
    size_t width = unscaled.size * 5 / 2 + 1; /* A byte is less than two and a half digits. */
    char *digits = weir_arena_calloc(arena, 1, width + 1);
    for (size_t i = 0; i < unscaled.size; i++) {
        unsigned carry = (uint8_t)unscaled.data[i];
        if (negative) carry = 255 - carry + (i + 1 == unscaled.size);
        for (size_t k = width; k-- > 0; carry /= 10) {
            carry += (unsigned)digits[k] * 256;
            digits[k] = (char)(carry % 10);
        }
    }
    for (size_t k = 0; k < width; k++) digits[k] += '0';
    return weir_text_of(
        weir_arena_format(arena, "%s%se%" PRId64, negative ? "-" : "", digits, -scale));
}

weir_scalar_result weir_logical_read_decimal(weir_text unscaled, int64_t scale, weir_arena *arena,
                                             weir_target target) {
    const weir_type *type = target.column->type;
    if (unscaled.size == 0 || scale != (int32_t)scale) return WEIR_SCALAR_MALFORMED;
    if (unscaled.size > UNSCALED_BYTES_MAX) return WEIR_SCALAR_TOO_LARGE;
    if (type->id == WEIR_DECIMAL && unscaled.size <= sizeof(weir_i128) && scale >= 0 &&
        scale <= WEIR_DECIMAL_DIGITS) {
        weir_i128 value = (int8_t)unscaled.data[0] < 0 ? -1 : 0;
        for (size_t i = 0; i < unscaled.size; i++) value = value * 256 + (uint8_t)unscaled.data[i];
        if (weir_decimal_fits(value, WEIR_DECIMAL_DIGITS) &&
            weir_decimal_rescale((weir_decimal){value, (int32_t)scale}, type->precision,
                                 type->scale, &target.column->i128[target.row]))
            return WEIR_SCALAR_OK;
    }
    return weir_scalar_read_numeral(numeral_of(unscaled, scale, arena), arena, target);
}

static bool follows_hyphen(size_t byte) { return byte >= 4 && byte <= 10 && byte % 2 == 0; }

weir_text weir_uuid_print(const char bytes[WEIR_UUID_BYTES], weir_arena *arena) {
    char *text = weir_arena_alloc(arena, WEIR_UUID_TEXT_SIZE), *out = text;
    for (size_t i = 0; i < WEIR_UUID_BYTES; i++) {
        if (follows_hyphen(i)) *out++ = '-';
        out = weir_hex_encode(out, (weir_text){bytes + i, 1}, false);
    }
    return (weir_text){text, WEIR_UUID_TEXT_SIZE};
}

bool weir_uuid_parse(weir_text text, char bytes[WEIR_UUID_BYTES]) {
    if (text.size != WEIR_UUID_TEXT_SIZE) return false;
    const char *at = text.data;
    for (size_t i = 0; i < WEIR_UUID_BYTES; i++, at += 2) {
        if (follows_hyphen(i) && *at++ != '-') return false;
        int high = weir_hex_digit(at[0]), low = weir_hex_digit(at[1]);
        if (high < 0 || low < 0) return false;
        bytes[i] = (char)(high * 16 + low);
    }
    return true;
}
