/* crew.c: links to other workers, and the lobby in which callers wait.
 *   (1) Nothing that a caller sends reaches the job until its hello has matched this worker's
 *       program, script and job id.
 *   (2) Strangers are few and brief, and cannot push out a caller who has been accepted.
 *   (3) Links last for one run, so no frame of an old run can reach a new one. */
#include "runtime/cluster/crew.h"

enum { STRANGERS_MAX = 32, UNCLAIMED_MS = 10000 };

static bool is_wildcard(const char *address) {
    return weir_starts_with(address, "0.0.0.0:") || weir_starts_with(address, "[::]:");
}

weir_status weir_crew_listen(weir_crew *crew, const weir_settings *settings, weir_arena *arena,
                             weir_error *err) {
    weir_network *network = crew->host->network;
    if (is_wildcard(settings->advertised ? settings->advertised : settings->address)) {
        weir_error_set(err, WEIR_ERR_USAGE,
                       "other workers cannot call an address of all interfaces");
        return weir_error_hint(err,
                               "Give this machine's own address, or add --advertise HOST:PORT.");
    }
    WEIR_TRY(
        network->listen(network, settings->address, arena, &crew->listener, &crew->address, err));
    network->watch(crew->listener, crew->supervisor);
    weir_log(crew->host->monitor, WEIR_LOG_INFO, "listening for other workers on %s",
             crew->address);
    if (settings->advertised) crew->address = settings->advertised;
    return WEIR_OK;
}

void weir_crew_set_job_id(weir_crew *crew, const char *job_id) {
    free(crew->job_id);
    crew->job_id = weir_strdup(job_id);
}

static weir_peer *peer_new(const weir_crew *crew, weir_socket *socket) {
    weir_peer *peer = weir_calloc(1, sizeof *peer);
    peer->link = weir_link_new(crew->host->scheduler, socket, crew->supervisor);
    peer->since_ns = weir_monotonic_ns(crew->host->scheduler);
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

weir_status weir_peer_hear(const weir_crew *crew, weir_peer *peer, weir_note *note,
                           weir_error *err) {
    weir_bytes bytes = {0};
    WEIR_TRY(weir_link_hear(peer->link, &bytes, err));
    bool sound = weir_note_decode(weir_bytes_text(&bytes), crew->store, note);
    weir_bytes_free(&bytes);
    if (sound) return WEIR_OK;
    weir_note_free(note);
    return weir_error_set(err, WEIR_ERR_IO, "it sent a malformed note");
}

weir_status weir_crew_call(weir_crew *crew, const char *address, uint64_t run, weir_peer **peer,
                           weir_error *err) {
    weir_socket *socket = NULL;
    WEIR_TRY(crew->host->network->connect(crew->host->network, address, &socket, err));
    *peer = peer_new(crew, socket);
    (*peer)->address = weir_strdup(address);
    weir_link_trust((*peer)->link);
    weir_peer_say(*peer, &(weir_note){.kind = WEIR_NOTE_HELLO,
                                      .run = run,
                                      .worker = crew->worker,
                                      .identity = crew->host->identity,
                                      .job_id = crew->job_id,
                                      .owner = crew->owner,
                                      .address = crew->address});
    return WEIR_OK;
}

static weir_status admit(const weir_crew *crew, weir_peer *peer, const weir_note *hello,
                         weir_error *err) {
    if (hello->kind != WEIR_NOTE_HELLO || peer->owner)
        return weir_error_set(err, WEIR_ERR_IO, "it spoke out of turn");
    if (!crew->job_id || strcmp(hello->job_id, crew->job_id) != 0)
        return weir_error_set(err, WEIR_ERR_IO, "it belongs to another job");
    if (strcmp(hello->identity, crew->host->identity) != 0) {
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

static bool may_stay(const weir_crew *crew, weir_peer *peer) {
    weir_note note;
    weir_error err;
    bool was_stranger = !peer->owner;
    weir_status status = weir_peer_hear(crew, peer, &note, &err);
    if (status == WEIR_OK) {
        status = admit(crew, peer, &note, &err);
        weir_note_free(&note);
    }
    if (status > WEIR_AGAIN && was_stranger)
        weir_log_rarely(crew->host->monitor, status == WEIR_ERR_REFUSED ? "refused" : "stranger",
                        WEIR_LOG_WARN, "turned a caller away: %s", err.message);
    if (status > WEIR_AGAIN) return false;
    if (peer->owner && peer->run == 0) return crew->leading;
    return weir_monotonic_ns(crew->host->scheduler) - peer->since_ns <
           UNCLAIMED_MS * WEIR_NS_PER_MS;
}

weir_peer *weir_crew_take_from_lobby(weir_crew *crew, size_t index) {
    weir_peer *peer = crew->lobby.items[index];
    WEIR_VEC_REMOVE(crew->lobby, index, 1);
    return peer;
}

void weir_crew_tend_lobby(weir_crew *crew) {
    if (!crew->listener) return;
    size_t strangers = 0;
    for (size_t i = crew->lobby.count; i-- > 0;) {
        weir_peer *peer = crew->lobby.items[i];
        if (!may_stay(crew, peer) || (!peer->owner && ++strangers > STRANGERS_MAX))
            weir_peer_free(weir_crew_take_from_lobby(crew, i));
    }
    for (int accepted = 0; accepted < STRANGERS_MAX; accepted++) {
        weir_socket *socket = crew->host->network->accept(crew->listener);
        if (!socket) return;
        WEIR_VEC_PUSH(crew->lobby, peer_new(crew, socket));
    }
    weir_actor_wake(crew->supervisor);
}

void weir_crew_tell_all(weir_crew *crew, const weir_note *note) {
    for (size_t i = 0; i < crew->peers.count; i++)
        if (crew->peers.items[i]) weir_peer_say(crew->peers.items[i], note);
}

void weir_crew_disband(weir_crew *crew) {
    while (crew->peers.count > 0) weir_peer_free(crew->peers.items[--crew->peers.count]);
    crew->worker = 0;
}

void weir_crew_destroy(weir_crew *crew) {
    weir_crew_disband(crew);
    while (crew->lobby.count > 0) weir_peer_free(crew->lobby.items[--crew->lobby.count]);
    if (crew->listener) crew->listener->network->close(crew->listener);
    free(crew->lobby.items);
    free(crew->peers.items);
    free(crew->job_id);
    *crew = (weir_crew){0};
}
