/* run.c: hosts a job in this process.
 *   (1) The first SIGTERM or Ctrl-C asks for a clean stop. A second exits at once, which is as safe
 *       as any other crash. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "cli/allocator.h"
#include "cli/common/commands.h"
#include "cli/common/recent.h"
#include "cli/common/target.h"
#include "cli/common/terminal.h"
#include "cli/http/http.h"

enum { REDRAW_MS = 500 };

static int wake_fd = -1;             /* Wakes the main thread. */
static _Atomic int64_t signalled_ns; /* When the first signal came. */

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

static weir_status watch(weir_hosted_job *hosted, cli_terminal *terminal, weir_error *err) {
    weir_job *job = hosted->job;
    const weir_host *host = &hosted->host;
    bool stopping = false, output_lost = false;
    weir_status status = WEIR_AGAIN;
    while ((status = weir_hosted_job_wait(hosted, REDRAW_MS, err)) == WEIR_AGAIN) {
        cli_terminal_show(terminal, job, host);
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

weir_status cli_host_job(weir_engine *engine, const weir_graph *graph, const weir_request *request,
                         const cli_arguments *arguments, weir_error *err) {
    allow_many_files();
    cli_allocator_fit(graph->settings.memory_bytes);
    if (wake_fd < 0) wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) return weir_error_errno(err, errno, "cannot wait for signals");
    catch_stop_signals();

    cli_terminal terminal;
    weir_job_start_options options = {cli_terminal_open(&terminal, arguments), request, wake_fd};
    terminal.measured_ns = weir_monotonic_ns(weir_engine_scheduler(engine));
    http_server *server = NULL;
    weir_hosted_job *hosted = NULL;
    weir_status status = http_open(arguments, &server, err);
    if (status == WEIR_OK) status = weir_engine_start(engine, graph, &options, &hosted, err);
    if (status == WEIR_OK && server)
        status = http_serve(server, hosted->job, graph, &hosted->host, err);
    if (status == WEIR_OK) status = watch(hosted, &terminal, err);
    http_close(server);
    weir_hosted_job_free(hosted);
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
    if (status == WEIR_OK)
        status = cli_host_job(arguments->session->engine, graph, NULL, arguments, err);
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
