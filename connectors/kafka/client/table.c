/* table.c: reads a Kafka table's topics and formats, and divides its columns into key and value. */
#include "connectors/kafka/client/table.h"

#include "connectors/kit/outbox/broker.h"
#include "operators/expr/regex.h"

typedef enum { INCLUDE_ALL, INCLUDE_EXCEPT_KEY } value_fields;

typedef struct {
    const char *topic, *topic_pattern;
    const char *format, *value_format, *key_format;
    const char *key_fields, *key_prefix;
    value_fields value_fields;
} given_options;

#define FIELD(name) offsetof(given_options, name)

const weir_option weir_kafka_table_options[] = {
    {"topic", WEIR_OPTION_STRING, FIELD(topic), .help = "The topic, or several with `;` between."},
    {"topic-pattern", WEIR_OPTION_STRING, FIELD(topic_pattern),
     .help = "Instead of `topic`: a regular expression that whole topic names must match. "
             "It never matches Kafka's own topics, a commit topic, or the job's dead letters."},
    {"format", WEIR_OPTION_STRING, FIELD(format), .help = "The format of message values."},
    {"value.format", WEIR_OPTION_STRING, FIELD(value_format),
     .help = "The same as `format`, with the format's options under `value.`."},
    {"key.format", WEIR_OPTION_STRING, FIELD(key_format), .help = "The format of message keys."},
    {"key.fields", WEIR_OPTION_STRING, FIELD(key_fields),
     .help = "The columns that make up the key, with `;` between."},
    {"key.fields-prefix", WEIR_OPTION_STRING, FIELD(key_prefix),
     .help = "A prefix that key columns have in the table, but not in the message."},
    {"value.fields-include", WEIR_OPTION_CHOICE, FIELD(value_fields), .fallback = "ALL",
     .choices = "ALL|EXCEPT_KEY", .help = "Whether the value holds the key's columns too."},
    {0},
};

typedef WEIR_VEC(uint32_t) column_list;

static weir_status blame(const weir_table *table, const char *key, const weir_error *err) {
    table->options->culprit = key;
    return err->status;
}

static weir_status refuse(const weir_table *table, const char *key, const char *message,
                          weir_error *err) {
    weir_error_set(err, WEIR_ERR_USAGE, "%s", message);
    return blame(table, key, err);
}

weir_names weir_kafka_split_list(weir_arena *arena, const char *list) {
    weir_names names = {0};
    while (list && *list) {
        list += strspn(list, " \t\n;");
        weir_text name = {list, strcspn(list, ";")};
        list += name.size;
        while (name.size && strchr(" \t\n", name.data[name.size - 1])) name.size--;
        if (name.size) WEIR_ARENA_PUSH(arena, names, weir_arena_string(arena, name));
    }
    return names;
}

bool weir_kafka_list_has(const weir_names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) return true;
    return false;
}

static bool is_internal(const char *topic) {
    static const char *const kafkas[] = {"__consumer_offsets", "__transaction_state",
                                         "__share_group_state", "__remote_log_metadata",
                                         "__cluster_metadata"};
    for (size_t i = 0; i < WEIR_COUNT(kafkas); i++)
        if (strcmp(topic, kafkas[i]) == 0) return true;
    return weir_is_commit_topic(topic);
}

bool weir_kafka_table_has_topic(const weir_kafka_table *table, const char *topic) {
    if (!table->topic_pattern) return weir_kafka_list_has(&table->topics, topic);
    if (is_internal(topic)) return false;
    if (table->dead_letter_topic && strcmp(topic, table->dead_letter_topic) == 0) return false;
    return weir_regex_matches_whole(weir_text_of(table->topic_pattern), weir_text_of(topic));
}

