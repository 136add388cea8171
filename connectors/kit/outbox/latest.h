/* latest.h: keeps only the last record of each key, for a sink whose readers want no other.
 *   (1) A record with no value deletes its key.
 *   (2) A delete is kept even if its key came and went here: an earlier job may have written it. */
#ifndef WEIR_OUTBOX_LATEST_H
#define WEIR_OUTBOX_LATEST_H

#include "connectors/kit/outbox/records.h"

typedef struct weir_latest weir_latest;

weir_latest *weir_latest_new(void);
void weir_latest_free(weir_latest *latest); /* Accepts NULL. */

void weir_latest_put(weir_latest *latest, const weir_outgoing *record);
size_t weir_latest_key_count(const weir_latest *latest);
size_t weir_latest_size_bytes(const weir_latest *latest);

/* Gives each record, as weir_outgoing_put() writes it, and forgets them all. */
void weir_latest_drain(weir_latest *latest, void (*take)(void *context, weir_text record),
                       void *context);

#endif
