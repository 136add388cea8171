/* words.h: numbers as a person would say them. WEIR_UNKNOWN is "-". */
#ifndef WEIR_WORDS_H
#define WEIR_WORDS_H

#include "runtime/status/job_status.h"

typedef struct {
    char string[56];
} weir_words;

weir_words weir_words_count(int64_t count);      /* 1,234,567 */
weir_words weir_words_rate(double per_s);        /* 0.3, 12, 4.5k, 1.2M */
weir_words weir_words_size(int64_t size_bytes);  /* 12 B, 3.4 MiB */
weir_words weir_words_span(int64_t duration_ms); /* 80 ms, 12 s, 5 min, 3.5 h, 2 d */
weir_words weir_words_time(int64_t time_ms);     /* 2024-02-29 23:59:59.500, in UTC */

#endif
