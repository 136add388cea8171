/* topics.c: gets a session's topics ready before it takes its epoch.
 *   (1) The commit topic is created before the producer first names it, or the broker might create
 *       it instead, without compaction.
 *   (2) Nothing here needs the right to describe a topic's settings, though it helps. */
#include "connectors/kafka/sink/session.h"

/* Long enough for a broker that creates topics on first use to have done so. */
#define MISSING_NS_MAX (5000 * WEIR_NS_PER_MS)
#define RETRY_MS 20
#define REQUEST_MS 2000
/* librdkafka's estimate of a batch can be this much short of what the broker counts. */
#define BATCH_MARGIN_BYTES 128

rd_kafka_resp_err_t weir_kafka_topic_find(weir_kafka_session *session, rd_kafka_t *handle,
                                          rd_kafka_topic_t *topic, bool led) {
    if (!topic) return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(handle, 0, topic, &metadata, session->metadata_ms);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) session->metadata_ms = WEIR_KAFKA_CALL_MS;
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        const rd_kafka_metadata_topic_t *found = metadata->topics;
        code = metadata->topic_cnt == 1 ? found->err : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (!code && led && (found->partition_cnt == 0 || found->partitions[0].leader < 0))
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        rd_kafka_metadata_destroy(metadata);
    }
    if (code) rd_kafka_poll(session->handle, RETRY_MS);
    return code;
}

static weir_status find(weir_kafka_session *session, const char *name, bool led, weir_error *err) {
    rd_kafka_resp_err_t code = weir_kafka_topic_find(
        session, session->handle, weir_kafka_session_topic(session, weir_text_of(name)), led);
    int64_t now_ns = weir_monotonic_ns(session->run->scheduler);
    if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        session->missing_since_ns = 0;
    else if (session->missing_since_ns == 0)
        session->missing_since_ns = now_ns;
    else if (now_ns - session->missing_since_ns >= MISSING_NS_MAX) {
        weir_error_set(err, WEIR_ERR_NOT_FOUND, "topic \"%s\" does not exist", name);
        return weir_error_hint(err, led ? "Let the job create it, or create it with one partition "
                                          "and cleanup.policy=compact."
                                        : "Create it, or check the table's 'topic'.");
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return WEIR_OK;
    char *what = weir_format("topic \"%s\"", name);
    weir_status status = weir_kafka_session_error(what, code, NULL, err);
    if (status == WEIR_ERR_IO)
        status = weir_kafka_session_wait(session, session->client, what, code, err);
    free(what);
    return status;
}

/* WEIR_OK once the request under way has its answer. One that has failed is ended, to be remade. */
static weir_status await(weir_kafka_session *session, const char *what, weir_error *err) {
    rd_kafka_resp_err_t code = weir_kafka_request_await(&session->request, WEIR_KAFKA_SLICE_MS);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return WEIR_OK;
    if (session->request.answer) {
        weir_kafka_request_end(&session->request);
        /* Fresh metadata may name a broker that is alive to ask. */
        session->stage = WEIR_KAFKA_FINDING_TOPICS;
        session->found_count = 0;
    }
    return weir_kafka_session_wait(session, session->client, what, code, err);
}

static void ask_for_settings(weir_kafka_session *session, size_t count) {
    const weir_names *topics = &session->sink->table->topics;
    rd_kafka_ConfigResource_t **resources = weir_calloc(count, sizeof(rd_kafka_ConfigResource_t *));
    for (size_t i = 0; i < count; i++)
        resources[i] = rd_kafka_ConfigResource_new(
            RD_KAFKA_RESOURCE_TOPIC,
            i < topics->count ? topics->items[i] : session->identity->commit_topic);
    session->request = weir_kafka_request_begin(session->handle, REQUEST_MS);
    rd_kafka_DescribeConfigs(session->handle, resources, count, session->request.options,
                             session->request.queue);
    rd_kafka_ConfigResource_destroy_array(resources, count);
    free(resources);
}

static const char *setting_of(const rd_kafka_ConfigResource_t *topic, const char *name) {
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topic, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0)
            return rd_kafka_ConfigEntry_value(entries[i]);
    return NULL;
}

static void lower_to(int64_t *least, const char *value) {
    int64_t number = value ? strtoll(value, NULL, 10) : 0;
    if (number > 0) *least = WEIR_MIN(*least, number);
}

/* What a sink's only topic will refuse, so that such a row can be turned away in time. */
static void take_limits(weir_kafka_session *session, const rd_kafka_ConfigResource_t *topic) {
    weir_record_limits *limits = &session->limits;
    const char *policy = setting_of(topic, "cleanup.policy");
    const char *clock = setting_of(topic, "message.timestamp.type");
    const char *codec =
        weir_kafka_property_find(&session->sink->table->properties.producer, "compression.type");
    if (!codec || strcmp(codec, "none") == 0) /* The limit is on compressed bytes. */
        limits->record_bytes_max = (uint64_t)session->topic_bytes_max;
    limits->needs_keys = policy && strstr(policy, "compact");
    if (!clock || strcmp(clock, "CreateTime") != 0) return;
    lower_to(&limits->past_ms_max, setting_of(topic, "message.timestamp.before.max.ms"));
    lower_to(&limits->future_ms_max, setting_of(topic, "message.timestamp.after.max.ms"));
}

