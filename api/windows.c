/* windows.c: windows, users' assigners and triggers, and the aggregates that end them.
 *   (1) Built-in windows with the usual trigger and no lateness become the same nodes as in SQL. */
#include <strings.h>

#include "api/context.h"
#include "operators/aggregate/function.h"
#include "operators/window/grid.h"
#include "sql/lower/window_aggregate.h"

#define TRIGGER_STATE_BYTES_MAX 65536

_Static_assert((int)WEIR_TRIGGER_FIRE == WEIR_FIRE && (int)WEIR_TRIGGER_PURGE == WEIR_PURGE,
               "a trigger's result is its verdict");

typedef struct {
    int (*assign)(weir_context *context, const weir_row *row, int64_t time_ms, void *user);
    weir_trigger_fn trigger;
    void *user;
} callback;

/* Assigners */

static weir_status call_assigner(const void *context, const weir_env *env, const weir_batch *batch,
                                 uint32_t row, int64_t local_ms, weir_spans *windows,
                                 weir_error *err) {
    const callback *c = context;
    err->status = WEIR_OK;
    weir_context call = {.env = env, .arena = env->scratch, .failure = err, .assigned = windows};
    weir_row view = api_row_of(batch, row, env->scratch, err);
    return api_context_status(&call, c->assign(&call, &view, local_ms, c->user));
}

void weir_assign(weir_context *context, int64_t start_ms, int64_t end_ms) {
    if (context && api_context_offers(context, context->assigned, __func__, "assigners"))
        WEIR_VEC_PUSH(*context->assigned, (weir_window_range){start_ms, end_ms});
}

static weir_stream *add_windows(weir_stream *keyed, const char *time, weir_window window,
                                const char *function) {
    if (!api_stream_usable(keyed, function) ||
        !api_flow_given(keyed->flow, keyed->edge.exchange == WEIR_HASH, function,
                        "a stream from weir_key_by()"))
        return NULL;
    weir_flow *flow = keyed->flow;
    const uint32_t *columns = NULL;
    uint32_t count = 0;
    if (time && (!api_find_columns(keyed, weir_text_of(time), &columns, &count) ||
                 !api_flow_given(flow, count == 1, function, "one time column")))
        return NULL;
    window.processing_time = !time;
    window.time_column = time ? columns[0] : 0;
    window.local =
        !time || api_stream_type(keyed)->fields[columns[0]].type->id == WEIR_TIMESTAMP_LTZ;
    /* A user's assigner sees times as they are. */
    window.zone = window.kind == WEIR_WINDOW_CUSTOM ? NULL : flow->zone;
    if (weir_window_check(&window, &flow->failure) != WEIR_OK) return NULL;
    weir_stream *windows = api_stream_new(flow, keyed->edge);
    windows->windows = WEIR_NEW(&flow->graph->arena, weir_triggered_plan, 1);
    windows->windows->window = window;
    return windows;
}

weir_stream *weir_tumble(weir_stream *keyed, const char *time, int64_t size_ms) {
    return add_windows(keyed, time, (weir_window){WEIR_WINDOW_TUMBLE, .size_ms = size_ms},
                       __func__);
}

weir_stream *weir_hop(weir_stream *keyed, const char *time, int64_t size_ms, int64_t slide_ms) {
    return add_windows(keyed, time, (weir_window){WEIR_WINDOW_HOP, size_ms, .step_ms = slide_ms},
                       __func__);
}

weir_stream *weir_cumulate(weir_stream *keyed, const char *time, int64_t size_ms, int64_t step_ms) {
    return add_windows(keyed, time,
                       (weir_window){WEIR_WINDOW_CUMULATE, size_ms, .step_ms = step_ms}, __func__);
}

weir_stream *weir_sessions(weir_stream *keyed, const char *time, int64_t gap_ms) {
    return add_windows(keyed, time, (weir_window){WEIR_WINDOW_SESSION, .size_ms = gap_ms},
                       __func__);
}

static const callback *keep(weir_stream *stream, callback c) {
    return weir_arena_copy(&stream->flow->graph->arena, &c, sizeof c);
}

weir_stream *weir_windows(weir_stream *keyed, const char *time, int merging,
                          int (*assign)(weir_context *context, const weir_row *row, int64_t time_ms,
                                        void *user),
                          void *user) {
    weir_stream *windows =
        add_windows(keyed, time, (weir_window){.kind = WEIR_WINDOW_CUSTOM}, __func__);
    if (!windows || !api_flow_given(windows->flow, assign, __func__, "a callback")) return NULL;
    windows->windows->assigner =
        (weir_assigner){call_assigner, merging != 0, keep(windows, (callback){assign, NULL, user})};
    return windows;
}

