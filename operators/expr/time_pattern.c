/* time_pattern.c: prints and parses times by Java's patterns. */
#include "operators/expr/time_pattern.h"

#include <inttypes.h>
#include <strings.h>

#include "operators/expr/scan.h"
#include "runtime/types/decimal.h"

static const char *const month_names[] = {"January",  "February", "March",  "April",     "May",
                                          "June",     "July",     "August", "September", "October",
                                          "November", "December", NULL};
static const char *const day_names[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                        "Friday", "Saturday", "Sunday",    NULL};
static const char *const half_names[] = {"AM", "PM", NULL};
static const char *const era_names[] = {"BC", "AD", NULL};

/* A run of one letter, a bracket around an optional part, or else text that stands for itself. */
typedef struct {
    char letter;
    int count;
    weir_text text;
} token;

typedef struct {
    weir_scanner rest;
    bool older, quoted;
} lexer;

static lexer lexer_of(weir_time_pattern pattern) {
    return (lexer){.rest = weir_scanner_of(pattern.text), .older = pattern.older};
}

static bool next_token(lexer *l, token *t) {
    weir_scanner *s = &l->rest;
    *t = (token){.text = {"'", 1}};
    while (weir_scan_char(s, '\'')) {
        if (weir_scan_char(s, '\'')) return true;
        l->quoted = !l->quoted;
    }
    if (weir_scan_done(s)) return false;
    char c = *s->next;
    bool bracket = !l->older && (c == '[' || c == ']');
    t->text.data = s->next++;
    if (l->quoted || !(bracket || (uint8_t)((c | 0x20) - 'a') < 26)) return true;
    t->letter = c;
    for (t->count = 1; !bracket && t->count < 19 && weir_scan_char(s, c);) t->count++;
    return true;
}

char weir_time_pattern_fault(weir_time_pattern pattern) {
    const char *known =
        pattern.older ? "GyYMLwWDdFEuaHkKhmsSzZX" : "GuyYMLwWDdFEecQqaHkKhmsSnNAzZXx[]";
    lexer l = lexer_of(pattern);
    for (token t; next_token(&l, &t);)
        if (t.letter && !strchr(known, t.letter)) return t.letter;
    return l.quoted ? '\'' : '\0';
}

static const char *const *names_of(token t) {
    switch (t.letter) {
    case 'M':
    case 'L': return t.count >= 3 ? month_names : NULL;
    case 'e':
    case 'c': return t.count >= 3 ? day_names : NULL;
    case 'E': return day_names;
    case 'a': return half_names;
    case 'G': return era_names;
    default: return NULL;
    }
}

static bool is_offset(token t) { return t.letter && strchr("zZXx", t.letter); }
static bool is_year(token t, bool older) {
    return t.letter == 'y' || t.letter == 'Y' || (t.letter == 'u' && !older);
}

/* The number behind a letter. For a name, that is its index plus one. */
static int64_t field_value(token t, bool older, weir_timestamp time, weir_date date) {
    int64_t days = weir_floor_div(time.ms, WEIR_DAY_MS), ms = weir_floor_mod(time.ms, WEIR_DAY_MS);
    int64_t hour = ms / WEIR_HOUR_MS, since_sunday = weir_weekday(days) % 7;
    int64_t nanos = ms % 1000 * 1000000 + time.nanos;
    switch (t.letter) {
    case 'G': return 1 + (date.year > 0);
    case 'y': return date.year > 0 ? date.year : 1 - date.year;
    case 'u': return older ? weir_weekday(days) : date.year;
    case 'Y': return weir_date_of_days(days - since_sunday + 6).year; /* That of the Saturday. */
    case 'w': return (weir_day_of_year(days - since_sunday + 6) + 6) / 7;
    case 'W': return (date.day - since_sunday + 12) / 7;
    case 'Q':
    case 'q': return (date.month + 2) / 3;
    case 'M':
    case 'L': return date.month;
    case 'D': return weir_day_of_year(days);
    case 'd': return date.day;
    case 'F': return older ? (date.day + 6) / 7 : (date.day - 1) % 7 + 1;
    case 'E':
    case 'e':
    case 'c': return names_of(t) ? weir_weekday(days) : since_sunday + 1;
    case 'a': return 1 + hour / 12;
    case 'H': return hour;
    case 'k': return (hour + 23) % 24 + 1;
    case 'K': return hour % 12;
    case 'h': return (hour + 11) % 12 + 1;
    case 'm': return ms / WEIR_MINUTE_MS % 60;
    case 's': return ms / WEIR_SECOND_MS % 60;
    case 'S':
        return older ? ms % 1000 : nanos / (int64_t)weir_powers_of_ten[WEIR_MAX(9 - t.count, 0)];
    case 'n': return nanos;
    case 'N': return ms * 1000000 + time.nanos;
    default: return ms;
    }
}

