/* link.c: an actor that moves frames between a socket and the mailboxes on this side of it.
 *   (1) Frames are made only when the socket has taken the last ones. So a channel's credit keeps
 *       adding up while the socket is full, and then goes out whole in one frame.
 *   (2) Notes go first, then credit, then buffers.
 *   (3) It has a thread of its own, so that busy tasks never make a worker look dead. */
#include "runtime/job/cluster/link.h"

#include "runtime/job/cluster/wire.h"

enum { PING_EVERY_MS = 400, BURST_BYTES = 256 << 10, UNREAD_BYTES_MAX = 4 << 20 };

typedef WEIR_VEC(weir_bytes) note_list;

struct weir_link {
    weir_scheduler *scheduler;
    weir_socket *socket;
    weir_actor *actor, *supervisor;
    weir_mailbox mailbox;
    weir_wire wire;
    atomic_bool trusted, carrying;

    weir_queue credits, messages;
    weir_bytes in, out;
    size_t sent_bytes;
    bool preamble_seen, stranger_spoke, stalled;
    int64_t began_ns, sent_ns;

    pthread_mutex_t lock; /* For the rest. */
    note_list to_say, heard;
    int64_t heard_ns;
    weir_error fault;
};

static void frame_notes(weir_link *link) {
    pthread_mutex_lock(&link->lock);
    for (size_t i = 0; i < link->to_say.count; i++) {
        weir_wire_put_frame(&link->out, WEIR_FRAME_NOTE, weir_bytes_text(&link->to_say.items[i]));
        weir_bytes_free(&link->to_say.items[i]);
    }
    link->to_say.count = 0;
    pthread_mutex_unlock(&link->lock);
}

static void frame_messages(weir_link *link) {
    weir_queue mail = weir_mailbox_collect(&link->mailbox);
    for (weir_message *message = NULL; (message = weir_queue_pop(&mail));)
        weir_queue_push(message->kind == WEIR_CREDIT ? &link->credits : &link->messages, message);
    while (link->out.size < BURST_BYTES && (link->credits.first || link->messages.first)) {
        weir_queue *queue = link->credits.first ? &link->credits : &link->messages;
        weir_wire_put_message(&link->wire, weir_queue_pop(queue), &link->out);
    }
}

static weir_status send_frames(weir_link *link, weir_error *err) {
    while (link->sent_bytes < link->out.size) {
        size_t size = 0;
        weir_text rest = {link->out.data + link->sent_bytes, link->out.size - link->sent_bytes};
        WEIR_TRY(link->socket->network->send(link->socket, rest, &size, err));
        link->sent_bytes += size;
    }
    link->sent_bytes = link->out.size = 0;
    return WEIR_OK;
}

/* This and `receive` return WEIR_OK if there may be more to do at once. */
static weir_status transmit(weir_link *link, int64_t now_ns, weir_error *err) {
    if (link->out.size == 0) {
        frame_notes(link);
        if (atomic_load(&link->carrying)) frame_messages(link);
        if (link->out.size == 0 && now_ns - link->sent_ns >= PING_EVERY_MS * WEIR_NS_PER_MS)
            weir_wire_put_frame(&link->out, WEIR_FRAME_PING, (weir_text){0});
        if (link->out.size == 0) return WEIR_AGAIN;
    }
    link->sent_ns = now_ns;
    return send_frames(link, err);
}

static void keep_note(weir_link *link, weir_text fields) {
    weir_bytes note = {0};
    weir_bytes_append(&note, fields.data, fields.size);
    pthread_mutex_lock(&link->lock);
    WEIR_VEC_PUSH(link->heard, note);
    pthread_mutex_unlock(&link->lock);
    weir_actor_wake(link->supervisor);
}

/* Frames that come too early wait where they are: a peer may be quicker to deploy. */
static weir_status take_frames(weir_link *link, weir_text *in, weir_error *err) {
    if (!link->preamble_seen) WEIR_TRY(weir_wire_take_preamble(in, err));
    link->preamble_seen = true;
    for (;;) {
        bool trusted = atomic_load(&link->trusted);
        link->stalled = !trusted && link->stranger_spoke;
        if (link->stalled) return WEIR_AGAIN;
        weir_text rest = *in;
        weir_frame frame;
        WEIR_TRY(weir_wire_take_frame(
            &rest, trusted ? WEIR_FRAME_BYTES_MAX : WEIR_STRANGER_BYTES_MAX, &frame, err));
        link->stalled = frame.type > WEIR_FRAME_NOTE && !atomic_load(&link->carrying);
        if (link->stalled) return WEIR_AGAIN;
        *in = rest;
        if (frame.type > WEIR_FRAME_NOTE) WEIR_TRY(weir_wire_deliver(&link->wire, frame, err));
        if (frame.type != WEIR_FRAME_NOTE) continue;
        link->stranger_spoke = true;
        keep_note(link, frame.fields);
    }
}

