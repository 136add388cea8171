/* watch.c: makes a job's pictures, and shares them with other workers, the store and the log.
 *   (1) A picture is made from what is under the job's lock, which nobody holds while waiting. So a
 *       job that is stuck on a server can still say so.
 *   (2) The coordinator merges and diagnoses. Other workers pass on what it last told them.
 *   (3) Nothing here can fail the job. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/job/supervisor.h"
#include "runtime/picture/diagnose.h"
#include "runtime/picture/fields.h"
#include "runtime/picture/progress.h"
#include "runtime/picture/stored.h"

enum { RETELL_AFTER_MS = 10 * 60 * 1000 };

static const char *copy_of(weir_picture *picture, const char *string) {
    return string ? weir_arena_string(&picture->arena, weir_text_of(string)) : "";
}

static int64_t resident_bytes(void) {
    weir_bytes text = {0};
    weir_error ignored;
    int64_t bytes = WEIR_UNKNOWN;
    if (weir_file_read("/proc/self/statm", 0, 128, &text, &ignored) == WEIR_OK) {
        weir_bytes_put_u8(&text, 0);
        bytes = strtoll(text.data + strcspn(text.data, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
    }
    weir_bytes_free(&text);
    return bytes;
}

static void add_process(const weir_job *job, weir_picture *picture) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    weir_picture_worker worker = {.id = picture->worker,
                                  .process = copy_of(picture, job->process),
                                  .address = copy_of(picture, job->watch.address),
                                  .time_ms = picture->time_ms,
                                  .cores = job->watch.cores,
                                  .cpu_ms =
                                      (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                                      (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000,
                                  .resident_bytes = resident_bytes(),
                                  .budget_bytes = job->settings->memory_bytes};
    WEIR_ARENA_PUSH(&picture->arena, picture->workers, worker);
}

static void add_run(const weir_job *job, weir_picture *picture) {
    const weir_watch *watch = &job->watch;
    if (!watch->gauge) {
        weir_layout planned;
        weir_layout_init(&planned, job->graph, (uint32_t)job->settings->parallelism);
        weir_picture_add_operators(picture, &planned);
        weir_layout_free(&planned);
        return;
    }
    picture->run_started_ms = watch->run_started_ms;
    picture->parallelism = job->shared.worker->layout.job_parallelism;
    weir_picture_add_operators(picture, &job->shared.worker->layout);
    weir_gauge_read(watch->gauge, picture);
    for (size_t id = 0; id < watch->state_bytes.count; id++)
        picture->operators.items[id].state_bytes = watch->state_bytes.items[id];
}

/* Call it with the lock held. */
static void take_share(const weir_job *job, weir_picture *picture) {
    const weir_watch *watch = &job->watch;
    weir_figures_blank(weir_picture_figures, picture);
    picture->name = copy_of(picture, weir_settings_job_name(job->settings));
    picture->job_id = copy_of(picture, watch->job_id);
    picture->store = copy_of(picture, watch->store);
    picture->phase = watch->phase;
    if (watch->phase == WEIR_PHASE_REBUILDING) picture->rebuild_step = watch->rebuild_step;
    picture->time_ms = weir_wall_ms(job->host.scheduler);
    picture->started_ms = watch->started_ms;
    picture->parallelism = job->settings->parallelism;
    picture->restarts = (int64_t)job->shared.figures.restarts;
    if (watch->fault.status != WEIR_OK) {
        /* The innermost context says where, as in "while reading ... offset 7". */
        const char *where = watch->fault.context + strspn(watch->fault.context, "\n ");
        picture->fault = weir_arena_format(&picture->arena, "%s%s%.*s", watch->fault.message,
                                           where[0] ? ", " : "", (int)strcspn(where, "\n"), where);
        picture->fault_hint = copy_of(picture, watch->fault.hint);
        picture->fault_ms = watch->fault_ms;
    }
    if (watch->gauge || !job->settings->address)
        picture->worker = watch->gauge ? job->shared.worker->run.worker : 0;
    picture->rows_read = picture->lag = 0;
    picture->checkpoint_interval_ms = job->settings->checkpoint_interval_ms;
    picture->checkpoints_completed = watch->checkpoints_completed;
    picture->checkpoints_failed = watch->checkpoints_failed;
    picture->checkpoint_pending_since_ms = watch->checkpoint_pending_since_ms;
    for (size_t i = 0; picture->worker == 0 && i < watch->checkpoints.count; i++)
        WEIR_ARENA_PUSH(&picture->arena, picture->checkpoints, watch->checkpoints.items[i]);
    add_run(job, picture);
    add_process(job, picture);
    weir_monitor_describe(job->host.monitor, picture);
}

