/* follow.c: a worker's part in a run that another coordinates.
 *   (1) It stores its own handles, and reports only where they are.
 *   (2) After a fault of its own it halts but keeps its links, so that the coordinator hears the
 *       real cause, and not that another worker lost this one.
 *   (3) Whenever the run ends for it, it goes back to the store to see who coordinates now. */
#include <inttypes.h>

#include "runtime/job/supervisor.h"

enum { MESH_MS = 2 * WEIR_LINK_SILENCE_MS, LOOK_EVERY_MS = 500 };

static const weir_wait_kind coordinator_wait = {
    "coordinator_unavailable",
    "Check that workers can reach each other at 'weir.worker.advertise'."};

static weir_peer *leader_of(const weir_job *job) { return job->cluster.membership.peers.items[0]; }

/* `lost` is the worker whose link failed, or 0. */
static weir_status give_up(weir_job *job, uint32_t lost, const weir_error *fault) {
    if (job->shared.worker) weir_worker_halt(job->shared.worker);
    weir_log(job->host.monitor, WEIR_LOG_WARN, "%s%s", lost > 0 ? "lost another worker: " : "",
             fault->message);
    weir_peer_say(leader_of(job),
                  &(weir_note){.kind = WEIR_NOTE_FAULT, .worker = lost, .error = *fault});
    weir_job_enter(job, WEIR_JOB_HALTED);
    return WEIR_AGAIN;
}

/* Each worker calls those before it, and is called by those after it. */
static weir_status begin_run(weir_job *job, const weir_note *plan) {
    weir_membership *membership = &job->cluster.membership;
    weir_error err;
    membership->worker = plan->worker;
    while (membership->peers.count < plan->addresses.count) WEIR_VEC_PUSH(membership->peers, NULL);
    job->cluster.planned_parallelism = plan->parallelism;
    job->cluster.expected_workers = (uint32_t)plan->addresses.count;
    job->claim.has_run = true;
    job->cluster.last_report = (weir_report){0};
    weir_monitor_forget_waits(job->host.monitor);
    weir_log(job->host.monitor, WEIR_LOG_INFO,
             "joined as worker %" PRIu32 " of %zu, coordinated by %s", plan->worker + 1,
             plan->addresses.count, leader_of(job)->address);
    weir_job_enter(job, WEIR_JOB_MESHING);
    weir_manifest_free(&job->run.takeover);
    if (weir_manifest_log_read(weir_job_store(job), plan->run, &job->run.takeover, &err) !=
            WEIR_OK ||
        weir_job_plan_run(job, &err) != WEIR_OK)
        return give_up(job, 0, &err);
    weir_manifest_log_follow(&job->store.manifest_log, plan->run);
    job->claim.past_rollback |= !weir_job_is_editing(job) || job->run.plan.kind == WEIR_RUN_REBUILD;
    for (uint32_t other = 1; other < plan->worker; other++)
        if (weir_membership_call(membership, plan->addresses.items[other], plan->run,
                                 &membership->peers.items[other], &err) != WEIR_OK)
            return give_up(job, other, &err);
    return WEIR_AGAIN;
}

static weir_status mesh(weir_job *job) {
    weir_membership *membership = &job->cluster.membership;
    weir_error err;
    for (size_t i = membership->callers.count; i-- > 0;) {
        const weir_peer *caller = membership->callers.items[i];
        uint32_t worker = caller->worker;
        if (caller->run == job->run.takeover.run && worker > membership->worker &&
            worker < membership->peers.count && !membership->peers.items[worker])
            membership->peers.items[worker] = weir_membership_take_caller(membership, i);
    }
    for (uint32_t other = membership->worker + 1; other < membership->peers.count; other++) {
        if (membership->peers.items[other]) continue;
        if (weir_job_now_ns(job) - job->stage_ns < MESH_MS * WEIR_NS_PER_MS) return WEIR_AGAIN;
        weir_error_set(&err, WEIR_ERR_IO, "it has not called");
        return give_up(job, other, &err);
    }
    if (weir_job_deploy(job, job->cluster.planned_parallelism, &err) != WEIR_OK)
        return give_up(job, 0, &err);
    weir_job_enter(job, WEIR_JOB_FOLLOWING);
    weir_actor_wake(job->supervisor);
    return WEIR_AGAIN;
}

static weir_status run_ends(weir_job *job, const weir_note *end, weir_error *err) {
    if (end->ending == WEIR_JOB_ENDS || weir_job_stopping(job)) {
        job->cluster.dismissed = true;
        *err = end->error;
        if (err->status == WEIR_OK)
            weir_log(job->host.monitor, WEIR_LOG_INFO,
                     end->ending == WEIR_JOB_ENDS ? "the job has ended" : "left the job");
        return err->status;
    }
    if (end->ending == WEIR_LEADER_ENDS) job->cluster.resigned_run = job->run.takeover.run;
    weir_job_undeploy(job);
    weir_actor_wake(job->supervisor);
    return WEIR_AGAIN;
}

