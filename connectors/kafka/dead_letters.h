/* dead_letters.h: the topic that takes a job's bad records, named by 'weir.dead-letter.topic'.
 *   (1) A dead letter is the record as it was read, with more headers. Where that record is no
 *       longer known, it is the row as JSON.
 *   (2) Writing one never fails: what does not fit is shortened, and marked so. */
#ifndef WEIR_KAFKA_DEAD_LETTERS_H
#define WEIR_KAFKA_DEAD_LETTERS_H

#include "runtime/dataflow/graph/graph.h"

/* The connector's `plan_dead_letter_topic`. */
weir_status weir_kafka_plan_dead_letters(weir_graph *graph, weir_error *err);

#endif
