/* values_test.c: numbers, decimals, dates, zones and encodings, against the C library or a second
 * way to the same answer. */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "runtime/base/hash.h"
#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"
#include "runtime/types/zone.h"
#include "tests/support/check.h"

#define ROUNDS 20000

static const char *ended(const char *text, char *end) {
    *end = '\0';
    return text;
}

static int significant_digits(const char *text) {
    weir_numeral n;
    assert_true(weir_numeral_scan(weir_text_of(text), &n));
    size_t first = 0, end = n.whole.size + n.fraction.size;
    while (first < end && weir_numeral_digit(&n, first) == 0) first++;
    while (first < end && weir_numeral_digit(&n, end - 1) == 0) end--;
    return (int)(end - first);
}

static double read_back(const char *text, bool single) {
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static void check_shortest(double value, bool single) {
    char text[WEIR_NUMBER_TEXT_SIZE], other[40];
    ended(text, single ? weir_float_print(text, (float)value) : weir_double_print(text, value));
    assert_true(read_back(text, single) == value);
    int digits = significant_digits(text);
    snprintf(other, sizeof other, "%.*e", digits - 1, value);
    if (read_back(other, single) == value) assert_true(strtold(other, NULL) == strtold(text, NULL));
    snprintf(other, sizeof other, "%.*e", digits - 2, value);
    if (digits > 2) assert_true(read_back(other, single) != value);
}

static void floats_print_shortest_and_nearest(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < ROUNDS; i++) {
        double fraction = (double)(weir_random(&seed) >> (11 + i % 53) | 1);
        check_shortest(ldexp(fraction, (int)weir_random_below(&seed, 240) - 140), false);
        check_shortest(fraction / 1000, false);
        check_shortest((float)ldexp(fraction, (int)weir_random_below(&seed, 170) - 100), true);
    }
    for (int exponent = -1074; exponent < 1024; exponent++)
        check_shortest(ldexp(1, exponent), false);
    static const char *const spellings[] = {"0.0",       "-0.0",  "100.0",
                                            "9999999.0", "1.0E7", "0.001",
                                            "9.99E-4",   "-12.5", "1.7976931348623157E308",
                                            "4.9E-324",  "NaN",   "-Infinity"};
    for (size_t i = 0; i < WEIR_COUNT(spellings); i++) {
        char text[WEIR_NUMBER_TEXT_SIZE];
        double value;
        assert_true(weir_double_parse(weir_text_of(spellings[i]), &value));
        assert_string_equal(ended(text, weir_double_print(text, value)), spellings[i]);
    }
}

static void numbers_parse_as_in_the_c_library(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < ROUNDS; i++) {
        char text[80], own[WEIR_NUMBER_TEXT_SIZE];
        int64_t whole = (int64_t)weir_random(&seed) >> i % 64, parsed;
        snprintf(text, sizeof text, "%lld", (long long)whole);
        assert_string_equal(ended(own, weir_int_print(own, whole)), text);
        assert_true(weir_int_parse(weir_text_of(text), &parsed) && parsed == whole);
        snprintf(text, sizeof text, "%lld.%de%d", (long long)whole, i % 1000,
                 (int)weir_random_below(&seed, 60) - 35);
        double wide;
        float narrow;
        assert_true(weir_double_parse(weir_text_of(text), &wide) && wide == strtod(text, NULL));
        assert_true(weir_float_parse(weir_text_of(text), &narrow) && narrow == strtof(text, NULL));
    }
    static const char *const malformed[] = {"", "-", ".", "1e", "1 ", "0x1", "1.2.3", "inf"};
    for (size_t i = 0; i < WEIR_COUNT(malformed); i++)
        assert_false(weir_double_parse(weir_text_of(malformed[i]), &(double){0}));
    assert_true(weir_int_parse(weir_text_of("-9223372036854775808"), &(int64_t){0}));
    assert_false(weir_int_parse(weir_text_of("9223372036854775808"), &(int64_t){0}));
}

