/* early_rebuild.c: runs the rounds, and hands their state to the job. */
#include <unistd.h>

#include "runtime/edit/graphs.h"
#include "runtime/edit/parts.h"
#include "runtime/job/supervisor.h"

enum {
    SHORT_ROUND_MS = 500,
    STOP_PATIENCE_MS = 10000,
    GIVEN_UP_MS = 24 * 3600 * 1000, /* The input that would continue it may have expired. */
};

static const char *folder_in(weir_arena *arena, const char *uri) {
    return weir_arena_format(arena, "%s/rebuild", uri);
}

static bool is_wanted(const weir_job *job) {
    const weir_manifest *latest = &job->run.takeover;
    return job->settings->takeover && !job->claim.has_run && !job->early_rebuild.over &&
           !weir_job_stopping(job) && job->run.plan.edit.rebuilds && latest->run > 0 &&
           !weir_snapshot_has_prefix(&latest->snapshot, WEIR_REBUILD_PREFIX) &&
           weir_manifest_log_owner(weir_job_store(job), latest) != WEIR_OWNER_GONE;
}

static weir_status read_saved(weir_job *job, weir_error *err) {
    weir_early_rebuild *early = &job->early_rebuild;
    const weir_stores *stores = &job->host.stores;
    if (!early->store)
        WEIR_TRY(stores->open(stores->context, folder_in(&job->arena, job->shared.checkpoints_uri),
                              &early->store, err));
    early->copied_in_run = 0;
    weir_manifest_free(&early->saved);
    WEIR_TRY(weir_manifest_log_latest(early->store, &early->saved, err));
    if (weir_wall_ms(job->host.scheduler) - early->saved.time_ms < GIVEN_UP_MS) return WEIR_OK;
    weir_manifest_free(&early->saved);
    return weir_early_rebuild_remove(stores, job->shared.checkpoints_uri, err);
}

static void wake_supervisor(void *job) { weir_actor_wake(((weir_job *)job)->supervisor); }

static void set_round(weir_job *job, weir_job *round) {
    weir_job *last = job->early_rebuild.round;
    pthread_mutex_lock(&job->shared.lock);
    job->early_rebuild.round = round;
    pthread_mutex_unlock(&job->shared.lock);
    weir_job_free(last);
}

static void begin_round(weir_job *job) {
    weir_early_rebuild *early = &job->early_rebuild;
    const weir_edit *edit = &job->run.plan.edit;
    if (early->took_ns == 0) {
        weir_error ignored; /* The round will meet the same fault. */
        read_saved(job, &ignored);
        weir_job_list_edit(job);
        weir_log(job->host.monitor, WEIR_LOG_INFO,
                 "rebuilding state for the edited script, while %s goes on with the earlier one",
                 job->run.takeover.process);
    }
    early->graph = weir_rebuild_graph(edit, weir_rebuild_prefix(edit), false);
    weir_settings *settings = &early->graph->settings;
    settings->name = weir_settings_job_name(settings);
    settings->checkpoint_dir = folder_in(&early->graph->arena, job->shared.checkpoints_uri);
    settings->script = settings->address = settings->first_from = NULL;
    settings->takeover = false;
    settings->accept_state_loss = true; /* The folder may hold the state of another edit. */
    weir_host host = job->host;
    host.on_end = wake_supervisor;
    host.context = job;
    early->began_ns = weir_job_now_ns(job);
    set_round(job, weir_job_start(early->graph, &host));
}

static void end_round(weir_job *job) {
    weir_early_rebuild *early = &job->early_rebuild;
    set_round(job, NULL);
    weir_graph_free(early->graph);
    early->graph = NULL;
    /* Every round restores the state first, so they cease to shrink at some length. */
    int64_t took_ns = WEIR_MAX(weir_job_now_ns(job) - early->began_ns, 1);
    early->caught_up = took_ns < SHORT_ROUND_MS * WEIR_NS_PER_MS ||
                       (early->took_ns > 0 && took_ns > early->took_ns / 4 * 3);
    early->took_ns = took_ns;
}

