/* spiller.h: moves an outbox's chunks to the local disk while it has too many in memory. It is an
 * actor of its own because the committer may be waiting for a broker, which is when it is needed.
 */
#ifndef WEIR_OUTBOX_SPILLER_H
#define WEIR_OUTBOX_SPILLER_H

#include "connectors/kit/outbox/outbox.h"

typedef struct {
    weir_run *run;
    weir_outbox *outbox;
    uint32_t node_id;
    uint64_t file_count;
    weir_actor *actor; /* Wake it when weir_outbox_needs_spill(), and free it. */
} weir_spiller;

void weir_spiller_start(weir_spiller *spiller, weir_run *run, weir_outbox *outbox,
                        uint32_t node_id);

#endif
