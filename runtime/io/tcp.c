/* tcp.c: the production network. One thread waits on every socket, and only wakes actors.
 *   (1) Readiness is edge-triggered, so an actor is woken again only after it has seen WEIR_AGAIN.
 *   (2) An event names its socket by descriptor and is looked up under the lock, so one that
 *       arrives after a close wakes nobody, or harmlessly wakes the descriptor's next user. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "runtime/io/address.h"
#include "runtime/io/network.h"
#include "runtime/io/tls.h"

typedef struct {
    weir_socket base;
    int fd;
    weir_tls_session *session;
    weir_actor *watcher;
} tcp_socket;

typedef struct {
    weir_network base;
    weir_tls *tls;
    bool insecure;
    int epoll_fd, closing_fd;
    pthread_t thread;
    pthread_mutex_t lock;
    WEIR_VEC(tcp_socket *) sockets;
} tcp;

static void *wake_watchers(void *argument) {
    tcp *net = argument;
    for (;;) {
        struct epoll_event events[32];
        int count = epoll_wait(net->epoll_fd, events, WEIR_COUNT(events), -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == net->closing_fd) return NULL;
            pthread_mutex_lock(&net->lock);
            for (size_t k = 0; k < net->sockets.count; k++)
                if (net->sockets.items[k]->fd == events[i].data.fd)
                    weir_actor_wake(net->sockets.items[k]->watcher);
            pthread_mutex_unlock(&net->lock);
        }
    }
}

static tcp_socket *adopt(tcp *net, int fd) {
    tcp_socket *s = weir_malloc(sizeof *s);
    *s = (tcp_socket){{&net->base}, .fd = fd};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pthread_mutex_lock(&net->lock);
    WEIR_VEC_PUSH(net->sockets, s);
    pthread_mutex_unlock(&net->lock);
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.fd = fd};
    epoll_ctl(net->epoll_fd, EPOLL_CTL_ADD, fd, &event);
    return s;
}

static weir_socket *adopt_stream(tcp *net, int fd, bool calling) {
    tcp_socket *s = adopt(net, fd);
    if (net->tls) s->session = weir_tls_begin(net->tls, fd, calling);
    return &s->base;
}

static weir_status open_socket(const tcp *net, const char *address, struct addrinfo **place,
                               int *fd, weir_error *err) {
    WEIR_TRY(weir_address_resolve(address, place, err));
    WEIR_ASSERT(*place);
    if (!weir_address_is_loopback(*place) && !net->tls && !net->insecure) {
        weir_error_set(err, WEIR_ERR_USAGE, "%s is not on loopback, so workers need a secret",
                       address);
        return weir_error_hint(err, "Give every worker the same --secret-file, which turns TLS on. "
                                    "On a network that you trust, --insecure does without both.");
    }
    *fd = socket((*place)->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return *fd < 0 ? weir_error_errno(err, errno, "cannot make a socket") : WEIR_OK;
}

static weir_status listen_on(weir_network *network, const char *address, weir_arena *arena,
                             weir_socket **listener, const char **bound, weir_error *err) {
    struct addrinfo *place = NULL;
    int fd = -1;
    weir_status status = open_socket((tcp *)network, address, &place, &fd, err);
    if (status == WEIR_OK) status = weir_address_listen(fd, place, address, arena, bound, err);
    if (place) freeaddrinfo(place);
    if (status != WEIR_OK) return status;
    *listener = &adopt((tcp *)network, fd)->base;
    return WEIR_OK;
}

static weir_socket *accept_caller(weir_socket *listener) {
    int fd = -1;
    do {
        fd = accept4(((tcp_socket *)listener)->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    } while (fd < 0 && (errno == ECONNABORTED || errno == EINTR));
    return fd < 0 ? NULL : adopt_stream((tcp *)listener->network, fd, false);
}

static weir_status connect_to(weir_network *network, const char *address, weir_socket **socket,
                              weir_error *err) {
    struct addrinfo *place = NULL;
    int fd = -1;
    weir_status status = open_socket((tcp *)network, address, &place, &fd, err);
    if (status == WEIR_OK && connect(fd, place->ai_addr, place->ai_addrlen) != 0 &&
        errno != EINPROGRESS) {
        status = weir_error_errno(err, errno, "cannot reach %s", address);
        close(fd);
    }
    if (place) freeaddrinfo(place);
    if (status == WEIR_OK) *socket = adopt_stream((tcp *)network, fd, true);
    return status;
}

static void watch(weir_socket *socket, weir_actor *actor) {
    tcp *net = (tcp *)socket->network;
    pthread_mutex_lock(&net->lock);
    ((tcp_socket *)socket)->watcher = actor;
    pthread_mutex_unlock(&net->lock);
}

static weir_status moved(ssize_t result, size_t *size, weir_error *err) {
    if (result == 0) return weir_error_set(err, WEIR_ERR_IO, "the connection was closed");
    if (result < 0)
        return errno == EAGAIN ? WEIR_AGAIN : weir_error_errno(err, errno, "the connection failed");
    *size = (size_t)result;
    return WEIR_OK;
}

static weir_status send_bytes(weir_socket *socket, weir_text bytes, size_t *size, weir_error *err) {
    const tcp_socket *s = (tcp_socket *)socket;
    if (s->session) return weir_tls_send(s->session, bytes, size, err);
    return moved(send(s->fd, bytes.data, bytes.size, MSG_NOSIGNAL), size, err);
}

static weir_status receive_bytes(weir_socket *socket, char *into, size_t capacity, size_t *size,
                                 weir_error *err) {
    const tcp_socket *s = (tcp_socket *)socket;
    if (s->session) return weir_tls_receive(s->session, into, capacity, size, err);
    return moved(recv(s->fd, into, capacity, 0), size, err);
}

static void close_socket(weir_socket *socket) {
    tcp *net = (tcp *)socket->network;
    tcp_socket *s = (tcp_socket *)socket;
    pthread_mutex_lock(&net->lock);
    size_t index = 0;
    while (net->sockets.items[index] != s) index++;
    WEIR_VEC_REMOVE(net->sockets, index, 1);
    pthread_mutex_unlock(&net->lock);
    weir_tls_end(s->session);
    close(s->fd);
    free(s);
}

static void release(tcp *net) {
    if (net->epoll_fd >= 0) close(net->epoll_fd);
    if (net->closing_fd >= 0) close(net->closing_fd);
    weir_tls_free(net->tls);
    pthread_mutex_destroy(&net->lock);
    free(net->sockets.items);
    free(net);
}

static weir_status start_thread(tcp *net, weir_error *err) {
    struct epoll_event closing = {.events = EPOLLIN, .data.fd = net->closing_fd};
    if (epoll_ctl(net->epoll_fd, EPOLL_CTL_ADD, net->closing_fd, &closing) != 0)
        return weir_error_errno(err, errno, "cannot wait for sockets");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int errnum = pthread_create(&net->thread, NULL, wake_watchers, net);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum == 0 ? WEIR_OK : weir_error_errno(err, errnum, "cannot start a thread");
}

weir_status weir_tcp_new(weir_text secret, bool insecure, weir_network **network, weir_error *err) {
    if (secret.data && secret.size < WEIR_SECRET_BYTES_MIN) {
        weir_error_set(err, WEIR_ERR_USAGE, "the workers' secret has fewer than %d bytes",
                       WEIR_SECRET_BYTES_MIN);
        return weir_error_hint(err, "Make one with: head -c 32 /dev/urandom | base64");
    }
    tcp *net = weir_malloc(sizeof *net);
    *net = (tcp){
        {listen_on, accept_caller, connect_to, watch, send_bytes, receive_bytes, close_socket},
        .insecure = insecure,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .closing_fd = eventfd(0, EFD_CLOEXEC)};
    pthread_mutex_init(&net->lock, NULL);
    weir_status status = secret.data ? weir_tls_new(secret, &net->tls, err) : WEIR_OK;
    if (status == WEIR_OK) status = start_thread(net, err);
    if (status == WEIR_OK)
        *network = &net->base;
    else
        release(net);
    return status;
}

void weir_tcp_free(weir_network *network) {
    tcp *net = (tcp *)network;
    if (!net) return;
    WEIR_ASSERT(net->sockets.count == 0);
    eventfd_write(net->closing_fd, 1);
    pthread_join(net->thread, NULL);
    release(net);
}
