/* sums.c: COUNT, and the sums, means and variances of integers and DECIMALs.
 *   (1) Accumulators are exact for up to 2^63 rows, whatever the order of adding, merging and
 *       retracting. Only a result can overflow. */
#include "operators/aggregate/sums.h"

#include "operators/aggregate/natural.h"
#include "operators/expr/overflow.h"

typedef __uint128_t u128;

/* COUNT */

typedef struct WEIR_UNALIGNED {
    int64_t count;
} counter;

static void count_add(const weir_fold *fold, const weir_fold_rows *rows) { FOR_ROWS(counter, ); }

DEFINE_MERGE(counter, )

static void count_result(const weir_fold *fold, char *const *accumulators, uint32_t count,
                         weir_column *out) {
    for (uint32_t i = 0; i < count; i++)
        out->i64[i] = ((counter *)weir_fold_part(fold, accumulators[i]))->count;
}

const weir_kernel weir_count_kernel = {.bytes = sizeof(counter),
                                       .retracts = true,
                                       .add = count_add,
                                       .merge = counter_merge,
                                       .result = count_result};

/* SUM and AVG of integers */

typedef struct WEIR_UNALIGNED {
    int64_t count;
    weir_i128 sum;
} integer_sum;

typedef struct WEIR_UNALIGNED {
    int64_t count, sum;
} integer_sum_1;

static void integer_sum_add(const weir_fold *fold, const weir_fold_rows *rows) {
    const int64_t *values = rows->args->i64;
    FOR_ROWS(integer_sum, a->sum += (weir_i128)sign * values[row]);
}

DEFINE_MERGE(integer_sum, a->sum += b->sum)

static inline bool integer_sum_cell(int variant, const weir_fold *fold, char *accumulator,
                                    weir_column *out, uint32_t i) {
    const integer_sum *a = weir_fold_part(fold, accumulator);
    weir_i128 value = variant == WEIR_AVERAGE ? a->sum / a->count : a->sum;
    out->i64[i] = (int64_t)value;
    return weir_integer_fits(value, out->type->id);
}

static void integer_sum_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const integer_sum_1 *old = stored;
    *(integer_sum *)weir_fold_part(fold, accumulator) = (integer_sum){old->count, old->sum};
}

DEFINE_KERNEL(integer_sum, .retracts = true, .format_1_bytes = sizeof(integer_sum_1),
              .upgrade = integer_sum_upgrade);

/* SUM and AVG of DECIMALs */

/* The sum is `low` plus `wraps` times 2^128. */
typedef struct WEIR_UNALIGNED {
    weir_i128 low;
    int64_t wraps;
} wide;

static inline void wide_add(wide *sum, weir_i128 value) {
    weir_i128 low = 0;
    if (__builtin_add_overflow(sum->low, value, &low)) sum->wraps += value < 0 ? -1 : 1;
    sum->low = low;
}

static inline void wide_merge(wide *sum, const wide *more) {
    wide_add(sum, more->low);
    sum->wraps += more->wraps;
}

/* True if it is negative. */
static bool wide_magnitude(const wide *sum, weir_natural *magnitude) {
    weir_natural negative;
    magnitude->count = negative.count = 0;
    weir_natural_add(sum->low < 0 ? &negative : magnitude, weir_magnitude(sum->low), 0);
    weir_natural_add(sum->wraps < 0 ? &negative : magnitude, weir_magnitude(sum->wraps), 128);
    return weir_natural_subtract(magnitude, &negative);
}

/* Rounds half up, given twice the unscaled magnitude, rounded down. */
static bool halve_to_decimal(weir_natural *twice, bool negative, weir_i128 *out) {
    weir_natural_add(twice, 1, 0);
    weir_natural_divide(twice, 2);
    if (!weir_natural_to_integer(twice, out)) return false;
    if (negative) *out = -*out;
    return weir_decimal_fits(*out, WEIR_DECIMAL_DIGITS);
}

typedef struct WEIR_UNALIGNED {
    int64_t count;
    wide sum;
} decimal_sum;

static void decimal_sum_add(const weir_fold *fold, const weir_fold_rows *rows) {
    const weir_i128 *values = rows->args->i128;
    FOR_ROWS(decimal_sum, wide_add(&a->sum, sign < 0 ? -values[row] : values[row]));
}

DEFINE_MERGE(decimal_sum, wide_merge(&a->sum, &b->sum))

static inline bool decimal_sum_cell(int variant, const weir_fold *fold, char *accumulator,
                                    weir_column *out, uint32_t i) {
    const decimal_sum *a = weir_fold_part(fold, accumulator);
    if (variant != WEIR_AVERAGE) {
        out->i128[i] = a->sum.low;
        return a->sum.wraps == 0 && weir_decimal_fits(a->sum.low, WEIR_DECIMAL_DIGITS);
    }
    weir_natural mean;
    bool negative = wide_magnitude(&a->sum, &mean);
    weir_natural_scale(&mean,
                       2 * (u128)weir_powers_of_ten[out->type->scale - arg_type(fold)->scale]);
    weir_natural_divide(&mean, (uint64_t)a->count);
    return halve_to_decimal(&mean, negative, &out->i128[i]);
}

