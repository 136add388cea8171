/* options.c: parses option values as Flink does, and stores them where a table says. */
#include "runtime/base/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

static weir_setting *find(weir_options *options, const char *key) {
    for (size_t i = 0; i < options->given.count; i++)
        if (strcmp(options->given.items[i].key, key) == 0) return &options->given.items[i];
    return NULL;
}

void weir_options_set(weir_options *options, const char *key, const char *value) {
    weir_setting setting = {.key = weir_arena_string(options->arena, weir_text_of(key)),
                            .value = weir_arena_string(options->arena, weir_text_of(value))};
    weir_setting *earlier = find(options, key);
    if (earlier)
        *earlier = setting;
    else
        WEIR_ARENA_PUSH(options->arena, options->given, setting);
}

const char *weir_options_take(weir_options *options, const char *key) {
    weir_setting *setting = find(options, key);
    if (!setting) {
        WEIR_ARENA_PUSH(options->arena, options->known,
                        weir_arena_string(options->arena, weir_text_of(key)));
        return NULL;
    }
    setting->used = true;
    return setting->value;
}

/* The index of `word` among "a|b|c", in any letter case, or -1. */
static int find_choice(const char *choices, weir_text word) {
    for (int index = 0;; index++) {
        size_t size = strcspn(choices, "|");
        if (size == word.size && strncasecmp(choices, word.data, size) == 0) return index;
        if (choices[size] == '\0') return -1;
        choices += size + 1;
    }
}

static weir_text trimmed(const char *string) {
    while (isspace((unsigned char)*string)) string++;
    weir_text text = weir_text_of(string);
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    return text;
}

typedef struct {
    const char *names;
    int64_t times, over;
} unit;

static const unit no_units[] = {{"", 1, 1}, {0}};

static const unit time_units[] = {
    {"|ms|milli|millis|millisecond|milliseconds", 1, 1},
    {"s|sec|secs|second|seconds", 1000, 1},
    {"m|min|minute|minutes", 60000, 1},
    {"h|hour|hours", 3600000, 1},
    {"d|day|days", 86400000, 1},
    {"µs|us|micro|micros|microsecond|microseconds", 1, 1000},
    {"ns|nano|nanos|nanosecond|nanoseconds", 1, 1000000},
    {0},
};

static const unit size_units[] = {
    {"|b|bytes", 1, 1},
    {"k|kb|kib|kibibytes", INT64_C(1) << 10, 1},
    {"m|mb|mib|mebibytes", INT64_C(1) << 20, 1},
    {"g|gb|gib|gibibytes", INT64_C(1) << 30, 1},
    {"t|tb|tib|tebibytes", INT64_C(1) << 40, 1},
    {0},
};

static bool parse_quantity(const char *text, const unit *units, int64_t *value) {
    char *end = NULL;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || errno != 0) return false;
    for (; units->names; units++) {
        if (find_choice(units->names, trimmed(end)) < 0) continue;
        return !__builtin_mul_overflow(number / units->over, units->times, value);
    }
    return false;
}

/* Durations are bounded so that any may be turned to nanoseconds and added to a clock. */
bool weir_parse_duration(const char *text, int64_t *duration_ms) {
    const int64_t century_ms = INT64_C(86400000) * 36525;
    if (!parse_quantity(text, time_units, duration_ms)) return false;
    *duration_ms = WEIR_MAX(WEIR_MIN(*duration_ms, century_ms), -century_ms);
    return true;
}

bool weir_parse_size(const char *text, int64_t *size_bytes) {
    return parse_quantity(text, size_units, size_bytes);
}

static weir_status wrong(const char *key, const char *value, const char *wanted, weir_error *err) {
    return weir_error_set(err, WEIR_ERR_USAGE, "option '%s' must be %s, not '%s'", key, wanted,
                          value);
}

static weir_status store_number(const weir_option *option, const char *key, const char *value,
                                int64_t *field, weir_error *err) {
    *field = WEIR_OPTION_UNSET;
    if (!value) return WEIR_OK;
    const char *unit_name = "";
    if (option->kind == WEIR_OPTION_DURATION) {
        unit_name = " ms";
        if (!weir_parse_duration(value, field))
            return wrong(key, value, "a duration such as '100 ms' or '5 min'", err);
    } else if (option->kind == WEIR_OPTION_SIZE) {
        unit_name = " bytes";
        if (!weir_parse_size(value, field))
            return wrong(key, value, "a size such as '256 MiB' or '4gb'", err);
    } else if (!parse_quantity(value, no_units, field)) {
        return wrong(key, value, "a whole number", err);
    }
    bool low = *field < option->min;
    if (!low && (option->max == 0 || *field <= option->max)) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_USAGE, "option '%s' must be at %s %" PRId64 "%s, not '%s'",
                          key, low ? "least" : "most", low ? option->min : option->max, unit_name,
                          value);
}

