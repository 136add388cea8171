/* run.c: hosts a job in this process.
 *   (1) The first SIGTERM or Ctrl-C asks for a clean stop. A second exits at once, which is as safe
 *       as any other crash. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "cli/allocator.h"
#include "cli/commands.h"
#include "cli/http/http.h"
#include "cli/recent.h"
#include "cli/target.h"
#include "cli/terminal.h"
#include "runtime/graph/layout.h"
#include "state/store/stores.h"

enum { REDRAW_MS = 500, SECRET_BYTES_MAX = 4096 };

static int wake_fd = -1;             /* Wakes the main thread. */
static _Atomic int64_t signalled_ns; /* When the first signal came. */

static void on_end(void *context) {
    (void)context;
    eventfd_write(wake_fd, 1);
}

static void allow_many_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* A handler, since the main thread may be stuck behind output that nobody reads. */
static void on_stop_signal(int number) {
    (void)number;
    /* Some tools signal both a process and its group, which is one request and not two. */
    const int64_t echo_ns = 200 * WEIR_NS_PER_MS;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = now.tv_sec * 1000 * WEIR_NS_PER_MS + now.tv_nsec, first_ns = 0;
    if (atomic_compare_exchange_strong(&signalled_ns, &first_ns, now_ns)) {
        int errnum = errno;
        eventfd_write(wake_fd, 1);
        errno = errnum;
    } else if (now_ns - first_ns > echo_ns) {
        static const char words[] = "\nweir: exiting without a last checkpoint\n";
        if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1)
            (void)!write(STDERR_FILENO, words, sizeof words - 1);
        _exit(1);
    }
}

static void catch_stop_signals(void) {
    signalled_ns = 0;
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGINT);
    sigaddset(&action.sa_mask, SIGTERM);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    /* Both come back as errors from the write that caused them. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static weir_status watch(weir_job *job, const weir_host *host, cli_terminal *terminal,
                         weir_error *err) {
    bool stopping = false, output_lost = false;
    weir_status status = WEIR_AGAIN;
    while ((status = weir_job_outcome(job, err)) == WEIR_AGAIN) {
        eventfd_t count = 0;
        if (poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, REDRAW_MS) == 0)
            cli_terminal_show(terminal, job, host);
        eventfd_read(wake_fd, &count);
        if (!stopping && signalled_ns != 0) {
            stopping = true;
            weir_log(host->monitor, WEIR_LOG_INFO, "stopping; signal again to exit at once");
            weir_job_request(job, &(weir_request){.stop = true});
        }
        if (!output_lost && cli_terminal_output_errno(terminal) != 0) {
            output_lost = true;
            weir_job_request(job, &(weir_request){.stop = true});
        }
    }
    int output_errno = cli_terminal_output_errno(terminal);
    if (status != WEIR_OK || output_errno == 0 || output_errno == EPIPE) return status;
    return weir_error_errno(err, output_errno, "cannot write to standard output");
}

static weir_status open_network(const weir_graph *graph, weir_network **network, weir_error *err) {
    const weir_settings *settings = &graph->settings;
    if (graph->ephemeral)
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "a bare SELECT runs in one process, without --address");
    weir_bytes secret = {0};
    weir_status status = WEIR_OK;
    if (settings->secret_file) {
        weir_bytes_reserve(&secret, 0);
        if (weir_file_read(settings->secret_file, 0, SECRET_BYTES_MAX, &secret, err) != WEIR_OK)
            status = err->status = WEIR_ERR_USAGE;
        /* An editor's final newline is not part of it. */
        while (secret.size > 0 && isspace((unsigned char)secret.data[secret.size - 1]))
            secret.size--;
    }
    if (status == WEIR_OK)
        status =
            weir_tcp_new((weir_text){secret.data, secret.size}, settings->insecure, network, err);
    if (secret.data) explicit_bzero(secret.data, secret.capacity);
    weir_bytes_free(&secret);
    return status;
}

