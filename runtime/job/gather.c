/* gather.c: the coordinator's dealings with other workers: who is in a run, and what they report.
 *   (1) A run's workers are fixed. Any change is a new run, from a checkpoint.
 *   (2) Losing a worker is not a fault of the job, so no restart strategy counts it.
 *   (3) If two workers lose each other and neither loses the coordinator, one sits out for a
 *       while, or every new run would fail in the same way. */
#include <inttypes.h>

#include "runtime/job/supervisor.h"
#include "runtime/types/codec.h"

enum {
    GATHER_MIN_MS = 200,  /* For workers that were started together. */
    GATHER_MAX_MS = 3000, /* For those of the last run, who must first close it. */
    SIT_OUT_MS = 20000,
};

static bool wants_a_place(const weir_job *job, const weir_peer *peer) {
    if (!peer->owner || peer->run != 0) return false;
    return strcmp(peer->owner, job->cluster.excluded) != 0 ||
           weir_job_now_ns(job) >= job->cluster.excluded_until_ns;
}

static uint32_t count_newcomers(const weir_job *job) {
    uint32_t count = 0;
    for (size_t i = 0; i < job->cluster.membership.callers.count; i++)
        count += wants_a_place(job, job->cluster.membership.callers.items[i]);
    return count;
}

static uint32_t choose_parallelism(weir_job *job) {
    const weir_manifest *start = &job->run.takeover;
    uint64_t wanted = (uint64_t)job->settings->parallelism;
    if (!job->settings->parallelism_given)
        wanted = WEIR_MIN(wanted * job->cluster.membership.peers.count, WEIR_KEY_GROUPS);
    uint64_t in_flight_bytes = weir_snapshot_size(&start->snapshot, WEIR_IN_FLIGHT);
    bool settles = job->run.plan.kind == WEIR_RUN_SETTLE;
    job->run.rescaling = in_flight_bytes > 0 && start->parallelism != wanted;
    job->run.at_limits = settles;
    if (in_flight_bytes == 0) return (uint32_t)wanted;
    weir_log(job->host.monitor, WEIR_LOG_INFO,
             "replaying %" PRIu64 " bytes in flight at parallelism %" PRIu32 "%s", in_flight_bytes,
             start->parallelism,
             settles              ? ", through the earlier plan"
             : job->run.rescaling ? ", before rescaling"
                                  : "");
    pthread_mutex_lock(&job->shared.lock);
    job->shared.figures.replayed_bytes += in_flight_bytes;
    pthread_mutex_unlock(&job->shared.lock);
    return start->parallelism;
}

static void hand_out_plans(weir_job *job, uint32_t parallelism) {
    weir_membership *membership = &job->cluster.membership;
    weir_note plan = {
        .kind = WEIR_NOTE_PLAN, .run = job->run.takeover.run, .parallelism = parallelism};
    for (size_t i = 0; i < membership->peers.count; i++)
        WEIR_ARENA_PUSH(&plan.parts.arena, plan.addresses,
                        i == 0 ? membership->address : membership->peers.items[i]->address);
    for (plan.worker = 1; plan.worker < membership->peers.count; plan.worker++)
        weir_peer_say(membership->peers.items[plan.worker], &plan);
    weir_note_free(&plan);
    weir_log(job->host.monitor, WEIR_LOG_INFO, "coordinating %zu worker%s at parallelism %" PRIu32,
             membership->peers.count, membership->peers.count == 1 ? "" : "s", parallelism);
}