/* Returns whether the commit topic is known to exist. */
static bool take_settings(weir_kafka_session *session) {
    size_t count = 0;
    const rd_kafka_ConfigResource_t **topics = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(session->request.answer), &count);
    const char *commit_topic = session->identity->commit_topic;
    bool exists = false;
    for (size_t i = 0; i < count; i++) {
        const char *policy = setting_of(topics[i], "cleanup.policy");
        if (!commit_topic || strcmp(rd_kafka_ConfigResource_name(topics[i]), commit_topic) != 0) {
            lower_to(&session->topic_bytes_max, setting_of(topics[i], "max.message.bytes"));
            if (policy && strstr(policy, "delete"))
                lower_to(&session->retention_ms, setting_of(topics[i], "retention.ms"));
            if (session->sink->table->topics.count == 1) take_limits(session, topics[i]);
            continue;
        }
        exists = rd_kafka_ConfigResource_error(topics[i]) == RD_KAFKA_RESP_ERR_NO_ERROR;
        if (policy && strcmp(policy, "compact") != 0)
            weir_log_rarely(session->run->monitor, commit_topic, WEIR_LOG_WARN,
                            "set cleanup.policy=compact on topic \"%s\": if Kafka deletes the last "
                            "commit's marker, the job will refuse to resume",
                            commit_topic);
    }
    return exists;
}

static weir_status describe(weir_kafka_session *session, weir_error *err) {
    bool transactional = session->identity->id != NULL, exists = false;
    size_t count = session->sink->table->topics.count + transactional;
    if (count > 0) {
        if (!session->request.queue) ask_for_settings(session, count);
        WEIR_TRY(await(session, "the topics' settings", err));
        exists = take_settings(session);
        weir_kafka_request_end(&session->request);
    }
    session->limits.doubtful_bytes = (uint64_t)session->topic_bytes_max;
    session->limits.record_bytes_max =
        WEIR_MIN(session->limits.record_bytes_max,
                 (uint64_t)weir_kafka_session_setting(session, "message.max.bytes"));

    int64_t batch_bytes = WEIR_MAX(session->topic_bytes_max - BATCH_MARGIN_BYTES, 1);
    if (weir_kafka_session_setting(session, "batch.size") > batch_bytes) {
        session->stage = WEIR_KAFKA_FINDING_TOPICS;
        session->found_count = 0;
        return weir_kafka_session_open(session, batch_bytes, err);
    }
    session->stage = !transactional ? WEIR_KAFKA_TOPICS_READY
                     : exists       ? WEIR_KAFKA_FINDING_COMMIT_TOPIC
                                    : WEIR_KAFKA_CREATING_COMMIT_TOPIC;
    return WEIR_OK;
}

static void ask_to_create(weir_kafka_session *session) {
    char why[128];
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(session->identity->commit_topic, 1, -1, why, sizeof why);
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "compact");
    /* The segment being written is never compacted. This is the least that hosted clusters take. */
    rd_kafka_NewTopic_set_config(topic, "segment.bytes", "52428800");
    session->request = weir_kafka_request_begin(session->handle, REQUEST_MS);
    rd_kafka_CreateTopics(session->handle, &topic, 1, session->request.options,
                          session->request.queue);
    rd_kafka_NewTopic_destroy(topic);
}

static weir_status create_commit_topic(weir_kafka_session *session, weir_error *err) {
    if (!session->request.queue) ask_to_create(session);
    WEIR_TRY(await(session, "the creation of its commit topic", err));
    size_t count = 0;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(session->request.answer), &count);
    rd_kafka_resp_err_t code =
        count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
    weir_status status = WEIR_OK;
    /* Without the right to create it, somebody else may have done so. */
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS &&
        code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        status = weir_kafka_session_error(
            "the creation of the commit topic", code,
            count == 1 ? rd_kafka_topic_result_error_string(results[0]) : NULL, err);
    weir_kafka_request_end(&session->request);
    if (status == WEIR_OK) session->stage = WEIR_KAFKA_FINDING_COMMIT_TOPIC;
    return status;
}

weir_status weir_kafka_topics_prepare(weir_kafka_session *session, weir_error *err) {
    const weir_names *topics = &session->sink->table->topics;
    switch (session->stage) {
    case WEIR_KAFKA_FINDING_TOPICS:
        if (session->found_count < topics->count)
            WEIR_TRY(find(session, topics->items[session->found_count], false, err));
        if (++session->found_count >= topics->count) session->stage = WEIR_KAFKA_DESCRIBING_TOPICS;
        break;
    case WEIR_KAFKA_DESCRIBING_TOPICS: WEIR_TRY(describe(session, err)); break;
    case WEIR_KAFKA_CREATING_COMMIT_TOPIC: WEIR_TRY(create_commit_topic(session, err)); break;
    case WEIR_KAFKA_FINDING_COMMIT_TOPIC:
        WEIR_TRY(find(session, session->identity->commit_topic, true, err));
        session->stage = WEIR_KAFKA_TOPICS_READY;
        break;
    case WEIR_KAFKA_TOPICS_READY: return WEIR_OK;
    }
    return WEIR_AGAIN;
}
