/* time_text.c: times to and from text, by pattern.
 *   (1) Each function uses the dialect of pattern that it uses in Flink: see time_pattern.h. */
#include "operators/expr/cast.h"
#include "operators/expr/functions/families.h"
#include "operators/expr/time_pattern.h"

#define STANDARD_PATTERN "yyyy-MM-dd HH:mm:ss"
#define PATTERN_FAULT "the time pattern '%s' has a %c that means nothing; put plain text in quotes"

/* A row's variant is its dialect. */
enum { NEWER, OLDER };

static weir_time_pattern standard_pattern(void) {
    return (weir_time_pattern){weir_text_of(STANDARD_PATTERN), true};
}

static weir_status bind_pattern(weir_binding *b, weir_error *err) {
    if (b->arg_count < 2 || b->args[1]->kind != WEIR_EXPR_LITERAL) return WEIR_OK;
    weir_text text = b->args[1]->value.text[0];
    char fault = weir_time_pattern_fault((weir_time_pattern){text, b->function->variant == OLDER});
    if (!fault) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_USAGE, PATTERN_FAULT, weir_arena_string(b->arena, text),
                          fault);
}

/* False, having failed the row, if the second argument is not a pattern. */
static bool pattern_of(weir_call *call, uint32_t row, weir_time_pattern *pattern) {
    *pattern = (weir_time_pattern){weir_arg_text_or(call, 1, row, STANDARD_PATTERN),
                                   weir_call_variant(call) == OLDER};
    if (call->arg_count < 2 || call->expr->args[1]->kind == WEIR_EXPR_LITERAL) return true;
    char fault = weir_time_pattern_fault(*pattern);
    if (fault)
        weir_call_fail(call, row, PATTERN_FAULT, weir_call_quote(call, pattern->text), fault);
    return !fault;
}

static void return_printed(weir_call *call, uint32_t row, weir_time_pattern pattern,
                           weir_clock_reading time) {
    if (weir_time_pattern_print(pattern, time, call->buffer))
        weir_return_buffer(call, row);
    else
        weir_call_fail(call, row, "the time pattern '%s' asks for a zone, which this time lacks",
                       weir_call_quote(call, pattern.text));
}

static weir_clock_reading reading_at(const weir_zone *zone, int64_t instant_ms) {
    return (weir_clock_reading){
        {weir_zone_to_local(zone, instant_ms), 0}, true, weir_zone_offset_ms(zone, instant_ms)};
}

/* The older dialect takes the later of two instants that have the same local time. */
static int64_t instant_of(const weir_zone *zone, weir_clock_reading time) {
    return time.has_offset ? time.local.ms - time.offset_ms
                           : weir_zone_to_later_instant(zone, time.local.ms);
}

/* Neighbouring rows of a stream are mostly in the same second, and then print alike. */
static bool prints_as_row_before(const weir_call *call, uint32_t row) {
    if (row == 0 || weir_column_is_null(&call->result, row - 1) ||
        call->expr->args[1]->kind != WEIR_EXPR_LITERAL)
        return false;
    weir_text pattern = weir_arg_text(call, 1, row);
    for (size_t i = 0; i < pattern.size; i++)
        if (pattern.data[i] == 'S' || pattern.data[i] == 'A' || (pattern.data[i] | 0x20) == 'n')
            return false;
    return weir_floor_div(weir_timestamp_get(call->args, row).ms, WEIR_SECOND_MS) ==
           weir_floor_div(weir_timestamp_get(call->args, row - 1).ms, WEIR_SECOND_MS);
}

static void format_timestamp(weir_call *call, uint32_t row) {
    if (prints_as_row_before(call, row)) {
        call->result.text[row] = call->result.text[row - 1];
        return;
    }
    weir_time_pattern pattern;
    weir_clock_reading time = {.local = weir_wall_clock(&call->args[0], row, call->expr->zone)};
    if (pattern_of(call, row, &pattern)) return_printed(call, row, pattern, time);
}

static void format_text(weir_call *call, uint32_t row) {
    weir_time_pattern pattern;
    weir_clock_reading time;
    if (!weir_time_pattern_parse(standard_pattern(), weir_arg_text(call, 0, row), &time))
        weir_return_null(call, row);
    else if (pattern_of(call, row, &pattern))
        return_printed(call, row, pattern, reading_at(NULL, time.local.ms));
}

