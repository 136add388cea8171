/* metrics.c: this worker's job status, in Prometheus's text format. A metric is a row of a table.
 *   (1) A sum over workers counts nothing twice: each gives its own figures, and only the
 *       coordinator gives those of the job as a whole.
 *   (2) A figure that is not known has no sample.
 *   (3) Labels come from the script and its topics, never from rows, so their number is bounded. */
#include <inttypes.h>

#include "cli/http/exchange.h"
#include "runtime/status/job_status.h"

typedef enum { ONES = 1, PERCENT = 100, MILLI = 1000, NANO = 1000000000 } scale;

typedef struct {
    const char *name; /* After "weir_". A counter's ends in "_total". */
    size_t offset;    /* Of an int64_t in the table's struct. */
    scale scale;
    bool whole_job;
    const char *help;
} metric;

#define JOB(field) offsetof(weir_job_status, field)
static const metric job_metrics[] = {
    {"start_time_seconds", JOB(started_ms), MILLI, false, "When this process started the job."},
    {"restarts_total", JOB(restarts), ONES, false, "Restarts from a checkpoint after a fault."},
    {"rows_read_total", JOB(rows_read), ONES, false, "Rows read by all sources."},
    {"lag_records", JOB(lag), ONES, false, "Records in Kafka that are not yet read."},
    {"watermark_timestamp_seconds", JOB(watermark_ms), MILLI, false,
     "How far event time has come."},
    {"commits_total", JOB(commits), ONES, false, "Commits that made rows visible."},
    {"rows_committed_total", JOB(rows_committed), ONES, false, "Rows made visible by sinks."},
    {"last_commit_timestamp_seconds", JOB(last_commit_ms), MILLI, false,
     "When rows were last made visible."},
    {"parallelism", JOB(parallelism), ONES, true, "The job's parallelism."},
    {"checkpoints_total", JOB(checkpoints_completed), ONES, true, "Checkpoints completed."},
    {"checkpoint_failures_total", JOB(checkpoints_failed), ONES, true,
     "Checkpoints that could not be stored."},
    {"checkpoint_pending_timestamp_seconds", JOB(checkpoint_pending_since_ms), MILLI, true,
     "When the checkpoint in progress began."},
    {"rebuild_done_ratio", JOB(rebuild_percent), PERCENT, true,
     "How far the present step of a rebuild has come."},
    {"rebuild_left_seconds", JOB(rebuild_left_ms), MILLI, true,
     "How long that step will still take, at its recent pace."},
    {0}};

#define CHECKPOINT(field) offsetof(weir_checkpoint_status, field)
static const metric checkpoint_metrics[] = {
    {"last_checkpoint_timestamp_seconds", CHECKPOINT(time_ms), MILLI, true,
     "When the last checkpoint was taken. An idle job takes few."},
    {"last_checkpoint_duration_seconds", CHECKPOINT(duration_ms), MILLI, true,
     "How long the last checkpoint took."},
    {"last_checkpoint_size_bytes", CHECKPOINT(size_bytes), ONES, true,
     "All that the last checkpoint holds, new or not."},
    {0}};

#define OPERATOR(field) offsetof(weir_operator_status, field)
static const metric operator_metrics[] = {
    {"operator_rows_in_total", OPERATOR(rows_in), ONES, false, "Rows taken in."},
    {"operator_rows_out_total", OPERATOR(rows_out), ONES, false, "Rows handed on."},
    {"operator_records_skipped_total", OPERATOR(records_skipped), ONES, false,
     "Sound records that held no row, such as tombstones."},
    {"operator_rows_filtered_total", OPERATOR(rows_filtered), ONES, false,
     "Rows left out by a condition."},
    {"operator_rows_late_total", OPERATOR(rows_late), ONES, false,
     "Rows dropped or set aside for being late."},
    {"operator_rows_bad_total", OPERATOR(rows_bad), ONES, false,
     "Rows skipped or set aside for a fault."},
    {"operator_rows_held", OPERATOR(rows_held), ONES, false, "Entries in state, roughly."},
    {"operator_state_bytes", OPERATOR(state_bytes), ONES, true, "State in the last checkpoint."},
    {"operator_busy_seconds_total", OPERATOR(busy_ns), NANO, false,
     "Time at work, summed over subtasks."},
    {"operator_backpressured_seconds_total", OPERATOR(backpressured_ns), NANO, false,
     "Time held up by what comes after, summed over subtasks."},
    {0}};

