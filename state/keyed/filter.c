/* filter.c: an address sets four bits of one word.
 *   (1) A word is chosen by scaling the hash, so a filter can be halved by merging neighbouring
 *       words. */
#include "state/keyed/filter.h"

#define WORD_BITS 64
#define BITS_PER_ADDRESS 4
#define HALVINGS_MAX 7

static void halve(weir_filter *filter) {
    weir_filter half = {weir_malloc(filter->word_count / 2 * sizeof(uint64_t)),
                        filter->word_count / 2, 0};
    for (size_t i = 0; i < half.word_count; i++) {
        half.words[i] = filter->words[2 * i] | filter->words[2 * i + 1];
        half.set_count += (size_t)__builtin_popcountll(half.words[i]);
    }
    free(filter->words);
    *filter = half;
}

void weir_filter_fit(weir_filter *filter, uint64_t size_bytes) {
    size_t word_count = size_bytes / sizeof(uint64_t);
    if (!filter->words) {
        filter->word_count = WEIR_MAX(word_count >> HALVINGS_MAX, 1) << HALVINGS_MAX;
        filter->words = weir_calloc(filter->word_count, sizeof(uint64_t));
    }
    while (filter->word_count > word_count && filter->word_count % 2 == 0) halve(filter);
}

void weir_filter_clear(weir_filter *filter) {
    memset(filter->words, 0, filter->word_count * sizeof(uint64_t));
    filter->set_count = 0;
}

void weir_filter_free(weir_filter *filter) {
    free(filter->words);
    *filter = (weir_filter){0};
}

static uint64_t *locate(const weir_filter *filter, uint32_t table, const weir_address *address,
                        uint64_t *bits) {
    /* A subtask has only some key groups, so their bits go to the bottom. */
    uint64_t hash = address->hash << (WORD_BITS - WEIR_HASH_GROUP_SHIFT) |
                    address->hash >> WEIR_HASH_GROUP_SHIFT;
    hash += ((uint64_t)address->slot * WORD_BITS + table) * UINT64_C(0x9e3779b97f4a7c15);
    *bits = 0;
    for (uint64_t i = 0, rest = hash; i < BITS_PER_ADDRESS; i++, rest /= WORD_BITS)
        *bits |= UINT64_C(1) << rest % WORD_BITS;
    return &filter->words[(size_t)((__uint128_t)hash * filter->word_count >> WORD_BITS)];
}

void weir_filter_add(weir_filter *filter, uint32_t table, const weir_address *address) {
    uint64_t bits, *word = locate(filter, table, address, &bits);
    filter->set_count += (size_t)__builtin_popcountll(bits & ~*word);
    *word |= bits;
}

void weir_filter_prefetch(const weir_filter *filter, uint32_t table, const weir_address *address) {
    uint64_t bits;
    __builtin_prefetch(locate(filter, table, address, &bits));
}

bool weir_filter_may_have(const weir_filter *filter, uint32_t table, const weir_address *address) {
    uint64_t bits;
    const uint64_t *word = locate(filter, table, address, &bits);
    return (*word & bits) == bits;
}

bool weir_filter_is_full(const weir_filter *filter) {
    return filter->set_count > filter->word_count * (WORD_BITS / 4 * 3);
}
