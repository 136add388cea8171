/* natural.c: schoolbook arithmetic on 64-bit words. */
#include "operators/aggregate/natural.h"

#include "runtime/types/decimal.h"

typedef __uint128_t u128;

static uint64_t word_at(const weir_natural *n, uint32_t at) {
    return at < n->count ? n->words[at] : 0;
}

static void trim(weir_natural *n) {
    while (n->count > 0 && n->words[n->count - 1] == 0) n->count--;
}

static void add_at(weir_natural *n, u128 value, uint32_t at) {
    for (; value != 0; at++) {
        WEIR_ASSERT(at < WEIR_NATURAL_WORDS);
        while (n->count <= at) n->words[n->count++] = 0;
        value =
            (value >> 64) + __builtin_add_overflow(n->words[at], (uint64_t)value, &n->words[at]);
    }
}

void weir_natural_set(weir_natural *n, u128 value) {
    n->count = 0;
    add_at(n, value, 0);
}

void weir_natural_add(weir_natural *n, u128 value, uint32_t shift) {
    add_at(n, (u128)(uint64_t)value << shift % 64, shift / 64);
    add_at(n, value >> 64 << shift % 64, shift / 64 + 1);
}

static bool is_less(const weir_natural *a, const weir_natural *b) {
    for (uint32_t at = WEIR_MAX(a->count, b->count); at-- > 0;)
        if (word_at(a, at) != word_at(b, at)) return word_at(a, at) < word_at(b, at);
    return false;
}

bool weir_natural_subtract(weir_natural *n, const weir_natural *other) {
    bool less = is_less(n, other), borrow = false;
    const weir_natural *greater = less ? other : n, *smaller = less ? n : other;
    for (uint32_t at = 0; at < greater->count; at++) {
        u128 difference = (u128)greater->words[at] - word_at(smaller, at) - borrow;
        n->words[at] = (uint64_t)difference;
        borrow = difference >> 64 != 0;
    }
    n->count = greater->count;
    trim(n);
    return less;
}

void weir_natural_multiply(weir_natural *product, const weir_natural *a, const weir_natural *b) {
    product->count = 0;
    for (uint32_t i = 0; i < a->count; i++)
        for (uint32_t k = 0; k < b->count; k++)
            add_at(product, (u128)a->words[i] * b->words[k], i + k);
}

void weir_natural_scale(weir_natural *n, u128 factor) {
    weir_natural by, product;
    weir_natural_set(&by, factor);
    weir_natural_multiply(&product, n, &by);
    n->count = product.count;
    memcpy(n->words, product.words, n->count * sizeof *n->words);
}

void weir_natural_divide(weir_natural *n, uint64_t divisor) {
    u128 rest = 0;
    for (uint32_t at = n->count; at-- > 0; rest %= divisor) {
        rest = rest << 64 | n->words[at];
        n->words[at] = (uint64_t)(rest / divisor);
    }
    trim(n);
}

void weir_natural_scale_by_ten(weir_natural *n, int32_t power) {
    enum { WORD_DIGITS = 19 };
    for (int32_t left = abs(power); left > 0; left -= WORD_DIGITS) {
        uint64_t unit = (uint64_t)weir_powers_of_ten[WEIR_MIN(left, WORD_DIGITS)];
        if (power > 0)
            weir_natural_scale(n, unit);
        else
            weir_natural_divide(n, unit);
    }
}

/* A bit at a time, from the highest that the root can have. */
void weir_natural_root(weir_natural *n) {
    if (n->count == 0) return;
    weir_natural root = {0}, square;
    uint32_t bits = 64 * n->count - (uint32_t)__builtin_clzll(n->words[n->count - 1]);
    root.count = (bits + 127) / 128;
    for (uint32_t bit = (bits + 1) / 2; bit-- > 0;) {
        root.words[bit / 64] ^= UINT64_C(1) << bit % 64;
        weir_natural_multiply(&square, &root, &root);
        if (is_less(n, &square)) root.words[bit / 64] ^= UINT64_C(1) << bit % 64;
    }
    *n = root;
}

bool weir_natural_to_integer(const weir_natural *n, weir_i128 *value) {
    *value = (weir_i128)((u128)word_at(n, 1) << 64 | word_at(n, 0));
    return n->count <= 2 && *value >= 0;
}

double weir_natural_to_double(const weir_natural *n, int *exponent) {
    uint32_t low = n->count > 2 ? n->count - 2 : 0;
    u128 top = (u128)word_at(n, low + 1) << 64 | word_at(n, low);
    for (uint32_t at = 0; at < low; at++) top |= n->words[at] != 0; /* It breaks false ties. */
    *exponent = 64 * (int)low;
    return (double)top;
}