static weir_status lose_leader(weir_job *job, weir_error *err) {
    weir_error fault = *err;
    const char *address = leader_of(job)->address;
    if (job->stage != WEIR_JOB_CLAIMING) {
        weir_log(job->host.monitor, WEIR_LOG_WARN, "lost the coordinator at %s: %s", address,
                 fault.message);
        return run_ends(job, &(weir_note){.ending = WEIR_RUN_ENDS}, err);
    }
    if (fault.status != WEIR_ERR_IO)
        return weir_error_context(err, "calling the coordinator at %s", address);
    weir_monitor_wait(job->host.monitor, &coordinator_wait, "this worker",
                      "the coordinator at %s: %s", address, fault.message);
    weir_membership_close_links(&job->cluster.membership);
    return WEIR_AGAIN;
}

weir_status weir_job_hear_leader(weir_job *job, weir_error *err) {
    while (job->cluster.membership.peers.count > 0) {
        weir_note note;
        weir_status status = weir_peer_hear(&job->cluster.membership, leader_of(job), &note, err);
        if (status != WEIR_OK) return status == WEIR_AGAIN ? status : lose_leader(job, err);
        status = WEIR_AGAIN;
        if (note.kind == WEIR_NOTE_END) status = run_ends(job, &note, err);
        if (note.kind == WEIR_NOTE_PLAN && job->stage == WEIR_JOB_CLAIMING) begin_run(job, &note);
        if (note.kind == WEIR_NOTE_JOB_STATUS) weir_watch_hear(job, 0, note.job_status);
        if (note.kind == WEIR_NOTE_ORDERS && job->stage == WEIR_JOB_FOLLOWING) {
            job->claim.has_pinned |= note.orders.completed_id > 0 && !weir_job_is_editing(job);
            weir_worker_order(job->shared.worker, &note.orders);
        }
        weir_note_free(&note);
        if (status != WEIR_AGAIN) return status;
    }
    return WEIR_AGAIN;
}

static weir_status report(weir_job *job, weir_error *err) {
    weir_note note = {.kind = WEIR_NOTE_REPORT, .leaving = weir_job_stopping(job)};
    WEIR_TRY(weir_worker_report(job->shared.worker, &note.report, err));
    if (note.report.prepared_id > job->cluster.last_report.prepared_id) {
        weir_checkpoint_writer *writer = &job->store.manifest_log.writer;
        WEIR_TRY(weir_checkpoint_writer_put(writer, &job->shared.worker->prepared, 0, err));
        note.parts = job->shared.worker->prepared;
        job->shared.worker->prepared = (weir_snapshot){0};
        if (writer->written.count > 0) weir_checkpoint_writer_prune(writer, &note.parts);
        weir_file_list_free(&writer->written); /* The coordinator removes them in their time. */
    }
    if (note.leaving || !weir_report_equal(note.report, job->cluster.last_report))
        weir_peer_say(leader_of(job), &note);
    job->cluster.last_report = note.report;
    weir_note_free(&note);
    return WEIR_OK;
}

weir_status weir_job_follow(weir_job *job, int64_t *due_ns, weir_error *err) {
    *due_ns = weir_job_now_ns(job) + LOOK_EVERY_MS * WEIR_NS_PER_MS;
    if (job->control.serving && !weir_job_stopping(job)) {
        weir_error_set(err, WEIR_ERR_REFUSED, "only the coordinator takes savepoints");
        weir_job_answer(job, err);
    }
    weir_status status = weir_job_hear_leader(job, err);
    if (status != WEIR_AGAIN || job->stage == WEIR_JOB_CLAIMING || job->stage == WEIR_JOB_HALTED)
        return status;
    for (uint32_t other = 1; other < job->cluster.membership.peers.count; other++) {
        weir_peer *peer = job->cluster.membership.peers.items[other];
        weir_note note;
        status = peer ? weir_peer_hear(&job->cluster.membership, peer, &note, err) : WEIR_AGAIN;
        if (status == WEIR_OK) weir_note_free(&note); /* Fellow workers have nothing to say. */
        if (status > WEIR_AGAIN) return give_up(job, other, err);
    }
    if (job->stage == WEIR_JOB_MESHING) return mesh(job);
    if (report(job, err) != WEIR_OK) return give_up(job, 0, err);
    return weir_job_check_patience(job, job->cluster.last_report.waiting, false, err);
}
