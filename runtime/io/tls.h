/* tls.h: TLS 1.3 on a non-blocking socket, keyed by a secret that all of a job's workers share. */
#ifndef WEIR_TLS_H
#define WEIR_TLS_H

#include "runtime/base/text.h"

typedef struct weir_tls weir_tls;
typedef struct ssl_st weir_tls_session;

weir_status weir_tls_new(weir_text secret, weir_tls **tls, weir_error *err);
void weir_tls_free(weir_tls *tls); /* Accepts NULL. */

weir_tls_session *weir_tls_begin(weir_tls *tls, int fd, bool calling);
void weir_tls_end(weir_tls_session *session); /* Accepts NULL. */

/* As in network.h. The handshake happens on the way. */
weir_status weir_tls_send(weir_tls_session *session, weir_text bytes, size_t *size,
                          weir_error *err);
weir_status weir_tls_receive(weir_tls_session *session, char *into, size_t capacity, size_t *size,
                             weir_error *err);

#endif