static weir_status store(const weir_option *option, const char *key, const char *value, void *field,
                         weir_error *err) {
    switch (option->kind) {
    case WEIR_OPTION_STRING: *(const char **)field = value; return WEIR_OK;
    case WEIR_OPTION_BOOL: {
        int index = value ? find_choice("false|true", trimmed(value)) : 0;
        *(bool *)field = index == 1;
        return index < 0 ? wrong(key, value, "'true' or 'false'", err) : WEIR_OK;
    }
    case WEIR_OPTION_CHOICE:
        *(int *)field = value ? find_choice(option->choices, trimmed(value)) : -1;
        if (!value || *(int *)field >= 0) return WEIR_OK;
        return weir_error_set(err, WEIR_ERR_USAGE, "option '%s' must be one of %s, not '%s'", key,
                              option->choices, value);
    case WEIR_OPTION_DOUBLE: {
        char *end = NULL;
        *(double *)field = value ? strtod(value, &end) : 0;
        if (!value || (end != value && trimmed(end).size == 0 && isfinite(*(double *)field)))
            return WEIR_OK;
        return wrong(key, value, "a number", err);
    }
    default: return store_number(option, key, value, field, err);
    }
}

/* A required option is often there, misspelt. */
static weir_status refuse_missing(const weir_options *options, const char *key, weir_error *err) {
    weir_error_set(err, WEIR_ERR_USAGE, "option '%s' is required", key);
    weir_suggestion suggestion = {.given = key};
    for (size_t i = 0; i < options->given.count; i++)
        if (!options->given.items[i].used)
            weir_suggestion_offer(&suggestion, options->given.items[i].key);
    if (suggestion.nearest && suggestion.distance <= 2)
        weir_error_hint(err, "Is '%s' a misspelling of it?", suggestion.nearest);
    return err->status;
}

const char *weir_find_reference(const char *value) {
    for (; (value = strstr(value, "${")); value++)
        if ((weir_starts_with(value, "${env:") || weir_starts_with(value, "${file:")) &&
            strchr(value, '}'))
            return value;
    return NULL;
}

static weir_status refuse_reference(const char *key, weir_error *err) {
    weir_error_set(err, WEIR_ERR_USAGE, "option '%s' cannot refer to ${env:...} or ${file:...}",
                   key);
    return weir_error_hint(err, "Only logins and key stores can, since other values are shown in "
                                "plans and kept in checkpoints. Write the value itself, or fill it "
                                "in before Weir reads the script, as envsubst does.");
}

bool weir_url_holds_secret(const char *value) {
    const char *rest = strstr(value, "://");
    if (!rest || rest[3] == '/' || value + strcspn(value, " \n\"{") < rest) return false;
    return strchr(rest, '@') || strchr(rest + strcspn(rest, "?;"), '=');
}

bool weir_setting_is_public(const weir_setting *setting) {
    return setting->used && !setting->secret_in && !weir_url_holds_secret(setting->value);
}

static bool is_for(const weir_option *option, const char *name) {
    return strcmp(option->key, name) == 0 || (option->alias && strcmp(option->alias, name) == 0);
}

void weir_options_mark_secrets(weir_options *options, const char *prefix,
                               const weir_option *table) {
    for (size_t i = 0; i < options->given.count; i++) {
        weir_setting *setting = &options->given.items[i];
        /* Weir's own options have no prefix. */
        const char *own = weir_starts_with(setting->key, "weir.") ? "" : prefix;
        if (!weir_starts_with(setting->key, own)) continue;
        for (const weir_option *option = table; option->key; option++) {
            if (!is_for(option, setting->key + strlen(own)) ||
                !(option->secret || weir_url_holds_secret(setting->value)))
                continue;
            setting->secret_in = table;
            setting->prefix = weir_arena_string(options->arena, weir_text_of(own));
        }
    }
}

weir_status weir_options_read(weir_options *options, const char *prefix, const weir_option *table,
                              void *into, weir_error *err) {
    weir_options_mark_secrets(options, prefix, table);
    for (const weir_option *option = table; option->key; option++) {
        /* Weir's own options start with that, whatever they belong to. */
        const char *key = weir_starts_with(option->key, "weir.")
                              ? option->key
                              : weir_arena_format(options->arena, "%s%s", prefix, option->key);
        const char *value = weir_options_take(options, key);
        if (option->alias) {
            const char *alias = weir_arena_format(options->arena, "%s%s", prefix, option->alias);
            const char *older = weir_options_take(options, alias);
            if (older && !value) key = alias, value = older;
        }
        options->culprit = key;
        if (!value && option->required) return refuse_missing(options, key, err);
        if (value && !option->takes_references && weir_find_reference(value))
            return refuse_reference(key, err);
        WEIR_TRY(store(option, key, value ? value : option->fallback, (char *)into + option->offset,
                       err));
    }
    options->culprit = NULL;
    return WEIR_OK;
}

weir_status weir_options_refuse_rest(weir_options *options, const char *owner, weir_error *err) {
    for (size_t i = 0; i < options->given.count; i++) {
        const weir_setting *setting = &options->given.items[i];
        if (setting->used) continue;
        options->culprit = setting->key;
        weir_suggestion suggestion = {.given = setting->key};
        for (size_t k = 0; k < options->known.count; k++)
            weir_suggestion_offer(&suggestion, options->known.items[k]);
        weir_error_set(err, WEIR_ERR_USAGE, "'%s' is not an option of %s", setting->key, owner);
        return weir_suggestion_hint(&suggestion, err);
    }
    return WEIR_OK;
}
