/* exchange.h: one request and its answer, and the routes that lead from the one to the other.
 * Nothing here knows the HTTP library. */
#ifndef WEIR_CLI_HTTP_EXCHANGE_H
#define WEIR_CLI_HTTP_EXCHANGE_H

#include <jansson.h>
#include <stdatomic.h>

#include "runtime/job/job.h"
#include "weir/version.h"

#define HTTP_JSON "application/json"

/* What the server speaks for. */
typedef struct {
    weir_job *job;
    const weir_graph *graph;
    const weir_host *host;
    const char *sql;     /* Without its secrets. */
    atomic_bool give_up; /* The process is about to exit. */
} http_site;

typedef struct http_route http_route;

typedef struct {
    const http_site *site;
    const http_route *route;
    const char *path;
    WEIR_VEC(weir_setting) query;
    weir_bytes body;

    unsigned code;
    const char *content_type;
    const char *allowed_methods; /* With a 405. */
    weir_bytes answer;
    weir_arena arena;
} http_exchange;

/* Where a route runs. One that may take long has an executor, a thread which it shares only with
 * its like: so a long scan delays no stop and no scrape, and none of them delays a probe. */
typedef enum {
    HTTP_AT_ONCE,
    HTTP_FIGURES,
    HTTP_LISTING,
    HTTP_STATE,
    HTTP_COMMANDS,
    HTTP_EXECUTOR_COUNT,
} http_executor;

struct http_route {
    const char *method, *path;
    /* May leave `code` 0, for 200 or for the code that suits its error. */
    weir_status (*answer)(http_exchange *exchange, weir_error *err);
    http_executor executor;
    bool is_open; /* It tells nothing of the job's data, and needs no token. */
};

/* Sets `route`, or else refuses the exchange. */
weir_status http_find_route(http_exchange *exchange, const char *method, weir_error *err);

/* Sets the code, and an error for http_answer_error(). */
#define http_refuse(exchange, http_code, err, ...)                                                 \
    ((exchange)->code = (http_code), weir_error_set((err), WEIR_ERR_USAGE, __VA_ARGS__))
void http_answer_error(http_exchange *exchange, const weir_error *err);
/* Takes the reference. Returns WEIR_OK. */
weir_status http_answer_json(http_exchange *exchange, json_t *json);

/* The routes of api.c and metrics.c. */
weir_status http_get_status(http_exchange *exchange, weir_error *err);
weir_status http_get_script(http_exchange *exchange, weir_error *err);
weir_status http_get_savepoints(http_exchange *exchange, weir_error *err);
weir_status http_post_savepoint(http_exchange *exchange, weir_error *err);
weir_status http_post_stop(http_exchange *exchange, weir_error *err);
weir_status http_get_state(http_exchange *exchange, weir_error *err);
weir_status http_get_metrics(http_exchange *exchange, weir_error *err);

#endif
