/* json.h: a job status as JSON, for `weir status --json` and the HTTP API.
 *   (1) It is {"version": 1, ...}, and then each struct of job_status.h is an object with the same
 *       names, each list an array, and each enum its name in lower case.
 *   (2) Every field is always there. A time or number that is not known is null. */
#ifndef WEIR_CLI_STATUS_JSON_H
#define WEIR_CLI_STATUS_JSON_H

#include <jansson.h>

#include "runtime/status/job_status.h"

/* The caller owns the reference. */
json_t *cli_status_json(const weir_job_status *job_status);
/* JSON has no place for stray bytes, so a string with any is given as it would be printed. */
json_t *cli_json_string(const char *string);

#endif
