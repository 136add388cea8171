/* natural.h: whole numbers of up to 4,608 bits, in which the results of exact sums are worked out.
 * That holds a count times a sum of squares of doubles, in units of the least such square. */
#ifndef WEIR_AGGREGATE_NATURAL_H
#define WEIR_AGGREGATE_NATURAL_H

#include "runtime/types/batch.h"

#define WEIR_NATURAL_WORDS 72

/* Set `count` to 0 for zero. */
typedef struct {
    uint32_t count;
    uint64_t words[WEIR_NATURAL_WORDS]; /* Lowest first. The last is not 0. */
} weir_natural;

static inline __uint128_t weir_magnitude(weir_i128 value) {
    return value < 0 ? -(__uint128_t)value : (__uint128_t)value;
}

void weir_natural_set(weir_natural *n, __uint128_t value);
/* Adds value * 2^shift. */
void weir_natural_add(weir_natural *n, __uint128_t value, uint32_t shift);
/* Leaves the distance between the two in `n`. True if `other` was the greater. */
bool weir_natural_subtract(weir_natural *n, const weir_natural *other);
/* `product` is neither of the others. */
void weir_natural_multiply(weir_natural *product, const weir_natural *a, const weir_natural *b);
/* Multiplies by `factor`. */
void weir_natural_scale(weir_natural *n, __uint128_t factor);
/* These three round down. A negative power divides. */
void weir_natural_scale_by_ten(weir_natural *n, int32_t power);
void weir_natural_divide(weir_natural *n, uint64_t divisor);
void weir_natural_root(weir_natural *n);

/* False if it is 2^127 or more. */
bool weir_natural_to_integer(const weir_natural *n, weir_i128 *value);
/* Rounds it to the nearest 53 bits. It is then the result times 2^*exponent, which is even. */
double weir_natural_to_double(const weir_natural *n, int *exponent);

#endif
