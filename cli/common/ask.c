/* ask.c: follows a job's log while a request waits there, to tell a slow owner from a dead one. */
#include "cli/common/ask.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "runtime/checkpoint/manifest_log.h"
#include "runtime/job/heartbeat.h"
#include "runtime/job/requests.h"

enum { LOOK_EVERY_MS = 50, SILENT_LOOKS_MAX = WEIR_SILENCE_MS / LOOK_EVERY_MS };

/* Follows one process that owns the job. With no `owner`, it has not yet looked. */
typedef struct {
    weir_fs *store;
    const atomic_bool *give_up;
    weir_arena arena;
    weir_manifest latest;
    const char *owner;
    int silent_looks;
    uint64_t beat;
    bool replaced; /* By another process, which may be alive. */
    weir_liveness liveness;
} owner_watch;

static weir_status look(owner_watch *watch, weir_error *err) {
    uint64_t last_number = watch->latest.number;
    bool given_up = watch->give_up && *watch->give_up;
    if (watch->owner)
        nanosleep(&(struct timespec){.tv_nsec = LOOK_EVERY_MS * WEIR_NS_PER_MS}, NULL);
    weir_manifest_free(&watch->latest);
    WEIR_TRY(weir_manifest_log_latest(watch->store, &watch->latest, err));
    if (!watch->owner)
        watch->owner = weir_arena_string(&watch->arena, weir_text_of(watch->latest.owner));
    watch->silent_looks = watch->latest.number == last_number ? watch->silent_looks + 1 : 0;
    watch->liveness = weir_manifest_log_owner(watch->store, &watch->latest);
    if (watch->liveness == WEIR_OWNER_UNKNOWN &&
        weir_heartbeat_heard(watch->store, &watch->latest, &watch->beat))
        watch->silent_looks = 0;
    /* A coordinator that has died leaves other workers, which are given time to take over. */
    if (watch->liveness == WEIR_OWNER_GONE && watch->latest.worker_count > 1 &&
        watch->latest.address[0] && watch->latest.mark < WEIR_MARK_STOPPED)
        watch->liveness = WEIR_OWNER_UNKNOWN;
    watch->replaced = strcmp(watch->owner, watch->latest.owner) != 0;
    if (watch->replaced || given_up ||
        (watch->liveness == WEIR_OWNER_UNKNOWN && watch->silent_looks > SILENT_LOOKS_MAX))
        watch->liveness = WEIR_OWNER_GONE;
    return WEIR_OK;
}

/* Returns the job's answer, or WEIR_AGAIN if its process is gone without giving one. */
static weir_status ask_owner(owner_watch *watch, const weir_request *request, weir_error *err) {
    weir_fs *store = watch->store;
    uint64_t serial = 0; /* Not the process's id, which is 1 in every container. */
    if (getentropy(&serial, sizeof serial) != 0)
        return weir_error_errno(err, errno, "cannot draw a random number");
    weir_control_request control = {
        .request = *request,
        .ticket = weir_arena_format(&watch->arena, "%s-%" PRIx64, watch->owner, serial)};
    bool sent = false, taken = false;
    weir_status answer = WEIR_AGAIN;
    while (answer == WEIR_AGAIN && watch->liveness != WEIR_OWNER_GONE) {
        if (!sent) {
            weir_status status = weir_request_send(store, watch->owner, &control, err);
            if (status != WEIR_OK && status != WEIR_ERR_EXISTS) return status;
            sent = status == WEIR_OK;
        }
        WEIR_TRY(look(watch, err));
        /* A job that is copying a savepoint writes no manifest meanwhile, and is not dead. */
        taken = taken || (sent && !weir_request_waiting(store));
        if (taken && !store->is_held && !watch->replaced && !(watch->give_up && *watch->give_up) &&
            watch->silent_looks < 100 * SILENT_LOOKS_MAX)
            watch->liveness = WEIR_OWNER_UNKNOWN;
        answer = weir_request_outcome(store, control.ticket, err);
    }
    return answer;
}

/* Asks each process that comes to own the job, until one answers or there is none. */
weir_status cli_ask_job(weir_fs *store, const weir_request *request, const atomic_bool *give_up,
                        weir_manifest *latest, weir_error *err) {
    owner_watch watch = {.store = store, .give_up = give_up};
    weir_status answer = WEIR_AGAIN;
    do {
        watch.owner = NULL;
        watch.silent_looks = 0;
        answer = look(&watch, err);
        if (answer == WEIR_OK) answer = ask_owner(&watch, request, err);
    } while (answer == WEIR_AGAIN && watch.replaced);
    *latest = watch.latest;
    weir_arena_free(&watch.arena);
    return answer;
}

weir_status cli_await_no_owner(weir_fs *store, weir_manifest *latest, weir_error *err) {
    WEIR_TRY(weir_manifest_log_latest(store, latest, err));
    if (weir_manifest_log_owner(store, latest) != WEIR_OWNER_ALIVE) {
        weir_manifest_free(latest);
        /* A job answers a request for nothing at once. */
        weir_status answer = cli_ask_job(store, &(weir_request){0}, NULL, latest, err);
        if (answer != WEIR_OK) return answer == WEIR_AGAIN ? WEIR_OK : answer;
    }
    return weir_error_set(err, WEIR_ERR_REFUSED, "the job is running (%s)", latest->process);
}

weir_status cli_await_exit(weir_fs *store, const char *owner, weir_error *err) {
    owner_watch watch = {.store = store, .owner = owner, .liveness = WEIR_OWNER_ALIVE};
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && watch.liveness == WEIR_OWNER_ALIVE) status = look(&watch, err);
    weir_manifest_free(&watch.latest);
    return status;
}
