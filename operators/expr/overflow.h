/* overflow.h: returns numbers from a function, and fails the rows of those that do not fit. */
#ifndef WEIR_EXPR_OVERFLOW_H
#define WEIR_EXPR_OVERFLOW_H

#include "operators/expr/function.h"

/* For any type whose cells are 64-bit integers. Days and months are stored in 32 bits. */
static inline int weir_integer_bits(weir_type_id id) {
    if (id == WEIR_TINYINT || id == WEIR_SMALLINT) return id == WEIR_TINYINT ? 8 : 16;
    return id == WEIR_INT || id == WEIR_DATE || id == WEIR_INTERVAL_MONTHS ? 32 : 64;
}

static inline bool weir_integer_fits(weir_i128 value, weir_type_id id) {
    int64_t greatest = INT64_MAX >> (64 - weir_integer_bits(id));
    return value <= greatest && value >= -greatest - 1;
}

bool weir_integers_fit(const int64_t *values, uint32_t count, weir_type_id id);

void weir_return_overflow(weir_call *call, uint32_t row);
void weir_return_integer(weir_call *call, uint32_t row, weir_i128 value);
/* Rounds it to the result's scale. */
void weir_return_decimal(weir_call *call, uint32_t row, weir_decimal value);

/* These are in functions/arithmetic.c. The first adds or subtracts two arguments' 64-bit cells. */
void weir_add_integers(weir_call *call, int sign);
bool weir_negates_safely(const weir_expr *call);
#define WEIR_NEGATES .is_safe = weir_negates_safely, .flags = WEIR_MAY_FAIL

#endif
