/* windows.c: binds windows in both of their forms. The older one, in GROUP BY, becomes the table
 * function that means the same, so the planner knows only one. */
#include <strings.h>

#include "sql/bind/binder.h"

enum { DATA, TIMECOL, FIRST_LENGTH, PARAMETERS_MAX = 5 };

typedef struct {
    const char *name;
    weir_window_kind kind;
    size_t length_count; /* The last length is the size; one before it is the step. */
    const char *parameters[PARAMETERS_MAX];
} window_function;

static const window_function functions[] = {
    {"TUMBLE", WEIR_WINDOW_TUMBLE, 1, {"DATA", "TIMECOL", "SIZE", "OFFSET"}},
    {"HOP", WEIR_WINDOW_HOP, 2, {"DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"}},
    {"CUMULATE", WEIR_WINDOW_CUMULATE, 2, {"DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"}},
    {"SESSION", WEIR_WINDOW_SESSION, 1, {"DATA", "TIMECOL", "GAP"}},
};

/* The function whose name the call's starts with, and what is left of the call's. */
static const window_function *function_of(const sql_term *term, const char **suffix) {
    for (size_t i = 0; term->kind == SQL_TERM_CALL && i < WEIR_COUNT(functions); i++) {
        size_t size = strlen(functions[i].name);
        if (strncasecmp(term->text.data, functions[i].name, size) != 0) continue;
        *suffix = term->text.data + size;
        return &functions[i];
    }
    return NULL;
}

bool sql_is_window_function(const sql_term *term) {
    const char *suffix = NULL;
    return function_of(term, &suffix) && *suffix == '\0';
}

int sql_window_property(const sql_term *term) {
    static const char *const properties[] = {"_START", "_END", "_ROWTIME", "_PROCTIME"};
    const char *suffix = NULL;
    if (!function_of(term, &suffix)) return -1;
    for (int i = 0; i < (int)WEIR_COUNT(properties); i++)
        if (strcasecmp(suffix, properties[i]) == 0) return WEIR_MIN(i, 2);
    return -1;
}

/* Puts each argument at its parameter's index. Those without a name start at `first`. */
static weir_status arrange(sql_binder *b, const window_function *function, const sql_term *call,
                           size_t first, const sql_term *args[PARAMETERS_MAX]) {
    const char *const *parameters = function->parameters;
    for (size_t i = 0; i < call->args.count; i++) {
        const sql_term *arg = call->args.items[i];
        size_t at = arg->label.text ? first : first + i;
        while (arg->label.text && at < PARAMETERS_MAX && parameters[at] &&
               strcasecmp(parameters[at], arg->label.text) != 0)
            at++;
        if (at < PARAMETERS_MAX && parameters[at] && !args[at])
            args[at] = arg;
        else if (arg->label.text)
            return sql_fail(b->script, arg->label.at, "%s has no parameter %s left to fill",
                            function->name, arg->label.text);
        else
            return sql_fail(b->script, arg->at, "%s has too many arguments", function->name);
    }
    for (size_t i = first; i < FIRST_LENGTH + function->length_count; i++)
        if (!args[i])
            return sql_fail(b->script, call->at, "%s lacks its argument %s", function->name,
                            parameters[i]);
    return WEIR_OK;
}

static weir_status bind_time(sql_binder *b, sql_scope *scope, const sql_term *term,
                             weir_window *window, const weir_expr **time) {
    WEIR_TRY(sql_bind_term(b, scope, term, time));
    sql_column column = sql_column_read(scope->rel, *time);
    window->processing_time = column.role == SQL_ROLE_PROCTIME;
    window->local = column.type->id == WEIR_TIMESTAMP_LTZ;
    window->zone = window->local ? b->planner->exprs.zone : NULL;
    if (sql_is_time(column)) return WEIR_OK;
    if (b->planner->settings->mode == SQL_BATCH && weir_type_is_timestamp(column.type))
        return sql_cast_at(b, term->at, weir_type_of(column.type->id), time);
    sql_report(b->script, term->at, "a window needs a time attribute, and \"%s\" is a plain %s",
               sql_expr_name(b->planner, scope->rel, *time), weir_type_name(b->arena, column.type));
    return sql_hint(b->script,
                    "Use a column that has a WATERMARK or is PROCTIME(), unchanged. After an "
                    "earlier window, group by its window_time and use that.");
}