DEFINE_KERNEL(decimal_sum, .retracts = true);

const weir_kernel *weir_sum_kernel(const weir_type *arg) {
    if (weir_type_is_integer(arg)) return &integer_sum_kernel;
    return arg->id == WEIR_DECIMAL ? &decimal_sum_kernel : weir_floating_sum_kernel;
}

/* Variances */

#define SQUARES_WORDS 5

/* For integers too, at scale 0. */
typedef struct WEIR_UNALIGNED {
    int64_t count;
    wide sum;
    uint64_t squares[SQUARES_WORDS]; /* Lowest first, in two's complement. */
} moments;

typedef struct WEIR_UNALIGNED {
    int64_t count;
    wide sum, squares; /* Those of DECIMALs were rounded to six places. */
} moments_1;

static void add_squares(moments *a, const weir_natural *squares, int64_t sign) {
    weir_i128 carry = 0;
    for (uint32_t at = 0; at < SQUARES_WORDS; at++, carry >>= 64) {
        carry += a->squares[at] + (at < squares->count ? sign * (weir_i128)squares->words[at] : 0);
        a->squares[at] = (uint64_t)carry;
    }
}

static void read_squares(const moments *a, weir_natural *squares) {
    squares->count = 0;
    for (uint32_t at = 0; at < SQUARES_WORDS; at++)
        weir_natural_add(squares, a->squares[at], 64 * at);
}

static void add_moments(moments *a, const weir_column *arg, uint32_t row, int64_t sign) {
    weir_i128 value = arg->type->id == WEIR_DECIMAL ? arg->i128[row] : arg->i64[row];
    u128 magnitude = weir_magnitude(value);
    weir_natural square;
    weir_natural_set(&square, magnitude >> 64 ? magnitude : magnitude * magnitude);
    if (magnitude >> 64) weir_natural_scale(&square, magnitude);
    wide_add(&a->sum, sign * value);
    add_squares(a, &square, sign);
}

static void moments_add(const weir_fold *fold, const weir_fold_rows *rows) {
    FOR_ROWS(moments, add_moments(a, rows->args, row, sign));
}

static void merge_moments(moments *a, const moments *b) {
    weir_natural squares;
    read_squares(b, &squares);
    add_squares(a, &squares, 1);
    wide_merge(&a->sum, &b->sum);
}

DEFINE_MERGE(moments, merge_moments(a, b))

/* n * sum(x * x) - sum(x) * sum(x), which is n times the sum of the squared deviations. */
static void read_spread(const moments *a, weir_natural *spread) {
    weir_natural sum, square;
    wide_magnitude(&a->sum, &sum);
    weir_natural_multiply(&square, &sum, &sum);
    read_squares(a, spread);
    weir_natural_scale(spread, (u128)a->count);
    if (weir_natural_subtract(spread, &square)) spread->count = 0;
}

static bool moments_cell(int variant, const weir_fold *fold, char *accumulator, weir_column *out,
                         uint32_t i) {
    const moments *a = weir_fold_part(fold, accumulator);
    uint64_t count = (uint64_t)a->count;
    bool root = variant & WEIR_SQUARE_ROOT, decimal = out->type->id == WEIR_DECIMAL;
    weir_natural x;
    read_spread(a, &x);
    if (decimal) {
        weir_natural_scale(&x, root ? 4 : 2);
        weir_natural_scale_by_ten(&x,
                                  (root ? 2 : 1) * out->type->scale - 2 * arg_type(fold)->scale);
    } else {
        /* Flink drops the fraction of the sum(x) * sum(x) / n that it subtracts. */
        weir_natural_add(&x, count - 1, 0);
    }
    weir_natural_divide(&x, count);
    weir_natural_divide(&x, variant & WEIR_OF_SAMPLE ? count - 1 : count);
    if (root) weir_natural_root(&x);
    if (decimal) return halve_to_decimal(&x, false, &out->i128[i]);
    weir_i128 value = 0;
    bool fits = weir_natural_to_integer(&x, &value) && weir_integer_fits(value, out->type->id);
    out->i64[i] = (int64_t)value;
    return fits;
}

static void moments_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const moments_1 *old = stored;
    moments *a = weir_fold_part(fold, accumulator);
    *a = (moments){old->count, old->sum, {0}};
    weir_natural squares;
    bool negative = wide_magnitude(&old->squares, &squares);
    if (arg_type(fold)->id == WEIR_DECIMAL) {
        weir_natural_scale_by_ten(&squares, 2 * arg_type(fold)->scale - 6);
        /* A square that was too large was lost, so no result may be given. */
        if (old->squares.wraps != 0) a->squares[SQUARES_WORDS - 1] = UINT64_C(1) << 56;
    }
    add_squares(a, &squares, negative ? -1 : 1);
}

DEFINE_KERNEL(moments, .retracts = true, .format_1_bytes = sizeof(moments_1),
              .upgrade = moments_upgrade);

const weir_kernel *weir_variance_kernel(const weir_type *arg) {
    return weir_type_shape(arg) == WEIR_SHAPE_F64 ? weir_floating_variance_kernel : &moments_kernel;
}
