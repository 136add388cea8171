/* tls.c: TLS with a pre-shared key, so that a cluster needs one secret and no certificates.
 *   (1) No certificate is ever trusted, so a handshake without the key fails at both ends.
 *   (2) The key is mixed with a fresh Diffie-Hellman exchange, so a secret that leaks later does
 *       not open recorded traffic. */
#include "runtime/io/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <stdio.h>

#include "runtime/base/alloc.h"

struct weir_tls {
    SSL_CTX *context;
    unsigned char key[SHA256_DIGEST_LENGTH];
};

static unsigned give_key(SSL *session, const char *identity, unsigned char *key,
                         unsigned capacity) {
    (void)identity;
    const weir_tls *tls = SSL_get_app_data(session);
    if (capacity < sizeof tls->key) return 0;
    memcpy(key, tls->key, sizeof tls->key);
    return sizeof tls->key;
}

static unsigned offer_key(SSL *session, const char *hint, char *identity,
                          unsigned identity_capacity, unsigned char *key, unsigned capacity) {
    snprintf(identity, identity_capacity, "weir");
    return give_key(session, hint, key, capacity);
}

weir_status weir_tls_new(weir_text secret, weir_tls **tls, weir_error *err) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    /* A key given through these callbacks is tied to SHA-256. */
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256")) {
        SSL_CTX_free(context);
        return weir_error_set(err, WEIR_ERR_REFUSED, "this OpenSSL does not offer TLS 1.3");
    }
    SSL_CTX_set_psk_server_callback(context, give_key);
    SSL_CTX_set_psk_client_callback(context, offer_key);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF); /* Frames carry their lengths. */
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    *tls = weir_malloc(sizeof **tls);
    (*tls)->context = context;
    SHA256((const unsigned char *)secret.data, secret.size, (*tls)->key);
    return WEIR_OK;
}

void weir_tls_free(weir_tls *tls) {
    if (!tls) return;
    SSL_CTX_free(tls->context);
    OPENSSL_cleanse(tls->key, sizeof tls->key);
    free(tls);
}

weir_tls_session *weir_tls_begin(weir_tls *tls, int fd, bool calling) {
    SSL *session = SSL_new(tls->context);
    if (!session || !SSL_set_fd(session, fd)) weir_panic(__FILE__, __LINE__, "out of memory");
    SSL_set_app_data(session, tls);
    if (calling) SSL_set_verify(session, SSL_VERIFY_PEER, NULL); /* (1) */
    (calling ? SSL_set_connect_state : SSL_set_accept_state)(session);
    return session;
}

void weir_tls_end(weir_tls_session *session) { SSL_free(session); }

static weir_status outcome(const SSL *session, int result, weir_error *err) {
    int errnum = errno, kind = SSL_get_error(session, result);
    if (kind == SSL_ERROR_NONE) return WEIR_OK;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) return WEIR_AGAIN;
    if (kind == SSL_ERROR_SYSCALL && errnum != 0)
        return weir_error_errno(err, errnum, "the connection failed");
    if (kind != SSL_ERROR_SSL) return weir_error_set(err, WEIR_ERR_IO, "the connection was closed");
    const char *reason = ERR_reason_error_string(ERR_get_error());
    if (SSL_session_reused(session) && SSL_get_finished(session, NULL, 0) > 0)
        return weir_error_set(err, WEIR_ERR_IO, "TLS failed: %s",
                              reason ? reason : "no reason given");
    weir_error_set(err, WEIR_ERR_REFUSED, "the TLS handshake failed: %s",
                   reason ? reason : "no reason given");
    return weir_error_hint(err, "Give every worker the same --secret-file.");
}

weir_status weir_tls_send(weir_tls_session *session, weir_text bytes, size_t *size,
                          weir_error *err) {
    ERR_clear_error();
    errno = 0;
    return outcome(session, SSL_write_ex(session, bytes.data, bytes.size, size), err);
}

weir_status weir_tls_receive(weir_tls_session *session, char *into, size_t capacity, size_t *size,
                             weir_error *err) {
    ERR_clear_error();
    errno = 0;
    return outcome(session, SSL_read_ex(session, into, capacity, size), err);
}
