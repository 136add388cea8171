/* decimal.h: exact DECIMAL arithmetic on unscaled 128-bit values.
 *   (1) A result is the exact one, rounded HALF_UP to the scale asked for. (A quotient is first
 *       rounded to 38 digits, as in Flink.)
 *   (2) A function that returns false has met a result with more digits than its precision. */
#ifndef WEIR_DECIMAL_H
#define WEIR_DECIMAL_H

#include "runtime/types/batch.h"

#define WEIR_DECIMAL_DIGITS 38
#define WEIR_DECIMAL_TEXT_SIZE 48

typedef struct {
    weir_i128 unscaled;
    int32_t scale; /* From 0 to 38. */
} weir_decimal;

extern const weir_i128 weir_powers_of_ten[WEIR_DECIMAL_DIGITS + 1];

static inline bool weir_decimal_fits(weir_i128 unscaled, int32_t precision) {
    return unscaled < weir_powers_of_ten[precision] && unscaled > -weir_powers_of_ten[precision];
}

/* At least 1. */
int32_t weir_decimal_digits(weir_i128 unscaled);
int weir_decimal_compare(weir_decimal a, weir_decimal b);

/* Each writes an unscaled value of DECIMAL(precision, scale). A divisor must not be zero. */
bool weir_decimal_rescale(weir_decimal a, int32_t precision, int32_t scale, weir_i128 *out);
bool weir_decimal_add(weir_decimal a, weir_decimal b, int32_t precision, int32_t scale,
                      weir_i128 *out);
bool weir_decimal_multiply(weir_decimal a, weir_decimal b, int32_t precision, int32_t scale,
                           weir_i128 *out);
bool weir_decimal_divide(weir_decimal a, weir_decimal b, int32_t precision, int32_t scale,
                         weir_i128 *out);
/* It has the sign of `a`. */
bool weir_decimal_remainder(weir_decimal a, weir_decimal b, int32_t precision, int32_t scale,
                            weir_i128 *out);
/* By way of the double's shortest text. Also false for NaN and the infinities. */
bool weir_decimal_from_double(double value, int32_t precision, int32_t scale, weir_i128 *out);
double weir_decimal_to_double(weir_decimal a);

typedef enum { WEIR_DECIMAL_OK, WEIR_DECIMAL_OVERFLOW, WEIR_DECIMAL_MALFORMED } weir_decimal_parsed;

/* Reads `[+-]digits[.digits][e[+-]digits]`, of any length, with nothing around it. */
weir_decimal_parsed weir_decimal_parse(weir_text text, int32_t precision, int32_t scale,
                                       weir_i128 *out);

/* Both return the end of what they wrote, which has no NUL. "100.00" */
char *weir_decimal_print(char out[WEIR_DECIMAL_TEXT_SIZE], weir_decimal a);
/* As BigDecimal.toString(), optionally after stripTrailingZeros(): "1E+2", "1.5E-7". */
char *weir_decimal_print_java(char out[WEIR_DECIMAL_TEXT_SIZE], weir_decimal a, bool strip_zeros);

#endif
