/* floating.c: the sums, means and variances of FLOATs and DOUBLEs.
 *   (1) Where rows are only inserted, a sum keeps its rounding error beside it, in a fixed width.
 *   (2) Where they may be retracted, sums are exact (bins.h) and what is not finite is counted. So
 *       a result is that of the rows that remain, whatever has come and gone.
 *   (3) An upgraded accumulator gives the result that it gave before, which may have to be
 *       retracted. */
#include <math.h>

#include "operators/aggregate/bins.h"
#include "operators/aggregate/sums.h"

typedef struct WEIR_UNALIGNED {
    int64_t count;
    double sum;
} sum_1;

typedef struct WEIR_UNALIGNED {
    int64_t count;
    double sum, squares;
} moments_1;

/* Format 1 did not count what made a sum infinite or NaN, so no retraction may make it finite. */
#define UNKNOWN_COUNT (INT64_C(1) << 40)

/* A number that is too large becomes an infinity, which is no fault. */
static bool put(weir_column *out, uint32_t i, double value) {
    out->f64[i] = out->type->id == WEIR_FLOAT ? (float)value : value;
    return true;
}

static double divisor_of(int variant, int64_t count) {
    return variant == WEIR_AVERAGE ? (double)count : 1;
}

/* The squared deviations from the mean add up to `deviations` * 2^exponent, which is even. */
static double variance_of(int variant, int64_t count, double deviations, int exponent) {
    double variance = deviations / (double)(variant & WEIR_OF_SAMPLE ? count - 1 : count);
    if (variance < 0) variance = 0; /* Rounding. */
    return variant & WEIR_SQUARE_ROOT ? ldexp(sqrt(variance), exponent / 2)
                                      : ldexp(variance, exponent);
}

static double deviations_1(const moments_1 *old) {
    return old->squares - old->sum * old->sum / (double)WEIR_MAX(old->count, 1);
}

/* Exact */

typedef struct WEIR_UNALIGNED {
    int64_t count;
    int64_t rising,
        falling; /* Infinities of each sign. A NaN is one of each, as it is their sum. */
} exact_sum;

static void add_exactly(const weir_fold *fold, char *accumulator, double value, int64_t sign) {
    exact_sum *a = weir_fold_part(fold, accumulator);
    if (isfinite(value)) {
        weir_bins_add(fold, accumulator, WEIR_BINS_OF_VALUES, value, sign);
        return;
    }
    if (!(value < 0)) a->rising += sign;
    if (!(value > 0)) a->falling += sign;
}

static void exact_sum_add(const weir_fold *fold, const weir_fold_rows *rows) {
    FOR_ROWS(exact_sum, add_exactly(fold, rows->accumulators[row], rows->args->f64[row], sign));
}

DEFINE_MERGE(exact_sum, a->rising += b->rising, a->falling += b->falling,
             weir_bins_merge(fold, into[i], from[i]))

static bool exact_sum_cell(int variant, const weir_fold *fold, char *accumulator, weir_column *out,
                           uint32_t i) {
    const exact_sum *a = weir_fold_part(fold, accumulator);
    if (a->rising > 0) return put(out, i, a->falling > 0 ? NAN : INFINITY);
    if (a->falling > 0) return put(out, i, -INFINITY);
    weir_natural sum;
    int unit = weir_bins_unit(fold, accumulator), exponent = 0;
    bool negative = weir_bins_read(fold, accumulator, WEIR_BINS_OF_VALUES, unit, &sum);
    double value = weir_natural_to_double(&sum, &exponent) / divisor_of(variant, a->count);
    return put(out, i, ldexp(negative ? -value : value, unit + exponent));
}

static void exact_sum_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const sum_1 *old = stored;
    ((exact_sum *)weir_fold_part(fold, accumulator))->count = old->count;
    add_exactly(fold, accumulator, old->sum, isfinite(old->sum) ? 1 : UNKNOWN_COUNT);
}

DEFINE_KERNEL(exact_sum, .retracts = true, .has_blob = true, .blob_is_small = true,
              .format_1_bytes = sizeof(sum_1), .upgrade = exact_sum_upgrade);

typedef struct WEIR_UNALIGNED {
    int64_t count, not_finite;
    int64_t upgraded; /* No row has come since, so the result follows from `deviations` (3). */
    double deviations;
} exact_moments;

