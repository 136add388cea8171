/* edit.c: plans a job's next run, and has its coordinator decide whether an edit may go ahead.
 *   (1) The input is measured before a rebuild begins. Once one has, its sources find out by
 *       themselves whether the rest is there.
 *   (2) A request to stop, that comes before the job has started, never carries an edit out.
 *   (3) Under --takeover a rebuild prefers input to saved state, which is of use only once the
 *       other copy has stopped. */
#include <inttypes.h>

#include "runtime/edit/parts.h"
#include "runtime/job/supervisor.h"

weir_status weir_job_plan_run(weir_job *job, weir_error *err) {
    weir_edit_report_free(&job->run.report);
    weir_run_plan_free(&job->run.plan);
    return weir_run_plan_make(&job->run.takeover, job->graph, &job->run.plan, err);
}

static bool has_begun_rebuild(const weir_run_plan *plan) {
    return plan->rebuild_prefix &&
           weir_snapshot_has_prefix(&plan->saved.snapshot, plan->rebuild_prefix);
}

static weir_status report_and_check(weir_job *job, weir_error *err) {
    if (weir_early_rebuild_adopt(job)) WEIR_TRY(weir_job_plan_run(job, err));
    weir_run run = {0};
    weir_run_init(&run, job->settings, job->host.scheduler, job->host.monitor);
    weir_status status =
        weir_edit_report_make(&job->run.plan, has_begun_rebuild(&job->run.plan) ? NULL : &run,
                              &job->run.report, err); /* (1) */
    weir_run_destroy(&run);
    if (status != WEIR_OK) return status;
    return job->run.report.unmeasured
               ? WEIR_AGAIN
               : weir_edit_report_check(&job->run.report, &job->run.plan, err);
}

/* Whether computing its states again gives what they hold now, in whatever order rows come. */
static bool rebuilds_alike(const weir_edit *edit) {
    for (size_t id = 0; id < edit->graph->nodes.count; id++) {
        const weir_traits *traits = &edit->graph->nodes.items[id]->traits;
        bool was_kept = edit->rebuilt[id] && edit->mapping.previous[id];
        if (traits->unrepeatable || (was_kept && traits->timed)) return false;
    }
    return true;
}

/* (3) Sets `chosen` if it has planned such a rebuild. */
static weir_status try_from_input(weir_job *job, bool *chosen, weir_error *err) {
    job->run.takeover.decisions |= WEIR_FROM_INPUT;
    weir_status status = weir_job_plan_run(job, err);
    if (status == WEIR_OK && job->run.plan.edit.rebuilds && rebuilds_alike(&job->run.plan.edit)) {
        status = report_and_check(job, err);
        *chosen = status == WEIR_OK && job->run.report.obstacles.count == 0;
    }
    if (*chosen || status == WEIR_AGAIN) return status;
    job->run.takeover.decisions &= (uint8_t)~WEIR_FROM_INPUT;
    return weir_job_plan_run(job, err);
}

weir_status weir_job_decide_run(weir_job *job, weir_error *err) {
    weir_manifest *start = &job->run.takeover;
    const weir_settings *settings = job->settings;
    bool from_input =
        weir_snapshot_has_prefix(&start->snapshot, WEIR_REBUILD_PREFIX) || job->claim.has_run
            ? start->decisions & WEIR_FROM_INPUT
            : settings->takeover;
    uint8_t was_gone = settings->accept_state_loss ? start->decisions & WEIR_INPUT_IS_GONE : 0;
    start->decisions = was_gone | weir_edit_decisions(settings);
    weir_status status = weir_job_plan_run(job, err);
    if (weir_job_stopping(job) && !job->control.current.request.drain) { /* (2) */
        const weir_edit *edit = &job->run.plan.edit;
        if (status == WEIR_OK && (!edit->graph || !weir_edit_changes_meaning(edit))) return WEIR_OK;
        start->decisions |= WEIR_SETTLE;
        WEIR_TRY(weir_job_plan_run(job, err));
        if (job->run.plan.kind == WEIR_RUN_SETTLE) return WEIR_OK;
    } else if (status != WEIR_OK) {
        return status;
    }
    if (weir_run_plan_is_finished(&job->run.plan)) return WEIR_OK;
    bool chosen = false;
    if (from_input && job->run.plan.edit.rebuilds) WEIR_TRY(try_from_input(job, &chosen, err));
    if (chosen) return WEIR_OK;
    WEIR_TRY(report_and_check(job, err));
    if (!job->run.report.input_is_gone || was_gone) return WEIR_OK;
    start->decisions |= WEIR_INPUT_IS_GONE;
    WEIR_TRY(weir_job_plan_run(job, err));
    return report_and_check(job, err);
}

static void say_how_it_starts(const weir_job *job) {
    uint64_t checkpoint_id = job->run.takeover.snapshot.checkpoint_id;
    const char *uri = weir_job_store(job)->uri;
    if (checkpoint_id == 0)
        weir_log(job->host.monitor, WEIR_LOG_INFO, "starting afresh, with checkpoints in %s", uri);
    else
        weir_log(job->host.monitor, WEIR_LOG_INFO, "resuming from checkpoint %" PRIu64 " in %s",
                 checkpoint_id, uri);
}

void weir_job_list_edit(const weir_job *job) {
    weir_monitor *monitor = job->host.monitor;
    weir_bytes lines = {0};
    if (weir_edit_report_describe(&job->run.report, &lines))
        for (const char *line = lines.data; *line; line = strchr(line, '\n') + 1)
            weir_log(monitor, WEIR_LOG_INFO, "  %.*s", (int)strcspn(line, "\n"), line);
    weir_bytes_free(&lines);
    for (size_t i = 0; i < job->run.report.obstacles.count; i++)
        weir_log(monitor, WEIR_LOG_WARN, "%s; going on, as a flag allows",
                 job->run.report.obstacles.items[i].message);
}

void weir_job_announce_run(weir_job *job) {
    static const char *const purposes[] = {
        [WEIR_RUN_SETTLE] = "the earlier script first finishes its work in hand",
        [WEIR_RUN_REBUILD] =
            "rebuilding state for the edited script; the sinks wait until that is done",
        [WEIR_RUN_CORRECT] = "the rebuild is done, and the sinks are being corrected"};
    const weir_run_plan *plan = &job->run.plan;
    if (job->graph->ephemeral || job->graph->stops_at_limits) return;
    say_how_it_starts(job);
    bool is_news =
        plan->kind == WEIR_RUN_REBUILD || (plan->kind == WEIR_RUN_JOB && !plan->rebuild_prefix);
    if (is_news && job->run.takeover.snapshot.checkpoint_id > 0 && !job->early_rebuild.over)
        weir_job_list_edit(job);
    if (purposes[plan->kind])
        weir_log(job->host.monitor, WEIR_LOG_INFO, "%s", purposes[plan->kind]);
}