static weir_status receive(weir_link *link, int64_t now_ns, weir_error *err) {
    weir_bytes *in = &link->in;
    size_t size = 0;
    weir_status received = link->socket->network->receive(
        link->socket, weir_bytes_reserve(in, BURST_BYTES), BURST_BYTES, &size, err);
    in->size += size;
    weir_text unread = weir_bytes_text(in);
    weir_status status = take_frames(link, &unread, err);
    if (unread.size < in->size) memmove(in->data, unread.data, unread.size);
    in->size = unread.size;
    if (status != WEIR_AGAIN) return status;
    if (link->stalled && in->size > UNREAD_BYTES_MAX)
        return weir_error_set(err, WEIR_ERR_IO, "it sent too much, too early");

    pthread_mutex_lock(&link->lock);
    if (size > 0 && link->preamble_seen) link->heard_ns = now_ns;
    int64_t silence_ns = now_ns - WEIR_MAX(link->heard_ns, link->began_ns);
    pthread_mutex_unlock(&link->lock);
    if (received != WEIR_AGAIN || silence_ns < WEIR_LINK_SILENCE_MS * WEIR_NS_PER_MS)
        return received;
    return weir_error_set(err, WEIR_ERR_IO, "it has been silent for %d ms", WEIR_LINK_SILENCE_MS);
}

static int64_t step(void *self) {
    weir_link *link = self;
    if (link->fault.status != WEIR_OK) return WEIR_DUE_NEVER;
    int64_t now_ns = weir_monotonic_ns(link->scheduler);
    weir_error err, send_err;
    /* A failure to send counts only once all that the peer said before it has been read. */
    weir_status sent = transmit(link, now_ns, &send_err), received = receive(link, now_ns, &err);
    if (received == WEIR_OK || (received == WEIR_AGAIN && sent == WEIR_OK)) return WEIR_DUE_NOW;
    if (received == WEIR_AGAIN && sent == WEIR_AGAIN)
        return link->sent_ns + PING_EVERY_MS * WEIR_NS_PER_MS;
    pthread_mutex_lock(&link->lock);
    link->fault = received == WEIR_AGAIN || sent == WEIR_ERR_REFUSED ? send_err : err;
    pthread_mutex_unlock(&link->lock);
    weir_actor_wake(link->supervisor);
    return WEIR_DUE_NEVER;
}

weir_link *weir_link_new(weir_scheduler *scheduler, weir_socket *socket, weir_actor *supervisor) {
    weir_link *link = weir_calloc(1, sizeof *link);
    link->scheduler = scheduler;
    link->socket = socket;
    link->supervisor = supervisor;
    link->began_ns = weir_monotonic_ns(scheduler);
    link->actor = scheduler->create(scheduler, "weir-link", WEIR_BLOCKING, step, link);
    pthread_mutex_init(&link->lock, NULL);
    weir_mailbox_init(&link->mailbox, link->actor);
    weir_wire_put_preamble(&link->out);
    socket->network->watch(socket, link->actor);
    weir_actor_wake(link->actor);
    return link;
}

void weir_link_free(weir_link *link) {
    if (!link) return;
    weir_actor_halt(link->actor);
    weir_error ignored;
    frame_notes(link);
    if (link->fault.status == WEIR_OK) send_frames(link, &ignored);
    link->socket->network->close(link->socket);
    weir_actor_free(link->actor);
    weir_mailbox_destroy(link->wire.pool, &link->mailbox);
    weir_queue_free(link->wire.pool, &link->messages);
    for (size_t i = 0; i < link->heard.count; i++) weir_bytes_free(&link->heard.items[i]);
    free(link->heard.items);
    free(link->to_say.items);
    free(link->wire.crossings);
    weir_bytes_free(&link->in);
    weir_bytes_free(&link->out);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

void weir_link_say(weir_link *link, weir_bytes *note) {
    pthread_mutex_lock(&link->lock);
    WEIR_VEC_PUSH(link->to_say, *note);
    pthread_mutex_unlock(&link->lock);
    *note = (weir_bytes){0};
    weir_actor_wake(link->actor);
}

weir_status weir_link_hear(weir_link *link, weir_bytes *note, weir_error *err) {
    weir_status status = WEIR_AGAIN;
    pthread_mutex_lock(&link->lock);
    if (link->heard.count > 0) {
        *note = link->heard.items[0];
        WEIR_VEC_REMOVE(link->heard, 0, 1);
        status = WEIR_OK;
    } else if (link->fault.status != WEIR_OK) {
        *err = link->fault;
        status = err->status;
    }
    pthread_mutex_unlock(&link->lock);
    return status;
}

int64_t weir_link_silence_ms(weir_link *link) {
    pthread_mutex_lock(&link->lock);
    int64_t heard_ns = link->fault.status == WEIR_OK ? link->heard_ns : 0;
    pthread_mutex_unlock(&link->lock);
    return heard_ns == 0 ? INT64_MAX
                         : (weir_monotonic_ns(link->scheduler) - heard_ns) / WEIR_NS_PER_MS;
}

void weir_link_trust(weir_link *link) {
    atomic_store(&link->trusted, true);
    weir_actor_wake(link->actor);
}

weir_mailbox *weir_link_mailbox(weir_link *link) { return &link->mailbox; }

void weir_link_carry(weir_link *link, weir_pool *pool, weir_channel *channels,
                     uint32_t channel_count) {
    link->wire = (weir_wire){pool, channels, channel_count, &link->mailbox,
                             weir_calloc(channel_count, sizeof *link->wire.crossings)};
    atomic_store(&link->carrying, true);
    weir_actor_wake(link->actor);
}
