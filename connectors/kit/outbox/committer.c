/* committer.c: carries out the steps of the commit protocol. It decides nothing. */
#include "connectors/kit/outbox/committer.h"

#include <inttypes.h>

#include "connectors/kit/driver.h"
#include "connectors/kit/outbox/sender.h"

/* Between two tries of a call that is under way, in case it returns at once. */
#define RETRY_NS WEIR_NS_PER_MS

struct weir_outbox_committer {
    weir_run *run;
    const weir_outbox_sink *sink;
    weir_identity identity;
    weir_outbox *outbox;
    weir_driver driver;
    atomic_bool writing;
    pthread_mutex_t limits_lock;
    weir_record_limits limits;

    /* The rest is the driver's. */
    weir_protocol state;
    void *session;
    weir_sender sender;
};

static int64_t clock_ms(const weir_outbox_committer *committer) {
    return weir_monotonic_ns(committer->run->scheduler) / WEIR_NS_PER_MS;
}

static void disconnect(weir_outbox_committer *committer) {
    if (committer->session) committer->sink->broker->close(committer->session);
    committer->session = NULL;
}

static weir_status send_chunk(weir_outbox_committer *committer, weir_protocol_event *event,
                              weir_error *err) {
    WEIR_TRY(weir_sender_send(&committer->sender, committer->session, err));
    event->record_count = committer->sender.chunk.record_count;
    event->size_bytes = committer->sender.chunk.size_bytes;
    return WEIR_OK;
}

static weir_status note_probe(weir_outbox_committer *committer, weir_error *err) {
    char *key = weir_format("%s probe", committer->identity.id);
    weir_status status =
        committer->sink->broker->note(committer->session, key, weir_text_of(""), err);
    free(key);
    return status;
}

static weir_status note_marker(weir_outbox_committer *committer, weir_error *err) {
    weir_bytes text = {0};
    weir_marker_write(&committer->state.marker, &text);
    weir_status status = committer->sink->broker->note(committer->session, committer->identity.id,
                                                       weir_bytes_text(&text), err);
    weir_bytes_free(&text);
    return status;
}

static weir_status read_marker(weir_outbox_committer *committer, weir_protocol_event *event,
                               weir_error *err) {
    weir_bytes text = {0};
    weir_status status =
        committer->sink->broker->read(committer->session, committer->identity.id, &text, err);
    event->has_marker = status == WEIR_OK && text.size > 0;
    if (event->has_marker) status = weir_marker_parse(weir_bytes_text(&text), &event->marker, err);
    weir_bytes_free(&text);
    return status;
}

static weir_status init(weir_outbox_committer *committer, weir_error *err) {
    weir_record_limits limits = WEIR_NO_RECORD_LIMITS;
    WEIR_TRY(committer->sink->broker->init(committer->session, &limits, err));
    committer->sender.doubtful_bytes = limits.doubtful_bytes;
    pthread_mutex_lock(&committer->limits_lock);
    committer->limits = limits;
    pthread_mutex_unlock(&committer->limits_lock);
    return WEIR_OK;
}

static weir_status refuse(weir_outbox_committer *committer, weir_marker_fault fault,
                          weir_error *err) {
    const weir_protocol *s = &committer->state;
    const char *topic = committer->identity.commit_topic, *id = committer->identity.id;
    const char *cause = NULL;
    if (fault == WEIR_MARKER_ABSENT) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "topic \"%s\" has no marker for \"%s\", so what was committed is unknown",
                       topic, id);
        cause = "The topic was deleted or is not compacted, or this is another cluster.";
    } else if (fault == WEIR_MARKER_FOREIGN) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "the marker for \"%s\" in topic \"%s\" comes from another job, or from "
                       "another history of this one",
                       id, topic);
        cause = "Each job needs its own 'sink.transactional-id-prefix', and the checkpoints that "
                "it last ran with.";
    } else {
        bool ahead = fault == WEIR_MARKER_AHEAD;
        weir_cut durable = weir_outbox_look(committer->outbox, false).durable;
        weir_error_set(
            err, WEIR_ERR_REFUSED,
            "the committed output is %s the job's state: \"%s\" has committed %" PRIu64
            " records, up to checkpoint %" PRIu64 ", but checkpoint %" PRIu64 " has it at %" PRIu64,
            ahead ? "ahead of" : "behind", id, s->marker.record_count, s->marker.checkpoint_id,
            durable.checkpoint_id, ahead ? durable.record_count : s->known.record_count);
        cause = ahead ? "The checkpoints are an old copy; restore the newest if you have them."
                      : "The cluster has lost committed records, which will stay lost.";
    }
    return weir_error_hint(err,
                           "%s To go on from this checkpoint, run once with --accept-duplicates: "
                           "rows that readers have seen may then be written again.",
                           cause);
}

