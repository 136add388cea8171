/* network.c: a model of TCP between workers.
 *   (1) Bytes arrive in order, late, and in any pieces; a sender has only a small window.
 *   (2) A cut link loses nothing, and delivers nothing until it is mended.
 *   (3) When a process dies its peers may hear of it, or may just hear nothing more. */
#include "tests/sim/sim.h"

typedef struct endpoint endpoint;
struct endpoint {
    weir_socket socket;
    sim_process *process;
    const char *address; /* Of a listener. */
    endpoint *peer;      /* NULL if nobody was listening. */
    endpoint *listener;  /* Until it is accepted. */
    weir_actor *watcher;
    weir_bytes inbox;
    size_t arrived_bytes, window_bytes;
    int64_t arrival_ns; /* Of the rest of the inbox, and of any hang-up. */
    bool closed, hanging_up, hung_up;
};

typedef struct {
    const sim_process *a, *b; /* With `b` NULL, `a` is cut off from all. */
    int64_t until_ns;
} cut;

struct sim_network {
    sim_world *world;
    weir_actor *deliverer;
    WEIR_VEC(endpoint *) open;
    WEIR_VEC(cut) cuts;
    weir_arena arena; /* Endpoints outlive their closing, so that peers can name them. */
};

static sim_process *process_of(weir_network *network) {
    return (sim_process *)((char *)network - offsetof(sim_process, network));
}

static endpoint *endpoint_new(sim_process *process) {
    sim_world *world = process->world;
    endpoint *e = WEIR_NEW(&world->network->arena, endpoint, 1);
    *e = (endpoint){.socket = {&process->network},
                    .process = process,
                    .window_bytes =
                        (size_t)sim_between(world, 1, sim_one_in(world, 4) ? 3 : 100) * 200,
                    .arrival_ns = WEIR_DUE_NEVER};
    WEIR_VEC_PUSH(world->network->open, e);
    return e;
}

static void dispatch(endpoint *to) {
    sim_world *world = to->process->world;
    int64_t latency_ns = sim_between(world, 50, sim_one_in(world, 50) ? 50000 : 1000) * SIM_US;
    to->arrival_ns = WEIR_MIN(to->arrival_ns, world->now_ns + latency_ns);
    weir_actor_wake(world->network->deliverer);
}

static int64_t due_ns(const sim_network *net, const endpoint *to) {
    int64_t at_ns = to->arrival_ns;
    const sim_process *ends[] = {to->process, to->peer ? to->peer->process : NULL};
    for (const cut *c = net->cuts.items; c && c < net->cuts.items + net->cuts.count; c++)
        for (int i = 0; i < 2; i++)
            if (c->a == ends[i] && (!c->b || c->b == ends[!i]))
                at_ns = WEIR_MAX(at_ns, c->until_ns);
    return at_ns;
}

static int64_t deliver(void *self) {
    sim_network *net = self;
    int64_t next_ns = WEIR_DUE_NEVER;
    for (size_t i = 0; i < net->open.count; i++) {
        endpoint *to = net->open.items[i];
        int64_t at_ns = due_ns(net, to);
        if (at_ns > net->world->now_ns) {
            next_ns = WEIR_MIN(next_ns, at_ns);
            continue;
        }
        to->arrival_ns = WEIR_DUE_NEVER;
        to->arrived_bytes = to->inbox.size;
        to->hung_up = to->hanging_up;
        weir_actor_wake(to->listener ? to->listener->watcher : to->watcher);
    }
    return next_ns;
}

static weir_status listen_on(weir_network *network, const char *address, weir_arena *arena,
                             weir_socket **listener, const char **bound, weir_error *err) {
    (void)arena, (void)err;
    endpoint *e = endpoint_new(process_of(network));
    *bound = e->address = address;
    *listener = &e->socket;
    return WEIR_OK;
}

static weir_socket *accept_caller(weir_socket *listener) {
    const sim_network *net = process_of(listener->network)->world->network;
    for (size_t i = 0; i < net->open.count; i++) {
        endpoint *e = net->open.items[i];
        if (e->listener != (endpoint *)listener || e->arrived_bytes == 0) continue;
        e->listener = NULL;
        return &e->socket;
    }
    return NULL;
}

