/* shuffle.c: measures the runtime's shuffles, with no Kafka and no SQL in the way: what a row costs
 * between two workers and within one, what a stalled channel does to its neighbours, and how long a
 * checkpoint takes behind a slow operator. The workers are in this process, joined by real TCP on
 * loopback. README.md gives the method. */
#include <malloc.h>
#include <stdio.h>
#include <time.h>

#include "runtime/base/hash.h"
#include "runtime/dataflow/time/splits.h"
#include "runtime/job/job.h"
#include "runtime/job/stores.h"

enum {
    COLUMNS = 4,
    LANES = 2,
    WORKERS_MAX = 2,
    ROUNDS = 5,
    ROUND_MS = 600,
    SLOW_NS_PER_ROW = 100000
};

/* A source and a sink with a hash shuffle between them. */
typedef struct {
    atomic_bool stalled;
    int64_t ns_per_row;
    _Atomic int64_t row_count;
} lane;

typedef struct {
    uint32_t worker_count, lane_count;
    const char *secret;
    bool aligned;
    int64_t interval_ms;

    lane lanes[LANES];
    _Atomic int64_t checkpoint_count, checkpoint_us;
    atomic_bool gathered;
    char folder[32];
    weir_scheduler *scheduler;
    weir_network *network;
    struct {
        weir_graph *graph;
        weir_host host;
        weir_job *job;
    } workers[WORKERS_MAX];
} fixture;

static int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * WEIR_NS_PER_MS + now.tv_nsec;
}

static void sleep_ms(int64_t duration_ms) {
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * WEIR_NS_PER_MS}, NULL);
}

typedef struct {
    weir_env *env;
    weir_split *split;
    uint64_t random;
} source;

static weir_status open_source(weir_env *env, void **result, weir_error *err) {
    (void)err;
    source *self = *result = weir_malloc(sizeof *self);
    *self = (source){env, weir_splits_add(env->splits, "numbers"), env->subtask};
    weir_splits_assigned(env->splits);
    return WEIR_OK;
}

static weir_status poll_source(void *context, weir_error *err) {
    source *self = context;
    weir_batch batch =
        weir_batch_new(self->env->scratch, self->env->node->row_type, WEIR_BATCH_ROWS);
    for (; batch.row_count < WEIR_BATCH_ROWS; batch.row_count++) {
        int64_t number = (int64_t)(weir_random(&self->random) >> 24);
        for (int i = 0; i < COLUMNS; i++) batch.columns[i].i64[batch.row_count] = number + i;
    }
    return weir_split_emit(self->split, &batch, err);
}

static weir_status open_sink(weir_env *env, void **self, weir_error *err) {
    (void)err;
    *self = (void *)env->node->config;
    return WEIR_OK;
}

static weir_status consume(void *context, weir_input *in, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    lane *self = context;
    self->row_count += in->batch->row_count;
    int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + self->ns_per_row * in->batch->row_count;
    while (clock_ns(CLOCK_MONOTONIC) < until_ns) continue;
    return WEIR_OK;
}

static bool is_stalled(void *context) { return ((lane *)context)->stalled; }

static const weir_operator_class source_class = {
    .name = "numbers", .open = open_source, .poll = poll_source, .close = free};
static const weir_operator_class sink_class = {
    .name = "count", .open = open_sink, .process = consume, .full = is_stalled};

static weir_graph *build(fixture *r) {
    weir_graph *graph = weir_graph_new();
    weir_settings *settings = &graph->settings;
    settings->parallelism = 2;
    settings->parallelism_given = true;
    settings->checkpoint_dir = settings->local_dir = r->folder;
    settings->checkpoint_interval_ms = r->interval_ms;
    settings->unaligned = !r->aligned;
    settings->aligned_timeout_ms = 0;
    if (r->worker_count > 1) settings->address = "127.0.0.1:0";
    weir_field fields[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) fields[i] = (weir_field){"n", weir_type_of(WEIR_BIGINT)};
    const weir_type *row_type = weir_type_row(&graph->arena, fields, COLUMNS);
    for (uint32_t i = 0; i < r->lane_count; i++) {
        weir_node *from = weir_graph_add(graph, &source_class, NULL, row_type, "numbers");
        weir_node *to = weir_graph_add(graph, &sink_class, &r->lanes[i], NULL, "count");
        weir_graph_connect(graph, to, (weir_edge){from, 0, WEIR_HASH, (const uint32_t[]){0}, 1});
    }
    return graph;
}

static void read_log(void *context, weir_log_level level, const char *line) {
    fixture *r = context;
    const char *took = strstr(line, " took ");
    if (weir_starts_with(line, "coordinating 2")) r->gathered = true;
    if (level != WEIR_LOG_DEBUG || !took) return;
    r->checkpoint_us += (int64_t)(1000 * strtod(took + strlen(" took "), NULL));
    r->checkpoint_count++;
}

static void check(weir_status status, const weir_error *err) {
    if (status <= WEIR_AGAIN) return;
    fprintf(stderr, "The benchmark failed: %s\n", err->message);
    exit(1);
}

