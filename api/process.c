/* process.c: the operator that calls a user's function for each row and each timer. A filter, a map
 * and a flat map are process functions that have no state.
 *   (1) The output's watermark stays behind every event-time timer that is due but has not run. */
#include <inttypes.h>

#include "api/context.h"
#include "operators/aggregate/grouping.h"

#define BROADCAST_PART "broadcast"

struct api_step {
    weir_node *node;
    const char *name; /* Of a process function. */
    weir_row_fn on_row[2];
    int (*map)(weir_context *context, const weir_row *row, weir_row *result, void *user);
    weir_timer_fn on_timer;
    void *user;
    bool filters;
    const weir_type *key_type; /* NULL if it has no keyed state. */
    bool has_broadcast;
    int64_t ttl_ms;
    WEIR_VEC(const char *) side_names;
    WEIR_VEC(const weir_type *) side_types;
};

typedef struct {
    weir_env *env;
    const api_step *step;
    weir_keyed *state;
    weir_timers *timers[WEIR_TIME_DOMAINS];
    api_store broadcast;
    weir_error failure;
} processor;

static weir_context context_of(processor *p, weir_output *out) {
    const api_step *step = p->step;
    uint32_t port_count = step->filters ? 0 : 1 + (uint32_t)step->side_names.count;
    api_port *ports = WEIR_NEW(p->env->scratch, api_port, port_count);
    for (uint32_t i = 0; i < port_count; i++)
        ports[i] = i == 0 ? (api_port){.row_type = step->node->row_type}
                          : (api_port){step->side_names.items[i - 1],
                                       .row_type = step->side_types.items[i - 1]};
    return (weir_context){.env = p->env,
                          .arena = p->env->scratch,
                          .failure = &p->failure,
                          .out = out,
                          .ports = ports,
                          .port_count = port_count,
                          .state = p->state,
                          .timers = p->timers[0] ? p->timers : NULL,
                          .key_type = step->key_type,
                          .store = step->has_broadcast ? &p->broadcast : NULL};
}

static bool has_due_timer(const processor *p, weir_time_domain domain, int64_t *until_ms) {
    *until_ms = domain == WEIR_EVENT_TIME ? WEIR_MIN(p->env->watermark_ms, WEIR_TIME_MAX - 1)
                                          : p->env->now_ms;
    return p->timers[domain] && weir_timers_next_ms(p->timers[domain]) <= *until_ms;
}

static weir_status end_call(processor *p, weir_context *context, weir_error *err) {
    if (api_context_flush(context) != WEIR_OK) return (*err = p->failure).status;
    if (p->timers[0]) {
        int64_t until_ms = 0, wake_ms = weir_timers_next_ms(p->timers[WEIR_PROCESSING_TIME]);
        if (has_due_timer(p, WEIR_EVENT_TIME, &until_ms)) wake_ms = p->env->now_ms;
        if (wake_ms < WEIR_TIME_MAX - 1)
            p->env->wake_at_ms = WEIR_MIN(p->env->wake_at_ms, WEIR_MAX(wake_ms, p->env->now_ms));
    }
    return p->state ? weir_keyed_release(p->state, err) : WEIR_OK;
}

static weir_entry **fetch_roots(processor *p, const weir_edge *edge, const weir_batch *batch) {
    weir_arena *scratch = p->env->scratch;
    const weir_text *keys =
        weir_keys_encode(scratch, batch->columns, edge->keys, edge->key_count, batch->row_count);
    weir_address *addresses = WEIR_RAW(scratch, weir_address, batch->row_count);
    weir_entry **roots = WEIR_RAW(scratch, weir_entry *, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++)
        addresses[row] = weir_address_of(0, keys[row]);
    weir_keyed_fetch(p->state, WEIR_OWN_KEYS, addresses, batch->row_count, roots);
    return roots;
}

