/* bins.h: the exact sum of some doubles, and of their squares, in an accumulator's blob.
 *
 * A double is an integer times a power of two. A bin adds up the integers of 16 neighbouring
 * powers, and has room for 2^58 rows, so nothing is ever rounded or carried.
 *   (1) The bins depend on which values there are, and not on how they came, left or were merged.
 *   (2) Bins are in the order of their powers, and none is 0. Values of one size need one or two.
 *   (3) Every value is finite. */
#ifndef WEIR_AGGREGATE_BINS_H
#define WEIR_AGGREGATE_BINS_H

#include "operators/aggregate/function.h"
#include "operators/aggregate/natural.h"

typedef enum { WEIR_BINS_OF_VALUES, WEIR_BINS_OF_SQUARES } weir_bins_total;

/* `sign` is 1 or -1. */
void weir_bins_add(const weir_fold *fold, char *accumulator, weir_bins_total total, double value,
                   int64_t sign);
void weir_bins_add_square(const weir_fold *fold, char *accumulator, double value, int64_t sign);
void weir_bins_merge(const weir_fold *fold, char *into, char *from);

/* A power of two in whose units the values' total is whole, as the squares' total is in
 * units of its square. */
int weir_bins_unit(const weir_fold *fold, char *accumulator);
/* A total's magnitude in those units. True if it is negative. */
bool weir_bins_read(const weir_fold *fold, char *accumulator, weir_bins_total total, int unit,
                    weir_natural *magnitude);

#endif
