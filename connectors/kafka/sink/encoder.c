/* encoder.c: turns a Kafka sink's rows into records.
 *   (1) A record that the broker is known to refuse is a bad row. It is rejected here, while its
 *       origin is known, and before it can cost a transaction. */
#include <inttypes.h>

#include "connectors/kafka/sink/sink.h"

typedef struct {
    const weir_kafka_sink *sink;
    weir_env *env;
    weir_encoder *keys, *values;
    weir_bytes headers;      /* Of the row in hand. */
    WEIR_VEC(char *) topics; /* Those that rows have named, and may. */
} encoder;

static weir_status start_half(const encoder *self, weir_encoder *half, const char *name,
                              weir_error *err) {
    const char *subject = weir_kafka_subject(self->env->scratch, self->sink->table, name);
    return half ? weir_encoder_start(half, subject, err) : WEIR_OK;
}

static weir_status open_encoder(const void *config, weir_env *env, void **result, weir_error *err) {
    encoder *self = *result = weir_calloc(1, sizeof *self);
    self->sink = config;
    self->env = env;
    const weir_kafka_table *table = self->sink->table;
    const weir_kafka_half *key = self->sink->key;
    if (key->plan.format) self->keys = weir_encoder_new(&key->plan, key->columns, env);
    self->values = weir_encoder_new(&table->value.plan, table->value.columns, env);
    WEIR_TRY(start_half(self, self->keys, "key", err));
    return start_half(self, self->values, "value", err);
}

static void close_encoder(void *context) {
    encoder *self = context;
    weir_encoder_free(self->keys);
    weir_encoder_free(self->values);
    weir_bytes_free(&self->headers);
    for (size_t i = 0; i < self->topics.count; i++) free(self->topics.items[i]);
    free(self->topics.items);
    free(self);
}

static weir_status take_topic(encoder *self, const weir_column *column, uint32_t row,
                              weir_outgoing *record, weir_error *err) {
    if (weir_column_is_null(column, row))
        return weir_error_set(err, WEIR_ERR_DATA, "a row's topic is NULL");
    weir_text topic = record->topic = column->text[row];
    for (size_t i = 0; i < self->topics.count; i++)
        if (weir_text_equal(topic, weir_text_of(self->topics.items[i]))) return WEIR_OK;
    const char *name = weir_arena_string(self->env->scratch, topic);
    if (strlen(name) != topic.size || !weir_kafka_is_topic_name(name) ||
        !weir_kafka_table_has_topic(self->sink->table, name))
        return weir_error_set(err, WEIR_ERR_DATA, "\"%s\" is not a topic of table \"%s\"", name,
                              self->sink->table->name);
    WEIR_VEC_PUSH(self->topics, weir_strdup(name));
    return WEIR_OK;
}

static weir_status take_timestamp(const weir_column *column, uint32_t row, weir_outgoing *record,
                                  weir_error *err) {
    if (weir_column_is_null(column, row)) return WEIR_OK;
    if (column->i64[row] < 0)
        return weir_error_set(err, WEIR_ERR_DATA, "a Kafka timestamp cannot be before 1970");
    /* librdkafka takes 0 for the present, so the nearest that it can write is 1. */
    record->timestamp_ms = WEIR_MAX(column->i64[row], 1);
    return WEIR_OK;
}

static weir_status take_headers(encoder *self, const weir_column *column, uint32_t row,
                                weir_outgoing *record, weir_error *err) {
    weir_list map = column->list[row];
    if (weir_column_is_null(column, row) || map.length == 0) return WEIR_OK;
    const weir_column *keys = &map.items->fields[0], *values = &map.items->fields[1];
    self->headers.size = 0;
    for (uint32_t i = map.offset; i < map.offset + map.length; i++) {
        if (weir_column_is_null(keys, i))
            return weir_error_set(err, WEIR_ERR_DATA, "a header's key is NULL");
        weir_header header = {.key = keys->text[i]};
        if (!weir_column_is_null(values, i))
            header.value = values->text[i].size > 0 ? values->text[i] : weir_text_of("");
        weir_header_put(&self->headers, header);
    }
    record->headers = weir_bytes_text(&self->headers);
    return WEIR_OK;
}

