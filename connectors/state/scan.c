/* scan.c: drives one operator as a task would, and walks its state.
 *   (1) Each slice has a run of its own, so that it has all of the budget.
 *   (2) The clock stands still at the checkpoint's time, so nothing expires during a scan. */
#include "connectors/state/scan.h"

#include "operators/view_walk.h"
#include "runtime/dataflow/task/chain.h"
#include "state/keyed/inspect.h"

/* The year 10000: after every window, and safe to add to. */
#define CLOCKS_END_MS INT64_C(253402300800000)
/* A state that is smaller than this is loaded sooner whole than in samples. */
#define SAMPLED_BYTES_MIN (8 << 20)

typedef struct {
    uint32_t subtask, parallelism;
} slice;

struct weir_state_scan {
    weir_output out; /* First, so that its callbacks find the rest. */
    weir_scan_plan plan;
    slice slices[WEIR_KEY_GROUPS];
    uint32_t slice_count;
    WEIR_VEC(weir_part) parts; /* The operator's own. */
    int64_t watermark_ms;
    weir_scan_place place;

    weir_settings settings;
    weir_run run;
    weir_env env;
    weir_counters counters;
    weir_arena scratch;
    void *self;
    bool has_run, loaded, pushed;
    uint64_t seen_rows; /* Of this slice, with those before the start. */

    weir_view_walk walk;
};

static weir_status push(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    weir_state_scan *scan = (weir_state_scan *)out;
    if (port != 0) return WEIR_OK;
    scan->pushed = true;
    uint64_t known = scan->place.row_count - scan->seen_rows;
    scan->seen_rows += batch->row_count;
    if (known >= batch->row_count) return WEIR_OK;
    weir_batch rows = known == 0 ? *batch
                                 : weir_batch_slice(&scan->scratch, batch, (uint32_t)known,
                                                    batch->row_count - (uint32_t)known);
    rows.kinds = NULL;
    scan->place.row_count = scan->seen_rows;
    return scan->plan.take(scan->plan.context, &rows, err);
}

static bool full(weir_output *out) { return ((weir_state_scan *)out)->pushed; }

static void plan_slices(weir_state_scan *scan, uint32_t parallelism) {
    const weir_scan_plan *plan = &scan->plan;
    if (plan->key) {
        scan->slices[scan->slice_count++] =
            (slice){weir_key_group(weir_hash(*plan->key)), WEIR_KEY_GROUPS};
    } else if (plan->samples && weir_snapshot_size(plan->extract, NULL) >= SAMPLED_BYTES_MIN) {
        /* Each is as large as all before it. */
        scan->slices[scan->slice_count++] = (slice){0, WEIR_KEY_GROUPS};
        for (uint32_t count = WEIR_KEY_GROUPS; count > 1; count /= 2)
            scan->slices[scan->slice_count++] = (slice){1, count};
    } else {
        for (uint32_t i = 0; i < parallelism; i++)
            scan->slices[scan->slice_count++] = (slice){i, parallelism};
    }
}

weir_state_scan *weir_state_scan_new(const weir_scan_plan *plan) {
    weir_state_scan *scan = weir_calloc(1, sizeof *scan);
    scan->out = (weir_output){.push = push, .full = full};
    scan->plan = *plan;
    scan->place = plan->start;
    scan->settings = *plan->settings;
    scan->settings.memory_bytes = (int64_t)plan->memory_bytes;
    scan->watermark_ms = WEIR_TIME_MIN;
    uint32_t parallelism = 0;
    for (size_t i = 0; i < plan->extract->parts.count; i++) {
        const weir_part *part = &plan->extract->parts.items[i];
        if (weir_part_is_keyed(part)) parallelism = part->parallelism;
        if (strcmp(part->name, WEIR_WATERMARK_PART) == 0) {
            weir_reader reader = weir_reader_of(part->data);
            int64_t watermark_ms = weir_reader_i64(&reader);
            if (!reader.failed) scan->watermark_ms = WEIR_MAX(scan->watermark_ms, watermark_ms);
        } else {
            WEIR_VEC_PUSH(scan->parts, *part);
        }
    }
    plan_slices(scan, parallelism);
    return scan;
}

static void unload(weir_state_scan *scan) {
    if (scan->self) scan->plan.shown.node->operator_class->close(scan->self);
    if (scan->has_run) weir_run_destroy(&scan->run);
    scan->self = NULL;
    scan->has_run = false;
}

void weir_state_scan_free(weir_state_scan *scan) {
    if (!scan) return;
    unload(scan);
    weir_arena_free(&scan->scratch);
    weir_view_walk_free(&scan->walk);
    free(scan->parts.items);
    free(scan);
}

bool weir_state_scan_done(const weir_state_scan *scan) {
    return scan->place.slice >= scan->slice_count;
}

weir_scan_place weir_state_scan_place(const weir_state_scan *scan) { return scan->place; }

bool weir_state_scan_needs_slice(const weir_state_scan *scan) { return !scan->loaded; }

weir_status weir_state_scan_load(weir_state_scan *scan, weir_error *err) {
    const weir_scan_plan *plan = &scan->plan;
    const weir_node *node = plan->shown.node;
    unload(scan);
    weir_run_init(&scan->run, &scan->settings, plan->scheduler, plan->monitor);
    scan->run.local_dir = plan->folder;
    scan->run.job_id = scan->run.lineage = "";
    scan->has_run = true;
    slice next = scan->slices[scan->place.slice];
    scan->env = (weir_env){.run = &scan->run,
                           .node = node,
                           .subtask = next.subtask,
                           .parallelism = next.parallelism,
                           .scratch = &scan->scratch,
                           .counters = &scan->counters,
                           .restored = scan->parts.items,
                           .restored_count = scan->parts.count,
                           .watermark_ms = scan->watermark_ms,
                           .now_ms = plan->time_ms,
                           .wake_at_ms = WEIR_TIME_MAX};
    if (node->operator_class->open(&scan->env, &scan->self, err) != WEIR_OK)
        return weir_error_context(err, "opening state \"%s\"", plan->shown.view->name);
    scan->loaded = true;
    scan->seen_rows = 0;
    weir_view_walk_free(&scan->walk);
    scan->walk = (weir_view_walk){plan->shown.view, 0, UINT64_MAX, 1, .last_place = INT64_MAX};
    if (plan->key) scan->walk.first_hash = scan->walk.last_hash = weir_hash(*plan->key);
    return WEIR_OK;
}

static weir_status end_time(weir_state_scan *scan, weir_error *err) {
    scan->out.watermark_ms = scan->env.watermark_ms = WEIR_TIME_MAX;
    scan->env.now_ms = CLOCKS_END_MS;
    return scan->plan.shown.node->operator_class->advance(scan->self, &scan->out, err);
}

weir_status weir_state_scan_step(weir_state_scan *scan, weir_error *err) {
    weir_arena_clear(&scan->scratch);
    scan->pushed = false;
    weir_status status = scan->plan.shown.view->show
                             ? weir_view_walk_step(&scan->walk, scan->self, &scan->out, err)
                             : end_time(scan, err);
    if (status != WEIR_OK) return status == WEIR_AGAIN ? weir_run_failure(&scan->run, err) : status;
    scan->loaded = false;
    scan->place = (weir_scan_place){.slice = scan->place.slice + 1};
    return WEIR_OK;
}
