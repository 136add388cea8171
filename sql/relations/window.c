/* window.c: a window table function. Its columns are the input's, and then window_start, window_end
 * and window_time. Only sessions keep state. */
#include "sql/lower/lowering.h"
#include "sql/relations/relations.h"

static const weir_type *time_type(sql_planner *p, const weir_window *window) {
    const weir_type *type = weir_type_of(window->local ? WEIR_TIMESTAMP_LTZ : WEIR_TIMESTAMP);
    return weir_type_with_not_null(p->arena, type, true);
}

sql_rel *sql_window(sql_planner *p, const char *at, sql_input input) {
    const weir_window *window = input.window;
    sql_rel *rel = sql_rel_new(p, &sql_window_class, at, input.rel);
    rel->inputs.items[0] = input;
    for (size_t i = 0; i < rel->columns.count; i++) {
        sql_column *column = &rel->columns.items[i];
        if (!sql_is_time(*column)) column->role = SQL_ROLE_PLAIN;
        column->window = NULL; /* A cascade: only the newest window counts. */
    }
    if (window->kind == WEIR_WINDOW_SESSION) sql_forget_times(rel, false);

    const weir_type *bound = weir_type_with_not_null(p->arena, weir_type_of(WEIR_TIMESTAMP), true);
    const sql_column added[] = {
        {"window_start", bound, SQL_ROLE_WINDOW_START, .window = window},
        {"window_end", bound, SQL_ROLE_WINDOW_END, .window = window},
        {"window_time", time_type(p, window),
         window->processing_time ? SQL_ROLE_PROCTIME : SQL_ROLE_ROWTIME, .window = window},
    };
    for (size_t i = 0; i < WEIR_COUNT(added); i++)
        WEIR_ARENA_PUSH(p->arena, rel->columns, added[i]);
    return rel;
}

static const weir_expr *find_bound(const sql_input *input, sql_role role, const weir_window *of) {
    for (size_t i = 0; i < input->keys.count; i++) {
        sql_column column = sql_column_read(input->rel, input->keys.items[i]);
        if (column.role == role && (!of || column.window == of)) return input->keys.items[i];
    }
    return NULL;
}

bool sql_attach_window(sql_planner *p, sql_input *input) {
    const weir_expr *start = find_bound(input, SQL_ROLE_WINDOW_START, NULL);
    if (!start) return false;
    const weir_window *window = sql_column_read(input->rel, start).window;
    const weir_expr *end = find_bound(input, SQL_ROLE_WINDOW_END, window);
    if (!end) return false;

    sql_exprs others = {0};
    for (size_t i = 0; i < input->keys.count; i++)
        if (sql_column_read(input->rel, input->keys.items[i]).window != window)
            WEIR_ARENA_PUSH(p->arena, others, input->keys.items[i]);
    *input = (sql_input){input->rel, others, window, NULL, start, end, input->ttl_ms};
    return true;
}

static bool is_session(const sql_rel *rel) {
    return rel->inputs.items[0].window->kind == WEIR_WINDOW_SESSION;
}

static const weir_type *late_time(const sql_rel *rel, const sql_input *input) {
    return is_session(rel) ? sql_late_for_window(input) : NULL;
}

static const char *state_kind(const sql_rel *rel) {
    (void)rel;
    return "sessions";
}

static weir_traits traits(const sql_rel *rel) {
    weir_traits result = is_session(rel) ? sql_traits_of_window(rel) : (weir_traits){0};
    result.groups = false; /* The rows come out as they went in. */
    return result;
}

static weir_status lower(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    sql_feed feed = sql_feed_of(l, input->rel, l->rels[rel->id].needed);
    weir_window_table_plan plan = {.key_count = (uint32_t)input->keys.count,
                                   .retracts = input->rel->changelog != WEIR_APPENDS,
                                   .state_name = sql_state_name(l, rel)};
    plan.keys = sql_feed_add_all(&feed, &input->keys);
    plan.window = sql_feed_window(&feed, input);
    /* The column serves every row, but a session still needs the clock to close it. */
    plan.window.processing_time &=
        !plan.window.remembers_times || plan.window.kind == WEIR_WINDOW_SESSION;
    plan.late_port = sql_feed_late_rows(&feed, rel);
    weir_window_nodes nodes = {0};
    WEIR_TRY(sql_locate_error(
        l, rel, weir_window_add_table(l->graph, sql_feed_node(&feed), &plan, &nodes, l->err)));
    sql_stream_extend(out, rel, &feed, nodes.rows);
    sql_connect_late_rows(&feed, rel, nodes.late_rows);
    return WEIR_OK;
}

const sql_rel_class sql_window_class = {
    .name = "window",
    .size = sizeof(sql_rel),
    .passes = SQL_PASSES_FIRST_INPUT,
    .late_time = late_time,
    .lower = lower,
    .state_kind = state_kind,
    .traits = traits,
};
