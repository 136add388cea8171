/* address.c: from an address as a person writes it to a socket that listens there. */
#include "runtime/io/address.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

weir_status weir_address_resolve(const char *address, struct addrinfo **found, weir_error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    size_t digits = strspn(port, "0123456789");
    if (digits == 0 || digits > 5 || port[digits] != '\0' || strtol(port, NULL, 10) > UINT16_MAX)
        return weir_error_set(err, WEIR_ERR_USAGE, "\"%s\" is not HOST:PORT", address);
    int host_size = colon ? (int)(colon - address) : 0;
    bool bracketed = host_size > 2 && address[0] == '[' && colon[-1] == ']';
    char *host = host_size == 0
                     ? weir_strdup("127.0.0.1")
                     : weir_format("%.*s", host_size - 2 * bracketed, address + bracketed);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int result = getaddrinfo(host, port, &hints, found);
    free(host);
    if (result == 0) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_IO, "cannot find %s: %s", address, gai_strerror(result));
}

bool weir_address_is_loopback(const struct addrinfo *place) {
    const void *address = place->ai_addr;
    if (place->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static const char *bound_address(int fd, const char *address, weir_arena *arena) {
    struct sockaddr_storage place;
    socklen_t size = sizeof place;
    char port[NI_MAXSERV] = "0";
    if (getsockname(fd, (struct sockaddr *)&place, &size) == 0)
        getnameinfo((struct sockaddr *)&place, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address) return weir_arena_format(arena, "127.0.0.1:%s", port);
    return weir_arena_format(arena, "%.*s:%s", (int)(colon - address), address, port);
}

weir_status weir_address_listen(int fd, const struct addrinfo *place, const char *address,
                                weir_arena *arena, const char **bound, weir_error *err) {
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, place->ai_addr, place->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        weir_error_errno(err, errno, "cannot listen on %s", address);
        close(fd);
        return err->status = WEIR_ERR_REFUSED;
    }
    *bound = bound_address(fd, address, arena);
    return WEIR_OK;
}
