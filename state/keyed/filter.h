/* filter.h: a Bloom filter of the addresses that were written to the disk. It answers for a new key
 * from one word of memory, where RocksDB would consult a filter in each of a dozen files.
 *   (1) It never rules out an address that was added since it was last cleared. */
#ifndef WEIR_KEYED_FILTER_H
#define WEIR_KEYED_FILTER_H

#include "state/keyed/keyed.h"

/* Zeroed, it has no words, and must be fitted before it is used. */
typedef struct {
    uint64_t *words;
    size_t word_count, set_count;
} weir_filter;

/* Gives a new filter about that size, and shrinks one that is larger. */
void weir_filter_fit(weir_filter *filter, uint64_t size_bytes);
void weir_filter_clear(weir_filter *filter);
void weir_filter_free(weir_filter *filter);

void weir_filter_add(weir_filter *filter, uint32_t table, const weir_address *address);
void weir_filter_prefetch(const weir_filter *filter, uint32_t table, const weir_address *address);
bool weir_filter_may_have(const weir_filter *filter, uint32_t table, const weir_address *address);
/* Whether about a third of its answers about new keys would be wrong. */
bool weir_filter_is_full(const weir_filter *filter);

#endif
