/* terminal.h: where a job's log, results and status line go. */
#ifndef WEIR_CLI_TERMINAL_H
#define WEIR_CLI_TERMINAL_H

#include "runtime/job/job.h"

typedef struct {
    pthread_mutex_t lock;
    bool interactive, verbose;
    bool showing_status;
    int output_errno; /* Of the first failure to write results. */
    uint64_t rows_read;
    int64_t measured_ns;
} cli_terminal;

weir_console cli_terminal_open(cli_terminal *terminal, bool verbose);
void cli_terminal_close(cli_terminal *terminal);
/* Redraws the status line, if a person is watching. */
void cli_terminal_show(cli_terminal *terminal, weir_job *job, const weir_host *host);
int cli_terminal_output_errno(cli_terminal *terminal);

typedef struct {
    char string[40];
} cli_words;

cli_words cli_time(int64_t time_ms);
cli_words cli_size(uint64_t size_bytes);

#endif
