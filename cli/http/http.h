/* http.h: what `--listen` serves: probes, metrics, a JSON API and the dashboard. */
#ifndef WEIR_CLI_HTTP_H
#define WEIR_CLI_HTTP_H

#include "cli/common/arguments.h"

typedef struct http_server http_server;

extern const cli_flag http_flags[];

/* Takes the address and the token, so that a mistake in either shows before the job starts. Without
 * those flags the server is NULL. Close it even after a failure. */
weir_status http_open(const cli_arguments *arguments, http_server **server, weir_error *err);
/* Begins to answer for a job, which must outlive the server, as must its graph and host. */
weir_status http_serve(http_server *server, weir_job *job, const weir_graph *graph,
                       const weir_host *host, weir_error *err);
/* First finishes the answers that are under way, such as that to a request to stop. Accepts NULL.
 */
void http_close(http_server *server);

#endif
