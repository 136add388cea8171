/* group.c: commits offsets to a consumer group now and then, without joining it. */
#include "connectors/kafka/source/group.h"

#define COMMIT_INTERVAL_NS (1000 * WEIR_NS_PER_MS)
#define COMMIT_DEADLINE_MS 5000

static void on_answer(rd_kafka_t *handle, void *control) {
    (void)handle;
    weir_actor_wake(control);
}

static void send_commit(weir_kafka_group *group, weir_kafka_source *source,
                        weir_kafka_cluster *cluster) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < source->partitions.count; i++) {
        const weir_kafka_partition *p = source->partitions.items[i];
        if (p->durable_offset >= 0)
            rd_kafka_topic_partition_list_add(list, p->start.topic, p->start.partition)->offset =
                p->durable_offset;
    }
    pthread_mutex_unlock(&source->lock);

    rd_kafka_t *handle = weir_kafka_client_handle(cluster->client);
    group->request = weir_kafka_request_begin(handle, COMMIT_DEADLINE_MS);
    rd_kafka_queue_cb_event_enable(group->request.queue, on_answer, source->control);
    rd_kafka_AlterConsumerGroupOffsets_t *commit =
        rd_kafka_AlterConsumerGroupOffsets_new(cluster->table->properties.group_id, list);
    rd_kafka_AlterConsumerGroupOffsets(handle, &commit, 1, group->request.options,
                                       group->request.queue);
    rd_kafka_AlterConsumerGroupOffsets_destroy(commit);
    rd_kafka_topic_partition_list_destroy(list);
}

static rd_kafka_resp_err_t outcome(rd_kafka_event_t *answer) {
    size_t count;
    const rd_kafka_group_result_t **groups = rd_kafka_AlterConsumerGroupOffsets_result_groups(
        rd_kafka_event_AlterConsumerGroupOffsets_result(answer), &count);
    const rd_kafka_topic_partition_list_t *partitions;
    return weir_kafka_group_answers(groups, count, &partitions);
}

static void conclude(weir_kafka_group *group, weir_kafka_cluster *cluster,
                     rd_kafka_resp_err_t code) {
    weir_monitor *monitor = cluster->run->monitor;
    const char *name = cluster->table->properties.group_id;
    if (code)
        weir_log_rarely(monitor, name, WEIR_LOG_WARN,
                        "the offsets of group \"%s\" lag behind %s, which goes on without them: %s",
                        name, cluster->who,
                        code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ? "other consumers are in it"
                        : code == RD_KAFKA_RESP_ERR__TIMED_OUT ? "its coordinator does not answer"
                                                               : rd_kafka_err2str(code));
    else if (group->failing)
        weir_log(monitor, WEIR_LOG_INFO, "the offsets of group \"%s\" are up to date again", name);
    group->failing = code != RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!code) group->committed_version = group->sent_version;
    weir_kafka_group_abandon(group);
    /* The client may be stuck on a coordinator that is gone. A new one looks for it afresh. */
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) weir_kafka_cluster_disconnect(cluster);
}

int64_t weir_kafka_group_tend(weir_kafka_group *group, weir_kafka_source *source,
                              weir_kafka_cluster *cluster, uint64_t version, bool hurry) {
    int64_t now_ns = weir_monotonic_ns(cluster->run->scheduler);
    if (group->request.queue) {
        int64_t deadline_ns = group->sent_ns + COMMIT_DEADLINE_MS * WEIR_NS_PER_MS;
        rd_kafka_resp_err_t code = weir_kafka_request_await(&group->request, 0);
        if (!group->request.answer && now_ns < deadline_ns) return deadline_ns;
        conclude(group, cluster, code ? code : outcome(group->request.answer));
    }
    if (version == group->committed_version) return WEIR_DUE_NEVER;
    int64_t due_ns = group->sent_ns + COMMIT_INTERVAL_NS;
    if (now_ns < due_ns && (!hurry || group->failing)) return due_ns;
    if (!cluster->client) return WEIR_DUE_NOW;
    group->sent_ns = now_ns;
    group->sent_version = version;
    send_commit(group, source, cluster);
    return now_ns + COMMIT_DEADLINE_MS * WEIR_NS_PER_MS;
}

void weir_kafka_group_abandon(weir_kafka_group *group) {
    if (group->request.queue) rd_kafka_queue_cb_event_enable(group->request.queue, NULL, NULL);
    weir_kafka_request_end(&group->request);
}