static void format_seconds(weir_call *call, uint32_t row) {
    weir_time_pattern pattern;
    int64_t instant_ms = (int64_t)((uint64_t)call->args[0].i64[row] * 1000);
    if (pattern_of(call, row, &pattern))
        return_printed(call, row, pattern, reading_at(call->expr->zone, instant_ms));
}

static void parse_seconds(weir_call *call, uint32_t row) {
    weir_time_pattern pattern;
    weir_clock_reading time;
    if (!pattern_of(call, row, &pattern)) return;
    bool parsed = weir_time_pattern_parse(pattern, weir_arg_text(call, 0, row), &time);
    call->result.i64[row] = parsed ? instant_of(call->expr->zone, time) / 1000 : INT64_MIN;
}

static void now_seconds(weir_call *call, uint32_t row) {
    call->result.i64[row] = call->now_ms / 1000;
}

static void parse_date(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    weir_time_pattern pattern;
    weir_clock_reading time;
    if (call->arg_count == 1 && weir_date_from_text(text, &call->result.i64[row])) return;
    if (call->arg_count == 2 && pattern_of(call, row, &pattern) &&
        weir_time_pattern_parse(pattern, text, &time))
        call->result.i64[row] = weir_floor_div(instant_of(NULL, time), WEIR_DAY_MS);
    else
        weir_return_null(call, row);
}

/* Text that does not match its pattern may still be in the standard form. */
static void parse_timestamp(weir_call *call, uint32_t row) {
    weir_text text = weir_arg_text(call, 0, row);
    weir_time_pattern pattern;
    weir_clock_reading time;
    if (!pattern_of(call, row, &pattern)) return;
    bool patterned = call->arg_count > 1;
    if ((patterned && weir_time_pattern_parse(pattern, text, &time)) ||
        weir_timestamp_from_text(patterned ? weir_text_trim(text) : text, &time.local))
        call->result.i64[row] = time.local.ms;
    else
        weir_return_null(call, row);
}

/* The zones that rows have named, so that a file is read once and not for every row. */
#define ZONES_MAX 1024
typedef struct {
    weir_text name;
    const weir_zone *zone; /* NULL if there is none of that name. */
} named_zone;

typedef struct {
    weir_arena arena;
    WEIR_VEC(named_zone) known;
} zone_cache;

static void release_zones(void *state) {
    zone_cache *cache = state;
    weir_arena_free(&cache->arena);
    *cache = (zone_cache){0};
}

/* The old abbreviations that Java still takes for regions. */
static const char *region_of(const char *name) {
    static const char *const regions[] = {"America/Los_Angeles",
                                          "America/Chicago",
                                          "America/Anchorage",
                                          "America/Sao_Paulo",
                                          "Asia/Kolkata",
                                          "Asia/Shanghai",
                                          "Asia/Tokyo",
                                          "Asia/Dhaka",
                                          "Australia/Sydney",
                                          "Europe/Paris",
                                          "Pacific/Auckland",
                                          "-05:00",
                                          "-07:00",
                                          "-10:00"};
    int known = weir_word_index("PST|CST|AST|BET|IST|CTT|JST|BST|AET|ECT|NST|EST|MST|HST",
                                weir_text_of(name));
    return known < 0 ? name : regions[known];
}

/* The zone is good until the next call. */
static const weir_zone *zone_of(weir_call *call, uint32_t arg, uint32_t row) {
    zone_cache *cache = call->state;
    weir_text name = weir_arg_text(call, arg, row);
    if (name.size > 64) return NULL;
    for (size_t i = 0; i < cache->known.count; i++)
        if (weir_text_equal(cache->known.items[i].name, name)) return cache->known.items[i].zone;
    if (cache->known.count == ZONES_MAX) release_zones(cache);
    named_zone loaded = {{weir_arena_string(&cache->arena, name), name.size}, NULL};
    weir_error unknown;
    weir_zone_load(&cache->arena, region_of(loaded.name.data), &loaded.zone, &unknown);
    WEIR_ARENA_PUSH(&cache->arena, cache->known, loaded);
    return loaded.zone;
}