static void add_moments_exactly(const weir_fold *fold, char *accumulator, double value,
                                int64_t sign) {
    exact_moments *a = weir_fold_part(fold, accumulator);
    a->upgraded = false;
    if (!isfinite(value)) {
        a->not_finite += sign;
        return;
    }
    weir_bins_add(fold, accumulator, WEIR_BINS_OF_VALUES, value, sign);
    weir_bins_add_square(fold, accumulator, value, sign);
}

static void exact_moments_add(const weir_fold *fold, const weir_fold_rows *rows) {
    FOR_ROWS(exact_moments,
             add_moments_exactly(fold, rows->accumulators[row], rows->args->f64[row], sign));
}

DEFINE_MERGE(exact_moments, a->not_finite += b->not_finite, a->upgraded = false,
             weir_bins_merge(fold, into[i], from[i]))

static bool exact_moments_cell(int variant, const weir_fold *fold, char *accumulator,
                               weir_column *out, uint32_t i) {
    const exact_moments *a = weir_fold_part(fold, accumulator);
    if (a->upgraded) return put(out, i, variance_of(variant, a->count, a->deviations, 0));
    if (a->not_finite > 0) return put(out, i, NAN);
    weir_natural sum, square, spread; /* The last is n * sum(x * x) - sum(x) * sum(x). */
    int unit = weir_bins_unit(fold, accumulator), exponent = 0;
    weir_bins_read(fold, accumulator, WEIR_BINS_OF_VALUES, unit, &sum);
    weir_natural_multiply(&square, &sum, &sum);
    bool negative = weir_bins_read(fold, accumulator, WEIR_BINS_OF_SQUARES, unit, &spread);
    weir_natural_scale(&spread, (uint64_t)a->count);
    if (negative || weir_natural_subtract(&spread, &square)) spread.count = 0;
    double deviations = weir_natural_to_double(&spread, &exponent) / (double)a->count;
    return put(out, i, variance_of(variant, a->count, deviations, 2 * unit + exponent));
}

static void exact_moments_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const moments_1 *old = stored;
    bool finite = isfinite(old->sum) && isfinite(old->squares);
    *(exact_moments *)weir_fold_part(fold, accumulator) =
        (exact_moments){old->count, finite ? 0 : UNKNOWN_COUNT, true, deviations_1(old)};
    if (!finite) return;
    weir_bins_add(fold, accumulator, WEIR_BINS_OF_VALUES, old->sum, 1);
    weir_bins_add(fold, accumulator, WEIR_BINS_OF_SQUARES, old->squares, 1);
}

DEFINE_KERNEL(exact_moments, .retracts = true, .has_blob = true, .blob_is_small = true,
              .format_1_bytes = sizeof(moments_1), .upgrade = exact_moments_upgrade);

/* Compensated */

/* A number of about twice a double's digits: the sum of the two. */
typedef struct WEIR_UNALIGNED {
    double rounded, error;
} pair;

/* Knuth's two-sum, which finds the error of an addition exactly. */
static inline void pair_add(pair *p, double value) {
    double sum = p->rounded + value, taken = sum - p->rounded;
    p->error += (p->rounded - (sum - taken)) + (value - taken);
    p->rounded = sum;
}

static inline void pair_merge(pair *p, pair more) {
    pair_add(p, more.rounded);
    p->error += more.error;
}

static double pair_value(pair p) { return isfinite(p.rounded) ? p.rounded + p.error : p.rounded; }

/* Values from here up are scaled down and added apart, so that no sum overflows on the way. */
#define LARGE 0x1p960
#define LARGE_UNIT 0x1p64

typedef struct WEIR_UNALIGNED {
    int64_t count;
    pair sum;
    double large; /* In LARGE_UNITs. It also takes what is not finite. */
} compensated_sum;

static inline void add_compensated(compensated_sum *a, double value) {
    if (fabs(value) < LARGE)
        pair_add(&a->sum, value);
    else
        a->large += value / LARGE_UNIT;
}

static void compensated_sum_add(const weir_fold *fold, const weir_fold_rows *rows) {
    const double *values = rows->args->f64;
    FOR_ROWS(compensated_sum, add_compensated(a, values[row]));
}

DEFINE_MERGE(compensated_sum, pair_merge(&a->sum, b->sum), a->large += b->large)

static inline bool compensated_sum_cell(int variant, const weir_fold *fold, char *accumulator,
                                        weir_column *out, uint32_t i) {
    const compensated_sum *a = weir_fold_part(fold, accumulator);
    double sum = pair_value(a->sum), divisor = divisor_of(variant, a->count);
    if (a->large == 0) return put(out, i, sum / divisor);
    return put(out, i, (a->large + sum / LARGE_UNIT) / divisor * LARGE_UNIT);
}