/* Triggers */

static unsigned call_trigger(const callback *c, weir_trigger_view *window, int event,
                             const void *detail) {
    weir_context call = {.env = window->env,
                         .arena = window->env->scratch,
                         .failure = window->failure,
                         .window = window};
    return (unsigned)c->trigger(&call, event, window->state, detail, c->user);
}

static unsigned on_row(const void *context, weir_trigger_view *window, const weir_batch *batch,
                       uint32_t row) {
    weir_row view = api_row_of(batch, row, window->env->scratch, window->failure);
    return call_trigger(context, window, WEIR_ON_ROW, &view);
}

static unsigned on_timer(const void *context, weir_trigger_view *window, weir_time_domain domain,
                         int64_t time_ms) {
    (void)time_ms;
    return call_trigger(context, window, (int)domain, NULL);
}

static unsigned on_close(const void *context, weir_trigger_view *window) {
    return call_trigger(context, window, WEIR_ON_CLOSE, NULL);
}

static void on_merge(const void *context, weir_trigger_view *into, const weir_trigger_view *from) {
    call_trigger(context, into, WEIR_ON_MERGE, from->state);
}

static bool has_windows(const weir_stream *stream, const char *function) {
    return stream && api_flow_building(stream->flow) &&
           api_flow_given(stream->flow, stream->windows, function,
                          "windows, such as those of weir_tumble()");
}

/* So that one set of windows can be varied in several ways. */
static weir_stream *copy_windows(const weir_stream *windows) {
    weir_stream *copy = api_stream_new(windows->flow, windows->edge);
    copy->windows =
        weir_arena_copy(&copy->flow->graph->arena, windows->windows, sizeof *copy->windows);
    return copy;
}

weir_stream *weir_with_trigger(weir_stream *windows, weir_trigger_fn trigger, size_t state_size,
                               void *user) {
    if (!has_windows(windows, __func__) ||
        !api_flow_given(windows->flow, trigger && state_size <= TRIGGER_STATE_BYTES_MAX, __func__,
                        "a callback, with at most 64 KiB of state"))
        return NULL;
    windows = copy_windows(windows);
    windows->windows->trigger = (weir_trigger){on_row,
                                               on_timer,
                                               on_close,
                                               on_merge,
                                               (uint32_t)state_size,
                                               keep(windows, (callback){NULL, trigger, user})};
    return windows;
}

weir_stream *weir_with_lateness(weir_stream *windows, int64_t lateness_ms) {
    if (!has_windows(windows, __func__) ||
        !api_flow_given(windows->flow,
                        lateness_ms >= 0 && !windows->windows->window.processing_time, __func__,
                        "windows in event time, and a time that is not negative"))
        return NULL;
    windows = copy_windows(windows);
    windows->windows->lateness_ms = WEIR_MIN(lateness_ms, WEIR_WINDOW_SIZE_LIMIT_MS);
    return windows;
}

static weir_window_range span_of(weir_context *context, const char *function) {
    bool offered = context && api_context_offers(context, context->window, function, "triggers");
    return offered ? context->window->span : (weir_window_range){0};
}

int64_t weir_span_start(weir_context *context) { return span_of(context, __func__).start_ms; }
int64_t weir_span_end(weir_context *context) { return span_of(context, __func__).end_ms; }

/* Windows by count, which need nothing that a user's own do not have. */

static int assign_endless(weir_context *context, const weir_row *row, int64_t time_ms, void *user) {
    (void)row, (void)time_ms, (void)user;
    weir_assign(context, INT64_MIN, INT64_MAX);
    return 0;
}

static int fire_when_full(weir_context *context, int event, void *state, const void *detail,
                          void *user) {
    (void)context, (void)detail;
    int64_t *count = state;
    if (event != WEIR_ON_ROW || ++*count < *(const int64_t *)user) return 0;
    *count = 0;
    return WEIR_TRIGGER_FIRE | WEIR_TRIGGER_PURGE;
}

weir_stream *weir_count_windows(weir_stream *keyed, int64_t row_count) {
    if (!keyed || !api_flow_given(keyed->flow, row_count > 0, __func__, "a positive count"))
        return NULL;
    return weir_with_trigger(
        weir_windows(keyed, NULL, 0, assign_endless, NULL), fire_when_full, sizeof row_count,
        weir_arena_copy(&keyed->flow->graph->arena, &row_count, sizeof row_count));
}

/* Aggregates */