static bool is_ready(const weir_picture *picture) {
    return picture->waits.count == 0 &&
           (picture->phase == WEIR_PHASE_RUNNING || picture->phase == WEIR_PHASE_STANDBY);
}

/* Call it with the lock held. */
static void take_whole(const weir_job *job, weir_picture *picture) {
    const weir_watch *watch = &job->watch;
    if (watch->heard.count > 0 && watch->heard.items[0].size > 0) { /* (2) */
        if (weir_picture_decode(weir_bytes_text(&watch->heard.items[0]), picture)) {
            picture->worker = job->shared.worker->run.worker;
            picture->ready &= weir_monitor_waits(job->host.monitor, NULL) == 0;
            return;
        }
        weir_picture_free(picture);
    }
    take_share(job, picture);
    for (size_t worker = 1; worker < watch->heard.count; worker++) {
        weir_picture share = {0};
        if (weir_picture_decode(weir_bytes_text(&watch->heard.items[worker]), &share))
            weir_picture_merge(picture, &share);
        weir_picture_free(&share);
    }
    picture->ready = is_ready(picture);
    /* Until every worker has been heard, part of the work is unknown. */
    if (picture->phase == WEIR_PHASE_REBUILDING && watch->gauge &&
        picture->workers.count == job->shared.worker->run.worker_count)
        weir_progress_estimate(picture);
    weir_diagnose(picture);
}

void weir_job_picture(weir_job *job, weir_picture *picture) {
    pthread_mutex_lock(&job->shared.lock);
    if (job->early_rebuild.round)
        weir_job_picture(job->early_rebuild.round, picture);
    else
        take_whole(job, picture);
    pthread_mutex_unlock(&job->shared.lock);
}

/* Call it with the lock held. */
static void take_here(const weir_job *job, weir_picture *picture) {
    weir_picture whole = {0};
    take_whole(job, &whole);
    picture->arena = whole.arena; /* Which has the diagnoses. */
    take_share(job, picture);
    picture->diagnoses = whole.diagnoses;
    picture->ready = whole.ready;
    picture->rebuild_percent = whole.rebuild_percent;
    picture->rebuild_left_ms = whole.rebuild_left_ms;
}

void weir_job_picture_here(weir_job *job, weir_picture *picture) {
    pthread_mutex_lock(&job->shared.lock);
    if (job->early_rebuild.round)
        weir_job_picture_here(job->early_rebuild.round, picture);
    else
        take_here(job, picture);
    pthread_mutex_unlock(&job->shared.lock);
}

static weir_job_phase phase_of(const weir_job *job) {
    if (weir_job_stopping(job)) return WEIR_PHASE_STOPPING;
    bool leads = job->stage == WEIR_JOB_LEADING && job->run.coordinator.phase >= WEIR_RUNNING;
    bool follows = job->stage == WEIR_JOB_FOLLOWING && job->shared.worker->orders.completed_id > 0;
    if (leads || follows)
        return weir_job_is_editing(job) ? WEIR_PHASE_REBUILDING : WEIR_PHASE_RUNNING;
    if (job->stage == WEIR_JOB_CLAIMING && job->cluster.crew.peers.count > 0)
        return WEIR_PHASE_STANDBY;
    /* Only the supervisor writes the phase, so it may read it freely. */
    return job->watch.phase == WEIR_PHASE_RESTARTING ? WEIR_PHASE_RESTARTING : WEIR_PHASE_STARTING;
}