static void compensated_sum_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const sum_1 *old = stored;
    compensated_sum *a = weir_fold_part(fold, accumulator);
    a->count = old->count;
    add_compensated(a, old->sum);
}

DEFINE_KERNEL(compensated_sum, .rounds = true, .retracting = &exact_sum_kernel,
              .format_1_bytes = sizeof(sum_1), .upgrade = compensated_sum_upgrade);

/* The sums are of each value's distance from the first, so a large mean costs no digits. */
typedef struct WEIR_UNALIGNED {
    int64_t count;
    double origin;
    pair sum, squares;
    int64_t exponent; /* Values are in units of 2 to this power. */
} shifted_moments;

/* A value from here up makes the unit larger, so that no square overflows. */
#define LARGE_ROOT 0x1p450
#define LARGE_EXPONENT 560

static pair pair_scaled(pair p, int exponent) {
    return (pair){ldexp(p.rounded, exponent), ldexp(p.error, exponent)};
}

static shifted_moments in_large_units(shifted_moments a) {
    if (a.exponent != 0) return a;
    return (shifted_moments){a.count, ldexp(a.origin, -LARGE_EXPONENT),
                             pair_scaled(a.sum, -LARGE_EXPONENT),
                             pair_scaled(a.squares, -2 * LARGE_EXPONENT), LARGE_EXPONENT};
}

static inline void add_product(pair *p, double a, double b) {
    double product = a * b;
    pair_merge(p, (pair){product, fma(a, b, -product)});
}

static inline void add_shifted(shifted_moments *a, double value) {
    if (a->exponent != 0 || fabs(value) >= LARGE_ROOT) {
        *a = in_large_units(*a);
        value = ldexp(value, -LARGE_EXPONENT);
    }
    if (a->count == 0) a->origin = value;
    double distance = isfinite(value) ? value - a->origin : NAN;
    pair_add(&a->sum, distance);
    add_product(&a->squares, distance, distance);
}

static void shifted_moments_add(const weir_fold *fold, const weir_fold_rows *rows) {
    const double *values = rows->args->f64;
    FOR_ROWS(shifted_moments, add_shifted(a, values[row]));
}

/* Each of b's distances d becomes d + shift, and its square d * d + shift * (d + (d + shift)). */
static void merge_shifted(shifted_moments *a, const shifted_moments *b) {
    if (b->count == 0) return;
    shifted_moments scaled;
    if (a->exponent != b->exponent) {
        *a = in_large_units(*a);
        scaled = in_large_units(*b);
        b = &scaled;
    }
    if (a->count == 0) a->origin = b->origin;
    double shift = b->origin - a->origin;
    pair moved = b->sum;
    add_product(&moved, shift, (double)b->count);
    pair_merge(&a->sum, moved);
    pair_merge(&a->squares, b->squares);
    pair_merge(&moved, b->sum);
    add_product(&a->squares, shift, moved.rounded);
    a->squares.error += shift * moved.error;
}

DEFINE_MERGE(shifted_moments, merge_shifted(a, b))

static bool shifted_moments_cell(int variant, const weir_fold *fold, char *accumulator,
                                 weir_column *out, uint32_t i) {
    const shifted_moments *a = weir_fold_part(fold, accumulator);
    double count = (double)a->count, sum = a->sum.rounded, mean = sum / count;
    double mean_error = (fma(-mean, count, sum) + a->sum.error) / count;
    pair deviations = a->squares;
    if (isfinite(deviations.rounded)) {
        add_product(&deviations, -sum, mean);
        deviations.error -= sum * mean_error + a->sum.error * mean;
    }
    return put(out, i,
               variance_of(variant, a->count, pair_value(deviations), 2 * (int)a->exponent));
}

static void shifted_moments_upgrade(const weir_fold *fold, const void *stored, char *accumulator) {
    const moments_1 *old = stored;
    *(shifted_moments *)weir_fold_part(fold, accumulator) = (shifted_moments){
        old->count, old->sum / (double)WEIR_MAX(old->count, 1), .squares = {deviations_1(old), 0}};
}

DEFINE_KERNEL(shifted_moments, .rounds = true, .retracting = &exact_moments_kernel,
              .format_1_bytes = sizeof(moments_1), .upgrade = shifted_moments_upgrade);

const weir_kernel *const weir_floating_sum_kernel = &compensated_sum_kernel;
const weir_kernel *const weir_floating_variance_kernel = &shifted_moments_kernel;
