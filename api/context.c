/* context.c: a callback's output, key, time and timers. */
#include "api/context.h"

_Static_assert((int)WEIR_ON_WATERMARK == WEIR_EVENT_TIME &&
                   (int)WEIR_ON_CLOCK == WEIR_PROCESSING_TIME,
               "a timer's event is its domain");

int weir_fail(weir_context *context, const char *message) {
    if (context && context->failure->status == WEIR_OK)
        weir_error_set(context->failure, context->retries ? WEIR_ERR_IO : WEIR_ERR_DATA, "%s",
                       message ? message : "a callback failed");
    return 1;
}

weir_status api_context_status(weir_context *context, int result) {
    if (result != 0) weir_fail(context, NULL);
    return context->failure->status;
}

bool api_context_offers(weir_context *context, bool offered, const char *function,
                        const char *where) {
    if (!offered) api_misuse(context->failure, "%s is only for %s", function, where);
    return offered;
}

static void flush_port(weir_context *context, uint32_t port) {
    weir_batch *batch = &context->ports[port].batch;
    weir_error err;
    if (context->state && context->failure->status == WEIR_OK)
        weir_keyed_status(context->state, context->failure);
    if (batch->row_count > 0 && context->failure->status == WEIR_OK &&
        context->out->push(context->out, port, batch, &err) != WEIR_OK)
        *context->failure = err;
    *batch = (weir_batch){0};
}

weir_status api_context_flush(weir_context *context) {
    for (uint32_t port = 0; port < context->port_count; port++) flush_port(context, port);
    return context->failure->status;
}

static weir_row *add_row(weir_context *context, uint32_t port) {
    api_port *to = &context->ports[port];
    if (to->batch.row_count == WEIR_BATCH_ROWS) flush_port(context, port);
    if (!to->batch.columns)
        to->batch = weir_batch_new(context->arena, to->row_type, WEIR_BATCH_ROWS);
    weir_row *row = WEIR_RAW(context->arena, weir_row, 1);
    *row = api_row_add(&to->batch, WEIR_BATCH_ROWS, context->arena, context->failure);
    context->row_count++;
    return row;
}

weir_row *weir_add_row(weir_context *context) {
    bool offered = context && api_context_offers(context, context->port_count > 0, __func__,
                                                 "sources, maps and process functions");
    return offered ? add_row(context, 0) : NULL;
}

weir_row *weir_add_side_row(weir_context *context, const char *side) {
    if (!context) return NULL;
    for (uint32_t port = 1; side && port < context->port_count; port++)
        if (strcmp(context->ports[port].name, side) == 0) return add_row(context, port);
    api_misuse(context->failure, "this step has no side output \"%s\"", side ? side : "");
    return NULL;
}

const weir_row *weir_key(weir_context *context) {
    if (!context ||
        !api_context_offers(context, context->own_root, __func__, "keyed process functions"))
        return NULL;
    uint32_t count = context->key_type->field_count;
    weir_batch batch = {1, count, .columns = WEIR_NEW(context->arena, weir_column, count)};
    weir_text key = weir_entry_key(context->own_root);
    if (!weir_keys_decode(context->arena, context->key_type, &key, 1, batch.columns)) {
        weir_error_set(context->failure, WEIR_ERR_CORRUPT, "a key in state cannot be decoded");
        return NULL;
    }
    weir_row row = api_row_of(&batch, 0, context->arena, context->failure);
    return weir_arena_copy(context->arena, &row, sizeof row);
}

int64_t weir_watermark(weir_context *context) {
    return context && context->env ? context->env->watermark_ms : WEIR_TIME_MIN;
}

int64_t weir_clock(weir_context *context) {
    return context && context->env ? context->env->now_ms : 0;
}

static void change_timer(weir_context *context, int event, int64_t time_ms, bool set,
                         const char *function) {
    if (!context ||
        !api_context_offers(context, event == WEIR_ON_WATERMARK || event == WEIR_ON_CLOCK, function,
                            "WEIR_ON_WATERMARK and WEIR_ON_CLOCK") ||
        !api_context_offers(context, context->window || (context->own_root && context->timers),
                            function,
                            "triggers, and keyed process functions that have an on_timer"))
        return;
    time_ms = WEIR_MAX(WEIR_MIN(time_ms, WEIR_TIME_MAX - 1), WEIR_TIME_MIN + 1);
    if (context->window) {
        int64_t *timer_ms = &context->window->timers_ms[event];
        if (set || *timer_ms == time_ms) *timer_ms = set ? time_ms : WEIR_TIME_MAX;
        return;
    }
    weir_timer timer = {time_ms, weir_entry_key(context->own_root),
                        weir_key_group(context->own_root->hash)};
    if (!set)
        weir_timers_cancel(context->timers[event], timer);
    else if (context->env->watermark_ms < WEIR_TIME_MAX) /* One that repeats would never end. */
        weir_timers_set(context->timers[event], timer);
}

void weir_timer_set(weir_context *context, int event, int64_t time_ms) {
    change_timer(context, event, time_ms, true, __func__);
}

void weir_timer_cancel(weir_context *context, int event, int64_t time_ms) {
    change_timer(context, event, time_ms, false, __func__);
}
