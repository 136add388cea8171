/* traits.c: tells the runtime what it takes to rebuild each state, and where each statement writes.
 */
#include "operators/view.h"
#include "sql/lower/lowering.h"

/* The clocks may change by this much within a window that follows them. */
enum { CLOCK_CHANGE_MS = 3 * 60 * 60 * 1000 };

/* Steps */

static bool is_processing_time(const sql_input *input, const weir_expr *time) {
    return sql_column_read(input->rel, time).role == SQL_ROLE_PROCTIME;
}

static weir_traits act_on_time(bool by_clock, int64_t reach_ms, bool waits) {
    return (weir_traits){.reach_ms = {reach_ms, reach_ms},
                         .timed = !by_clock,
                         .follows_clock = by_clock,
                         .waits = waits};
}

static weir_traits traits_of_window(const sql_rel *rel) {
    const weir_window *window = rel->inputs.items[0].window;
    int64_t reach_ms = WEIR_REACH_ALL;
    if (window->kind != WEIR_WINDOW_SESSION)
        reach_ms = window->size_ms + rel->settings->emit.lateness_ms +
                   (window->local && window->zone ? CLOCK_CHANGE_MS : 0);
    weir_traits traits = act_on_time(window->processing_time, reach_ms, true);
    traits.groups = rel->kind != SQL_REL_WINDOW;
    return traits;
}

static weir_traits traits_of_join(const sql_rel *rel) {
    const sql_input *left = &rel->inputs.items[0];
    if (rel->method == SQL_BY_LOOKUP)
        return (weir_traits){.reach_ms = {WEIR_REACH_NONE, WEIR_REACH_ALL}, .unrepeatable = true};
    if (rel->method == SQL_BY_VERSION)
        return (weir_traits){.reach_ms = {0, WEIR_REACH_ALL}, .timed = true, .waits = true};
    return act_on_time(is_processing_time(left, left->time),
                       llabs(rel->lower_ms) + llabs(rel->upper_ms) + 1,
                       rel->join != SQL_JOIN_INNER);
}

weir_traits sql_traits_of_step(const sql_rel *rel) {
    const sql_input *input = &rel->inputs.items[0];
    const sql_sort_key *order = rel->frame.order.items;
    if (input->window &&
        (rel->kind != SQL_REL_WINDOW || input->window->kind == WEIR_WINDOW_SESSION))
        return traits_of_window(rel);
    if (rel->kind == SQL_REL_JOIN && rel->method != SQL_BY_KEY) return traits_of_join(rel);
    if (rel->in_time_order) {
        bool by_range = !rel->frame.by_rows && rel->frame.from != INT64_MIN;
        bool by_clock = is_processing_time(input, order->value);
        if (by_range || !by_clock)
            return act_on_time(by_clock, by_range ? 1 - rel->frame.from : WEIR_REACH_ALL,
                               !by_clock);
    }
    if (rel->deduplicates && !order->descending && !is_processing_time(input, order->value))
        return act_on_time(false, WEIR_REACH_ALL, true);
    bool at_the_end =
        sql_is_batch(rel) && rel->kind != SQL_REL_JOIN && rel->kind != SQL_REL_NORMALIZE;
    return (weir_traits){
        .reach_ms = {WEIR_REACH_ALL, WEIR_REACH_ALL}, .waits = at_the_end, .groups = at_the_end};
}

static void set_result(const sql_rel *rel, weir_node *node) {
    weir_traits *traits = &node->traits;
    bool keeps_first = rel->deduplicates && !rel->frame.order.items[0].descending;
    bool shows_result = rel->kind == SQL_REL_AGGREGATE || rel->kind == SQL_REL_NORMALIZE ||
                        rel->kind == SQL_REL_SINK || (rel->kind == SQL_REL_RANK && !keeps_first);
    if (!shows_result || traits->waits || traits->timed || node->views.count != 1) return;
    traits->result = node->views.items[0];
    bool ranks = rel->kind == SQL_REL_RANK;
    traits->first_place = ranks ? rel->first : WEIR_LAST_PLACE;
    traits->last_place = ranks ? rel->last : WEIR_LAST_PLACE;
}

