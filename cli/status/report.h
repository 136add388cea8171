/* report.h: a job status, as `weir status` shows it to a person. */
#ifndef WEIR_CLI_STATUS_REPORT_H
#define WEIR_CLI_STATUS_REPORT_H

#include "cli/status/page.h"
#include "runtime/status/job_status.h"

void cli_status_report(cli_page *page, const weir_job_status *job_status, int64_t now_ms);

#endif
