/* bins.c: keeps bins in a sorted array, those of the values before those of the squares. */
#include "operators/aggregate/bins.h"

#define BIN_BITS 16
#define PLACES 512 /* For each total. */
#define FRACTION_BITS 52
#define LEAST_POWER (-1074) /* Of two, in a double. */

typedef struct WEIR_UNALIGNED {
    uint16_t place;
    weir_i128 sum;
} bin;

/* The value is `digits` * 2^(LEAST_POWER + shift). */
typedef struct {
    int64_t digits;
    int shift;
} parts;

static parts parts_of(double value) {
    uint64_t bits = 0, hidden = UINT64_C(1) << FRACTION_BITS;
    memcpy(&bits, &value, sizeof bits);
    int biased = (int)(bits >> FRACTION_BITS & 0x7ff);
    int64_t digits = (int64_t)((bits & (hidden - 1)) | (biased > 0 ? hidden : 0));
    return (parts){value < 0 ? -digits : digits, WEIR_MAX(biased - 1, 0)};
}

static const bin *bins_of(const weir_fold *fold, char *accumulator, size_t *count) {
    weir_text text = weir_blob_text(weir_fold_blob(fold, accumulator));
    *count = text.size / sizeof(bin);
    return (const bin *)text.data;
}

static void add_to_bin(const weir_fold *fold, char *accumulator, bin more) {
    if (more.sum == 0) return;
    size_t count = 0, at = 0;
    const bin *old = bins_of(fold, accumulator, &count);
    while (at < count && old[at].place < more.place) at++;
    bool found = at < count && old[at].place == more.place;
    weir_blob *blob = weir_fold_blob(fold, accumulator);
    bin *bins = (bin *)weir_blob_resize(fold, blob, (count + !found) * sizeof(bin));
    if (!found) {
        memmove(bins + at + 1, bins + at, (count - at) * sizeof(bin));
        bins[at] = more;
    } else if ((bins[at].sum += more.sum) == 0) {
        memmove(bins + at, bins + at + 1, (count - at - 1) * sizeof(bin));
        blob->size -= sizeof(bin);
    }
}

/* Squares count from 2^(2 * LEAST_POWER). */
static void add_parts(const weir_fold *fold, char *accumulator, weir_bins_total total, parts p) {
    add_to_bin(fold, accumulator,
               (bin){(uint16_t)((int)total * PLACES + p.shift / BIN_BITS),
                     (weir_i128)p.digits * (1 << p.shift % BIN_BITS)});
}

void weir_bins_add(const weir_fold *fold, char *accumulator, weir_bins_total total, double value,
                   int64_t sign) {
    parts p = parts_of(value);
    if (total == WEIR_BINS_OF_SQUARES) p.shift -= LEAST_POWER;
    add_parts(fold, accumulator, total, (parts){sign * p.digits, p.shift});
}

void weir_bins_add_square(const weir_fold *fold, char *accumulator, double value, int64_t sign) {
    const int half = FRACTION_BITS + 1;
    parts p = parts_of(value);
    weir_i128 square = (weir_i128)p.digits * p.digits;
    int64_t low = (int64_t)(square & ((INT64_C(1) << half) - 1)), high = (int64_t)(square >> half);
    add_parts(fold, accumulator, WEIR_BINS_OF_SQUARES, (parts){sign * low, 2 * p.shift});
    add_parts(fold, accumulator, WEIR_BINS_OF_SQUARES, (parts){sign * high, 2 * p.shift + half});
}

void weir_bins_merge(const weir_fold *fold, char *into, char *from) {
    size_t count = 0;
    const bin *bins = bins_of(fold, from, &count);
    for (size_t i = 0; i < count; i++) add_to_bin(fold, into, bins[i]);
}

int weir_bins_unit(const weir_fold *fold, char *accumulator) {
    size_t count = 0;
    const bin *bins = bins_of(fold, accumulator, &count);
    int shift = PLACES * BIN_BITS;
    for (size_t i = 0; i < count; i++) {
        int own = bins[i].place % PLACES * BIN_BITS;
        shift = WEIR_MIN(shift, bins[i].place < PLACES ? own : own / 2);
    }
    return LEAST_POWER + shift;
}

bool weir_bins_read(const weir_fold *fold, char *accumulator, weir_bins_total total, int unit,
                    weir_natural *magnitude) {
    size_t count = 0;
    const bin *bins = bins_of(fold, accumulator, &count);
    int first = (unit - LEAST_POWER) * (total == WEIR_BINS_OF_SQUARES ? 2 : 1);
    weir_natural negative;
    magnitude->count = negative.count = 0;
    for (const bin *b = bins; b < bins + count; b++) {
        if (b->place / PLACES != total) continue;
        weir_natural_add(b->sum < 0 ? &negative : magnitude, weir_magnitude(b->sum),
                         (uint32_t)(b->place % PLACES * BIN_BITS - first));
    }
    return weir_natural_subtract(magnitude, &negative);
}