weir_status cli_host_job(const weir_graph *graph, const weir_request *request,
                         const cli_arguments *arguments, weir_error *err) {
    allow_many_files();
    cli_allocator_fit(graph->settings.memory_bytes);
    if (wake_fd < 0) wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) return weir_error_errno(err, errno, "cannot wait for signals");
    catch_stop_signals();

    weir_network *network = NULL;
    http_server *server = NULL;
    weir_status status = http_open(arguments, &server, err);
    if (status == WEIR_OK && graph->settings.address) status = open_network(graph, &network, err);
    if (status != WEIR_OK) {
        http_close(server);
        return status;
    }
    char identity[80];
    snprintf(identity, sizeof identity, WEIR_VERSION " %" PRIx64 " %" PRIx64, graph->source_hash,
             weir_graph_fingerprint(graph));

    cli_terminal terminal;
    weir_host host = {.network = network,
                      .identity = identity,
                      .scheduler = weir_threads_new(weir_machine_cores()),
                      .on_end = on_end};
    host.monitor = weir_monitor_new(host.scheduler, cli_terminal_open(&terminal, arguments));
    host.stores = (weir_stores){weir_store_open, host.monitor};
    terminal.measured_ns = weir_monotonic_ns(host.scheduler);
    for (size_t i = 0; i < graph->notices.count; i++)
        weir_log(host.monitor, WEIR_LOG_INFO, "%s", graph->notices.items[i]);

    weir_job *job = weir_job_start_for(graph, &host, request);
    if (server) status = http_serve(server, job, graph, &host, err);
    if (status == WEIR_OK) status = watch(job, &host, &terminal, err);
    http_close(server);
    weir_job_free(job);
    weir_tcp_free(network);
    weir_monitor_free(host.monitor);
    weir_threads_free(host.scheduler);
    cli_terminal_close(&terminal);
    return status;
}

bool cli_job_was_signalled(void) { return signalled_ns != 0; }

static weir_status run(cli_arguments *arguments, weir_error *err) {
    weir_graph *graph = NULL;
    weir_status status = cli_load_script(arguments, &graph, err);
    if (status == WEIR_OK && graph->settings.checkpoint_dir_is_own)
        cli_recent_forget(graph->settings.script);
    else if (status == WEIR_OK && !graph->ephemeral)
        cli_recent_note(graph->settings.script, graph->settings.checkpoint_dir);
    if (status == WEIR_OK) status = cli_host_job(graph, NULL, arguments, err);
    weir_graph_free(graph);
    return status;
}

static const cli_flag run_flags[] = {
    {"--address", .value = "HOST:PORT", .setting = "weir.worker.address",
     .help = "be one worker of several, and listen here for the others"},
    {"--advertise", .value = "HOST:PORT", .setting = "weir.worker.advertise",
     .help = "where the others call this worker, if that differs"},
    {"--secret-file", .value = "PATH", .setting = "weir.worker.secret-file",
     .help = "the secret that all workers share; it turns TLS on"},
    {"--insecure", .setting = "weir.worker.insecure",
     .help = "talk to workers off loopback with no TLS and no secret"},
    {"--from", .value = "SAVEPOINT", .setting = "weir.from",
     .help = "roll back to a savepoint, or fork from it: a name or a path"},
    {"--new-job", .setting = "weir.new-job",
     .help = "start a job of its own, although one in the folder is like it"},
    {"--takeover", .setting = "weir.takeover",
     .help = "start although another copy is running, which then exits"},
    {"--accept-gaps", .setting = "weir.accept-gaps",
     .help = "go on although input was deleted before it was read"},
    {"--reset-topic", .value = "TOPIC", .setting = "weir.reset-topic",
     .help = "read a topic that was recreated from its start"},
    {"--reset-watermarks", .setting = "weir.reset-watermarks",
     .help = "forget how far event time had come"},
    {0},
};

const cli_command cli_run_command = {
    .name = "run",
    .operands = "JOB.sql",
    .flags = {cli_script_flags, cli_job_flags, run_flags, cli_edit_flags, http_flags,
              cli_log_flags},
    .summary = "run a script, or resume it from its checkpoint",
    .details =
        "Runs a script until its input ends. The same command resumes it, after a clean stop\n"
        "or a crash. Ctrl-C or SIGTERM takes a last checkpoint, commits and exits.\n"
        "Checkpoints go to 'execution.checkpointing.dir', or else to JOB.checkpoints beside\n"
        "the script.",
    .examples = {"weir run --parallelism 4 totals.sql", "weir run --from monday totals.sql",
                 "weir run --listen 8080 totals.sql"},
    .run = run,
};