weir_status weir_job_gather(weir_job *job, int64_t *due_ns, weir_error *err) {
    weir_membership *membership = &job->cluster.membership;
    if (membership->address) {
        bool all_here = 1 + count_newcomers(job) >= job->cluster.expected_workers;
        *due_ns = job->stage_ns + (all_here ? GATHER_MIN_MS : GATHER_MAX_MS) * WEIR_NS_PER_MS;
        if (weir_job_now_ns(job) < *due_ns) return WEIR_AGAIN;
    }
    WEIR_VEC_PUSH(membership->peers, NULL);
    for (size_t i = membership->callers.count;
         i-- > 0 && membership->peers.count < WEIR_KEY_GROUPS;)
        if (wants_a_place(job, membership->callers.items[i]))
            WEIR_VEC_PUSH(membership->peers, weir_membership_take_caller(membership, i));
    job->cluster.expected_workers = (uint32_t)membership->peers.count;
    uint32_t parallelism = choose_parallelism(job);
    if (membership->address) hand_out_plans(job, parallelism);
    WEIR_TRY(weir_job_deploy(job, parallelism, err));
    if (job->run.plan.kind == WEIR_RUN_REBUILD)
        WEIR_TRY(weir_early_rebuild_remove(&job->host.stores, job->shared.checkpoints_uri, err));
    job->run.coordinator = weir_coordinator_new(
        &job->run.settings, job->run.takeover.snapshot.checkpoint_id,
        weir_job_store(job)->is_held && !membership->address ? WEIR_LOCKED_HEARTBEAT_MS
                                                             : WEIR_HEARTBEAT_MS);
    job->run.failed_checkpoints = 0;
    weir_job_enter(job, WEIR_JOB_LEADING);
    *due_ns = WEIR_DUE_NOW;
    return WEIR_AGAIN;
}

static weir_status go_on_without(weir_job *job, const weir_peer *lost, const char *why) {
    weir_log(job->host.monitor, WEIR_LOG_WARN,
             "lost the worker at %s: %s. Going on from the last checkpoint without it.",
             lost->address, why);
    job->cluster.expected_workers--;
    weir_job_undeploy(job);
    return WEIR_AGAIN;
}

static weir_status heed_fault(weir_job *job, const weir_peer *peer, const weir_note *fault,
                              weir_error *err) {
    if (fault->worker == 0 || fault->worker >= job->cluster.membership.peers.count) {
        *err = fault->error;
        return weir_error_context(err, "running on the worker at %s", peer->address);
    }
    const weir_peer *lost = job->cluster.membership.peers.items[fault->worker];
    if (weir_link_silence_ms(lost->link) < WEIR_LINK_SILENCE_MS / 2) {
        job->cluster.excluded = weir_arena_string(&job->arena, weir_text_of(lost->owner));
        job->cluster.excluded_until_ns = weir_job_now_ns(job) + SIT_OUT_MS * WEIR_NS_PER_MS;
    }
    return go_on_without(job, lost, "another worker cannot reach it");
}

static weir_status hear_peer(weir_job *job, uint32_t worker, weir_error *err) {
    weir_peer *peer = job->cluster.membership.peers.items[worker];
    weir_note note;
    weir_status status = WEIR_OK;
    while ((status = weir_peer_hear(&job->cluster.membership, peer, &note, err)) == WEIR_OK) {
        if (note.kind == WEIR_NOTE_JOB_STATUS) {
            weir_watch_hear(job, worker, note.job_status);
            weir_note_free(&note);
            continue;
        }
        if (note.kind != WEIR_NOTE_REPORT) {
            weir_note_free(&note);
            if (note.kind == WEIR_NOTE_FAULT) return heed_fault(job, peer, &note, err);
            return go_on_without(job, peer, "it spoke out of turn");
        }
        if (note.report.prepared_id > peer->report.prepared_id) {
            weir_snapshot_free(&peer->parts);
            peer->parts = note.parts;
        } else {
            weir_note_free(&note);
        }
        peer->report = note.report;
        peer->leaving = note.leaving;
    }
    return status == WEIR_AGAIN ? WEIR_OK : go_on_without(job, peer, err->message);
}

weir_status weir_job_hear_peers(weir_job *job, weir_report *report, weir_error *err) {
    uint32_t staying = 0, workers = (uint32_t)job->cluster.membership.peers.count;
    for (size_t i = 1; i < workers; i++) {
        weir_peer *peer = job->cluster.membership.peers.items[i];
        WEIR_TRY(hear_peer(job, (uint32_t)i, err));
        *report = weir_report_merge(*report, peer->report);
        staying += !peer->leaving;
    }
    uint32_t newcomers = WEIR_MIN(count_newcomers(job), WEIR_KEY_GROUPS - workers);
    job->cluster.others_stay = staying + newcomers > 0;
    if (newcomers == 0 && staying == workers - 1) return WEIR_OK;
    if (!job->run.rescaling)
        weir_log(job->host.monitor, WEIR_LOG_INFO, "a worker is %s, so the job rescales",
                 newcomers > 0 ? "joining" : "leaving");
    job->run.rescaling = true;
    job->cluster.expected_workers = 1 + staying + newcomers;
    return WEIR_OK;
}