static weir_status perform(weir_outbox_committer *committer, weir_protocol_event *event,
                           weir_error *err) {
    const weir_broker_class *broker = committer->sink->broker;
    weir_run *run = committer->run;
    switch (committer->state.step) {
    case WEIR_STEP_ASK_FIRST:
    case WEIR_STEP_CONFIRM: return run->check_owner(run->owner, err);
    case WEIR_STEP_CONNECT:
        disconnect(committer);
        return broker->connect(committer->sink->config, run, &committer->identity,
                               &committer->session, err);
    case WEIR_STEP_INIT: return init(committer, err);
    case WEIR_STEP_PROBE: return note_probe(committer, err);
    case WEIR_STEP_READ: return read_marker(committer, event, err);
    case WEIR_STEP_SEED:
    case WEIR_STEP_MARK: return note_marker(committer, err);
    case WEIR_STEP_SEND: return send_chunk(committer, event, err);
    case WEIR_STEP_FLUSH: return broker->flush(committer->session, err);
    case WEIR_STEP_COMMIT_PROBE:
    case WEIR_STEP_COMMIT_SEED:
    case WEIR_STEP_COMMIT: return broker->commit(committer->session, &event->request_count, err);
    case WEIR_STEP_REFUSE: return refuse(committer, committer->state.fault, err);
    case WEIR_STEP_WAIT: break;
    }
    return WEIR_OK;
}

static const char *outage_reason(const weir_protocol *before, const weir_protocol_event *event,
                                 const weir_error *err) {
    if (event->outcome == WEIR_FAILED) return err->message;
    if (event->request_count > 1) return "a commit had to be requested more than once";
    if (event->outcome == WEIR_UNFINISHED && before->step != WEIR_STEP_WAIT)
        return "the broker has not answered in time";
    return "a checkpoint is taking too long to keep a transaction open for it";
}

/* Lets everybody else know of the new state. */
static weir_status publish(weir_outbox_committer *committer, const weir_protocol *before,
                           weir_error *err) {
    const weir_protocol *s = &committer->state;
    weir_run *run = committer->run;
    bool writing = weir_protocol_is_writing(s), was_writing = weir_protocol_is_writing(before);
    uint64_t newly_committed = s->known.record_count - before->known.record_count;
    if (!writing) committer->writing = false;
    if (!weir_outbox_advance(committer->outbox, s->known, s->sent_count)) {
        committer->writing = false;
        return refuse(committer, WEIR_MARKER_FOREIGN, err);
    }
    if (!writing || !was_writing || newly_committed > 0)
        weir_sender_rewind(&committer->sender, s->known.record_count);
    committer->writing = writing;

    if (s->step == WEIR_STEP_SEED && before->step != s->step && s->fault != WEIR_MARKER_FITS)
        weir_log(run->monitor, WEIR_LOG_WARN,
                 "%s is not where the checkpoint says, and may write rows again",
                 committer->identity.who);
    if (before->started && newly_committed > 0)
        weir_monitor_committed(run->monitor, newly_committed);
    if (newly_committed > 0 || s->step == WEIR_STEP_WAIT)
        weir_driver_note_success(&committer->driver);
    if (writing && (!was_writing || newly_committed > 0)) weir_actor_wake(run->supervisor);
    return WEIR_OK;
}

/* A refusal is no outage, so the protocol need not back off. And its next transaction ends where
 * this one had come to, so that later refusals do not have all of that sent yet again. */