static weir_decimal random_decimal(uint64_t *seed) {
    __uint128_t bits = (__uint128_t)weir_random(seed) << 63 ^ weir_random(seed);
    weir_i128 unscaled = (weir_i128)bits % weir_powers_of_ten[1 + weir_random_below(seed, 38)];
    return (weir_decimal){weir_random(seed) & 1 ? -unscaled : unscaled,
                          (int32_t)weir_random_below(seed, 39)};
}

/* Long multiplication in base ten, and the parser to round it. */
static bool multiply_on_paper(weir_decimal a, weir_decimal b, int32_t scale, weir_i128 *out) {
    int sums[80] = {0}, i = 0;
    for (weir_i128 x = a.unscaled; x != 0; x /= 10, i++) {
        int k = i;
        for (weir_i128 y = b.unscaled; y != 0; y /= 10) sums[k++] += abs((int)(x % 10 * (y % 10)));
    }
    char text[100];
    text[0] = (a.unscaled < 0) != (b.unscaled < 0) ? '-' : '+';
    for (i = 0; i < 79; i++) {
        sums[i + 1] += sums[i] / 10;
        text[79 - i] = (char)('0' + sums[i] % 10);
    }
    snprintf(text + 80, 20, "e-%d", a.scale + b.scale);
    return weir_decimal_parse(weir_text_of(text), 38, scale, out) == WEIR_DECIMAL_OK;
}

/* With seven more zeros behind the point, the same value takes the general way. */
static void small_decimals_print_as_large_ones_do(void **state) {
    (void)state;
    uint64_t seed = 7;
    for (int i = 0; i < ROUNDS; i++) {
        weir_i128 unscaled = (int64_t)weir_random(&seed) >> i % 64;
        weir_decimal a = {unscaled * weir_powers_of_ten[i % 5], 1 + i % 7};
        weir_decimal padded = {a.unscaled * 10000000, a.scale + 7};
        char text[WEIR_DECIMAL_TEXT_SIZE], general[WEIR_DECIMAL_TEXT_SIZE];
        assert_string_equal(ended(text, weir_decimal_print_java(text, a, true)),
                            ended(general, weir_decimal_print_java(general, padded, true)));
        assert_string_equal(ended(text, weir_decimal_print(text, a)),
                            ended(general, weir_decimal_print(general, padded) - 7));
    }
}

static void decimal_operations_agree(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int i = 0; i < ROUNDS; i++) {
        weir_decimal a = random_decimal(&seed), b = random_decimal(&seed);
        weir_decimal result = {0, (int32_t)weir_random_below(&seed, 39)};
        weir_i128 other = 0;
        char text[WEIR_DECIMAL_TEXT_SIZE];
        ended(text, i % 2 ? weir_decimal_print(text, a) : weir_decimal_print_java(text, a, i % 4));
        assert_int_equal(weir_decimal_parse(weir_text_of(text), 38, a.scale, &other),
                         WEIR_DECIMAL_OK);
        assert_true(other == a.unscaled);
        assert_true(weir_decimal_to_double(a) == strtod(text, NULL));

        bool fits = weir_decimal_multiply(a, b, 38, result.scale, &result.unscaled);
        assert_int_equal(fits, multiply_on_paper(a, b, result.scale, &other));
        assert_true(!fits || result.unscaled == other);
        if (fits && b.unscaled != 0 &&
            result.scale >= a.scale + b.scale) { /* Nothing was rounded. */
            assert_true(weir_decimal_divide(result, b, 38, a.scale, &other) && other == a.unscaled);
            if (a.scale == 0)
                assert_true(weir_decimal_remainder(result, b, 38, result.scale, &other) &&
                            other == 0);
        }

        result.scale = WEIR_MAX(a.scale, b.scale);
        weir_decimal minus_b = {-b.unscaled, b.scale};
        if (!weir_decimal_add(a, minus_b, 38, result.scale, &result.unscaled)) continue;
        assert_int_equal(weir_decimal_compare(a, b), (result.unscaled > 0) - (result.unscaled < 0));
        assert_true(weir_decimal_add(result, b, 38, a.scale, &other) && other == a.unscaled);
    }
}

