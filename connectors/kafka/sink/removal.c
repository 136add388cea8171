/* removal.c: finds out who uses a commit topic, and deletes it.
 *   (1) Only the last committed marker of each transactional id counts.
 *   (2) Jobs with one 'sink.transactional-id-prefix' share a topic, and differ in their lineage. A
 *       copy of a checkpoint folder has the same lineage, and shows by its later checkpoints. */
#include "connectors/kafka/sink/removal.h"

#include "connectors/index.h"
#include "connectors/kafka/client/client.h"
#include "connectors/kafka/sink/sink.h"
#include "connectors/kit/outbox/marker.h"
#include "connectors/kit/outbox/service.h"
#include "runtime/base/hash.h"

enum { TIMEOUT_MS = 10000 };

static const weir_kafka_property fixed[] = {
    {"isolation.level", "read_committed"},
    {"auto.offset.reset", "earliest"},
    {"enable.auto.commit", "false"},
    {"enable.auto.offset.store", "false"},
    {"enable.partition.eof", "true"},
    {"fetch.wait.max.ms", "20"},
    {0},
};

static const weir_kafka_properties *properties_of(const weir_node *node) {
    const weir_outbox_sink *sink = node->config;
    return &((const weir_kafka_sink *)sink->config)->table->properties;
}

const char *weir_kafka_sink_brokers(const weir_node *node) {
    if (node->service_class != &weir_outbox_service_class ||
        ((const weir_outbox_sink *)node->config)->broker != &weir_kafka_broker)
        return NULL;
    const char *brokers =
        weir_kafka_property_find(&properties_of(node)->producer, "bootstrap.servers");
    return brokers ? brokers : "";
}

static weir_status open_client(weir_run *run, const weir_node *sink, weir_kafka_client **client,
                               weir_error *err) {
    weir_kafka_client_spec spec = {.type = RD_KAFKA_CONSUMER,
                                   .properties = properties_of(sink),
                                   .who = sink->label,
                                   .fixed = fixed};
    return weir_kafka_client_open(run, &spec, client, err);
}

static weir_status failure(const char *verb, const char *topic, rd_kafka_resp_err_t code,
                           weir_error *err) {
    return weir_error_set(err, WEIR_ERR_IO, "cannot %s topic \"%s\": %s", verb, topic,
                          rd_kafka_err2str(code));
}

static bool is_foreign(const weir_run *run, const char *topic, weir_text value) {
    weir_error ignored;
    weir_marker marker;
    if (value.size == 0) return false; /* A probe. */
    if (weir_marker_parse(value, &marker, &ignored) != WEIR_OK) return true;
    if (marker.checkpoint_id > run->checkpoint_id) return true;
    /* In a topic that is named after the job, another lineage is from before a rollback. */
    return !strstr(topic, run->job_id) && marker.lineage != weir_hash(weir_text_of(run->lineage));
}

static rd_kafka_resp_err_t scan(const weir_run *run, rd_kafka_topic_t *topic,
                                weir_commit_topic_use *use) {
    if (rd_kafka_consume_start(topic, 0, RD_KAFKA_OFFSET_BEGINNING) != 0)
        return rd_kafka_last_error();
    weir_arena arena = {0};
    weir_index ids = {0};
    WEIR_VEC(bool) foreign = {0}; /* For each id. */
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    while (!code) {
        rd_kafka_message_t *message = rd_kafka_consume(topic, 0, TIMEOUT_MS);
        code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
        if (!code) {
            weir_text id = {message->key ? message->key : "", message->key_len};
            uint32_t number = weir_index_find(&ids, id);
            if (number >= foreign.count) {
                id.data = weir_arena_string(&arena, id);
                number = weir_index_add(&ids, &arena, id);
                WEIR_ARENA_PUSH(&arena, foreign, false);
            }
            foreign.items[number] = is_foreign(run, rd_kafka_topic_name(topic),
                                               (weir_text){message->payload, message->len});
        }
        if (message) rd_kafka_message_destroy(message);
    }
    rd_kafka_consume_stop(topic, 0);
    *use = WEIR_COMMIT_TOPIC_OWN;
    for (size_t i = 0; i < foreign.count; i++)
        if (foreign.items[i]) *use = WEIR_COMMIT_TOPIC_SHARED;
    weir_arena_free(&arena);
    return code == RD_KAFKA_RESP_ERR__PARTITION_EOF ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

weir_status weir_kafka_commit_topic_examine(weir_run *run, const weir_node *sink, const char *topic,
                                            weir_commit_topic_use *use, weir_error *err) {
    weir_kafka_client *client = NULL;
    WEIR_TRY(open_client(run, sink, &client, err));
    rd_kafka_t *handle = weir_kafka_client_handle(client);
    rd_kafka_topic_t *opened = rd_kafka_topic_new(handle, topic, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = opened ? rd_kafka_metadata(handle, 0, opened, &metadata, TIMEOUT_MS)
                                      : RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    if (!code) {
        code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
        rd_kafka_metadata_destroy(metadata);
    }
    *use = WEIR_COMMIT_TOPIC_ABSENT;
    if (!code) code = scan(run, opened, use);
    if (opened) rd_kafka_topic_destroy(opened);
    weir_kafka_client_close(client);
    if (!code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return WEIR_OK;
    return failure("read", topic, code, err);
}

weir_status weir_kafka_commit_topic_delete(weir_run *run, const weir_node *sink, const char *topic,
                                           weir_error *err) {
    weir_kafka_client *client = NULL;
    WEIR_TRY(open_client(run, sink, &client, err));
    rd_kafka_t *handle = weir_kafka_client_handle(client);
    rd_kafka_DeleteTopic_t *deletion = rd_kafka_DeleteTopic_new(topic);
    weir_kafka_request request = weir_kafka_request_begin(handle, TIMEOUT_MS);
    rd_kafka_DeleteTopics(handle, &deletion, 1, request.options, request.queue);
    rd_kafka_DeleteTopic_destroy(deletion);
    rd_kafka_resp_err_t code = weir_kafka_request_await(&request, TIMEOUT_MS);
    if (!code) {
        size_t count = 0;
        const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(
            rd_kafka_event_DeleteTopics_result(request.answer), &count);
        code = count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    }
    weir_kafka_request_end(&request);
    weir_kafka_client_close(client);
    if (!code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return WEIR_OK;
    return failure("delete", topic, code, err);
}