static bool is_topic_name(const char *name) {
    static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t size = strspn(name, legal);
    return !name[size] && size <= 249 && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static weir_status read_topics(weir_arena *arena, const weir_table *table,
                               const given_options *given, weir_kafka_table *result,
                               weir_error *err) {
    if (given->topic && given->topic_pattern)
        return refuse(table, "topic-pattern", "a table has 'topic' or 'topic-pattern', not both",
                      err);
    if (given->topic_pattern) {
        if (weir_regex_check(weir_text_of(given->topic_pattern), err) != WEIR_OK)
            return blame(table, "topic-pattern", err);
        result->topic_pattern = weir_arena_format(arena, "%s", given->topic_pattern);
        return WEIR_OK;
    }
    weir_names names = weir_kafka_split_list(arena, given->topic);
    if (names.count == 0)
        return refuse(table, "topic", "a Kafka table needs 'topic' or 'topic-pattern'", err);
    for (size_t i = 0; i < names.count; i++) {
        if (!is_topic_name(names.items[i])) {
            weir_error_set(err, WEIR_ERR_USAGE, "\"%s\" cannot be a topic's name", names.items[i]);
            weir_error_hint(err, "A name has up to 249 letters, digits, dots, dashes and "
                                 "underscores. Put ';' between several.");
            return blame(table, "topic", err);
        }
        if (!weir_kafka_list_has(&result->topics, names.items[i]))
            WEIR_ARENA_PUSH(arena, result->topics, names.items[i]);
    }
    return WEIR_OK;
}

static weir_status check_formats(const weir_table *table, const given_options *given, bool upsert,
                                 weir_error *err) {
    if (upsert && (given->format || given->key_fields))
        return refuse(table, given->format ? "format" : "key.fields",
                      "upsert-kafka takes 'key.format' and 'value.format', and its key is the "
                      "PRIMARY KEY: it has no 'format' or 'key.fields'",
                      err);
    if (upsert && (!given->key_format || !given->value_format))
        return refuse(table, NULL, "upsert-kafka needs 'key.format' and 'value.format'", err);
    if (upsert && table->primary_key_count == 0)
        return refuse(table, NULL, "an upsert-kafka table needs a PRIMARY KEY", err);
    if (given->format && given->value_format)
        return refuse(table, "format", "a table has 'format' or 'value.format', not both", err);
    if (!given->format && !given->value_format)
        return refuse(table, NULL, "a Kafka table needs 'format' or 'value.format'", err);
    if (given->key_fields && !given->key_format)
        return refuse(table, "key.fields", "'key.fields' needs 'key.format'", err);
    if (given->key_prefix && given->key_prefix[0] && given->value_fields == INCLUDE_ALL)
        return refuse(table, "key.fields-prefix",
                      "'key.fields-prefix' needs 'value.fields-include' = 'EXCEPT_KEY'", err);
    return WEIR_OK;
}

static weir_status find_key_columns(weir_arena *arena, const weir_table *table, const char *fields,
                                    column_list *key, weir_error *err) {
    weir_names names = weir_kafka_split_list(arena, fields);
    if (names.count == 0)
        return refuse(table, "key.format", "'key.format' needs 'key.fields'", err);
    for (size_t i = 0; i < names.count; i++) {
        int32_t column = weir_type_find_field(table->row_type, names.items[i]);
        if (column < 0) {
            weir_suggestion suggestion = {.given = names.items[i]};
            for (uint32_t f = 0; f < table->row_type->field_count; f++)
                weir_suggestion_offer(&suggestion, table->row_type->fields[f].name);
            weir_error_set(err, WEIR_ERR_USAGE, "\"%s\" in 'key.fields' is not a physical column",
                           names.items[i]);
            weir_suggestion_hint(&suggestion, err);
            return blame(table, "key.fields", err);
        }
        WEIR_ARENA_PUSH(arena, *key, (uint32_t)column);
    }
    return WEIR_OK;
}

static column_list value_columns(weir_arena *arena, const weir_table *table, value_fields include,
                                 const column_list *key) {
    column_list value = {0};
    for (uint32_t column = 0; column < table->row_type->field_count; column++) {
        bool in_key = false;
        for (size_t k = 0; k < key->count; k++) in_key |= key->items[k] == column;
        if (include == INCLUDE_ALL || !in_key) WEIR_ARENA_PUSH(arena, value, column);
    }
    return value;
}

typedef struct {
    const char *format, *option_prefix, *field_prefix;
    column_list columns;
} half_spec;

static weir_status plan_half(weir_arena *arena, const weir_table *table, const half_spec *spec,
                             weir_kafka_half *half, weir_error *err) {
    weir_field *fields = WEIR_NEW(arena, weir_field, spec->columns.count);
    for (size_t i = 0; i < spec->columns.count; i++) {
        fields[i] = table->row_type->fields[spec->columns.items[i]];
        if (!spec->field_prefix) continue;
        if (!weir_starts_with(fields[i].name, spec->field_prefix)) {
            weir_error_set(err, WEIR_ERR_USAGE, "key column \"%s\" does not start with \"%s\"",
                           fields[i].name, spec->field_prefix);
            return blame(table, "key.fields-prefix", err);
        }
        fields[i].name += strlen(spec->field_prefix);
    }
    half->columns = spec->columns.items;
    return weir_format_plan_read(arena, table->options, spec->option_prefix, spec->format,
                                 weir_type_row(arena, fields, (uint32_t)spec->columns.count),
                                 &half->plan, err);
}

static weir_status check_changelogs(const weir_table *table, const weir_kafka_table *result,
                                    weir_error *err) {
    bool value_appends = result->value.plan.changelog == WEIR_APPENDS;
    if (result->key.plan.changelog != WEIR_APPENDS)
        return refuse(table, "key.format", "a key's format cannot be a changelog format", err);
    if (result->upsert && !value_appends)
        return refuse(table, "value.format", "upsert-kafka cannot take a changelog format", err);
    if (!result->upsert && value_appends && table->primary_key_count > 0) {
        refuse(table, NULL, "a Kafka table whose format has only inserts cannot have a PRIMARY KEY",
               err);
        return weir_error_hint(err, "Remove the key, or use 'connector' = 'upsert-kafka'.");
    }
    return WEIR_OK;
}

weir_status weir_kafka_table_read(weir_graph *graph, const weir_table *table, bool upsert,
                                  const weir_kafka_table **read, weir_error *err) {
    weir_arena *arena = &graph->arena;
    weir_kafka_table *result = WEIR_NEW(arena, weir_kafka_table, 1);
    result->name = weir_arena_format(arena, "%s", table->name);
    result->upsert = upsert;
    result->dead_letter_topic = graph->settings.dead_letter_topic;
    given_options given = {0};
    WEIR_TRY(weir_options_read(table->options, "", weir_kafka_table_options, &given, err));
    WEIR_TRY(read_topics(arena, table, &given, result, err));
    WEIR_TRY(weir_kafka_properties_read(table->options, arena, &graph->notices, &result->properties,
                                        err));
    WEIR_TRY(check_formats(table, &given, upsert, err));

    half_spec key = {given.key_format, "key.", given.key_prefix, {0}};
    for (uint32_t i = 0; upsert && i < table->primary_key_count; i++)
        WEIR_ARENA_PUSH(arena, key.columns, table->primary_key[i]);
    if (key.format && !upsert)
        WEIR_TRY(find_key_columns(arena, table, given.key_fields, &key.columns, err));
    if (key.format) WEIR_TRY(plan_half(arena, table, &key, &result->key, err));

    half_spec value = {given.format ? given.format : given.value_format,
                       given.format ? "" : "value.", NULL,
                       value_columns(arena, table, given.value_fields, &key.columns)};
    WEIR_TRY(plan_half(arena, table, &value, &result->value, err));
    WEIR_TRY(check_changelogs(table, result, err));
    weir_format_plan_key(arena, table, &result->value.plan);
    *read = result;
    return WEIR_OK;
}

const char *weir_kafka_subject(weir_arena *arena, const weir_kafka_table *table, const char *half) {
    if (table->topics.count != 1) return NULL;
    return weir_arena_format(arena, "%s-%s", table->topics.items[0], half);
}

weir_digests weir_kafka_table_places(weir_arena *arena, const weir_kafka_table *table) {
    weir_digests places = {0};
    if (table->topic_pattern)
        WEIR_ARENA_PUSH(arena, places, weir_digest_string(1, table->topic_pattern));
    for (size_t i = 0; i < table->topics.count; i++)
        WEIR_ARENA_PUSH(arena, places, weir_digest_string(0, table->topics.items[i]));
    return places;
}