static void put_number(weir_bytes *out, int64_t value, int width) {
    if (value < 0) weir_bytes_put_u8(out, '-');
    width = WEIR_MAX(width, weir_decimal_digits(value));
    weir_digits_print(weir_bytes_reserve(out, (size_t)width), (uint64_t)llabs(value), width);
    out->size += (size_t)width;
}

static void put_offset(weir_bytes *out, token t, int64_t offset_ms) {
    int64_t minutes = llabs(offset_ms) / WEIR_MINUTE_MS;
    if (offset_ms == 0 && (t.letter == 'X' || t.letter == 'z')) {
        weir_bytes_printf(out, t.letter == 'X' ? "Z" : "UTC");
        return;
    }
    weir_bytes_printf(out, "%s%c%02" PRId64, t.letter == 'z' ? "GMT" : "",
                      offset_ms < 0 ? '-' : '+', minutes / 60);
    if (t.letter == 'X' && t.count == 1) return;
    bool colon = t.letter == 'z' || (t.letter != 'Z' && t.count >= 3);
    weir_bytes_printf(out, "%s%02" PRId64, colon ? ":" : "", minutes % 60);
}

static void put_field(weir_bytes *out, token t, bool older, int64_t value) {
    static const char *const ordinals[] = {"1st", "2nd", "3rd", "4th"};
    const char *const *names = names_of(t);
    if (names) {
        int size = t.count == 5 && !older ? 1 : t.count >= 4 ? INT32_MAX : 3;
        weir_bytes_printf(out, "%.*s", size, names[value - 1]);
    } else if ((t.letter | 0x20) == 'q' && t.count == 4) {
        weir_bytes_printf(out, "%s quarter", ordinals[value - 1]);
    } else if ((t.letter | 0x20) == 'q' && t.count == 3) {
        weir_bytes_printf(out, "Q%" PRId64, value);
    } else {
        put_number(out, is_year(t, older) && t.count == 2 ? llabs(value) % 100 : value, t.count);
    }
}

bool weir_time_pattern_print(weir_time_pattern pattern, weir_clock_reading time, weir_bytes *out) {
    weir_date date = weir_date_of_days(weir_floor_div(time.local.ms, WEIR_DAY_MS));
    lexer l = lexer_of(pattern);
    for (token t; next_token(&l, &t);) {
        if (!t.letter)
            weir_bytes_put_u8(out, (uint8_t)t.text.data[0]);
        else if (is_offset(t) && !time.has_offset)
            return false;
        else if (is_offset(t))
            put_offset(out, t, time.offset_ms);
        else if (t.letter != '[' && t.letter != ']')
            put_field(out, t, l.older, field_value(t, l.older, time.local, date));
    }
    return true;
}

/* What has been read so far. */
typedef struct {
    weir_scanner text;
    int64_t year, month, day, day_of_year, hour, half_day_hour, half, minute, second, nanos;
    bool has_offset;
    int64_t offset_ms;
} reading;

static bool read_name(weir_scanner *s, const char *const *names, int64_t *value) {
    for (*value = 1; *names; names++, ++*value) {
        const size_t sizes[] = {strlen(*names), WEIR_MIN(strlen(*names), 3)};
        for (size_t i = 0; i < 2; i++) {
            if (weir_scan_rest(s).size < sizes[i] || strncasecmp(s->next, *names, sizes[i]) != 0)
                continue;
            s->next += sizes[i];
            return true;
        }
    }
    return false;
}

static bool read_offset(reading *r, token t) {
    weir_scanner *s = &r->text;
    r->has_offset = true;
    bool named = weir_scan_word(s, "UTC") || weir_scan_word(s, "GMT");
    if (!named && t.letter == 'X' && weir_scan_char(s, 'Z')) return true;
    bool negative = weir_scan_char(s, '-');
    int64_t hours, minutes;
    if (!negative && !weir_scan_char(s, '+')) return named;
    if (!weir_scan_number(s, 1, 2, &hours)) return false;
    weir_scan_char(s, ':');
    weir_scan_number(s, 0, 2, &minutes);
    r->offset_ms = (hours * 60 + minutes) * (negative ? -WEIR_MINUTE_MS : WEIR_MINUTE_MS);
    return hours <= 18 && minutes < 60;
}