static weir_status blame_row(processor *p, const weir_batch *batch, uint32_t row, weir_error *err) {
    const weir_record *record = weir_batch_record(batch, row);
    *err = p->failure;
    if (!record) return err->status;
    return weir_error_context(err, "reading %s %s %" PRId64, batch->origin->place,
                              batch->origin->unit, record->position);
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    processor *p = self;
    const api_step *step = p->step;
    const weir_batch *batch = in->batch;
    const weir_edge *edge = &step->node->inputs.items[in->index];
    weir_context context = context_of(p, out);
    context.store_is_writable = edge->exchange == WEIR_BROADCAST;
    weir_entry **roots =
        p->state && edge->exchange == WEIR_HASH ? fetch_roots(p, edge, batch) : NULL;
    uint32_t *kept = WEIR_RAW(context.arena, uint32_t, batch->row_count), kept_count = 0, row = 0;
    for (; row < batch->row_count && context.row_count <= WEIR_BATCH_ROWS; row++) {
        weir_row view = api_row_of(batch, row, context.arena, &p->failure);
        context.own_root = context.root = roots ? roots[row] : NULL;
        int result = step->map ? step->map(&context, &view, weir_add_row(&context), step->user)
                               : step->on_row[in->index](&context, &view, step->user);
        if (step->filters && result != 0) kept[kept_count++] = row;
        if (api_context_status(&context, step->filters ? 0 : result) != WEIR_OK)
            return blame_row(p, batch, row, err);
    }
    if (step->filters) {
        weir_batch rest = weir_batch_take(context.arena, batch, kept, kept_count);
        return weir_output_push(out, &rest, err);
    }
    WEIR_TRY(end_call(p, &context, err));
    in->done_rows = row;
    return row < batch->row_count ? WEIR_AGAIN : WEIR_OK;
}

static weir_status advance(void *self, weir_output *out, weir_error *err) {
    processor *p = self;
    if (!p->state) return WEIR_OK;
    weir_context context = context_of(p, out);
    int64_t until_ms = 0;
    for (weir_time_domain domain = 0; domain < WEIR_TIME_DOMAINS; domain++) {
        weir_timer timer;
        for (uint32_t turns = 0;
             turns < WEIR_BATCH_ROWS && context.row_count <= WEIR_BATCH_ROWS &&
             has_due_timer(p, domain, &until_ms) &&
             weir_timers_take(p->timers[domain], until_ms, context.arena, &timer);
             turns++) {
            weir_address key = weir_address_of(0, timer.key);
            weir_keyed_fetch(p->state, WEIR_OWN_KEYS, &key, 1, &context.own_root);
            context.root = context.own_root;
            int result = p->step->on_timer(&context, (int)domain, timer.time_ms, p->step->user);
            if (api_context_status(&context, result) != WEIR_OK) return (*err = p->failure).status;
        }
    }
    WEIR_TRY(end_call(p, &context, err));
    if (!has_due_timer(p, WEIR_EVENT_TIME, &until_ms))
        return has_due_timer(p, WEIR_PROCESSING_TIME, &until_ms) ? WEIR_AGAIN : WEIR_OK;
    out->watermark_ms = weir_timers_next_ms(p->timers[WEIR_EVENT_TIME]) - 1;
    return WEIR_AGAIN;
}

static weir_status open_processor(weir_env *env, void **self, weir_error *err) {
    processor *p = *self = weir_calloc(1, sizeof *p);
    const api_step *step = p->step = env->node->config;
    p->env = env;
    for (const weir_part *part = env->restored; part && part < env->restored + env->restored_count;
         part++)
        if (strcmp(part->name, BROADCAST_PART) == 0 &&
            part->subtask == env->subtask % part->parallelism)
            WEIR_TRY(api_store_restore(&p->broadcast, part, err));
    if (!step->key_type) return WEIR_OK;
    weir_keyed_layout layout = weir_function_state_layout(step->ttl_ms);
    WEIR_TRY(weir_keyed_open(env, &layout, &p->state, err));
    for (uint32_t domain = 0; step->on_timer && domain < WEIR_TIME_DOMAINS; domain++)
        p->timers[domain] = weir_timers_open(p->state, WEIR_FUNCTION_TIMERS + domain);
    return weir_keyed_status(p->state, err);
}