/* `is_own` unless it is a step that only remembers values for the relation's. */
static void describe_state(sql_lowering *l, weir_node *node, bool is_own) {
    const sql_rel *rel = l->step;
    weir_traits *traits = &node->traits;
    if (is_own && rel->kind == SQL_REL_SINK)
        *traits = (weir_traits){.reach_ms = {WEIR_REACH_ALL, WEIR_REACH_NONE}};
    else if (is_own)
        *traits = sql_traits_of_step(rel);
    else
        traits->reach_ms[0] = WEIR_REACH_ALL;
    traits->retracts = !is_own || rel->changelog != WEIR_APPENDS;
    traits->takes_retractions = !is_own;
    for (size_t i = 0; i < rel->inputs.count; i++) {
        const sql_input *input = &rel->inputs.items[i];
        traits->takes_retractions |= input->rel->changelog != WEIR_APPENDS;
        if (!input->window && !node->keeps_keys && !sql_is_batch(rel))
            traits->ttl_ms = WEIR_MAX(traits->ttl_ms, input->ttl_ms);
    }
    traits->unrepeatable |= traits->ttl_ms > 0 || traits->follows_clock;
    if (is_own) set_result(rel, node);
    sql_mean_state(l, node, is_own);
}

void sql_describe_states(sql_lowering *l, size_t first_node) {
    for (size_t id = first_node; id < l->graph->nodes.count; id++) {
        weir_node *node = l->graph->nodes.items[id];
        if (node->state_name && node->row_type && node->inputs.count > 0)
            describe_state(l, node, !node->traits.unrepeatable);
    }
}

/* Tables */

static const char *option_value(const weir_options *options, const char *key) {
    for (size_t i = 0; options && i < options->given.count; i++)
        if (strcmp(options->given.items[i].key, key) == 0) return options->given.items[i].value;
    return NULL;
}

/* Whether a format's option only says how to reach a server, or which records to go without. */
static bool leaves_rows_alone(const char *name) {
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
        if (!weir_starts_with(option->key, own) || leaves_rows_alone(option->key + strlen(own)))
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

void sql_describe_source(const sql_rel *rel, weir_node *source) {
    weir_traits *traits = &source->traits;
    traits->source.kind = weir_digest_string(rel->looked_up, source->operator_class->name);
    traits->retracts = rel->changelog != WEIR_APPENDS;
    traits->keyed = traits->retracts && rel->keyed;
    if (traits->source.bound == 0) traits->source.bound = rel->bounded;
    if (!rel->table) return;
    const weir_table *table = &rel->table->table;
    formats digests = digest_formats(table);
    uint64_t digest = weir_digest(weir_digest(traits->source.decoding, digests.key), digests.value);
    digest = weir_digest(digest, rel->changelog);
    if (traits->retracts)
        digest =
            digest_columns(digest, table->row_type, table->primary_key, table->primary_key_count);
    if (digests.by_position)
        digest = digest_columns(digest, table->row_type, NULL, table->row_type->field_count);
    /* Without a place, nothing but its name tells one table from another. */
    traits->source.decoding =
        rel->table->stand_in.plan ? weir_digest_string(digest, table->name) : digest;
}

void sql_describe_outputs(sql_lowering *l, weir_node *sink, weir_node *const *rows) {
    const sql_rel *rel = l->step;
    const weir_table *table = &rel->table->table;
    const weir_type *raw = rel->table->raw_type;
    formats digests = digest_formats(table);
    weir_destination to = {.changelog = rel->table->traits.changelog, .place = sink->traits.place};
    if (to.place == 0 && sink->operator_class->process) {
        to.changelog = WEIR_APPENDS;
        to.place = weir_digest_string(0, sink->operator_class->name);
    }
    to.key_encoding = digest_columns(weir_digest(digests.key, to.changelog), raw,
                                     table->primary_key, table->primary_key_count);
    to.encoding =
        digest_columns(weir_digest(to.key_encoding, digests.value), raw, NULL, raw->field_count);
    to.encoding =
        digest_columns(to.encoding, raw, table->partition_keys, table->partition_key_count);
    for (size_t i = 0; i < rel->inputs.count; i++) {
        if (!rows[i]) continue;
        const sql_rel *input = rel->inputs.items[i].rel;
        while (input->kind == SQL_REL_PROJECT) input = input->inputs.items[0].rel;
        WEIR_ARENA_PUSH(l->arena, l->graph->outputs,
                        (weir_graph_output){rows[i], sink, sql_mean_node(l, rows[i]), to,
                                            table->primary_key, table->primary_key_count,
                                            .has_no_past = input->kind == SQL_REL_LATE});
    }
}