static const weir_aggregate_function *find_function(weir_flow *flow, const char *name) {
    for (size_t i = flow->functions.count; i-- > 0;) {
        const weir_aggregate_function *own = flow->functions.items[i].aggregate;
        if (own && strcasecmp(own->name, name) == 0) return own;
    }
    const weir_aggregate_function *function = weir_aggregate_find(name);
    /* The JSON aggregates rely on SQL to make their arguments. */
    if (function && !function->needs_over && !weir_starts_with(function->name, "JSON_"))
        return function;
    weir_suggestion suggestion = {.given = name};
    for (size_t i = 0; !function && weir_aggregate_at(i); i++)
        weir_suggestion_offer(&suggestion, weir_aggregate_at(i)->name);
    api_misuse(&flow->failure, "weir_aggregate has no function \"%s\"", name);
    weir_suggestion_hint(&suggestion, &flow->failure);
    return NULL;
}

static bool bind_call(const weir_stream *stream, const weir_sql_call *written,
                      weir_aggregate_call *call) {
    weir_flow *flow = stream->flow;
    weir_arena *arena = &flow->graph->arena;
    *call = (weir_aggregate_call){find_function(flow, written->function),
                                  .distinct = written->distinct};
    weir_text args = api_trim(written->columns);
    if (!call->function || !api_find_columns(stream, args, &call->args, &call->arg_count))
        return false;
    call->text = weir_arena_format(arena, "%s(%s%.*s)", call->function->name,
                                   call->distinct ? "DISTINCT " : "", WEIR_TEXT_ARGS(args));
    call->name = written->alias ? written->alias : call->text;
    const weir_type **types = WEIR_NEW(arena, const weir_type *, call->arg_count);
    for (uint32_t i = 0; i < call->arg_count; i++)
        types[i] = api_stream_type(stream)->fields[call->args[i]].type;
    return weir_aggregate_type(arena, call->function, types, call->arg_count, &call->result_type,
                               &flow->failure) == WEIR_OK;
}

static weir_status add_aggregate(weir_graph *graph, weir_node *input,
                                 const weir_triggered_plan *own,
                                 const weir_window_aggregate_plan *plan, weir_window_nodes *nodes,
                                 weir_error *err) {
    if (!own->assigner.assign && !own->trigger.on_row && own->lateness_ms == 0)
        return weir_window_add_aggregate(graph, input, plan, nodes, err);
    weir_triggered_plan triggered;
    WEIR_TRY(weir_triggered_plan_of(&graph->arena, plan, &triggered, err));
    if (own->assigner.assign) triggered.assigner = own->assigner;
    if (own->trigger.on_row) triggered.trigger = own->trigger;
    triggered.lateness_ms = own->lateness_ms;
    return weir_window_add_triggered(graph, input, &triggered, nodes, err);
}

weir_stream *weir_aggregate(weir_stream *windows, const char *name, const char *calls,
                            weir_stream **late) {
    if (late) *late = NULL;
    if (!has_windows(windows, __func__) || !api_name_is_free(windows->flow, __func__, name) ||
        !api_flow_given(windows->flow, calls, __func__, "calls"))
        return NULL;
    weir_flow *flow = windows->flow;
    weir_sql_calls written = {0};
    weir_error fault;
    if (!api_flow_given(
            flow, weir_sql_parse_calls(&flow->graph->arena, calls, &written, &fault) == WEIR_OK,
            __func__, "calls like \"COUNT(*) AS n, SUM(price)\""))
        return NULL;
    weir_aggregate_call *bound = WEIR_NEW(&flow->graph->arena, weir_aggregate_call, written.count);
    for (size_t i = 0; i < written.count; i++)
        if (!bind_call(windows, &written.items[i], &bound[i])) return NULL;
    const weir_edge *edge = &windows->edge;
    weir_window_aggregate_plan plan = {
        windows->windows->window,
        {edge->keys, edge->key_count, bound, (uint32_t)written.count, false},
        .late_port = late != NULL,
        .state_name = name};
    /* Windows add their own shuffle, and read a node's main output. */
    weir_node *input = edge->from;
    if (edge->port > 0)
        input =
            api_stream_feed(api_stream_new(flow, (weir_edge){edge->from, .port = edge->port}),
                            &weir_union_operator, NULL, api_stream_type(windows), "side output");
    weir_window_nodes nodes;
    if (add_aggregate(flow->graph, input, windows->windows, &plan, &nodes, &flow->failure) !=
        WEIR_OK)
        return NULL;
    if (late) *late = api_stream_new(flow, (weir_edge){nodes.late_rows, .port = 1});
    return api_stream_new(flow, (weir_edge){.from = nodes.rows});
}
