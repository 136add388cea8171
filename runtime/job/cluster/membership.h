/* membership.h: the other workers, as one worker knows them. Its peers are those in its run. Its
 * callers have connected, and are in no run with it yet. A job on one machine has neither. */
#ifndef WEIR_MEMBERSHIP_H
#define WEIR_MEMBERSHIP_H

#include "runtime/dataflow/context/host.h"
#include "runtime/job/cluster/link.h"
#include "runtime/job/cluster/notes.h"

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
    bool leading; /* It coordinates, so callers may wait for a place in its runs. */
    WEIR_VEC(weir_peer *) callers;

    uint32_t worker;
    WEIR_VEC(weir_peer *) peers; /* By worker, with NULL for this one and any not yet linked. */
} weir_membership;

weir_status weir_membership_listen(weir_membership *membership, const weir_settings *settings,
                                   weir_arena *arena, weir_error *err);
void weir_membership_set_job_id(weir_membership *membership, const char *job_id);
/* Accepts callers, checks their hellos, and drops those who have gone or do not belong. */
void weir_membership_accept_callers(weir_membership *membership);
weir_peer *weir_membership_take_caller(weir_membership *membership, size_t index);

/* Calls another worker and says hello. */
weir_status weir_membership_call(weir_membership *membership, const char *address, uint64_t run,
                                 weir_peer **peer, weir_error *err);
void weir_peer_say(weir_peer *peer, const weir_note *note);
/* As weir_link_hear(). The caller frees a note that it is given. */
weir_status weir_peer_hear(const weir_membership *membership, weir_peer *peer, weir_note *note,
                           weir_error *err);
void weir_peer_free(weir_peer *peer); /* Accepts NULL. */

void weir_membership_tell_all(weir_membership *membership, const weir_note *note);
/* Closes the run's links. The callers stay. */
void weir_membership_close_links(weir_membership *membership);
void weir_membership_destroy(weir_membership *membership);

#endif
