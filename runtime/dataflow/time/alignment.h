/* alignment.h: where the source tasks of one worker see each other's watermarks, in named groups.
 */
#ifndef WEIR_ALIGNMENT_H
#define WEIR_ALIGNMENT_H

#include "runtime/dataflow/graph/operator.h"

typedef struct weir_alignment_member weir_alignment_member;

/* Only while the run's nodes are being opened. The member lasts as long as the run. */
weir_alignment_member *weir_alignment_join(weir_run *run, const char *group, int64_t watermark_ms);
void weir_alignment_post(weir_alignment_member *member, int64_t watermark_ms);
/* The lowest that the member's group has posted. */
int64_t weir_alignment_lowest_ms(const weir_alignment_member *member);

#endif
