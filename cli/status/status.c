/* status.c: `weir status`, which gets a job's status through its store.
 *   (1) It never takes the job over, and writes nothing for one that is known to have ended.
 *   (2) It compares no two machines' clocks: an answer is fresh if it differs from the one
 *       before. */
#include <errno.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/common/target.h"
#include "cli/common/terminal.h"
#include "cli/status/json.h"
#include "cli/status/report.h"
#include "runtime/checkpoint/manifest_log.h"
#include "runtime/job/heartbeat.h"
#include "runtime/job/stored_status.h"
#include "runtime/status/diagnose.h"

enum { LOOK_EVERY_MS = 40, REMOTE_LOOK_EVERY_MS = 250, WATCH_EVERY_MS = 1000, PROSE_WIDTH = 100 };

static int64_t clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / WEIR_NS_PER_MS;
}

static void pause_ms(int64_t duration_ms) {
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * WEIR_NS_PER_MS}, NULL);
}

/* WEIR_AGAIN if none comes. `seen_ms` is the time of the answer that was there before. */
static weir_status await_answer(weir_fs *store, const weir_manifest *latest, int64_t seen_ms,
                                weir_job_status *job_status, weir_error *err) {
    int64_t until_ms = clock_ms(CLOCK_MONOTONIC) + WEIR_SILENCE_MS;
    WEIR_TRY(weir_job_status_ask(store, err));
    while (clock_ms(CLOCK_MONOTONIC) < until_ms) {
        pause_ms(store->is_held ? LOOK_EVERY_MS : REMOTE_LOOK_EVERY_MS);
        bool gone = weir_manifest_log_owner(store, latest) == WEIR_OWNER_GONE;
        if (weir_job_status_load(store, latest->run, job_status) && job_status->time_ms != seen_ms)
            return WEIR_OK;
        weir_job_status_free(job_status);
        if (gone) break;
    }
    return WEIR_AGAIN;
}

static void say_unanswered(weir_job_status *job_status, const weir_manifest *latest,
                           const char *why) {
    job_status->phase = latest->number == latest->run ? WEIR_PHASE_STARTING : WEIR_PHASE_RUNNING;
    weir_diagnosis diagnosis = {
        .code = "not_answering",
        .severity = WEIR_SEVERITY_WARNING,
        .message = weir_arena_format(
            &job_status->arena, "The job is alive, but %s, so this is from its last checkpoint.",
            why ? weir_arena_format(&job_status->arena, "cannot be asked (%s)", why)
                : "has not answered"),
        .advice = why ? "Asking needs leave to write to the store. --listen is another way."
                      : "It may be restoring state, copying a savepoint, frozen, or of another "
                        "version. With --listen it answers at all times.",
        .subject = WEIR_UNKNOWN,
        .since_ms = WEIR_TIME_MIN};
    WEIR_ARENA_PUSH(&job_status->arena, job_status->diagnoses, diagnosis);
}

/* `asked` is the manifest from before the question, and `beat` the heartbeat. `why` it could not be
 * asked may be NULL. */
static weir_status make_do(weir_fs *store, const weir_manifest *asked, uint64_t beat,
                           const char *why, weir_job_status *job_status, weir_error *err) {
    weir_manifest latest = {0};
    WEIR_TRY(weir_manifest_log_latest(store, &latest, err));
    weir_job_status_of_manifest(&latest, job_status);
    weir_liveness owner = weir_manifest_log_owner(store, &latest);
    uint64_t last_beat = beat;
    weir_heartbeat_heard(store, &latest, &last_beat);
    bool beats = last_beat != beat; /* It may have begun since the question. */
    if (owner == WEIR_OWNER_ALIVE ||
        (owner == WEIR_OWNER_UNKNOWN && (latest.number != asked->number || why || beats)))
        say_unanswered(job_status, &latest, why);
    else
        weir_diagnose(job_status);
    if (owner == WEIR_OWNER_UNKNOWN && job_status->phase == WEIR_PHASE_CRASHED)
        job_status->diagnoses.items[0].message =
            "The job neither answers nor writes checkpoints, so it has crashed, unless it is "
            "frozen or is cut off from this store.";
    weir_manifest_free(&latest);
    return WEIR_OK;
}