static weir_status take_metadata(encoder *self, const weir_batch *batch, uint32_t row,
                                 weir_outgoing *record, weir_error *err) {
    const weir_kafka_sink *sink = self->sink;
    if (sink->topic_column >= 0)
        WEIR_TRY(take_topic(self, &batch->columns[sink->topic_column], row, record, err));
    if (sink->timestamp_column >= 0)
        WEIR_TRY(take_timestamp(&batch->columns[sink->timestamp_column], row, record, err));
    if (sink->headers_column >= 0)
        WEIR_TRY(take_headers(self, &batch->columns[sink->headers_column], row, record, err));
    return WEIR_OK;
}

/* (1) */
static weir_status check_limits(const encoder *self, const weir_record_limits *limits,
                                const weir_outgoing *record, weir_error *err) {
    uint64_t size_bytes = weir_kafka_record_bytes(record);
    if (size_bytes + WEIR_KAFKA_RECORD_OVERHEAD_BYTES > limits->record_bytes_max)
        return weir_kafka_too_large(err, size_bytes, limits->record_bytes_max);
    if (limits->needs_keys && !record->key.data) {
        /* With no key format, every row would be bad, and the fault is the table's. */
        weir_error_set(err, self->keys ? WEIR_ERR_DATA : WEIR_ERR_REFUSED,
                       "a compacted topic takes only records with keys");
        return self->keys ? err->status
                          : weir_error_hint(err, "Set the table's 'key.format' and 'key.fields'.");
    }
    if (record->timestamp_ms == 0) return WEIR_OK;
    int64_t ahead_ms = record->timestamp_ms - self->env->now_ms;
    if (ahead_ms <= limits->future_ms_max && -ahead_ms <= limits->past_ms_max) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_DATA,
                          "timestamp %" PRId64 " is beyond the topic's message.timestamp.%s.max.ms",
                          record->timestamp_ms, ahead_ms > 0 ? "after" : "before");
}

static weir_status encode(void *context, const weir_batch *batch, weir_record_buffer *buffer,
                          weir_error *err) {
    encoder *self = context;
    bool *rejected = WEIR_NEW(self->env->scratch, bool, batch->row_count);
    const weir_text *keys = NULL, *values = NULL;
    if (self->keys) WEIR_TRY(weir_encode(self->keys, batch, rejected, &keys, err));
    /* A tombstone's other columns may hold anything, so they are not encoded. */
    bool *valueless = weir_arena_copy(self->env->scratch, rejected, batch->row_count);
    bool deletes = self->sink->table->upsert && batch->kinds;
    for (uint32_t row = 0; deletes && row < batch->row_count; row++)
        valueless[row] |= weir_kind_retracts(batch->kinds[row]);
    WEIR_TRY(weir_encode(self->values, batch, valueless, &values, err));

    for (uint32_t row = 0; row < batch->row_count; row++) {
        bool is_tombstone = deletes && weir_kind_retracts(batch->kinds[row]);
        if (is_tombstone ? rejected[row] : valueless[row]) continue;
        weir_outgoing record = {.value = values[row]};
        if (keys) record.key = keys[row];
        if (take_metadata(self, batch, row, &record, err) == WEIR_OK &&
            check_limits(self, &buffer->limits, &record, err) == WEIR_OK)
            weir_record_buffer_put(buffer, &record, weir_batch_kind(batch, row));
        else
            WEIR_TRY(weir_env_reject_row(self->env, batch, row, err));
    }
    return WEIR_OK;
}

const weir_outbox_sink_encoder weir_kafka_encoder = {
    .open = open_encoder,
    .encode = encode,
    .close = close_encoder,
};
