/* flow.h: what lies behind the public header's flows, streams and contexts. */
#ifndef WEIR_API_FLOW_H
#define WEIR_API_FLOW_H

#include "api/row.h"
#include "engine/session.h"
#include "operators/window/trigger.h"

typedef struct api_feed api_feed;
typedef struct api_step api_step;
typedef struct api_test api_test;

struct weir_flow {
    weir_session *session; /* It has the settings, and an engine of the flow's own. */
    weir_graph *graph;     /* Of its streams. */
    weir_graph *script;    /* From weir_sql(). Unless streams follow, this is the job. */
    const struct weir_zone *zone;
    bool settled;                          /* The settings have been read, and cannot change. */
    WEIR_VEC(weir_graph *) scripts;        /* All that it has compiled. */
    WEIR_VEC(weir_sql_function) functions; /* The user's, in the graph's arena. */
    WEIR_VEC(api_feed *) feeds;            /* The tables that weir_feed() fills. */
    weir_error failure;
    char failure_text[WEIR_ERROR_TEXT_SIZE];

    void (*log)(const char *line, void *user);
    void *log_user;
    weir_hosted_job *hosted;
    api_test *test;
    bool started;
    int wake_fd; /* An eventfd: the job has ended, or is to stop. */
    atomic_bool stopping;
};

struct weir_stream {
    weir_flow *flow;
    weir_edge edge;
    api_step *step; /* The user's function whose main output this is, or NULL. */
    /* Of a stream that has windows and awaits its aggregate. No assigner means a built-in one. */
    weir_triggered_plan *windows;
};

/* Whether the flow can still be built on. If not, its failure says why. The first call reads the
 * settings. */
bool api_flow_building(weir_flow *flow);
/* The same for a stream that must be one of rows, and not of windows. `function` is the caller. */
bool api_stream_usable(const weir_stream *stream, const char *function);
bool api_stream_joinable(const weir_stream *stream, const weir_stream *other, const char *function);
/* Fails the flow if a step with state cannot have that name. */
bool api_name_is_free(weir_flow *flow, const char *function, const char *name);
/* 0, or 1 if the flow has failed. */
int api_flow_result(const weir_flow *flow);

/* Fails the flow unless `argument` was given. Returns whether the flow is sound. */
static inline bool api_flow_given(weir_flow *flow, bool given, const char *function,
                                  const char *argument) {
    if (!given) api_misuse(&flow->failure, "%s needs %s", function, argument);
    return given && !api_flow_result(flow);
}

weir_stream *api_stream_new(weir_flow *flow, weir_edge edge);
static inline const weir_type *api_stream_type(const weir_stream *stream) {
    return weir_edge_type(&stream->edge);
}
/* Adds a node that takes the stream's rows. */
weir_node *api_stream_feed(const weir_stream *stream, const weir_operator_class *operator_class,
                           const void *config, const weir_type *row_type, const char *label);

weir_text api_trim(weir_text text);
const weir_type *api_nullable_columns(weir_arena *arena, const weir_type *row_type);
/* These fail the flow, and give NULL or false, if the text is wrong. */
const weir_type *api_parse_columns(weir_flow *flow, const char *function, const char *columns);
bool api_find_columns(const weir_stream *stream, weir_text names, const uint32_t **columns,
                      uint32_t *count);

static inline weir_graph *api_flow_job(const weir_flow *flow) {
    return flow->script ? flow->script : flow->graph;
}
/* The session's host, with the flow's functions as they are now. */
weir_sql_host *api_flow_host(weir_flow *flow);
/* Before a stream is added: moves the nodes of any script into the graph of streams. Such a job
 * keeps its state by name, as any graph that is built by code does. */
void api_flow_merge_script(weir_flow *flow);

/* A source whose columns are as in CREATE TABLE: a connector's, or else the override's. */
weir_stream *api_read_table(weir_flow *flow, const char *name, const char *columns,
                            const char *const *options, const weir_table_override *override);

void api_test_free(api_test *test); /* Accepts NULL. */

/* Lets checkpoints show the keyed state of the graph's process functions. */
void api_save_function_states(weir_graph *graph);

#endif