static weir_status snapshot(void *self, weir_snapshot *into, weir_error *err) {
    processor *p = self;
    if (p->step->has_broadcast)
        api_store_save(&p->broadcast, into, BROADCAST_PART, weir_text_of(""));
    return p->state ? weir_keyed_snapshot(p->state, into, err) : WEIR_OK;
}

static bool full(void *self) {
    processor *p = self;
    return p->state && weir_keyed_full(p->state);
}

static bool wants_checkpoint(void *self) {
    processor *p = self;
    return p->state && weir_keyed_wants_checkpoint(p->state);
}

static void close_processor(void *self) {
    processor *p = self;
    for (uint32_t domain = 0; domain < WEIR_TIME_DOMAINS; domain++)
        weir_timers_close(p->timers[domain]);
    weir_keyed_close(p->state);
    api_store_free(&p->broadcast);
    free(p);
}

static const weir_operator_class process_class = {.name = "function",
                                                  .holds_rows = true,
                                                  .open = open_processor,
                                                  .process = process,
                                                  .advance = advance,
                                                  .snapshot = snapshot,
                                                  .full = full,
                                                  .wants_checkpoint = wants_checkpoint,
                                                  .close = close_processor};

/* Building */

static weir_stream *add_step(weir_stream *input, api_step given, const char *columns,
                             const char *label, const char *function) {
    if (!api_stream_usable(input, function) ||
        !api_flow_given(input->flow, given.on_row[0] || given.map, function, "a callback"))
        return NULL;
    weir_flow *flow = input->flow;
    const weir_type *row_type =
        given.filters ? api_stream_type(input) : api_parse_columns(flow, function, columns);
    if (!row_type) return NULL;
    api_step *step = weir_arena_copy(&flow->graph->arena, &given, sizeof given);
    step->node = api_stream_feed(input, &process_class, step, row_type, label);
    weir_stream *output = api_stream_new(flow, (weir_edge){.from = step->node});
    output->step = given.filters ? NULL : step;
    return output;
}

weir_stream *weir_filter(weir_stream *stream, weir_row_fn keep, void *user) {
    return add_step(stream, (api_step){.on_row = {keep}, .user = user, .filters = true}, NULL,
                    "filter", __func__);
}

weir_stream *weir_map(weir_stream *stream, const char *columns,
                      int (*map)(weir_context *context, const weir_row *row, weir_row *result,
                                 void *user),
                      void *user) {
    return add_step(stream, (api_step){.map = map, .user = user}, columns, "map", __func__);
}

weir_stream *weir_flat_map(weir_stream *stream, const char *columns, weir_row_fn on_row,
                           void *user) {
    return add_step(stream, (api_step){.on_row = {on_row}, .user = user}, columns, "flat map",
                    __func__);
}

/* NULL if the stream has no keys. */
static const weir_type *key_type_of(const weir_stream *stream) {
    weir_arena *arena = &stream->flow->graph->arena;
    const weir_edge *edge = &stream->edge;
    if (edge->exchange != WEIR_HASH) return NULL;
    return api_nullable_columns(
        arena, weir_columns_type(arena, api_stream_type(stream), edge->keys, edge->key_count));
}

static weir_stream *add_process(weir_stream *first, const char *name, const char *columns,
                                api_step step, const char *function) {
    if (!api_name_is_free(first->flow, function, name)) return NULL;
    weir_arena *arena = &first->flow->graph->arena;
    const weir_type *key = step.key_type;
    step.name = weir_arena_string(arena, weir_text_of(name));
    weir_stream *output =
        add_step(first, step, columns, weir_arena_format(arena, "process \"%s\"", name), function);
    const char *shape =
        key ? weir_arena_format(arena, "a function's state by (%s)",
                                weir_columns_shape(arena, key, NULL, key->field_count))
            : "a function's broadcast state";
    if (!output) return NULL;
    output->edge.from->table = step.name;
    weir_graph_name_state(first->flow->graph, output->edge.from, name, shape);
    return output;
}