static weir_status bind_window(sql_binder *b, sql_scope *scope, const window_function *function,
                               const sql_term *const *args, sql_input *input) {
    weir_window *window = WEIR_NEW(b->arena, weir_window, 1);
    window->kind = function->kind;
    WEIR_ASSERT(args[TIMECOL]);
    WEIR_TRY(bind_time(b, scope, args[TIMECOL], window, &input->time));
    const sql_term *const *size = &args[FIRST_LENGTH + function->length_count - 1];
    if (function->length_count == 2)
        WEIR_TRY(sql_bind_constant(b, size[-1], WEIR_INTERVAL_MS, &window->step_ms));
    WEIR_TRY(sql_bind_constant(b, size[0], WEIR_INTERVAL_MS, &window->size_ms));
    if (size[1]) {
        weir_type_id id = size[1]->kind == SQL_TERM_DATETIME ? WEIR_TIME : WEIR_INTERVAL_MS;
        WEIR_TRY(sql_bind_constant(b, size[1], id, &window->offset_ms));
    }
    if (weir_window_check(window, b->script->err) != WEIR_OK)
        return sql_locate(b->script, size[0]->at);
    if (window->processing_time) input->time = NULL;
    input->window = window;
    input->rel = scope->rel;
    return WEIR_OK;
}

weir_status sql_bind_window_table(sql_binder *b, const sql_term *call, sql_rel **rel) {
    const char *suffix = NULL;
    const window_function *function = function_of(call, &suffix);
    const sql_term *args[PARAMETERS_MAX] = {0};
    WEIR_TRY(arrange(b, function, call, DATA, args));
    const sql_term *data = args[DATA], *descriptor = args[TIMECOL];
    if (data->kind != SQL_TERM_TABLE && data->kind != SQL_TERM_QUERY)
        return sql_fail(b->script, data->at, "expected TABLE and a table's name");
    if (!sql_term_is_call(descriptor, "DESCRIPTOR") || descriptor->args.count != 1)
        return sql_fail(b->script, descriptor->at, "expected DESCRIPTOR with one time column");
    if (data->args.count > 0 && function->kind != WEIR_WINDOW_SESSION)
        return sql_fail(b->script, data->args.items[0]->at, "only SESSION takes PARTITION BY");
    args[TIMECOL] = descriptor->args.items[0];

    WEIR_TRY(sql_bind_query(b, data->query, NULL, rel));
    sql_scope scope = sql_scope_of(b, *rel, NULL);
    scope.clause = function->name;
    scope.fixed = true;
    sql_input input = {0};
    WEIR_TRY(sql_bind_terms(b, &scope, &data->args, &input.keys));
    WEIR_TRY(bind_window(b, &scope, function, args, &input));
    *rel = sql_window(b->planner, call->at, input);
    return WEIR_OK;
}

weir_status sql_bind_group_window(sql_binder *b, sql_scope *scope, const sql_term *call,
                                  sql_exprs other_keys) {
    const char *suffix = NULL;
    const window_function *function = function_of(call, &suffix);
    const sql_term *args[PARAMETERS_MAX] = {0};
    if (function->kind == WEIR_WINDOW_CUMULATE)
        return sql_fail(b->script, call->at, "CUMULATE belongs in FROM, as a table function");
    WEIR_TRY(arrange(b, function, call, TIMECOL, args));
    sql_input input = {0};
    if (function->kind == WEIR_WINDOW_SESSION) input.keys = other_keys;
    WEIR_TRY(bind_window(b, scope, function, args, &input));
    scope->rel = sql_window(b->planner, call->at, input);
    return WEIR_OK;
}

weir_status sql_check_window_property(sql_binder *b, sql_scope *scope, const sql_term *call,
                                      const sql_term *group) {
    const char *suffix = NULL;
    const window_function *function = function_of(call, &suffix);
    bool same =
        group && function == function_of(group, &suffix) && call->args.count == group->args.count;
    sql_exprs ours = {0}, theirs = {0};
    if (same) WEIR_TRY(sql_bind_terms(b, scope, &call->args, &ours));
    if (same) WEIR_TRY(sql_bind_terms(b, scope, &group->args, &theirs));
    for (size_t i = 0; i < ours.count; i++) same &= weir_expr_equal(ours.items[i], theirs.items[i]);
    if (same) return WEIR_OK;
    return sql_fail(b->script, call->at, "%s needs %s with the same arguments in GROUP BY",
                    call->text.data, function->name);
}