#define PARTITION(field) offsetof(weir_partition_status, field)
static const metric partition_metrics[] = {
    {"partition_lag_records", PARTITION(lag), ONES, false, "Records that are not yet read."},
    {"partition_watermark_timestamp_seconds", PARTITION(watermark_ms), MILLI, false,
     "How far event time has come."},
    {0}};

#define MEMORY(field) offsetof(weir_memory_status, field)
static const metric memory_metrics[] = {
    {"memory_used_bytes", MEMORY(used_bytes), ONES, false, "Memory in use, by purpose."},
    {"memory_budget_bytes", MEMORY(budget_bytes), ONES, false, "Memory allowed, by purpose."},
    {0}};

#define WORKER(field) offsetof(weir_worker_status, field)
static const metric worker_metrics[] = {
    {"cores", WORKER(cores), ONES, false, "Cores that this process may use."},
    {"cpu_seconds_total", WORKER(cpu_ms), MILLI, false, "User and system time of this process."},
    {"resident_memory_bytes", WORKER(resident_bytes), ONES, false,
     "Resident size of this process."},
    {0}};

typedef struct {
    const void *item;
    const char *labels; /* With their braces, or empty. */
} subject;

typedef struct {
    weir_bytes *out;
    weir_arena *arena;
    bool coordinates;
    WEIR_VEC(subject) subjects; /* Those of the next table. */
} writer;

/* Prometheus refuses a whole scrape for one stray byte. Once those and control characters are spelt
 * out, only quotes and backslashes are left to escape. */
static const char *escaped(writer *w, const char *value) {
    size_t size = 4 * strlen(value) + 8;
    const char *from =
        weir_text_printable(weir_text_of(value), weir_arena_alloc(w->arena, size), size);
    char *start = weir_arena_alloc(w->arena, 2 * strlen(from) + 1), *to = start;
    for (; *from; *to++ = *from++)
        if (*from == '"' || *from == '\\') *to++ = '\\';
    *to = '\0';
    return start;
}

static void put_heading(writer *w, const char *name, const char *type, const char *help) {
    weir_bytes_printf(w->out, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name, type);
}

static void put_sample(writer *w, const char *name, const char *labels, int64_t value, scale in) {
    if (value == WEIR_UNKNOWN) return;
    if (in == ONES)
        weir_bytes_printf(w->out, "weir_%s%s %" PRId64 "\n", name, labels, value);
    else
        weir_bytes_printf(w->out, "weir_%s%s %.15g\n", name, labels, (double)value / in);
}

static void add_subject(writer *w, const void *item, const char *labels) {
    WEIR_ARENA_PUSH(w->arena, w->subjects, (subject){item, labels});
}

/* Uses the subjects up. */
static void put_table(writer *w, const metric *table) {
    for (const metric *m = table; m->name; m++) {
        put_heading(w, m->name, strstr(m->name, "_total") ? "counter" : "gauge", m->help);
        for (size_t i = 0; i < w->subjects.count && (w->coordinates || !m->whole_job); i++) {
            int64_t value = 0;
            memcpy(&value, (const char *)w->subjects.items[i].item + m->offset, sizeof value);
            put_sample(w, m->name, w->subjects.items[i].labels, value, m->scale);
        }
    }
    w->subjects.count = 0;
}

static void put_gauge(writer *w, const char *name, const char *labels, int64_t value,
                      const char *help) {
    put_heading(w, name, "gauge", help);
    put_sample(w, name, labels, value, ONES);
}