static void publish(weir_job *job) {
    weir_watch *watch = &job->watch;
    weir_job_phase phase = phase_of(job);
    bool pending = job->stage == WEIR_JOB_LEADING && job->run.coordinator.pending;
    int64_t pending_ms = (weir_job_now_ns(job) - job->run.coordinator.started_ns) / WEIR_NS_PER_MS;
    pthread_mutex_lock(&job->shared.lock);
    watch->phase = phase;
    watch->rebuild_step = job->run.plan.kind == WEIR_RUN_SETTLE    ? "settling"
                          : job->run.plan.kind == WEIR_RUN_CORRECT ? "correcting"
                                                                   : "reading";
    watch->store = weir_job_store(job) ? weir_job_store(job)->uri : NULL;
    watch->address = job->cluster.crew.address;
    watch->checkpoint_pending_since_ms =
        pending ? weir_wall_ms(job->host.scheduler) - pending_ms : WEIR_TIME_MIN;
    pthread_mutex_unlock(&job->shared.lock);
}

/* Whether the diagnosis is news: it has not been logged in this standstill, or lately. */
static bool is_news(weir_job *job, const weir_diagnosis *diagnosis) {
    weir_watch *watch = &job->watch;
    weir_told_diagnosis now = {diagnosis->code, diagnosis->subject, weir_job_now_ns(job), true};
    for (size_t i = 0; i < watch->told.count; i++) {
        weir_told_diagnosis *told = &watch->told.items[i];
        if (told->subject != now.subject || strcmp(told->code, now.code) != 0) continue;
        if (told->lasts || now.logged_ns - told->logged_ns < RETELL_AFTER_MS * WEIR_NS_PER_MS)
            return false;
        *told = now;
        return true;
    }
    WEIR_VEC_PUSH(watch->told, now);
    return true;
}

static void explain_standstill(weir_job *job, const weir_picture *picture) {
    if (!weir_picture_stands_still(picture)) {
        for (size_t i = 0; i < job->watch.told.count; i++) job->watch.told.items[i].lasts = false;
        return;
    }
    for (size_t i = 0; i < picture->diagnoses.count; i++) {
        const weir_diagnosis *diagnosis = &picture->diagnoses.items[i];
        bool harmless = diagnosis->severity == WEIR_SEVERITY_INFO;
        if ((i == 0 || !harmless) && is_news(job, diagnosis))
            weir_log(job->host.monitor, harmless ? WEIR_LOG_INFO : WEIR_LOG_WARN,
                     "no output for a while: %s%s%s", diagnosis->message,
                     diagnosis->advice[0] ? " " : "", diagnosis->advice);
    }
}

static void tick(weir_job *job) {
    bool leading = job->stage == WEIR_JOB_LEADING;
    weir_picture picture = {0};
    pthread_mutex_lock(&job->shared.lock);
    weir_gauge_tick(job->watch.gauge);
    (leading ? take_whole : take_share)(job, &picture);
    pthread_mutex_unlock(&job->shared.lock);
    if (leading && !weir_job_stopping(job)) explain_standstill(job, &picture);
    if (job->cluster.crew.peers.count > 1) {
        weir_bytes bytes = {0};
        weir_picture_encode(&picture, &bytes);
        weir_note note = {.kind = WEIR_NOTE_PICTURE, .picture = weir_bytes_text(&bytes)};
        if (leading)
            weir_crew_tell_all(&job->cluster.crew, &note);
        else
            weir_peer_say(job->cluster.crew.peers.items[0], &note);
        weir_bytes_free(&bytes);
    }
    weir_picture_free(&picture);
}

void weir_watch_tend(weir_job *job, int64_t *due_ns) {
    weir_watch *watch = &job->watch;
    publish(job);
    if (job->stage != WEIR_JOB_LEADING && job->stage != WEIR_JOB_FOLLOWING) return;
    if (weir_job_now_ns(job) >= watch->due_ns) {
        watch->due_ns = weir_job_now_ns(job) + WEIR_GAUGE_EVERY_MS * WEIR_NS_PER_MS;
        tick(job);
    }
    *due_ns = WEIR_MIN(*due_ns, watch->due_ns);
}

void weir_watch_hear(weir_job *job, uint32_t worker, weir_text picture) {
    weir_watch *watch = &job->watch;
    if (!watch->gauge) return;
    pthread_mutex_lock(&job->shared.lock);
    while (watch->heard.count <= worker) WEIR_VEC_PUSH(watch->heard, (weir_bytes){0});
    watch->heard.items[worker].size = 0;
    weir_bytes_append(&watch->heard.items[worker], picture.data, picture.size);
    pthread_mutex_unlock(&job->shared.lock);
}