static bool number_follows(lexer l) {
    token t;
    return next_token(&l, &t) && t.letter && !strchr("[]", t.letter) && !names_of(t) &&
           !is_offset(t);
}

static bool read_number(weir_scanner *s, const lexer *l, token t, int64_t *value) {
    int least = WEIR_MIN(t.count, 9);
    bool fixed = number_follows(*l) || (!l->older && (t.count > 1 || t.letter == 'S'));
    if (l->older) {
        while (weir_scan_char(s, ' ')) continue;
    }
    const char *start = s->next;
    if (!weir_scan_number(s, l->older ? 1 : least, fixed ? least : 9, value)) return false;
    if (t.letter == 'S') *value *= l->older ? 1000000 : (int64_t)weir_powers_of_ten[9 - least];
    if (is_year(t, l->older) && s->next - start == 2 && (l->older ? t.count <= 2 : t.count == 2))
        *value += l->older && *value >= 50 ? 1900 : 2000;
    return true;
}

static bool read_token(reading *r, const lexer *l, token t) {
    if (!t.letter) return weir_scan_text(&r->text, t.text);
    if (is_offset(t)) return read_offset(r, t);
    int64_t value;
    const char *const *names = names_of(t);
    if (!(names ? read_name(&r->text, names, &value) : read_number(&r->text, l, t, &value)))
        return false;
    if (is_year(t, l->older)) r->year = value;
    switch (t.letter) {
    case 'M':
    case 'L': r->month = value; break;
    case 'd': r->day = value; break;
    case 'D': r->day_of_year = value; break;
    case 'H': r->hour = value; break;
    case 'k': r->hour = value == 24 ? 0 : value; break;
    case 'h':
    case 'K': r->half_day_hour = value == 12 ? 0 : value; break;
    case 'a': r->half = value; break;
    case 'm': r->minute = value; break;
    case 's': r->second = value; break;
    case 'S':
    case 'n': r->nanos = value; break;
    default: break; /* A weekday and the like add nothing to a date. */
    }
    return true;
}

/* Reads to the end of the pattern, or of an optional part. A part that does not match is undone. */
static bool read_part(reading *r, lexer *l, int depth) {
    bool matches = depth < 16;
    for (token t; next_token(l, &t) && t.letter != ']';) {
        reading before = *r;
        if (t.letter != '[')
            matches = matches && read_token(r, l, t);
        else if (depth < 16 && !read_part(r, l, depth + 1))
            *r = before;
    }
    return matches;
}

bool weir_time_pattern_parse(weir_time_pattern pattern, weir_text text, weir_clock_reading *time) {
    reading r = {
        .text = weir_scanner_of(text), .year = 1970, .month = 1, .day = 1, .half_day_hour = -1};
    lexer l = lexer_of(pattern);
    if (!read_part(&r, &l, 0) || r.year > 999999) return false;
    /* The newer dialect makes nothing of an hour from 1 to 12 without AM or PM. */
    if (r.half_day_hour >= 0 && (r.half || l.older))
        r.hour = r.half_day_hour + (r.half == 2 ? 12 : 0);
    int64_t ms = ((r.hour * 60 + r.minute) * 60 + r.second) * WEIR_SECOND_MS + r.nanos / 1000000;
    if (!l.older) {
        if (!weir_scan_done(&r.text) || r.month < 1 || r.month > 12 || r.day < 1 || r.day > 31 ||
            r.day_of_year > 366 || r.half_day_hour > 11 || r.minute > 59 || r.second > 59 ||
            ms > WEIR_DAY_MS)
            return false;
        r.day = WEIR_MIN(r.day, weir_month_length((int32_t)r.year, (int32_t)r.month));
    }
    int64_t days = weir_date_to_days((weir_date){(int32_t)r.year, 1, 1});
    days = r.day_of_year ? days + r.day_of_year - 1
                         : weir_days_add_months(days, r.month - 1) + r.day - 1;
    *time = (weir_clock_reading){
        {days * WEIR_DAY_MS + ms, (int32_t)(r.nanos % 1000000)}, r.has_offset, r.offset_ms};
    return true;
}
