/* committer.h: commits one outbox's records to the broker under one transactional id. It runs on a
 * driver, and does what protocol.h decides. */
#ifndef WEIR_OUTBOX_COMMITTER_H
#define WEIR_OUTBOX_COMMITTER_H

#include "connectors/kit/outbox/outbox.h"
#include "connectors/kit/outbox/sink.h"

typedef struct weir_outbox_committer weir_outbox_committer;

/* Starts it. All that the arguments point to must outlive it. */
weir_outbox_committer *weir_outbox_committer_new(weir_env *env, weir_identity identity,
                                                 weir_protocol start, weir_outbox *outbox);
void weir_outbox_committer_free(weir_outbox_committer *committer); /* Accepts NULL. */

/* The rest may be called from any thread. */

/* The outbox has more for it. */
void weir_outbox_committer_wake(weir_outbox_committer *committer);
/* Whether it knows what the broker has committed, and all completed output is committed. */
bool weir_outbox_committer_is_settled(weir_outbox_committer *committer);
weir_record_limits weir_outbox_committer_limits(weir_outbox_committer *committer);

#endif