/* The takeover would copy them too, but while no output flows. */
static weir_status copy_pieces(weir_job *job, weir_error *err) {
    WEIR_TRY(read_saved(job, err));
    weir_manifest_log_follow(&job->store.manifest_log, job->run.takeover.run);
    WEIR_TRY(weir_checkpoint_writer_put(&job->store.manifest_log.writer,
                                        &job->early_rebuild.saved.snapshot, 0, err));
    job->early_rebuild.copied_in_run = job->run.takeover.run;
    return WEIR_OK;
}

/* A copy that is taken over from leaves work in hand, which its script would have to finish. */
static weir_status ask_to_stop(weir_job *job, weir_error *err) {
    weir_early_rebuild *early = &job->early_rebuild;
    weir_control_request control = {{.stop = true}, .ticket = weir_job_random_id(job, &job->arena)};
    weir_log(job->host.monitor, WEIR_LOG_INFO, "the rebuild has caught up; asking %s to stop",
             job->run.takeover.process);
    early->over = true;
    early->began_ns = weir_job_now_ns(job);
    if (weir_request_send(weir_job_store(job), job->run.takeover.owner, &control, err) == WEIR_OK)
        early->ticket = control.ticket;
    return WEIR_AGAIN;
}

weir_status weir_early_rebuild_begin(weir_job *job, weir_error *err) {
    if (!is_wanted(job)) return WEIR_OK;
    if (!job->early_rebuild.caught_up) {
        begin_round(job);
        return WEIR_AGAIN;
    }
    WEIR_TRY(copy_pieces(job, err));
    return ask_to_stop(job, err);
}

weir_status weir_early_rebuild_wait(weir_job *job, weir_error *err) {
    weir_early_rebuild *early = &job->early_rebuild;
    if (early->round) {
        weir_status status = weir_job_stopping(job) ? WEIR_OK : weir_job_outcome(early->round, err);
        if (status != WEIR_AGAIN) end_round(job);
        return status;
    }
    if (early->ticket &&
        weir_job_now_ns(job) < early->began_ns + STOP_PATIENCE_MS * WEIR_NS_PER_MS &&
        weir_request_outcome(weir_job_store(job), early->ticket, err) == WEIR_AGAIN)
        return WEIR_AGAIN;
    early->ticket = NULL;
    return WEIR_OK;
}

bool weir_early_rebuild_adopt(weir_job *job) {
    const weir_early_rebuild *early = &job->early_rebuild;
    const char *prefix = job->run.plan.rebuild_prefix;
    weir_snapshot *into = &job->run.takeover.snapshot;
    if (job->run.plan.kind != WEIR_RUN_REBUILD || job->run.takeover.run == 0 || is_wanted(job) ||
        weir_snapshot_has_prefix(into, prefix))
        return false;
    weir_error ignored; /* (2) */
    if (early->copied_in_run != job->run.takeover.run && read_saved(job, &ignored) != WEIR_OK)
        return false;
    weir_snapshot_copy_prefix(into, &early->saved.snapshot, prefix, prefix);
    return weir_snapshot_has_prefix(into, prefix);
}

void weir_early_rebuild_free(weir_job *job) {
    weir_early_rebuild *early = &job->early_rebuild;
    if (early->round) end_round(job);
    weir_manifest_free(&early->saved);
    if (early->store) early->store->close(early->store);
    *early = (weir_early_rebuild){0};
}

weir_status weir_early_rebuild_remove(const weir_stores *stores, const char *uri, weir_error *err) {
    /* In this order, what is left at any moment is a sound store or an empty one. */
    static const char *const prefixes[] = {"reached-", "manifest-", ""};
    weir_arena arena = {0};
    weir_fs *store = NULL;
    weir_fs_listing files = {0};
    weir_status status = stores->open(stores->context, folder_in(&arena, uri), &store, err);
    if (status == WEIR_OK) status = store->list_folder(store, "", &arena, &files, err);
    for (size_t k = 0; k < WEIR_COUNT(prefixes); k++)
        for (size_t i = 0; i < files.count && status == WEIR_OK; i++)
            if (weir_starts_with(files.items[i].name, prefixes[k]))
                status = store->remove(store, files.items[i].name, err);
    if (store && weir_path_of_uri(store->uri)) rmdir(weir_path_of_uri(store->uri));
    if (store) store->close(store);
    weir_arena_free(&arena);
    return status;
}
