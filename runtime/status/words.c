/* words.c: counts, rates, sizes and times for people. */
#include "runtime/status/words.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/types/datetime.h"

static const weir_words unknown = {"-"};

weir_words weir_words_count(int64_t count) {
    if (count == WEIR_UNKNOWN) return unknown;
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRId64, count);
    weir_words words = {0};
    for (int i = 0, used = 0; i < size; i++) {
        if (i > (count < 0) && (size - i) % 3 == 0) words.string[used++] = ',';
        words.string[used++] = digits[i];
    }
    return words;
}

static weir_words scaled(double value, const char *unit) {
    weir_words words;
    bool fraction = value < 9.95 && (int)(value * 10 + 0.5) % 10 != 0;
    snprintf(words.string, sizeof words.string, "%.*f%s", fraction, value, unit);
    return words;
}

weir_words weir_words_rate(double per_s) {
    if (!(per_s >= 0 && per_s < 1e15)) return unknown;
    if (per_s >= 999500) return scaled(per_s / 1e6, "M");
    return per_s >= 999.5 ? scaled(per_s / 1e3, "k") : scaled(per_s, "");
}

weir_words weir_words_size(int64_t size_bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    if (size_bytes < 0) return unknown;
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1023.5 && unit + 1 < WEIR_COUNT(units); unit++) size /= 1024;
    return scaled(size, units[unit]);
}

weir_words weir_words_span(int64_t duration_ms) {
    if (duration_ms == WEIR_UNKNOWN) return unknown;
    double ms = (double)WEIR_MAX(duration_ms, 0);
    if (duration_ms < WEIR_SECOND_MS) return scaled(ms, " ms");
    if (duration_ms < 2 * WEIR_MINUTE_MS) return scaled(ms / WEIR_SECOND_MS, " s");
    if (duration_ms < 2 * WEIR_HOUR_MS) return scaled(ms / WEIR_MINUTE_MS, " min");
    if (duration_ms < 2 * WEIR_DAY_MS) return scaled(ms / WEIR_HOUR_MS, " h");
    return scaled(ms / WEIR_DAY_MS, " d");
}

weir_words weir_words_time(int64_t time_ms) {
    if (time_ms == WEIR_TIME_MIN) return unknown;
    weir_words words = {0};
    if (time_ms <= -(INT64_C(1) << 57) || time_ms >= INT64_C(1) << 57)
        return time_ms < 0 ? (weir_words){"the start of time"} : (weir_words){"the end of time"};
    int32_t digits = time_ms % WEIR_SECOND_MS == 0 ? 0 : 3;
    *weir_timestamp_print(words.string, (weir_timestamp){time_ms, 0}, ' ', digits) = '\0';
    return words;
}