static weir_status fetch(weir_fs *store, weir_job_status *job_status, weir_error *err) {
    weir_manifest latest = {0};
    weir_status status = weir_manifest_log_latest(store, &latest, err);
    if (status == WEIR_ERR_NOT_FOUND)
        weir_error_hint(err, "The job has not run yet, or keeps its checkpoints elsewhere.");
    if (status != WEIR_OK) return status;

    bool loaded = weir_job_status_load(store, latest.run, job_status);
    if (!loaded || job_status->phase < WEIR_PHASE_STOPPED) {
        int64_t seen_ms = loaded ? job_status->time_ms : WEIR_TIME_MIN;
        weir_job_status_free(job_status);
        weir_error refusal;
        uint64_t beat = 0;
        weir_heartbeat_heard(store, &latest, &beat);
        status = weir_manifest_log_owner(store, &latest) == WEIR_OWNER_GONE
                     ? WEIR_AGAIN
                     : await_answer(store, &latest, seen_ms, job_status, &refusal);
        if (status != WEIR_OK)
            status = make_do(store, &latest, beat, status == WEIR_AGAIN ? NULL : refusal.message,
                             job_status, err);
    }
    weir_manifest_free(&latest);
    if (status == WEIR_OK) job_status->store = store->uri;
    return status;
}

static struct winsize screen_size(void) {
    struct winsize size = {0};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size : (struct winsize){0};
}

/* Over the last page, with no flicker, and no more than fits. */
static void redraw(weir_text page, size_t rows) {
    fputs("\033[H", stdout);
    for (size_t row = 1; page.size > 0 && row != rows; row++) {
        size_t size = (size_t)((const char *)memchr(page.data, '\n', page.size) - page.data);
        printf("\033[?7l\033[K%.*s\033[?7h\n", (int)size, page.data);
        page = (weir_text){page.data + size + 1, page.size - size - 1};
    }
    fputs("\033[J", stdout);
}

static void print_report(const weir_job_status *job_status, bool watching) {
    struct winsize screen = screen_size();
    cli_page page = {.coloured = cli_wants_colour(stdout),
                     .width = WEIR_MIN(screen.ws_col, PROSE_WIDTH)};
    cli_status_report(&page, job_status, clock_ms(CLOCK_REALTIME));
    const char *terminal = getenv("TERM");
    if (watching && isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0))
        redraw(weir_bytes_text(&page.text), screen.ws_row);
    else
        printf("%.*s%s", (int)page.text.size, page.text.data, watching ? "\n" : "");
    cli_page_free(&page);
}

static void print_json(const weir_job_status *job_status, bool watching) {
    json_t *json = cli_status_json(job_status);
    json_dumpf(json, stdout,
               (watching ? JSON_COMPACT : JSON_INDENT(2)) | JSON_ENSURE_ASCII |
                   JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(json);
}

static weir_status show(cli_arguments *arguments, weir_fs *store, weir_error *err) {
    bool watching = cli_flag_given(arguments, "--watch");
    weir_job_status job_status = {0};
    weir_status status = fetch(store, &job_status, err);
    if (status == WEIR_OK && cli_flag_given(arguments, "--json")) {
        print_json(&job_status, watching);
    } else if (status == WEIR_OK) {
        if (job_status.name[0] == '\0') job_status.name = arguments->operands.items[0];
        if (strstr(job_status.name, "://"))
            job_status.name = store->uri; /* It has no login in it. */
        print_report(&job_status, watching);
    }
    weir_job_status_free(&job_status);
    if (status == WEIR_OK && fflush(stdout) != 0)
        return weir_error_errno(err, errno, "cannot write to standard output");
    return status;
}

static weir_status run(cli_arguments *arguments, weir_error *err) {
    cli_target target;
    weir_status status = cli_target_open(arguments, &target, err);
    while (status == WEIR_OK) {
        int64_t next_ms = clock_ms(CLOCK_MONOTONIC) + WATCH_EVERY_MS;
        status = show(arguments, target.store, err);
        if (status != WEIR_OK || !cli_flag_given(arguments, "--watch")) break;
        int64_t left_ms = next_ms - clock_ms(CLOCK_MONOTONIC);
        if (left_ms > 0) pause_ms(left_ms);
    }
    cli_target_close(&target);
    return status;
}

static const cli_flag status_flags[] = {
    {"--json", .help = "print JSON; with --watch, a line each time"},
    {"--watch", "-w", .help = "show it again every second"},
    {0},
};

const cli_command cli_status_command = {
    .name = "status",
    .operands = "JOB",
    .flags = {status_flags, cli_script_flags, cli_job_flags},
    .summary = "say what a job is doing, or waiting for",
    .details =
        "Says in a sentence what holds the job up and which setting would help. Then it lists\n"
        "rows by operator, lag and watermark by partition, checkpoints and memory. JOB is its\n"
        "script or its checkpoint folder, and it may be running, stopped or crashed.",
    .examples = {"weir status totals.sql", "weir status --watch s3://jobs/totals",
                 "weir status --json totals.sql | jq -r '.diagnoses[].message'"},
    .run = run,
};
