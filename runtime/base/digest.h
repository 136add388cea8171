/* digest.h: MD5, SHA-1 and SHA-2 of bytes that are all in memory. */
#ifndef WEIR_DIGEST_H
#define WEIR_DIGEST_H

#include "runtime/base/text.h"

/* Each is named by its size in bytes. */
typedef enum {
    WEIR_MD5 = 16,
    WEIR_SHA1 = 20,
    WEIR_SHA224 = 28,
    WEIR_SHA256 = 32,
    WEIR_SHA384 = 48,
    WEIR_SHA512 = 64,
} weir_digest_kind;

#define WEIR_DIGEST_BYTES_MAX 64

/* Returns the digest, which is in `out`. */
weir_text weir_digest(weir_digest_kind kind, weir_text message, char out[WEIR_DIGEST_BYTES_MAX]);

#endif
