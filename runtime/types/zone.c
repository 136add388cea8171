/* zone.c: reads TZif files (RFC 8536), and answers with the offset at a time.
 *   (1) Before its first transition a zone has its first offset. After its last, it follows the
 *       yearly rule in the file's footer, if there is one. */
#include "runtime/types/zone.h"

#include <ctype.h>

#include "runtime/base/bytes.h"
#include "runtime/types/zone_files.h"

#define NAME_BYTES_MAX 64

/* The local time at which clocks change: `time_s` into the week-th such weekday of a month. */
typedef struct {
    int32_t month, week, weekday; /* Week 5 is the last. Sunday is 0. */
    int64_t time_s;
} yearly_change;

struct weir_zone {
    const char *name;
    size_t count;
    int64_t *transitions_s;
    int64_t *offsets_s; /* Before each transition, and after the last. */
    bool yearly;
    int64_t standard_s, daylight_s;
    yearly_change start, end;
};

static bool accept(const char **p, char c) { return **p == c && ++*p; }

static bool take_number(const char **p, int digits_max, int32_t *value) {
    if (!weir_is_digit(**p)) return false;
    for (*value = 0; digits_max > 0 && weir_is_digit(**p); digits_max--)
        *value = *value * 10 + (*(*p)++ - '0');
    return true;
}

/* [+-]h[:mm[:ss]]. The colons may be left out. */
static bool take_clock(const char **p, int hour_digits, int64_t *seconds) {
    bool negative = accept(p, '-');
    if (!negative) accept(p, '+');
    int32_t part;
    if (!take_number(p, hour_digits, &part)) return false;
    *seconds = (int64_t)part * 3600;
    for (int64_t unit = 60; unit > 0 && (accept(p, ':') || weir_is_digit(**p)); unit /= 60) {
        const char *start = *p;
        if (!take_number(p, 2, &part) || *p - start < 2 || part > 59) return false;
        *seconds += part * unit;
    }
    if (negative) *seconds = -*seconds;
    return true;
}

static void skip_abbreviation(const char **p) {
    if (accept(p, '<')) *p += strcspn(*p, ">");
    while (isalpha((unsigned char)**p)) ++*p;
    accept(p, '>');
}

static bool take_change(const char **p, yearly_change *c) {
    c->time_s = 7200;
    return accept(p, ',') && accept(p, 'M') && take_number(p, 2, &c->month) && accept(p, '.') &&
           take_number(p, 1, &c->week) && accept(p, '.') && take_number(p, 1, &c->weekday) &&
           (!accept(p, '/') || take_clock(p, 3, &c->time_s)) && c->month >= 1 && c->month <= 12;
}

/* "CET-1CEST,M3.5.0,M10.5.0/3". Its offsets count westwards. */
static bool read_yearly_rule(const char *p, weir_zone *zone) {
    int64_t west_s;
    skip_abbreviation(&p);
    if (!take_clock(&p, 2, &west_s)) return false;
    zone->standard_s = -west_s;
    skip_abbreviation(&p);
    zone->daylight_s = take_clock(&p, 2, &west_s) ? -west_s : zone->standard_s + 3600;
    return take_change(&p, &zone->start) && take_change(&p, &zone->end);
}

static uint32_t read_u32(weir_reader *r) { return __builtin_bswap32(weir_reader_u32(r)); }

typedef struct {
    size_t transitions, types, trailing_bytes;
} block_header;

static block_header read_header(weir_reader *r, size_t time_bytes) {
    if (!weir_text_equal(weir_reader_take(r, 4), weir_text_of("TZif"))) r->failed = true;
    weir_reader_take(r, 16);
    block_header header = {.trailing_bytes = read_u32(r)};
    header.trailing_bytes += read_u32(r);
    header.trailing_bytes += read_u32(r) * (time_bytes + 4);
    header.transitions = read_u32(r);
    header.types = read_u32(r);
    header.trailing_bytes += read_u32(r);
    return header;
}

static bool read_tzif(weir_arena *arena, weir_text file, weir_zone *zone) {
    weir_reader r = weir_reader_of(file);
    block_header header = read_header(&r, 4); /* The first block is for 32-bit readers. */
    weir_reader_take(&r, header.transitions * 5 + header.types * 6 + header.trailing_bytes);
    header = read_header(&r, 8);
    weir_reader times = weir_reader_of(weir_reader_take(&r, header.transitions * 8));
    weir_reader indexes = weir_reader_of(weir_reader_take(&r, header.transitions));
    weir_text types = weir_reader_take(&r, header.types * 6);
    weir_reader_take(&r, header.trailing_bytes + 1);
    if (r.failed) return false;

    zone->count = header.transitions;
    zone->transitions_s = WEIR_NEW(arena, int64_t, zone->count + 1);
    zone->offsets_s = WEIR_NEW(arena, int64_t, zone->count + 1);
    for (size_t i = 0; i <= zone->count; i++) {
        weir_reader type = weir_reader_of(types);
        weir_reader_take(&type, i == 0 ? 0 : (size_t)weir_reader_u8(&indexes) * 6);
        zone->offsets_s[i] = (int32_t)read_u32(&type);
        zone->transitions_s[i] = (int64_t)__builtin_bswap64(weir_reader_u64(&times));
        if (type.failed) return false;
    }
    const char *footer = weir_arena_string(arena, weir_reader_take(&r, weir_reader_left(&r)));
    zone->yearly = read_yearly_rule(footer, zone);
    return true;
}

