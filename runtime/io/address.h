/* address.h: addresses as people write them: HOST:PORT, [IPV6]:PORT, or a bare PORT on loopback. */
#ifndef WEIR_ADDRESS_H
#define WEIR_ADDRESS_H

#include <netdb.h>

#include "runtime/base/arena.h"

/* Release what it finds with freeaddrinfo(). */
weir_status weir_address_resolve(const char *address, struct addrinfo **found, weir_error *err);
bool weir_address_is_loopback(const struct addrinfo *place);
/* Makes `fd` listen at `place`, or else closes it. `*bound` is `address` in full, with the port
 * that a 0 stood for. */
weir_status weir_address_listen(int fd, const struct addrinfo *place, const char *address,
                                weir_arena *arena, const char **bound, weir_error *err);

#endif
