/* scheduler.c: gives turns in the order of virtual time, each after a random lag.
 *   (1) Every actor has a lag of its own, so in some seeds one is far slower than the rest.
 *   (2) A step that blocks lets others run inside it, but never the one that could halt it. */
#include "tests/sim/sim.h"

#define WALL_CLOCK_START_MS INT64_C(1700000000000)

struct sim_actor {
    weir_actor actor;
    weir_step step;
    void *self;
    int64_t due_ns, busy_until_ns, lag_ns;
    bool halted, spills;
};

static sim_process *process_of(const sim_actor *actor) {
    return (sim_process *)actor->actor.scheduler;
}

static weir_actor *create(weir_scheduler *scheduler, const char *name, weir_actor_kind kind,
                          weir_step step, void *self) {
    (void)kind;
    static const int64_t lags_us[] = {20, 20, 100, 100, 500, 500, 3000, 15000};
    sim_process *process = (sim_process *)scheduler;
    sim_world *world = process->world;
    sim_actor *actor = weir_malloc(sizeof *actor);
    *actor =
        (sim_actor){.actor = {scheduler},
                    .step = step,
                    .self = self,
                    .spills = strcmp(name, "spill") == 0,
                    .due_ns = WEIR_DUE_NEVER,
                    .lag_ns = lags_us[sim_between(world, 0, WEIR_COUNT(lags_us) - 1)] * SIM_US};
    if (!process->supervisor) process->supervisor = actor;
    WEIR_VEC_PUSH(world->actors, actor);
    return &actor->actor;
}

static void schedule(sim_actor *actor, int64_t at_ns) {
    sim_world *world = process_of(actor)->world;
    if (at_ns == WEIR_DUE_NEVER || actor->halted) return;
    at_ns = WEIR_MAX(at_ns, world->now_ns) + sim_between(world, 1, actor->lag_ns);
    actor->due_ns = WEIR_MIN(actor->due_ns, at_ns);
}

static void wake(weir_actor *actor) { schedule((sim_actor *)actor, WEIR_DUE_NOW); }

static void halt(weir_actor *handle) {
    sim_actor *actor = (sim_actor *)handle;
    const sim_world *world = process_of(actor)->world;
    WEIR_ASSERT(actor != world->running && actor != world->paused);
    actor->halted = true;
    actor->due_ns = WEIR_DUE_NEVER;
}

static void destroy(weir_actor *handle) {
    sim_actor *actor = (sim_actor *)handle;
    sim_world *world = process_of(actor)->world;
    halt(handle);
    size_t i = 0;
    while (world->actors.items[i] != actor) i++;
    WEIR_VEC_REMOVE(world->actors, i, 1);
    free(actor);
}

static int64_t monotonic_ns(weir_scheduler *scheduler) {
    return ((sim_process *)scheduler)->world->now_ns;
}

static int64_t wall_ms(weir_scheduler *scheduler) {
    return WALL_CLOCK_START_MS + monotonic_ns(scheduler) / SIM_MS;
}

static uint64_t seed(weir_scheduler *scheduler) {
    return weir_random(&((sim_process *)scheduler)->world->random);
}

weir_scheduler sim_scheduler(void) {
    return (weir_scheduler){create, wake, halt, destroy, monotonic_ns, wall_ms, seed};
}

static int64_t turn_ns(const sim_world *world, const sim_actor *actor) {
    const sim_process *process = process_of(actor);
    const sim_actor *paused = world->paused;
    if (process->dead || actor == paused ||
        (paused && process_of(paused) == process && actor == process->supervisor)) /* (2) */
        return WEIR_DUE_NEVER;
    return WEIR_MAX(actor->due_ns, WEIR_MAX(actor->busy_until_ns, process->frozen_until_ns));
}

bool sim_step(sim_world *world, int64_t until_ns) {
    sim_actor *next = NULL;
    int64_t next_ns = WEIR_DUE_NEVER;
    size_t index = 0;
    for (size_t i = 0; i < world->actors.count; i++) {
        int64_t at_ns = turn_ns(world, world->actors.items[i]);
        if (at_ns >= next_ns) continue;
        next = world->actors.items[index = i];
        next_ns = at_ns;
    }
    if (!next || next_ns > until_ns) return false;

    world->now_ns = WEIR_MAX(world->now_ns, next_ns);
    world->result.fingerprint =
        weir_hash_fold(world->result.fingerprint ^ (uint64_t)world->now_ns, 0x9e3779b97f4a7c15) +
        index;
    world->tally->steps++;
    world->tally->spills += next->spills;
    next->due_ns = WEIR_DUE_NEVER;
    world->running = next;
    schedule(next, next->step(next->self));
    world->running = NULL;
    return true;
}

void sim_take_time(sim_world *world, int64_t duration_ns) {
    if (world->running) world->running->busy_until_ns = world->now_ns + duration_ns;
}

void sim_pause(sim_world *world, int64_t duration_ns) {
    if (world->paused || !world->running) return;
    sim_actor *actor = world->paused = world->running;
    int64_t until_ns = world->now_ns + duration_ns;
    do {
        until_ns = WEIR_MAX(until_ns, process_of(actor)->frozen_until_ns);
    } while (sim_step(world, until_ns));
    world->now_ns = WEIR_MAX(world->now_ns, until_ns);
    world->running = actor;
    world->paused = NULL;
}
