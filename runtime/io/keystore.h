/* keystore.h: reads Java's key and trust stores, for libraries that take only PEM.
 *   (1) A store's kind, JKS, PKCS#12 or PEM, is told from its contents, as Java tells it.
 *   (2) Nothing is written to disk. */
#ifndef WEIR_KEYSTORE_H
#define WEIR_KEYSTORE_H

#include "runtime/base/arena.h"

/* All in PEM. What the store lacks is "". */
typedef struct {
    const char *trusted;     /* The certificates that it vouches for as a trust store. */
    const char *key, *chain; /* Its first private key, and that key's certificates. */
} weir_keystore;

typedef struct {
    const char *store; /* May be NULL: a JKS trust store is then read unchecked, as in Java. */
    const char *key;   /* NULL if it is the store's. */
    bool wants_key;    /* Without this, a JKS key is left locked, and `key` is "". */
} weir_keystore_passwords;

/* The key of a PEM store is passed on as it is, so it may still need its password. Every error is
 * WEIR_ERR_USAGE. */
weir_status weir_keystore_parse(weir_text contents, const weir_keystore_passwords *passwords,
                                weir_arena *arena, weir_keystore *store, weir_error *err);
/* The same for a file, which must have a key if one is wanted, or else a certificate. */
weir_status weir_keystore_read(const char *path, const weir_keystore_passwords *passwords,
                               weir_arena *arena, weir_keystore *store, weir_error *err);

#endif
