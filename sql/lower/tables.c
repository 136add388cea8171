/* tables.c: has a table's connector add its node, and digests how that reads or writes rows. */
#include "sql/lower/lowering.h"

/* They are stored, as part of digests. */
static const char *const changelog_words[] = {
    [WEIR_APPENDS] = "appends", [WEIR_UPSERTS] = "upserts", [WEIR_RETRACTS] = "retracts"};

weir_status sql_add_table_node(sql_lowering *l, const sql_table *table, const weir_table_use *use,
                               weir_node **node) {
    const weir_table_override *override = &table->override;
    if (override->plan) {
        weir_status status =
            override->plan(override->context, l->graph, &table->table, node, l->err);
        return status == WEIR_OK ? WEIR_OK : sql_locate(l->planner->script, table->at);
    }
    const char *connector = weir_options_take(table->table.options, "connector");
    const char *owner = weir_arena_format(l->arena, "this '%s' table", connector);
    if (table->side->plan(l->graph, use, node, l->err) == WEIR_OK &&
        weir_options_refuse_rest(table->table.options, owner, l->err) == WEIR_OK)
        return WEIR_OK;
    return sql_table_fault(l->planner, table);
}

static const char *option_value(const weir_options *options, const char *key) {
    for (size_t i = 0; options && i < options->given.count; i++)
        if (strcmp(options->given.items[i].key, key) == 0) return options->given.items[i].value;
    return NULL;
}

/* Whether a format's option only says how to reach a server, or which records to go without. */
static bool is_neutral_option(const char *name) {
    static const char *const starts[] = {"url",   "schema-registry.",    "properties.",
                                         "ssl.",  "basic-auth.",         "bearer-auth.",
                                         "weir.", "ignore-parse-errors", "fail-on-missing-field"};
    for (size_t i = 0; i < WEIR_COUNT(starts); i++)
        if (weir_starts_with(name, starts[i])) return true;
    return false;
}

/* Of the format that is named under `prefix`, and of its options. 0 if there is none. */
static uint64_t digest_format(const weir_options *options, const char *prefix,
                              const char **format) {
    *format = option_value(options, weir_arena_format(options->arena, "%sformat", prefix));
    if (!*format) return 0;
    const char *own = weir_arena_format(options->arena, "%s%s.", prefix, *format);
    uint64_t digest = weir_digest_string(0, *format);
    for (size_t i = 0; i < options->given.count; i++) {
        const weir_setting *option = &options->given.items[i];
        if (!weir_starts_with(option->key, own) || is_neutral_option(option->key + strlen(own)))
            continue;
        digest +=
            weir_digest_string(weir_digest_string(0, option->key + strlen(own)), option->value);
    }
    return digest;
}

static uint64_t digest_columns(uint64_t digest, const weir_type *row_type, const uint32_t *columns,
                               uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const weir_field *field = &row_type->fields[columns ? columns[i] : i];
        digest = sql_digest_type(weir_digest_string(digest, field->name), field->type, true);
    }
    return digest;
}

typedef struct {
    uint64_t key, value;
    bool by_position; /* Its records' fields have no names. */
} formats;

static formats digest_formats(const weir_table *table) {
    static const char *const key_options[] = {"key.fields", "key.fields-prefix"};
    const weir_options *options = table->options;
    if (!options) return (formats){0};
    const char *format = NULL, *include = option_value(options, "value.fields-include");
    formats digests = {.key = digest_format(options, "key.", &format)};
    for (size_t i = 0; i < WEIR_COUNT(key_options); i++) {
        const char *value = option_value(options, key_options[i]);
        digests.key = weir_digest_string(digests.key, value ? value : "");
    }
    digests.value = digest_format(options, "value.", &format);
    if (!format) digests.value = digest_format(options, "", &format);
    digests.value = weir_digest(digests.value, include && strcasecmp(include, "ALL") != 0);
    digests.by_position = format && (strcmp(format, "csv") == 0 || strcmp(format, "avro") == 0);
    return digests;
}

void sql_describe_source(const sql_rel *rel, const sql_table *read, weir_node *source) {
    weir_traits *traits = &source->traits;
    traits->source.kind = weir_digest_string(rel->looked_up, source->operator_class->name);
    traits->retracts = rel->changelog != WEIR_APPENDS;
    traits->keyed = traits->retracts && rel->keyed;
    if (traits->source.bound == 0) traits->source.bound = rel->bounded;
    if (!read) return;
    const weir_table *table = &read->table;
    formats digests = digest_formats(table);
    uint64_t digest = weir_digest(weir_digest(traits->source.decoding, digests.key), digests.value);
    digest = weir_digest_string(digest, changelog_words[rel->changelog]);
    if (traits->retracts)
        digest =
            digest_columns(digest, table->row_type, table->primary_key, table->primary_key_count);
    if (digests.by_position)
        digest = digest_columns(digest, table->row_type, NULL, table->row_type->field_count);
    /* Without a place, nothing but its name tells one table from another. */
    traits->source.decoding =
        read->override.plan ? weir_digest_string(digest, table->name) : digest;
}

weir_destination sql_destination_of(const sql_table *written, const weir_node *sink) {
    const weir_table *table = &written->table;
    const weir_type *raw = written->raw_type;
    formats digests = digest_formats(table);
    weir_destination to = {.changelog = written->traits.changelog, .place = sink->traits.place};
    if (to.place == 0 && sink->operator_class->process) {
        to.changelog = WEIR_APPENDS;
        to.place = weir_digest_string(0, sink->operator_class->name);
    }
    to.key_encoding = digest_columns(weir_digest_string(digests.key, changelog_words[to.changelog]),
                                     raw, table->primary_key, table->primary_key_count);
    to.encoding =
        digest_columns(weir_digest(to.key_encoding, digests.value), raw, NULL, raw->field_count);
    to.encoding =
        digest_columns(to.encoding, raw, table->partition_keys, table->partition_key_count);
    return to;
}
