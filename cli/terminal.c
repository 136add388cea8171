/* terminal.c: results go to standard output; the log and the status line go to standard error.
 *   (1) The status line is wiped before anything else is written, and never wraps. */
#include "cli/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

cli_words cli_time(int64_t time_ms) {
    cli_words words = {"?"};
    time_t seconds = time_ms / 1000 - (time_ms % 1000 < 0);
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(words.string, sizeof words.string, "%Y-%m-%d %H:%M:%S", &parts);
    return words;
}

static cli_words scaled(double amount, double step, const char *const units[5]) {
    cli_words words;
    size_t unit = 0;
    for (; amount >= 1000 && unit < 4; unit++) amount /= step;
    snprintf(words.string, sizeof words.string, "%.*f%s", unit > 0, amount, units[unit]);
    return words;
}

cli_words cli_size(uint64_t size_bytes) {
    return scaled((double)size_bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB"});
}

static cli_words count_of(double count) {
    return scaled(count, 1000, (const char *[]){"", "k", "M", "G", "T"});
}

static void wipe_status(cli_terminal *terminal) {
    if (terminal->showing_status) fputs("\r\033[K", stderr);
    terminal->showing_status = false;
}

static void write_log(void *context, weir_log_level level, const char *line) {
    static const char *const labels[] = {"", "", "warning: ", "error: "};
    cli_terminal *terminal = context;
    if (level == WEIR_LOG_DEBUG && !terminal->verbose) return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&terminal->lock);
    wipe_status(terminal);
    fprintf(stderr, "%s.%03ldZ %s%s\n", cli_time(now.tv_sec * 1000).string, now.tv_nsec / 1000000,
            labels[level], line);
    pthread_mutex_unlock(&terminal->lock);
}

static void write_results(void *context, weir_text lines) {
    cli_terminal *terminal = context;
    pthread_mutex_lock(&terminal->lock);
    wipe_status(terminal);
    if (terminal->output_errno == 0 &&
        (fwrite(lines.data, 1, lines.size, stdout) != lines.size || fflush(stdout) != 0))
        terminal->output_errno = errno;
    pthread_mutex_unlock(&terminal->lock);
}

int cli_terminal_output_errno(cli_terminal *terminal) {
    pthread_mutex_lock(&terminal->lock);
    int output_errno = terminal->output_errno;
    pthread_mutex_unlock(&terminal->lock);
    return output_errno;
}

weir_console cli_terminal_open(cli_terminal *terminal, bool verbose) {
    const char *kind = getenv("TERM");
    *terminal =
        (cli_terminal){.interactive = isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0),
                       .verbose = verbose};
    pthread_mutex_init(&terminal->lock, NULL);
    return (weir_console){write_log, write_results, terminal};
}

void cli_terminal_close(cli_terminal *terminal) {
    wipe_status(terminal);
    pthread_mutex_destroy(&terminal->lock);
}

static void describe(cli_terminal *terminal, weir_job *job, const weir_host *host,
                     weir_bytes *line) {
    weir_job_figures figures = weir_job_measure(job);
    int64_t now_ns = weir_monotonic_ns(host->scheduler);
    double rate = (double)(figures.rows_read - terminal->rows_read) * 1e9 /
                  (double)WEIR_MAX(now_ns - terminal->measured_ns, 1);
    terminal->rows_read = figures.rows_read;
    terminal->measured_ns = now_ns;
    if (weir_monitor_waits(host->monitor, line) > 0) return;

    weir_bytes_printf(line, "%s rows/s | lag %s | watermark %s | ", count_of(rate).string,
                      count_of((double)figures.rows_behind).string,
                      figures.watermark_ms == WEIR_TIME_MIN ? "none"
                      : figures.watermark_ms == WEIR_TIME_MAX
                          ? "end"
                          : cli_time(figures.watermark_ms).string);
    uint64_t committed_rows = 0;
    int64_t commit_ms = weir_monitor_last_commit_ms(host->monitor, &committed_rows);
    if (commit_ms == 0)
        weir_bytes_printf(line, "no commit yet");
    else
        weir_bytes_printf(line, "last commit %.1f s ago",
                          (double)(weir_wall_ms(host->scheduler) - commit_ms) / 1000);
}

void cli_terminal_show(cli_terminal *terminal, weir_job *job, const weir_host *host) {
    if (!terminal->interactive) return;
    weir_bytes line = {0};
    describe(terminal, job, host, &line);
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) window.ws_col = 80;
    size_t size = WEIR_MIN(strcspn(line.data, "\n"), window.ws_col - 1u);
    pthread_mutex_lock(&terminal->lock);
    fprintf(stderr, "\r%.*s\033[K", (int)size, line.data);
    terminal->showing_status = true;
    pthread_mutex_unlock(&terminal->lock);
    weir_bytes_free(&line);
}