static bool read_fixed_offset(const char *name, int64_t *offset_s) {
    *offset_s = 0;
    if (strcmp(name, "Z") == 0) return true;
    const char *p = name;
    if (weir_starts_with(p, "UTC") || weir_starts_with(p, "GMT"))
        p += 3;
    else if (weir_starts_with(p, "UT"))
        p += 2;
    if (*p == '\0') return p != name;
    if (*p != '+' && *p != '-') return false;
    int hour_digits = strspn(p + 1, "0123456789") == 3 ? 1 : 2; /* GMT+530 */
    return take_clock(&p, hour_digits, offset_s) && *p == '\0' &&
           llabs(*offset_s) <= INT64_C(18) * 3600;
}

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const weir_zone_file *)file)->name);
}

static weir_status refuse_name(const char *name, weir_error *err) {
    weir_error_set(err, WEIR_ERR_USAGE, "there is no time zone \"%s\"", name);
    weir_error_hint(err, "Use a name such as Europe/Paris, or an offset such as +08:00.");
    weir_suggestion suggestion = {.given = name};
    for (size_t i = 0; i < weir_zone_file_count; i++)
        weir_suggestion_offer(&suggestion, weir_zone_files[i].name);
    return weir_suggestion_hint(&suggestion, err);
}

const weir_zone *weir_zone_find(weir_arena *arena, weir_text name) {
    if (name.size == 0 || name.size > NAME_BYTES_MAX || memchr(name.data, 0, name.size))
        return NULL;
    weir_zone *zone = WEIR_NEW(arena, weir_zone, 1);
    zone->name = weir_arena_string(arena, name);
    zone->offsets_s = WEIR_NEW(arena, int64_t, 1);
    if (read_fixed_offset(zone->name, zone->offsets_s)) return zone;
    const weir_zone_file *file =
        bsearch(zone->name, weir_zone_files, weir_zone_file_count, sizeof *file, compare_name);
    return file && read_tzif(arena, file->tzif, zone) ? zone : NULL;
}

weir_status weir_zone_load(weir_arena *arena, const char *name, const weir_zone **zone,
                           weir_error *err) {
    *zone = weir_zone_find(arena, weir_text_of(name));
    return *zone ? WEIR_OK : refuse_name(name, err);
}

const char *weir_zone_name(const weir_zone *zone) { return zone ? zone->name : "UTC"; }

bool weir_zone_is_fixed(const weir_zone *zone) {
    return !zone || (zone->count == 0 && !zone->yearly);
}

static int64_t change_local_s(const yearly_change *change, int32_t year) {
    int64_t first = weir_date_to_days((weir_date){year, change->month, 1});
    int64_t day = weir_floor_mod(change->weekday - weir_weekday(first), 7);
    day += (int64_t)(change->week - 1) * 7;
    if (day >= weir_month_length(year, change->month)) day -= 7;
    return (first + day) * 86400 + change->time_s;
}

static int64_t yearly_offset_s(const weir_zone *zone, int64_t instant_s) {
    int32_t year = weir_date_of_days(weir_floor_div(instant_s + zone->standard_s, 86400)).year;
    int64_t start_s = change_local_s(&zone->start, year) - zone->standard_s;
    int64_t end_s = change_local_s(&zone->end, year) - zone->daylight_s;
    bool daylight = start_s < end_s ? instant_s >= start_s && instant_s < end_s
                                    : instant_s >= start_s || instant_s < end_s;
    return daylight ? zone->daylight_s : zone->standard_s;
}

int64_t weir_zone_offset_ms(const weir_zone *zone, int64_t instant_ms) {
    if (!zone) return 0;
    int64_t instant_s = weir_floor_div(instant_ms, 1000);
    size_t low = 0, high = zone->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zone->transitions_s[middle] <= instant_s)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == zone->count && zone->yearly) return yearly_offset_s(zone, instant_s) * 1000;
    return zone->offsets_s[low] * 1000;
}

/* The ends of time stay where they are. */
static int64_t shifted(int64_t time_ms, int64_t by_ms) {
    int64_t sum;
    return __builtin_add_overflow(time_ms, by_ms, &sum) ? time_ms : sum;
}

int64_t weir_zone_to_local(const weir_zone *zone, int64_t instant_ms) {
    return shifted(instant_ms, weir_zone_offset_ms(zone, instant_ms));
}

/* No offset is as long as a day, and no two changes are within two days of each other. */
static int64_t resolve(const weir_zone *zone, int64_t local_ms, bool later) {
    int64_t before_ms = weir_zone_offset_ms(zone, shifted(local_ms, -WEIR_DAY_MS));
    int64_t after_ms = weir_zone_offset_ms(zone, shifted(local_ms, WEIR_DAY_MS));
    int64_t by_before = shifted(local_ms, -before_ms), by_after = shifted(local_ms, -after_ms);
    if (before_ms == after_ms || weir_zone_offset_ms(zone, by_after) != after_ms) return by_before;
    return later || weir_zone_offset_ms(zone, by_before) != before_ms ? by_after : by_before;
}

int64_t weir_zone_to_instant(const weir_zone *zone, int64_t local_ms) {
    return resolve(zone, local_ms, false);
}

int64_t weir_zone_to_later_instant(const weir_zone *zone, int64_t local_ms) {
    return resolve(zone, local_ms, true);
}
