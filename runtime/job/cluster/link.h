/* link.h: the one connection between two workers. It carries every channel between them, and their
 * supervisors' notes. Only the supervisor calls these. */
#ifndef WEIR_LINK_H
#define WEIR_LINK_H

#include "runtime/dataflow/channel/channel.h"
#include "runtime/io/network.h"

/* A peer that sends nothing for this long, not even a ping, is lost. */
#define WEIR_LINK_SILENCE_MS 2500

typedef struct weir_link weir_link;

/* Takes the socket over. It wakes `supervisor` for each note, and when the link is lost. */
weir_link *weir_link_new(weir_scheduler *scheduler, weir_socket *socket, weir_actor *supervisor);
/* Sends what notes it can without waiting, and closes. The tasks that post to it must be halted,
 * and their pool still there. Accepts NULL. */
void weir_link_free(weir_link *link);

/* Takes the note's bytes over. */
void weir_link_say(weir_link *link, weir_bytes *note);
/* Gives the next note, which the caller frees; else WEIR_AGAIN, or why no more will come. */
weir_status weir_link_hear(weir_link *link, weir_bytes *note, weir_error *err);
/* How long since the peer was last heard, or INT64_MAX if it never was. */
int64_t weir_link_silence_ms(weir_link *link);

/* Until this, the peer may send one small note and nothing else. */
void weir_link_trust(weir_link *link);
/* Where tasks post what is for the peer. Nothing of theirs moves until weir_link_carry(). */
weir_mailbox *weir_link_mailbox(weir_link *link);
void weir_link_carry(weir_link *link, weir_pool *pool, weir_channel *channels,
                     uint32_t channel_count);

#endif