static void pause_ms(fixture *r, int64_t duration_ms) {
    weir_error err;
    sleep_ms(duration_ms);
    for (uint32_t i = 0; i < r->worker_count; i++)
        check(weir_job_outcome(r->workers[i].job, &err), &err);
}

static void start(fixture *r) {
    weir_error err;
    snprintf(r->folder, sizeof r->folder, "/tmp/weir-shuffle-XXXXXX");
    WEIR_ASSERT(mkdtemp(r->folder));
    r->scheduler = weir_threads_new(weir_machine_cores());
    check(weir_tcp_new(r->secret ? weir_text_of(r->secret) : (weir_text){0}, false, &r->network,
                       &err),
          &err);
    for (uint32_t i = 0; i < r->worker_count; i++) {
        r->workers[i].graph = build(r);
        r->workers[i].host =
            (weir_host){.scheduler = r->scheduler,
                        .monitor = weir_monitor_new(r->scheduler,
                                                    (weir_console){.log = read_log, .context = r}),
                        .stores = {weir_store_open, NULL},
                        .network = r->network,
                        .identity = "shuffle"};
        r->workers[i].job = weir_job_start(r->workers[i].graph, &r->workers[i].host);
    }
    while (r->worker_count > 1 && !r->gathered) pause_ms(r, 10);
    for (int64_t before = r->lanes[0].row_count; r->lanes[0].row_count == before;) pause_ms(r, 10);
    pause_ms(r, ROUND_MS); /* For the queues to fill. */
}

static void stop(fixture *r) {
    for (uint32_t i = 0; i < r->worker_count; i++) {
        weir_job_free(r->workers[i].job);
        weir_monitor_free(r->workers[i].host.monitor);
        weir_graph_free(r->workers[i].graph);
    }
    weir_tcp_free(r->network);
    weir_threads_free(r->scheduler);
    weir_folder_remove(r->folder);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The first lane's nanoseconds for each row, by that clock: the median of some rounds. */
static double ns_per_row(fixture *r, clockid_t clock) {
    double rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        int64_t rows = r->lanes[0].row_count, began_ns = clock_ns(clock);
        pause_ms(r, ROUND_MS);
        rounds[i] = (double)(clock_ns(clock) - began_ns) / (double)(r->lanes[0].row_count - rows);
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare_doubles);
    return rounds[ROUNDS / 2];
}

static double measure(fixture r, clockid_t clock) {
    r.interval_ms = 1000;
    start(&r);
    double cost_ns = ns_per_row(&r, clock);
    stop(&r);
    return cost_ns;
}

static void compare_shuffles(void) {
    const clockid_t cpu = CLOCK_PROCESS_CPUTIME_ID;
    double local_ns = measure((fixture){.worker_count = 1, .lane_count = 1}, cpu);
    double remote_ns = measure((fixture){.worker_count = 2, .lane_count = 1}, cpu);
    double tls_ns = measure(
        (fixture){.worker_count = 2, .lane_count = 1, .secret = "a secret for a moment"}, cpu);
    printf("CPU for each row through a hash shuffle: %.0f ns in one worker; with half the rows "
           "crossing to another, %.0f ns (%.2f times), or %.0f ns over TLS (%.2f times)\n",
           local_ns, remote_ns, remote_ns / local_ns, tls_ns, tls_ns / local_ns);
}

static double heap_mib(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / (1 << 20);
}

static void compare_isolation(void) {
    double alone_ns = measure((fixture){.worker_count = 2, .lane_count = 1}, CLOCK_MONOTONIC);
    fixture r = {.worker_count = 2, .lane_count = 2, .interval_ms = 1000};
    start(&r);
    r.lanes[1].stalled = true;
    pause_ms(&r, ROUND_MS);
    double before_mib = heap_mib(), beside_ns = ns_per_row(&r, CLOCK_MONOTONIC);
    printf(
        "Beside channels that are stalled for good, the others on their connection keep %.0f%% of "
        "their throughput; the heap went from %.1f to %.1f MiB\n",
        100 * alone_ns / beside_ns, before_mib, heap_mib());
    stop(&r);
}

static double checkpoint_ms(bool aligned) {
    fixture r = {.worker_count = 1,
                 .lane_count = 1,
                 .aligned = aligned,
                 .interval_ms = 100,
                 .lanes[0].ns_per_row = SLOW_NS_PER_ROW};
    start(&r);
    int64_t first = r.checkpoint_count, first_us = r.checkpoint_us;
    while (r.checkpoint_count < first + (aligned ? 3 : 30)) pause_ms(&r, 10);
    stop(&r);
    return (double)(r.checkpoint_us - first_us) / 1000 / (double)(r.checkpoint_count - first);
}

int main(void) {
    compare_shuffles();
    compare_isolation();
    double aligned_ms = checkpoint_ms(true), unaligned_ms = checkpoint_ms(false);
    printf("A checkpoint behind a slow operator: %.0f ms aligned, %.1f ms unaligned (1/%.0f)\n",
           aligned_ms, unaligned_ms, aligned_ms / unaligned_ms);
    return 0;
}