static weir_status connect_to(weir_network *network, const char *address, weir_socket **socket,
                              weir_error *err) {
    (void)err;
    endpoint *near = endpoint_new(process_of(network));
    const sim_network *net = near->process->world->network;
    for (size_t i = 0; i < net->open.count && !near->peer; i++) {
        endpoint *listener = net->open.items[i];
        if (!listener->address || strcmp(listener->address, address) != 0) continue;
        near->peer = endpoint_new(listener->process);
        near->peer->peer = near;
        near->peer->listener = listener;
    }
    near->hanging_up = !near->peer;
    if (near->hanging_up) dispatch(near);
    *socket = &near->socket;
    return WEIR_OK;
}

static void watch(weir_socket *socket, weir_actor *actor) { ((endpoint *)socket)->watcher = actor; }

static weir_status send_bytes(weir_socket *socket, weir_text bytes, size_t *size, weir_error *err) {
    endpoint *from = (endpoint *)socket, *to = from->peer;
    if (from->hung_up || from->process->dead)
        return weir_error_set(err, WEIR_ERR_IO, "broken pipe");
    *size = bytes.size;
    if (!to || to->closed) return WEIR_OK;
    *size = WEIR_MIN(bytes.size, to->window_bytes - to->inbox.size);
    if (*size == 0) return WEIR_AGAIN;
    weir_bytes_append(&to->inbox, bytes.data, *size);
    from->process->world->tally->network_bytes += *size;
    dispatch(to);
    return WEIR_OK;
}

static weir_status receive_bytes(weir_socket *socket, char *into, size_t capacity, size_t *size,
                                 weir_error *err) {
    endpoint *e = (endpoint *)socket;
    sim_world *world = e->process->world;
    if (e->arrived_bytes == 0)
        return e->hung_up ? weir_error_set(err, WEIR_ERR_IO, "the peer hung up") : WEIR_AGAIN;
    *size = WEIR_MIN(capacity, e->arrived_bytes);
    if (sim_one_in(world, 8)) *size = (size_t)sim_between(world, 1, (int64_t)*size);
    if (e->inbox.size == e->window_bytes) weir_actor_wake(e->peer->watcher);
    memcpy(into, e->inbox.data, *size);
    weir_vec_remove(e->inbox.data, &e->inbox.size, 1, 0, *size);
    e->arrived_bytes -= *size;
    return WEIR_OK;
}

static void close_socket(weir_socket *socket) {
    endpoint *e = (endpoint *)socket;
    sim_world *world = e->process->world;
    sim_network *net = world->network;
    e->closed = true;
    e->watcher = NULL;
    weir_bytes_free(&e->inbox);
    if (e->peer && !e->peer->closed && !(e->process->dead && sim_one_in(world, 4))) {
        e->peer->hanging_up = true;
        dispatch(e->peer);
    }
    for (size_t i = net->open.count; i-- > 0;)
        if (net->open.items[i] == e) WEIR_VEC_REMOVE(net->open, i, 1);
    for (size_t i = net->open.count; i-- > 0;)
        if (net->open.items[i]->listener == e) close_socket(&net->open.items[i]->socket);
}

weir_network sim_network_card(void) {
    return (weir_network){listen_on,  accept_caller, connect_to,  watch,
                          send_bytes, receive_bytes, close_socket};
}

sim_network *sim_network_new(sim_process *outside) {
    sim_network *net = weir_calloc(1, sizeof *net);
    net->world = outside->world;
    net->deliverer =
        outside->scheduler.create(&outside->scheduler, "net", WEIR_BLOCKING, deliver, net);
    return net;
}

void sim_network_free(sim_network *net) {
    WEIR_ASSERT(net->open.count == 0);
    weir_actor_free(net->deliverer);
    free(net->open.items);
    free(net->cuts.items);
    weir_arena_free(&net->arena);
    free(net);
}

void sim_network_cut(sim_network *net, const sim_process *a, const sim_process *b,
                     int64_t duration_ns) {
    WEIR_VEC_PUSH(net->cuts, (cut){a, b, net->world->now_ns + duration_ns});
}