static void a_quotient_is_rounded_half_up(void **state) {
    (void)state;
    char text[WEIR_DECIMAL_TEXT_SIZE];
    weir_decimal q = {0, 37};
    assert_true(
        weir_decimal_divide((weir_decimal){-20, 0}, (weir_decimal){3, 0}, 38, 37, &q.unscaled));
    assert_string_equal(ended(text, weir_decimal_print(text, q)),
                        "-6.6666666666666666666666666666666666667");
    assert_true(weir_decimal_divide((weir_decimal){1, 0}, (weir_decimal){8, 0}, 3, 2, &q.unscaled));
    assert_true(q.unscaled == 13);
    assert_false(
        weir_decimal_divide((weir_decimal){1, 0}, (weir_decimal){1, 38}, 38, 0, &q.unscaled));
}

static void the_calendar_is_the_c_librarys(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int i = 0; i < ROUNDS; i++) {
        time_t seconds =
            (time_t)weir_random_below(&seed, 284012524800) - 30610224000; /* 1000 to 9999 */
        struct tm parts;
        char expected[64], text[WEIR_DATETIME_TEXT_SIZE];
        strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S.0120003",
                 gmtime_r(&seconds, &parts));
        weir_timestamp time = {seconds * 1000 + 12, 300}, parsed;
        assert_string_equal(ended(text, weir_timestamp_print(text, time, 'T', WEIR_DIGITS_NEEDED)),
                            expected);
        assert_true(weir_timestamp_parse(weir_text_of(text), 'T', &parsed));
        assert_true(parsed.ms == time.ms && parsed.nanos == time.nanos);
        assert_int_equal(weir_weekday(weir_floor_div(seconds, 86400)) % 7, parts.tm_wday);
        assert_int_equal(weir_day_of_year(weir_floor_div(seconds, 86400)), parts.tm_yday + 1);
    }
    static const char *const malformed[] = {"2023-02-29 00:00:00", "2024-01-01 24:00:00",
                                            "2024-01-01 00:00:0", "2024-01-01T00:00:00",
                                            "2024-01-01 00:00:00.0123456789"};
    for (size_t i = 0; i < WEIR_COUNT(malformed); i++)
        assert_false(weir_timestamp_parse(weir_text_of(malformed[i]), ' ', &(weir_timestamp){0}));
}

static void zones_are_the_c_librarys(void **state) {
    (void)state;
    static const char *const names[] = {"Europe/Paris",  "America/New_York", "Australia/Lord_Howe",
                                        "Europe/Dublin", "Asia/Kathmandu",   "America/Nuuk",
                                        "Pacific/Apia",  "Etc/GMT+5"};
    weir_arena arena = {0};
    weir_error err;
    uint64_t seed = 5;
    for (size_t z = 0; z < WEIR_COUNT(names); z++) {
        const weir_zone *zone;
        assert_ok(weir_zone_load(&arena, names[z], &zone, &err));
        setenv("TZ", names[z], 1);
        tzset();
        for (int i = 0; i < ROUNDS; i++) {
            time_t seconds = ((time_t)weir_random_below(&seed, 4400000) - 1500000) * 1800;
            struct tm parts;
            int64_t instant_ms = seconds * 1000, local_ms = weir_zone_to_local(zone, instant_ms);
            assert_int_equal(local_ms - instant_ms,
                             localtime_r(&seconds, &parts)->tm_gmtoff * 1000);
            assert_true(weir_zone_to_instant(zone, local_ms) == instant_ms ||
                        weir_zone_to_later_instant(zone, local_ms) == instant_ms);
        }
    }
    weir_arena_free(&arena);
}

static int64_t ms_of(const char *text) {
    weir_timestamp time;
    assert_true(weir_timestamp_parse(weir_text_of(text), ' ', &time));
    return time.ms;
}