static void put_latency(writer *w, const weir_job_status *job_status) {
    put_heading(w, "commit_latency_seconds", "histogram",
                "Rows by the time from reading their record to their commit.");
    int64_t rows = 0;
    for (size_t i = 0; i < job_status->latency.count; i++) {
        const weir_latency_bucket *bucket = &job_status->latency.items[i];
        rows += bucket->rows;
        if (bucket->up_to_ms == WEIR_UNKNOWN) continue;
        put_sample(w, "commit_latency_seconds_bucket",
                   weir_arena_format(w->arena, "{le=\"%g\"}", (double)bucket->up_to_ms / 1e3), rows,
                   ONES);
    }
    put_sample(w, "commit_latency_seconds_bucket", "{le=\"+Inf\"}", rows, ONES);
    put_sample(w, "commit_latency_seconds_sum", "", job_status->latency_sum_ms, MILLI);
    put_sample(w, "commit_latency_seconds_count", "", rows, ONES);
}

static void put_diagnoses(writer *w, const weir_job_status *job_status) {
    put_heading(w, "diagnoses", "gauge", "What `weir status` leads with, counted by kind.");
    const weir_diagnosis *all = job_status->diagnoses.items;
    for (size_t i = 0; w->coordinates && i < job_status->diagnoses.count; i++) {
        int64_t alike = 0;
        size_t first = i;
        for (size_t k = 0; k < job_status->diagnoses.count; k++) {
            if (all[k].severity != all[i].severity || strcmp(all[k].code, all[i].code) != 0)
                continue;
            first = WEIR_MIN(first, k);
            alike++;
        }
        if (first < i) continue;
        put_sample(w, "diagnoses",
                   weir_arena_format(w->arena, "{code=\"%s\",severity=\"%s\"}", all[i].code,
                                     weir_severity_names[all[i].severity]),
                   alike, ONES);
    }
}

static void put_parts(writer *w, const weir_job_status *job_status) {
    for (size_t i = 0; i < job_status->operators.count; i++) {
        const weir_operator_status *op = &job_status->operators.items[i];
        add_subject(w, op,
                    weir_arena_format(w->arena, "{id=\"%" PRId64 "\",operator=\"%s\"}", op->id,
                                      escaped(w, op->label)));
    }
    put_table(w, operator_metrics);

    for (size_t i = 0; i < job_status->partitions.count; i++) {
        const weir_partition_status *p = &job_status->partitions.items[i];
        if (!p->topic[0]) continue; /* There is no end to the names of files. */
        add_subject(w, p,
                    weir_arena_format(w->arena,
                                      "{id=\"%" PRId64 "\",topic=\"%s\",partition=\"%" PRId64 "\"}",
                                      p->source, escaped(w, p->topic), p->number));
    }
    put_table(w, partition_metrics);

    for (size_t i = 0; i < job_status->memory.count; i++)
        add_subject(w, &job_status->memory.items[i],
                    weir_arena_format(w->arena, "{use=\"%s\"}",
                                      weir_memory_use_names[job_status->memory.items[i].use]));
    put_table(w, memory_metrics);

    if (job_status->checkpoints.count > 0)
        add_subject(w, &job_status->checkpoints.items[job_status->checkpoints.count - 1], "");
    put_table(w, checkpoint_metrics);

    if (job_status->workers.count > 0) add_subject(w, &job_status->workers.items[0], "");
    put_table(w, worker_metrics);
}

weir_status http_get_metrics(http_exchange *exchange, weir_error *err) {
    (void)err;
    weir_job_status job_status = {0};
    weir_job_get_worker_status(exchange->site->job, &job_status);
    writer w = {.out = &exchange->answer,
                .arena = &exchange->arena,
                .coordinates = job_status.worker == 0 || !exchange->site->graph->settings.address};
    put_gauge(&w, "info",
              weir_arena_format(w.arena, "{name=\"%s\",version=\"" WEIR_VERSION "\"}",
                                escaped(&w, job_status.name)),
              1, "The job's name, and Weir's version.");
    put_gauge(&w, "ready", "", job_status.ready, "1 if /readyz would say so.");
    put_gauge(&w, "rebuilding", "", job_status.phase == WEIR_PHASE_REBUILDING,
              "1 while it carries out an edit.");
    put_gauge(&w, "coordinator", "", w.coordinates, "1 on the worker that coordinates the job.");
    put_diagnoses(&w, &job_status);
    add_subject(&w, &job_status, "");
    put_table(&w, job_metrics);
    put_latency(&w, &job_status);
    put_parts(&w, &job_status);
    weir_job_status_free(&job_status);
    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return WEIR_OK;
}
