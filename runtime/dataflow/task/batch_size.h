/* batch_size.h: chooses how many rows a task gives its chain at a time. A barrier can overtake a
 * buffer but not a call, so a slow chain gets smaller batches, as far as that makes calls shorter.
 *   (1) A call that half the rows do not shorten has a cost for each batch. Calls may then take
 *       several times that cost, so that most of their time goes to rows.
 *   (2) That estimate fades, so a wrong one is tried again. */
#ifndef WEIR_BATCH_SIZE_H
#define WEIR_BATCH_SIZE_H

#include <stdint.h>

typedef struct {
    uint32_t rows;
    int64_t fixed_ns;    /* What a call is thought to take whatever its size. */
    int64_t unhalved_ns; /* The last call's time, if `rows` was halved after it; else 0. */
} weir_batch_size;

#define WEIR_FIRST_BATCH_SIZE ((weir_batch_size){.rows = 16})

/* A call with `row_count` rows has taken that long. */
void weir_batch_size_adapt(weir_batch_size *size, uint32_t row_count, int64_t took_ns);

#endif
