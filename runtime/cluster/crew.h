/* crew.h: the other workers, as one worker knows them: those in its run, and those in its lobby who
 * have called. A job on one machine has a crew of one, and no lobby. */
#ifndef WEIR_CREW_H
#define WEIR_CREW_H

#include "runtime/cluster/notes.h"
#include "runtime/job/host.h"
#include "runtime/net/link.h"

typedef struct {
    weir_link *link;
    char *address, *owner; /* NULL until a caller has said hello. */
    uint64_t run;          /* These two are from its hello. */
    uint32_t worker;
    int64_t since_ns;
    weir_report report;
    bool leaving;
    weir_snapshot parts; /* Of the checkpoint that it has prepared. */
} weir_peer;

/* Zero it, and set the first four. */
typedef struct {
    const weir_host *host;
    weir_actor *supervisor;
    weir_fs *store;
    const char *owner;

    weir_socket *listener;
    const char *address; /* As others reach it. NULL on one machine. */
    char *job_id;
    bool leading; /* It coordinates, so those who ask for a place may wait in its lobby. */
    WEIR_VEC(weir_peer *) lobby;

    uint32_t worker;
    WEIR_VEC(weir_peer *) peers; /* By worker, with NULL for this one and any not yet linked. */
} weir_crew;

weir_status weir_crew_listen(weir_crew *crew, const weir_settings *settings, weir_arena *arena,
                             weir_error *err);
void weir_crew_set_job_id(weir_crew *crew, const char *job_id);
/* Accepts callers, checks their hellos, and drops those who have gone or do not belong. */
void weir_crew_tend_lobby(weir_crew *crew);
weir_peer *weir_crew_take_from_lobby(weir_crew *crew, size_t index);

/* Calls another worker and says hello. */
weir_status weir_crew_call(weir_crew *crew, const char *address, uint64_t run, weir_peer **peer,
                           weir_error *err);
void weir_peer_say(weir_peer *peer, const weir_note *note);
/* As weir_link_hear(). The caller frees a note that it is given. */
weir_status weir_peer_hear(const weir_crew *crew, weir_peer *peer, weir_note *note,
                           weir_error *err);
void weir_peer_free(weir_peer *peer); /* Accepts NULL. */

void weir_crew_tell_all(weir_crew *crew, const weir_note *note);
/* Closes the run's links. The lobby stays. */
void weir_crew_disband(weir_crew *crew);
void weir_crew_destroy(weir_crew *crew);

#endif
