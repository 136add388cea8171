/* datetime.h: the proleptic Gregorian calendar, and dates and times as text. Zones are in zone.h.
 *   (1) A parser takes the whole text, and refuses a day or an hour that does not exist.
 *   (2) A printer returns the end of its text, which has no NUL. */
#ifndef WEIR_DATETIME_H
#define WEIR_DATETIME_H

#include "runtime/types/batch.h"
#include "runtime/types/number.h"

#define WEIR_SECOND_MS INT64_C(1000)
#define WEIR_MINUTE_MS INT64_C(60000)
#define WEIR_HOUR_MS INT64_C(3600000)
#define WEIR_DAY_MS INT64_C(86400000)
#define WEIR_DATETIME_TEXT_SIZE 48

typedef struct {
    int32_t year, month, day; /* Months and days count from 1. */
} weir_date;

int64_t weir_date_to_days(weir_date date);
weir_date weir_date_of_days(int64_t days);
int32_t weir_month_length(int32_t year, int32_t month);
static inline bool weir_date_exists(weir_date date) {
    return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= weir_month_length(date.year, date.month);
}
int32_t weir_day_of_year(int64_t days);
/* Monday is 1 and Sunday is 7. */
static inline int32_t weir_weekday(int64_t days) {
    return (int32_t)weir_floor_mod(days + 3, 7) + 1;
}
/* A day that the new month lacks becomes its last. */
int64_t weir_days_add_months(int64_t days, int64_t months);

/* A cell of either timestamp type, at any precision. */
typedef struct {
    int64_t ms;
    int32_t nanos; /* Within the millisecond: from 0 to 999999. */
} weir_timestamp;

weir_timestamp weir_timestamp_of_nanos(weir_i128 nanos);
/* Drops the digits after the first `precision` of the second. */
weir_timestamp weir_timestamp_truncate(weir_timestamp time, int32_t precision);

static inline weir_timestamp weir_timestamp_get(const weir_column *column, size_t row) {
    if (column->type->precision <= 3) return (weir_timestamp){column->i64[row], 0};
    return weir_timestamp_of_nanos(column->i128[row]);
}

/* Keeps all that the cell has room for, even beyond the column's precision. */
static inline void weir_timestamp_set(weir_column *column, size_t row, weir_timestamp time) {
    if (column->type->precision <= 3)
        column->i64[row] = time.ms;
    else
        column->i128[row] = (weir_i128)time.ms * 1000000 + time.nanos;
}

/* "2024-02-29" */
bool weir_date_parse(weir_text text, int64_t *days);
/* "23:59[:59[.fraction]]" */
bool weir_time_parse(weir_text text, int64_t *time_ms);
/* A date, `separator` (' ' for SQL, 'T' for ISO-8601) and a time. Take any "Z" off first. */
bool weir_timestamp_parse(weir_text text, char separator, weir_timestamp *time);

/* As a number of digits after the second: as many as the value needs, which may be none. */
#define WEIR_DIGITS_NEEDED (-1)

char *weir_date_print(char out[WEIR_DATETIME_TEXT_SIZE], int64_t days);
char *weir_time_print(char out[WEIR_DATETIME_TEXT_SIZE], int64_t time_ms, int32_t digits);
char *weir_timestamp_print(char out[WEIR_DATETIME_TEXT_SIZE], weir_timestamp time, char separator,
                           int32_t digits);

#endif
