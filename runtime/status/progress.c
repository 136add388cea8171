/* progress.c: the estimate is of one step, at the pace of the recent past. */
#include "runtime/status/progress.h"

#include "runtime/status/rules.h"

#define LEFT_MS_MAX 1e12

void weir_progress_estimate(weir_job_status *p) {
    double share = 1, left_ms = 0;
    bool has_work = false;
    FOR_EACH_OPERATOR(p) {
        if (op->work_total <= 0) continue;
        double left = (double)op->work_total - (double)op->work_done;
        has_work = true;
        if (left <= 0) continue;
        share = WEIR_MIN(share, 1 - left / (double)op->work_total);
        left_ms =
            WEIR_MAX(left_ms, op->work_per_s > 0 ? 1000 * left / op->work_per_s : LEFT_MS_MAX);
    }
    p->rebuild_percent = has_work ? (int64_t)(100 * WEIR_MAX(share, 0)) : WEIR_UNKNOWN;
    p->rebuild_left_ms = has_work && left_ms < LEFT_MS_MAX ? (int64_t)left_ms : WEIR_UNKNOWN;
}

const char *weir_progress_words(weir_job_status *p) {
    if (p->rebuild_step == WEIR_REBUILD_SETTLING)
        return "finishing the earlier script's work in hand";
    const char *words = p->rebuild_step == WEIR_REBUILD_CORRECTING ? "correcting the sinks"
                                                                   : "reading the input again";
    if (p->rebuild_percent != WEIR_UNKNOWN)
        words = weir_arena_format(&p->arena, "%s, %s%% done", words, COUNT(p->rebuild_percent));
    if (p->rebuild_left_ms <= 0) return words;
    return weir_arena_format(&p->arena, "%s, about %s left", words,
                             SPAN(WEIR_MAX(p->rebuild_left_ms, 1000)));
}