weir_stream *weir_process(weir_stream *keyed, const char *name, const char *columns,
                          weir_row_fn on_row, weir_timer_fn on_timer, void *user) {
    if (!api_stream_usable(keyed, __func__)) return NULL;
    api_step step = {
        .on_row = {on_row}, .on_timer = on_timer, .user = user, .key_type = key_type_of(keyed)};
    if (!api_flow_given(keyed->flow, step.key_type, __func__, "a stream from weir_key_by()"))
        return NULL;
    return add_process(keyed, name, columns, step, __func__);
}

weir_stream *weir_process_two(weir_stream *first, weir_stream *second, const char *name,
                              const char *columns, weir_row_fn on_first, weir_row_fn on_second,
                              weir_timer_fn on_timer, void *user) {
    if (!api_stream_joinable(first, second, __func__)) return NULL;
    const weir_type *second_key = key_type_of(second);
    api_step step = {.on_row = {on_first, on_second},
                     .on_timer = on_timer,
                     .user = user,
                     .key_type = key_type_of(first),
                     .has_broadcast = second->edge.exchange == WEIR_BROADCAST};
    bool matched = step.has_broadcast
                       ? first->edge.exchange != WEIR_BROADCAST
                       : step.key_type && second_key && weir_type_equal(step.key_type, second_key);
    if (!api_flow_given(first->flow, on_second, __func__, "a callback for each stream") ||
        !api_flow_given(first->flow, matched, __func__,
                        "two streams with keys of the same types, or only the second broadcast"))
        return NULL;
    weir_stream *output = add_process(first, name, columns, step, __func__);
    if (output) weir_graph_connect(first->flow->graph, output->edge.from, second->edge);
    return output;
}

weir_stream *weir_state_ttl(weir_stream *processed, int64_t ttl_ms) {
    if (!api_stream_usable(processed, __func__) ||
        !api_flow_given(processed->flow, processed->step && processed->step->key_type, __func__,
                        "the result of a keyed process function") ||
        !api_flow_given(processed->flow, ttl_ms > 0 && ttl_ms < INT64_MAX / 4, __func__,
                        "a positive time"))
        return NULL;
    weir_node *node = processed->step->node;
    if (processed->step->ttl_ms == 0)
        node->state_shape = weir_arena_format(&processed->flow->graph->arena, "%s, which expires",
                                              node->state_shape);
    processed->step->ttl_ms = ttl_ms;
    return processed;
}

void api_save_function_states(weir_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const weir_node *node = graph->nodes.items[i];
        const api_step *step = node->operator_class == &process_class ? node->config : NULL;
        if (step && step->key_type)
            weir_sql_save_function_state(graph, node, step->name, step->key_type, step->ttl_ms);
    }
}

weir_stream *weir_side_output(weir_stream *stream, const char *side, const char *columns) {
    if (!api_stream_usable(stream, __func__) ||
        !api_flow_given(stream->flow, stream->step && side, __func__,
                        "a name, and the result of a map, flat map or process function"))
        return NULL;
    api_step *step = stream->step;
    weir_arena *arena = &stream->flow->graph->arena;
    for (size_t i = 0; i < step->side_names.count; i++)
        api_flow_given(stream->flow, strcmp(step->side_names.items[i], side) != 0, __func__,
                       "a new name");
    const weir_type *row_type = api_parse_columns(stream->flow, __func__, columns);
    if (!row_type) return NULL;
    WEIR_ARENA_PUSH(arena, step->side_names, weir_arena_string(arena, weir_text_of(side)));
    WEIR_ARENA_PUSH(arena, step->side_types, row_type);
    step->node->side_types = step->side_types.items;
    return api_stream_new(
        stream->flow, (weir_edge){.from = step->node, .port = (uint32_t)step->side_types.count});
}