static void gaps_overlaps_and_offsets_are_javas(void **state) {
    (void)state;
    weir_arena arena = {0};
    weir_error err;
    const weir_zone *zone;
    assert_ok(weir_zone_load(&arena, "Europe/Paris", &zone, &err));
    assert_int_equal(weir_zone_to_instant(zone, ms_of("2024-03-31 02:30")),
                     ms_of("2024-03-31 01:30"));
    assert_int_equal(weir_zone_to_instant(zone, ms_of("2024-10-27 02:30")),
                     ms_of("2024-10-27 00:30"));
    assert_int_equal(weir_zone_to_later_instant(zone, ms_of("2024-10-27 02:30")),
                     ms_of("2024-10-27 01:30"));
    assert_int_equal(weir_zone_to_local(zone, WEIR_TIME_MAX), WEIR_TIME_MAX);
    assert_ok(weir_zone_load(&arena, "GMT-03:30", &zone, &err));
    assert_int_equal(weir_zone_offset_ms(zone, 0), -210 * WEIR_MINUTE_MS);
    static const struct {
        const char *name;
        int64_t july_minutes;
    } names[] = {{"US/Pacific", -420}, {"Asia/Calcutta", 330}, {"PST", -420},
                 {"EST", -300},        {"CAT", 120},           {"GMT+130", 90},
                 {"+0545", 345},       {"UTC-8", -480},        {"SystemV/EST5EDT", -240}};
    for (size_t i = 0; i < WEIR_COUNT(names); i++) {
        assert_ok(weir_zone_load(&arena, names[i].name, &zone, &err));
        assert_int_equal(weir_zone_offset_ms(zone, ms_of("2024-07-01 00:00")),
                         names[i].july_minutes * WEIR_MINUTE_MS);
    }
    static const char *const unknown[] = {
        "", "Europe", "GMT+8:5", "Europe/../UTC", "/etc/localtime", "GMT+19"};
    for (size_t i = 0; i < WEIR_COUNT(unknown); i++)
        assert_fails(weir_zone_load(&arena, unknown[i], &zone, &err), WEIR_ERR_USAGE,
                     "no time zone");
    weir_arena_free(&arena);
}

static void encodings_go_there_and_back(void **state) {
    (void)state;
    weir_arena arena = {0};
    uint64_t seed = 6;
    for (uint32_t c = 0; c <= 0x110000; c += c < 0x11000 ? 1 : 0x100) {
        char bytes[4];
        weir_text text = {bytes, (size_t)(weir_utf8_put(bytes, c) - bytes)};
        assert_int_equal(weir_utf8_valid(text), c >> 11 != 0x1b && c < 0x110000);
        assert_int_equal(weir_utf8_next(text, &(size_t){0}), c);
    }
    for (size_t i = 0; i < ROUNDS; i++, weir_arena_clear(&arena)) {
        uint64_t words[2] = {weir_random(&seed), weir_random(&seed)};
        char text[24], back[24];
        weir_text bytes = {(const char *)words, i % 17};
        weir_text encoded = {text, (size_t)(weir_base64_encode(text, bytes) - text)};
        assert_ptr_equal(weir_base64_decode(back, encoded), back + bytes.size);
        assert_true(weir_text_equal((weir_text){back, bytes.size}, bytes));
        assert_true(weir_utf8_valid(weir_utf8_repair(&arena, bytes)));
    }
    assert_false(weir_utf8_valid(weir_text_of("\xc0\x80")));
    assert_null(weir_base64_decode((char[8]){0}, weir_text_of("QQ=")));
    weir_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_print_shortest_and_nearest),
        cmocka_unit_test(numbers_parse_as_in_the_c_library),
        cmocka_unit_test(small_decimals_print_as_large_ones_do),
        cmocka_unit_test(decimal_operations_agree),
        cmocka_unit_test(a_quotient_is_rounded_half_up),
        cmocka_unit_test(the_calendar_is_the_c_librarys),
        cmocka_unit_test(zones_are_the_c_librarys),
        cmocka_unit_test(gaps_overlaps_and_offsets_are_javas),
        cmocka_unit_test(encodings_go_there_and_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
