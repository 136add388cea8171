/* network.h: streams of bytes between workers: TCP in production, a model in the simulator.
 *   (1) No call waits, except that `listen` and `connect` may look a name up.
 *   (2) One actor uses a socket at a time. After WEIR_AGAIN it is woken when it should try
 *       again. */
#ifndef WEIR_NETWORK_H
#define WEIR_NETWORK_H

#include "runtime/base/arena.h"
#include "runtime/io/scheduler.h"

typedef struct weir_network weir_network;

/* The head of each network's own struct. */
typedef struct {
    weir_network *network;
} weir_socket;

struct weir_network {
    /* `address` is HOST:PORT. `*bound` is the same, with the port that a 0 stood for. */
    weir_status (*listen)(weir_network *network, const char *address, weir_arena *arena,
                          weir_socket **listener, const char **bound, weir_error *err);
    weir_socket *(*accept)(weir_socket *listener); /* NULL if nobody is calling. */
    /* Most failures show later, in `send` or `receive`. */
    weir_status (*connect)(weir_network *network, const char *address, weir_socket **socket,
                           weir_error *err);
    void (*watch)(weir_socket *socket, weir_actor *actor);
    /* Each moves at least a byte, or returns WEIR_AGAIN. The end of a stream is WEIR_ERR_IO, and a
     * peer that cannot prove that it belongs is WEIR_ERR_REFUSED. After WEIR_AGAIN, `send` must be
     * given the same bytes first. */
    weir_status (*send)(weir_socket *socket, weir_text bytes, size_t *size, weir_error *err);
    weir_status (*receive)(weir_socket *socket, char *into, size_t capacity, size_t *size,
                           weir_error *err);
    void (*close)(weir_socket *socket);
};

#define WEIR_SECRET_BYTES_MIN 16

/* With a secret, every connection is TLS 1.3 keyed by it, which proves to each end that the other
 * has it too. Without one, it listens only on loopback, unless `insecure`. */
weir_status weir_tcp_new(weir_text secret, bool insecure, weir_network **network, weir_error *err);
/* Its sockets must all have been closed. Accepts NULL. */
void weir_tcp_free(weir_network *network);

#endif
