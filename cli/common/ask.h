/* ask.h: puts a request to whichever process coordinates a job, through the job's store. */
#ifndef WEIR_CLI_ASK_H
#define WEIR_CLI_ASK_H

#include <stdatomic.h>

#include "runtime/checkpoint/manifest.h"
#include "runtime/job/job.h"

/* Waits for the job's answer and returns it; or WEIR_AGAIN, if no process runs the job or once
 * `*give_up` is set. `give_up` may be NULL. Free `latest`, the last manifest seen, in any case. */
weir_status cli_ask_job(weir_fs *store, const weir_request *request, const atomic_bool *give_up,
                        weir_manifest *latest, weir_error *err);
/* WEIR_OK once it is known that no process runs the job, and WEIR_ERR_REFUSED if one does. */
weir_status cli_await_no_owner(weir_fs *store, weir_manifest *latest, weir_error *err);
/* Waits for as long as the process that writes manifests as `owner` is known to be alive. */
weir_status cli_await_exit(weir_fs *store, const char *owner, weir_error *err);

#endif