static void parse_instant(weir_call *call, uint32_t row) {
    parse_timestamp(call, row);
    if (call->arg_count < 3 || weir_column_is_null(&call->result, row)) return;
    const weir_zone *zone = zone_of(call, 2, row);
    call->result.i64[row] = weir_zone_to_instant(zone, call->result.i64[row]);
    if (!zone)
        weir_call_fail(call, row, "there is no time zone '%s'",
                       weir_call_quote(call, weir_arg_text(call, 2, row)));
}

/* For this function, Java knows offsets only after "GMT". */
static const weir_zone *older_zone_of(weir_call *call, uint32_t arg, uint32_t row) {
    weir_scanner name = weir_scanner_of(weir_arg_text(call, arg, row));
    if (!weir_scan_word(&name, "UTC")) weir_scan_word(&name, "UT");
    return weir_scan_char(&name, '+') || weir_scan_char(&name, '-') ? NULL
                                                                    : zone_of(call, arg, row);
}

static void convert_zone(weir_call *call, uint32_t row) {
    weir_clock_reading time;
    if (!weir_time_pattern_parse(standard_pattern(), weir_arg_text(call, 0, row), &time)) {
        weir_return_null(call, row);
        return;
    }
    int64_t instant_ms = instant_of(older_zone_of(call, 1, row), time);
    return_printed(call, row, standard_pattern(),
                   reading_at(older_zone_of(call, 2, row), instant_ms));
}

#define PATTERNED(kernel, dialect, more_flags)                                                     \
    .bind = bind_pattern, .row = (kernel), .variant = (dialect),                                   \
    .flags = WEIR_MAY_FAIL | (more_flags)
#define ZONES .state_size = sizeof(zone_cache), .release = release_zones

const weir_function weir_time_text_functions[] = {
    {"DATE_FORMAT", "TIMESTAMP t, STRING pattern -> STRING",
     "Prints by a pattern of DateTimeFormatter, such as `yyyy-MM-dd HH:mm`.",
     PATTERNED(format_timestamp, NEWER, 0)},
    {"DATE_FORMAT", "STRING t, STRING pattern -> STRING",
     "Reprints `" STANDARD_PATTERN "` by a pattern of SimpleDateFormat; NULL for other text.",
     PATTERNED(format_text, OLDER, WEIR_NULLABLE)},
    {"FROM_UNIXTIME", "INT seconds, [STRING pattern] -> STRING",
     "The local time at so many seconds after 1970, by a pattern of SimpleDateFormat. Its `z` "
     "prints `UTC` or `GMT+01:00`, not a name such as `CET`.",
     PATTERNED(format_seconds, OLDER, 0)},
    {"UNIX_TIMESTAMP", "-> BIGINT", "The seconds since 1970.", .row = now_seconds,
     .flags = WEIR_VOLATILE},
    {"UNIX_TIMESTAMP", "STRING t, [STRING pattern] -> BIGINT",
     "The reverse of FROM_UNIXTIME. Other text gives the lowest BIGINT.",
     PATTERNED(parse_seconds, OLDER, 0)},
    {"TO_DATE", "STRING s, [STRING pattern] -> DATE",
     "Reads a date, by a pattern of SimpleDateFormat; NULL if it cannot.",
     PATTERNED(parse_date, OLDER, WEIR_NULLABLE)},
    {"TO_TIMESTAMP", "STRING s, [STRING pattern] -> TIMESTAMP",
     "Reads a time, by a pattern of DateTimeFormatter; NULL if it cannot. An offset is ignored.",
     PATTERNED(parse_timestamp, NEWER, WEIR_NULLABLE)},
    {"TO_TIMESTAMP_LTZ", "STRING s, [STRING pattern], [STRING zone] -> TIMESTAMP_LTZ",
     "The same, as an instant. The zone is UTC by default.",
     PATTERNED(parse_instant, NEWER, WEIR_NULLABLE), ZONES},
    {"CONVERT_TZ", "STRING t, STRING from_zone, STRING to_zone -> STRING",
     "Moves `" STANDARD_PATTERN
     "` between zones such as `Asia/Tokyo` and `GMT+08:00`. As in Flink, "
     "any other name means UTC.",
     .row = convert_zone, .flags = WEIR_NULLABLE, ZONES},
    {0},
};
