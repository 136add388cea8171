/* parked.h: the input that an operator has been given and has yet to take. A checkpoint that does
 * not wait for it saves it as rows in flight, for the same subtask of the same plan. */
#ifndef WEIR_PARKED_H
#define WEIR_PARKED_H

#include "runtime/dataflow/graph/operator.h"

/* Zeroed, it is empty. */
typedef struct {
    weir_kept_batch *first, *last;
    uint32_t done_rows; /* Of the first. */
    weir_bytes cursor;  /* As in weir_input. */
} weir_parked;

void weir_parked_add(weir_parked *parked, const weir_batch *batch, uint32_t input);
/* What is left of the first batch. */
weir_batch weir_parked_front(const weir_parked *parked, weir_arena *scratch);
void weir_parked_consume(weir_parked *parked, uint32_t row_count);
void weir_parked_free(weir_parked *parked);

/* `kept` lists the rows that the operator has taken and not finished, which go ahead of the rest.
 */
void weir_parked_save(const weir_parked *parked, const weir_kept_batch *kept, const weir_env *env,
                      weir_snapshot *into);
/* Whether the part holds parked rows. If so, they belong to that node's `part->subtask`. */
bool weir_parked_identify(const weir_part *part, uint32_t *node_id);
weir_status weir_parked_restore(weir_parked *parked, const weir_node *node, const weir_part *part,
                                weir_error *err);

#endif
