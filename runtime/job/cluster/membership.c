/* membership.c: links to other workers, and the callers that wait for a place.
 *   (1) Nothing that a caller sends reaches the job until its hello has matched this worker's
 *       program, script and job id.
 *   (2) Strangers are few and brief, and cannot push out a caller who has been accepted.
 *   (3) Links last for one run, so no frame of an old run can reach a new one. */
#include "runtime/job/cluster/membership.h"

enum { STRANGERS_MAX = 32, UNCLAIMED_MS = 10000 };

static bool is_wildcard(const char *address) {
    return weir_starts_with(address, "0.0.0.0:") || weir_starts_with(address, "[::]:");
}

weir_status weir_membership_listen(weir_membership *membership, const weir_settings *settings,
                                   weir_arena *arena, weir_error *err) {
    weir_network *network = membership->host->network;
    if (is_wildcard(settings->advertised ? settings->advertised : settings->address)) {
        weir_error_set(err, WEIR_ERR_USAGE,
                       "other workers cannot call an address of all interfaces");
        return weir_error_hint(err,
                               "Give this machine's own address, or add --advertise HOST:PORT.");
    }
    WEIR_TRY(network->listen(network, settings->address, arena, &membership->listener,
                             &membership->address, err));
    network->watch(membership->listener, membership->supervisor);
    weir_log(membership->host->monitor, WEIR_LOG_INFO, "listening for other workers on %s",
             membership->address);
    if (settings->advertised) membership->address = settings->advertised;
    return WEIR_OK;
}

void weir_membership_set_job_id(weir_membership *membership, const char *job_id) {
    free(membership->job_id);
    membership->job_id = weir_strdup(job_id);
}

static weir_peer *peer_new(const weir_membership *membership, weir_socket *socket) {
    weir_peer *peer = weir_calloc(1, sizeof *peer);
    peer->link = weir_link_new(membership->host->scheduler, socket, membership->supervisor);
    peer->since_ns = weir_monotonic_ns(membership->host->scheduler);
    return peer;
}

void weir_peer_free(weir_peer *peer) {
    if (!peer) return;
    weir_link_free(peer->link);
    weir_snapshot_free(&peer->parts);
    free(peer->address);
    free(peer->owner);
    free(peer);
}

void weir_peer_say(weir_peer *peer, const weir_note *note) {
    weir_bytes bytes = {0};
    weir_note_encode(note, &bytes);
    weir_link_say(peer->link, &bytes);
}

weir_status weir_peer_hear(const weir_membership *membership, weir_peer *peer, weir_note *note,
                           weir_error *err) {
    weir_bytes bytes = {0};
    WEIR_TRY(weir_link_hear(peer->link, &bytes, err));
    bool sound = weir_note_decode(weir_bytes_text(&bytes), membership->store, note);
    weir_bytes_free(&bytes);
    if (sound) return WEIR_OK;
    weir_note_free(note);
    return weir_error_set(err, WEIR_ERR_IO, "it sent a malformed note");
}

weir_status weir_membership_call(weir_membership *membership, const char *address, uint64_t run,
                                 weir_peer **peer, weir_error *err) {
    weir_socket *socket = NULL;
    WEIR_TRY(membership->host->network->connect(membership->host->network, address, &socket, err));
    *peer = peer_new(membership, socket);
    (*peer)->address = weir_strdup(address);
    weir_link_trust((*peer)->link);
    weir_peer_say(*peer, &(weir_note){.kind = WEIR_NOTE_HELLO,
                                      .run = run,
                                      .worker = membership->worker,
                                      .identity = membership->host->identity,
                                      .job_id = membership->job_id,
                                      .owner = membership->owner,
                                      .address = membership->address});
    return WEIR_OK;
}

static weir_status admit(const weir_membership *membership, weir_peer *peer, const weir_note *hello,
                         weir_error *err) {
    if (hello->kind != WEIR_NOTE_HELLO || peer->owner)
        return weir_error_set(err, WEIR_ERR_IO, "it spoke out of turn");
    if (!membership->job_id || strcmp(hello->job_id, membership->job_id) != 0)
        return weir_error_set(err, WEIR_ERR_IO, "it belongs to another job");
    if (strcmp(hello->identity, membership->host->identity) != 0) {
        weir_error_set(err, WEIR_ERR_REFUSED,
                       "the worker at %s has another script, other options or another version of "
                       "Weir than the running job",
                       hello->address);
        weir_error_hint(err, "Run the same command on every worker. To change the job, stop all "
                             "of them first.");
        weir_peer_say(peer,
                      &(weir_note){.kind = WEIR_NOTE_END, .ending = WEIR_JOB_ENDS, .error = *err});
        return err->status;
    }
    peer->address = weir_strdup(hello->address);
    peer->owner = weir_strdup(hello->owner);
    peer->run = hello->run;
    peer->worker = hello->worker;
    weir_link_trust(peer->link);
    return WEIR_OK;
}

static bool may_stay(const weir_membership *membership, weir_peer *peer) {
    weir_note note;
    weir_error err;
    bool was_stranger = !peer->owner;
    weir_status status = weir_peer_hear(membership, peer, &note, &err);
    if (status == WEIR_OK) {
        status = admit(membership, peer, &note, &err);
        weir_note_free(&note);
    }
    if (status > WEIR_AGAIN && was_stranger)
        weir_log_rarely(membership->host->monitor,
                        status == WEIR_ERR_REFUSED ? "refused" : "stranger", WEIR_LOG_WARN,
                        "turned a caller away: %s", err.message);
    if (status > WEIR_AGAIN) return false;
    if (peer->owner && peer->run == 0) return membership->leading;
    return weir_monotonic_ns(membership->host->scheduler) - peer->since_ns <
           UNCLAIMED_MS * WEIR_NS_PER_MS;
}

weir_peer *weir_membership_take_caller(weir_membership *membership, size_t index) {
    weir_peer *peer = membership->callers.items[index];
    WEIR_VEC_REMOVE(membership->callers, index, 1);
    return peer;
}

void weir_membership_accept_callers(weir_membership *membership) {
    if (!membership->listener) return;
    size_t strangers = 0;
    for (size_t i = membership->callers.count; i-- > 0;) {
        weir_peer *peer = membership->callers.items[i];
        if (!may_stay(membership, peer) || (!peer->owner && ++strangers > STRANGERS_MAX))
            weir_peer_free(weir_membership_take_caller(membership, i));
    }
    for (int accepted = 0; accepted < STRANGERS_MAX; accepted++) {
        weir_socket *socket = membership->host->network->accept(membership->listener);
        if (!socket) return;
        WEIR_VEC_PUSH(membership->callers, peer_new(membership, socket));
    }
    weir_actor_wake(membership->supervisor);
}

void weir_membership_tell_all(weir_membership *membership, const weir_note *note) {
    for (size_t i = 0; i < membership->peers.count; i++)
        if (membership->peers.items[i]) weir_peer_say(membership->peers.items[i], note);
}

void weir_membership_close_links(weir_membership *membership) {
    while (membership->peers.count > 0)
        weir_peer_free(membership->peers.items[--membership->peers.count]);
    membership->worker = 0;
}

void weir_membership_destroy(weir_membership *membership) {
    weir_membership_close_links(membership);
    while (membership->callers.count > 0)
        weir_peer_free(membership->callers.items[--membership->callers.count]);
    if (membership->listener) membership->listener->network->close(membership->listener);
    free(membership->callers.items);
    free(membership->peers.items);
    free(membership->job_id);
    *membership = (weir_membership){0};
}