static weir_status take_refusal(weir_outbox_committer *committer, weir_protocol *state,
                                weir_error *err) {
    state->failure_count = 0;
    if (state->step == WEIR_STEP_SEND && state->sent_bytes > 0)
        state->bytes_max = state->sent_bytes;
    return weir_sender_refused(&committer->sender, err);
}

static int64_t next_step_ns(const weir_outbox_committer *committer, const weir_protocol *before,
                            const weir_protocol_event *event) {
    const weir_protocol *s = &committer->state;
    if (s->step_at_ms == WEIR_NEVER_MS) return WEIR_DUE_NEVER;
    if (s->step_at_ms > event->now_ms) return s->step_at_ms * WEIR_NS_PER_MS;
    if (event->outcome == WEIR_UNFINISHED && s->step == before->step)
        return weir_monotonic_ns(committer->run->scheduler) + RETRY_NS;
    return WEIR_DUE_NOW;
}

static weir_status step(void *self, int64_t *due_ns, weir_error *err) {
    weir_outbox_committer *committer = self;
    weir_protocol before = committer->state;
    weir_protocol_event event = {.outcome = WEIR_UNFINISHED};
    if (before.step != WEIR_STEP_WAIT && before.step_at_ms <= clock_ms(committer)) {
        weir_status status = perform(committer, &event, err);
        if (status == WEIR_ERR_DATA) status = take_refusal(committer, &before, err);
        if (status != WEIR_OK && status != WEIR_AGAIN && status != WEIR_ERR_IO) {
            committer->writing = false;
            return status;
        }
        if (status != WEIR_AGAIN) event.outcome = status == WEIR_OK ? WEIR_FINISHED : WEIR_FAILED;
    }
    event.now_ms = clock_ms(committer);
    event.outbox = weir_outbox_look(committer->outbox, !before.terms.transactional);
    committer->state = committer->sink->decide(before, event);

    const weir_protocol *s = &committer->state;
    WEIR_TRY(publish(committer, &before, err));
    /* The protocol has its own pauses between tries. */
    if (!weir_protocol_is_writing(s) &&
        (weir_protocol_is_writing(&before) || s->failure_count > before.failure_count))
        weir_driver_note_outage(&committer->driver, committer->sink->broker->outage,
                                outage_reason(&before, &event, err));
    *due_ns = next_step_ns(committer, &before, &event);
    return WEIR_OK;
}

weir_outbox_committer *weir_outbox_committer_new(weir_env *env, weir_identity identity,
                                                 weir_protocol start, weir_outbox *outbox) {
    weir_run *run = env->run;
    weir_outbox_committer *committer = weir_malloc(sizeof *committer);
    *committer = (weir_outbox_committer){.run = run,
                                         .sink = env->node->config,
                                         .identity = identity,
                                         .outbox = outbox,
                                         .limits = WEIR_NO_RECORD_LIMITS,
                                         .state = start,
                                         .sender = weir_sender_new(env, outbox)};
    pthread_mutex_init(&committer->limits_lock, NULL);
    weir_driver_start(&committer->driver, env, step, committer);
    return committer;
}

void weir_outbox_committer_free(weir_outbox_committer *committer) {
    if (!committer) return;
    weir_actor_free(committer->driver.actor);
    disconnect(committer);
    weir_sender_free(&committer->sender);
    pthread_mutex_destroy(&committer->limits_lock);
    free(committer);
}

void weir_outbox_committer_wake(weir_outbox_committer *committer) {
    weir_actor_wake(committer->driver.actor);
}

bool weir_outbox_committer_is_settled(weir_outbox_committer *committer) {
    /* In this order, since publish() clears `writing` before it drops what was committed. */
    return weir_outbox_is_settled(committer->outbox) && committer->writing;
}

weir_record_limits weir_outbox_committer_limits(weir_outbox_committer *committer) {
    pthread_mutex_lock(&committer->limits_lock);
    weir_record_limits limits = committer->limits;
    pthread_mutex_unlock(&committer->limits_lock);
    return limits;
}