void weir_watch_checkpoint(weir_job *job, const weir_manifest *manifest, int64_t took_ns) {
    weir_watch *watch = &job->watch;
    const weir_snapshot *snapshot = &manifest->snapshot;
    const weir_graph *graph = job->shared.worker->layout.graph;
    weir_picture_checkpoint checkpoint = weir_checkpoint_of(manifest);
    checkpoint.duration_ms = took_ns / WEIR_NS_PER_MS;
    pthread_mutex_lock(&job->shared.lock);
    watch->checkpoints_completed++;
    if (watch->checkpoints.count == WEIR_CHECKPOINTS_SHOWN)
        WEIR_VEC_REMOVE(watch->checkpoints, 0, 1);
    WEIR_VEC_PUSH(watch->checkpoints, checkpoint);
    watch->state_bytes.count = 0;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const char *name = graph->nodes.items[id]->state_name;
        WEIR_VEC_PUSH(watch->state_bytes, name ? (int64_t)weir_snapshot_size(snapshot, name) : 0);
    }
    pthread_mutex_unlock(&job->shared.lock);
}

void weir_watch_checkpoint_failed(weir_job *job) {
    pthread_mutex_lock(&job->shared.lock);
    job->watch.checkpoints_failed++;
    pthread_mutex_unlock(&job->shared.lock);
}

void weir_watch_fault(weir_job *job, const weir_error *fault) {
    pthread_mutex_lock(&job->shared.lock);
    job->watch.phase = WEIR_PHASE_RESTARTING;
    job->watch.fault = *fault;
    job->watch.fault_ms = weir_wall_ms(job->host.scheduler);
    pthread_mutex_unlock(&job->shared.lock);
}

void weir_watch_answer(weir_job *job) {
    if (!weir_picture_take_question(weir_job_store(job))) return;
    weir_picture picture = {0};
    weir_job_picture(job, &picture);
    weir_picture_store(&picture, weir_job_store(job), job->store.ledger.run);
    weir_picture_free(&picture);
}

void weir_watch_end(weir_job *job, const weir_error *outcome) {
    if (outcome->status != WEIR_OK) weir_watch_fault(job, outcome);
    pthread_mutex_lock(&job->shared.lock);
    job->watch.phase = outcome->status != WEIR_OK              ? WEIR_PHASE_FAILED
                       : job->run.marked == WEIR_MARK_FINISHED ? WEIR_PHASE_FINISHED
                                                               : WEIR_PHASE_STOPPED;
    job->watch.checkpoint_pending_since_ms = WEIR_TIME_MIN;
    pthread_mutex_unlock(&job->shared.lock);

    bool owns = job->cluster.crew.leading && outcome->status != WEIR_ERR_FENCED;
    bool ends = outcome->status != WEIR_OK || job->run.marked >= WEIR_MARK_STOPPED;
    if (!owns || !ends || job->graph->ephemeral) return;
    weir_picture picture = {0};
    weir_job_picture(job, &picture);
    if (!weir_picture_waits_for_store(&picture))
        weir_picture_store(&picture, weir_job_store(job), job->store.ledger.run);
    weir_picture_free(&picture);
}

void weir_watch_begin_run(weir_job *job) {
    weir_watch *watch = &job->watch;
    watch->gauge = weir_gauge_new(job->shared.worker);
    watch->run_started_ms = weir_wall_ms(job->host.scheduler);
    watch->due_ns = weir_job_now_ns(job) + WEIR_GAUGE_EVERY_MS * WEIR_NS_PER_MS;
    snprintf(watch->job_id, sizeof watch->job_id, "%s", job->run.takeover.job_id);
}

void weir_watch_end_run(weir_watch *watch) {
    weir_gauge_free(watch->gauge);
    watch->gauge = NULL;
    watch->state_bytes.count = 0;
    while (watch->heard.count > 0) weir_bytes_free(&watch->heard.items[--watch->heard.count]);
}

void weir_watch_destroy(weir_watch *watch) {
    free(watch->told.items);
    free(watch->checkpoints.items);
    free(watch->state_bytes.items);
    free(watch->heard.items);
}
