/* preagg_buffer.h: a small table in which an operator gathers rows by key, to send each key on only
 * once. (1) It is no state, so it must be emptied ahead of every barrier. (2) Keys leave in the
 * order in which they came. None comes while others are leaving. (3) A paced buffer holds nothing
 * back from a stream that is slow, and nothing for longer than `execution.buffer-timeout.interval`.
 * No watermark overtakes what it holds. (4) While a full buffer gathers little better than a nearly
 * empty one, it is kept that small, and so in the processor's cache. */
#ifndef WEIR_AGGREGATE_PREAGG_BUFFER_H
#define WEIR_AGGREGATE_PREAGG_BUFFER_H

#include "state/keyed/keyed.h"

typedef struct {
    int64_t slot;
    uint32_t key_size, index_at;
    char value[]; /* Aligned to 8 bytes. The key follows it. */
} weir_preagg_item;

typedef struct weir_preagg_buffer weir_preagg_buffer;

/* Emits up to WEIR_BATCH_ROWS items. */
typedef weir_status (*weir_preagg_send)(void *owner, weir_preagg_item *const *items, uint32_t count,
                                        weir_output *out, weir_error *err);

/* Set the first five, zero the rest, and call weir_preagg_open(). Read `count`. */
struct weir_preagg_buffer {
    weir_env *env;
    void *owner;
    weir_preagg_send send;
    size_t value_bytes;
    uint32_t count_max; /* A power of two, up to 32,768. */

    uint32_t count, sent_count, count_limit;
    weir_preagg_item **items;
    uint32_t *index; /* 0, or 16 bits of a hash above an item's number from 1. */
    weir_arena arena;
    size_t arena_bytes;
    /* Since it was empty; the same and `count` after about a batch; and until it may grow again. */
    int64_t lookups, early_lookups, early_count, small_lookups;
    int64_t interval_end_ms, interval_rows, held_watermark_ms;
};

void weir_preagg_open(weir_preagg_buffer *buffer);
void weir_preagg_close(weir_preagg_buffer *buffer);

/* Starts `process`: empties the buffer unless it has room for that many keys. May give WEIR_AGAIN.
 */
weir_status weir_preagg_make_room(weir_preagg_buffer *buffer, uint32_t count, weir_output *out,
                                  weir_error *err);
/* The item for each address. A new one has a value of zeroes. */
weir_preagg_item **weir_preagg_fetch(weir_preagg_buffer *buffer, const weir_address *addresses,
                                     uint32_t count);
/* Memory that lasts until the buffer is empty. */
char *weir_preagg_alloc(weir_preagg_buffer *buffer, size_t size_bytes);

static inline weir_text weir_preagg_key(const weir_preagg_buffer *buffer,
                                        const weir_preagg_item *item) {
    return (weir_text){item->value + buffer->value_bytes, item->key_size};
}

/* Whether these keys, which all differ, had better go straight on: the buffer is empty and small,
 * and they are too many for it to gather much. If so, they count as if they had been through it. */
bool weir_preagg_should_bypass(weir_preagg_buffer *buffer, uint32_t count);

/* With `may_pause` it stops with WEIR_AGAIN when the output is full. */
weir_status weir_preagg_flush(weir_preagg_buffer *buffer, bool may_pause, weir_output *out,
                              weir_error *err);

/* To pace a buffer, end `process` with the first, and call the second in `advance`. */
weir_status weir_preagg_flush_if_due(weir_preagg_buffer *buffer, uint32_t row_count,
                                     weir_output *out, weir_error *err);
weir_status weir_preagg_advance(weir_preagg_buffer *buffer, weir_output *out, weir_error *err);

#endif
