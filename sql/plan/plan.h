/* plan.h: the logical plan: relations, each made from earlier ones by one step.
 *   (1) A relation never changes once its constructor has returned, so any number may share it.
 *   (2) Constructors do the rewriting and infer the changelog, the key and the time attributes.
 *       They never fail: what cannot run is refused when it is lowered, if it is still there.
 *   (3) Ids rise, and a relation's inputs all have lower ones.
 *   (4) No filter moves into a scan, so every row that is read moves the watermark. */
#ifndef WEIR_SQL_PLAN_H
#define WEIR_SQL_PLAN_H

#include "connectors/connector.h"
#include "operators/expr/expr.h"
#include "runtime/time/splits.h"
#include "sql/parse/ast.h"
#include "sql/plan/settings.h"
#include "sql/sql.h"

typedef struct sql_rel sql_rel;
typedef WEIR_VEC(const weir_expr *) sql_exprs;
typedef WEIR_VEC(uint32_t) sql_indexes;
typedef WEIR_VEC(sql_rel *) sql_rels;

typedef enum {
    SQL_ROLE_PLAIN,
    SQL_ROLE_ROWTIME, /* The watermark speaks for this column. */
    SQL_ROLE_PROCTIME,
    SQL_ROLE_WINDOW_START,
    SQL_ROLE_WINDOW_END,
} sql_role;

typedef struct {
    const char *name;
    const weir_type *type;
    sql_role role;
    const weir_window *window; /* Whose window_start, window_end or window_time this is. */
} sql_column;
typedef WEIR_VEC(sql_column) sql_columns;

/* A table of the script, ready to be read or written. */
typedef struct {
    const char *at;
    sql_options written; /* For carets. */
    weir_table table;
    const weir_connector_side *side; /* NULL if there is a stand-in. */
    weir_sql_stand_in stand_in;
    weir_table_traits traits;
    weir_names metadata;
    const weir_type *raw_type; /* The connector's rows: physical columns, then `metadata`. */
    weir_watermark_config time;
    bool is_written;
} sql_table;

/* One input of a step, and how the step reads it. Expressions are over that input's columns. */
typedef struct {
    sql_rel *rel;
    sql_exprs keys; /* GROUP BY, PARTITION BY, or this side of a join's equalities. */
    /* A window that the step assigns by `time`, or one that `start` and `end` already name. */
    const weir_window *window;
    const weir_expr *time, *start, *end;
    int64_t ttl_ms;
} sql_input;

typedef struct {
    const weir_aggregate_function *function;
    const weir_type *type;
    sql_exprs args;
    const weir_expr *filter;
    bool distinct, ignore_nulls;
} sql_call;
typedef WEIR_VEC(sql_call) sql_calls;

typedef struct {
    const weir_expr *value;
    bool descending, nulls_last;
} sql_sort_key;
typedef WEIR_VEC(sql_sort_key) sql_sort_keys;

/* What an OVER step computes. */
typedef struct {
    sql_exprs partition;
    sql_sort_keys order;
    bool by_rows;
    int64_t from, to; /* Offsets from the current row; the least and the greatest are UNBOUNDED. */
} sql_frame;

/* What an aggregation computes. Bit i of a set stands for keys[i]. */
typedef struct {
    sql_exprs keys;
    WEIR_VEC(uint64_t) sets; /* None, unless there are grouping sets. */
    sql_calls calls;
    int64_t ttl_ms;
} sql_grouping;

/* Each comment gives the step's columns. */
typedef enum {
    SQL_REL_SCAN,      /* `values`, over the table's raw rows. */
    SQL_REL_VALUES,    /* `values`, row after row. */
    SQL_REL_PROJECT,   /* `values` */
    SQL_REL_UNION,     /* Those of each input. */
    SQL_REL_AGGREGATE, /* The keys, the calls and, with grouping sets, the set's index. */
    SQL_REL_LATE,      /* Those of input `side` of its input, then the watermark missed. */
    SQL_REL_SINK,      /* None. */
    /* The rest start with the columns of their first input. */
    SQL_REL_FILTER,
    SQL_REL_NORMALIZE,
    SQL_REL_SORT,
    SQL_REL_WINDOW, /* ..., window_start, window_end, window_time. */
    SQL_REL_OVER,   /* ..., the calls. */
    SQL_REL_RANK,   /* ..., the place. */
    SQL_REL_UNNEST, /* ..., an item of values[0], and perhaps its position. */
    SQL_REL_JOIN,   /* ..., then the second input's, unless it is a semi or anti join. */
} sql_rel_kind;

typedef enum {
    SQL_BY_KEY,
    SQL_BY_WINDOW,
    SQL_BY_INTERVAL,
    SQL_BY_VERSION, /* FOR SYSTEM_TIME AS OF an event time. */
    SQL_BY_LOOKUP,  /* FOR SYSTEM_TIME AS OF a processing time. */
} sql_join_method;

struct sql_rel {
    sql_rel_kind kind;
    uint32_t id, depth;
    const char *at;
    const char *purpose; /* The table that its statement writes, for naming state. */
    const sql_settings *settings;
    WEIR_VEC(sql_input) inputs;

    sql_columns columns;
    weir_changelog changelog;
    bool bounded;
    /* Whether `key` is unique, and all changes to one of its values also arrive in order. */
    bool keyed;
    sql_indexes key;

    sql_table *table;
    bool looked_up; /* A scan that serves only the right side of a lookup join. */
    sql_exprs values;
    const weir_expr *watermark; /* Of a scan, over its own columns. */
    /* Of a NORMALIZE of a database's changes: the input's last column, which describes each. */
    const weir_expr *change;
    /* Of a filter. Of a join, over both inputs: the whole of it, and what its method leaves. */
    const weir_expr *condition, *residual;
    sql_grouping grouping;
    sql_frame frame;
    int64_t first, last; /* The places, from 1, that a rank or sort keeps. */
    bool deduplicates;   /* A rank that keeps each key's first or last row in time. */
    bool in_time_order;  /* An OVER whose rows come in its own order, and never change. */
    bool ordinality;
    uint32_t side; /* Of late rows: which of the step's inputs they came by. */

    sql_join_kind join; /* An UNNEST may be inner or left, too. */
    sql_join_method method;
    WEIR_VEC(bool) null_safe;   /* For each of a join's keys. */
    int64_t lower_ms, upper_ms; /* Bounds of the left time minus the right, both included. */
};

/* What all stages of one compilation share. */
typedef struct {
    sql_script *script;
    weir_arena *arena;
    weir_error *err;
    weir_graph *graph;
    weir_expr_scope exprs;
    const sql_settings *settings;
    const char *purpose;
    sql_rels rels, sinks;
    WEIR_VEC(const sql_table *) tables; /* In the order in which they were opened. */
    size_t steps;                       /* Towards WEIR_SQL_STEPS_MAX. */
} sql_planner;

/* exprs.c */

#define SQL_NO_COLUMN UINT32_MAX

const weir_expr *sql_column_of(sql_planner *p, const sql_rel *rel, uint32_t index);
/* One for each of the first `count` columns. */
sql_exprs sql_columns_of(sql_planner *p, const sql_rel *rel, size_t count);
/* The column that `expr` merely reads, or else one with no name. */
sql_column sql_column_read(const sql_rel *rel, const weir_expr *expr);
const weir_type *sql_row_type(sql_planner *p, const sql_rel *rel);
/* The name of the column that it reads, or else its SQL. */
const char *sql_expr_name(sql_planner *p, const sql_rel *rel, const weir_expr *expr);
/* The index of an equal expression, or SQL_NO_COLUMN. */
uint32_t sql_exprs_find(const sql_exprs *exprs, const weir_expr *expr);
/* The same, but adds it if there is none. */
uint32_t sql_exprs_intern(sql_planner *p, sql_exprs *exprs, const weir_expr *expr);
/* The operands of AND, or else the condition alone. NULL has none. */
sql_exprs sql_conjuncts(sql_planner *p, const weir_expr *condition);
/* The reverse; NULL for none. */
const weir_expr *sql_all_of(sql_planner *p, sql_exprs conjuncts);
/* Whether it reads any column from `first` up to, but not including, `end`. */
bool sql_expr_reads(const weir_expr *expr, size_t first, size_t end);
/* Adds `by` to the index of each column from `first` on. */
const weir_expr *sql_expr_shift(sql_planner *p, const weir_expr *expr, size_t first, int64_t by);
/* Calls a built-in function on arguments that are known to suit it; NULL if it grows too deep. */
const weir_expr *sql_builtin(sql_planner *p, const char *name, const weir_expr *a,
                             const weir_expr *b);

/* identity.c */

/* Whether it may give one row another value later: by the clock, chance or a user's function. */
bool sql_expr_varies(const weir_expr *expr);
/* The same for a scan's column. Metadata varies, as a retraction has a record of its own. */
bool sql_scan_varies(const sql_rel *scan, uint32_t column);
/* For each column, whether it helps to tell changing rows apart: the key, or else what is left of
 * the keys of the rows that they are made from. */
const bool *sql_identity_of(sql_planner *p, const sql_rel *rel);

/* rel.c */

static inline bool sql_is_time(sql_column column) {
    return column.role == SQL_ROLE_ROWTIME || column.role == SQL_ROLE_PROCTIME;
}
static inline bool sql_is_batch(const sql_rel *rel) { return rel->settings->mode == SQL_BATCH; }
static inline uint32_t sql_width(const sql_rel *rel) { return (uint32_t)rel->columns.count; }
static inline bool sql_extends_input(const sql_rel *rel) { return rel->kind >= SQL_REL_FILTER; }
/* Whether it is a join with FOR SYSTEM_TIME AS OF. */
static inline bool sql_is_versioned(const sql_rel *rel) {
    return rel->kind == SQL_REL_JOIN &&
           (rel->method == SQL_BY_VERSION || rel->method == SQL_BY_LOOKUP);
}

/* Tells the user something at the start, once however often it is said. */
void sql_notice(sql_planner *p, const char *format, ...) WEIR_PRINTF(2);
/* Places the error that a table's connector has just set, at the option that it is about. */
weir_status sql_table_fault(sql_planner *p, const sql_table *table);

/* With an input, it starts with that input's changelog, and with its columns if it extends them. */
sql_rel *sql_rel_new(sql_planner *p, sql_rel_kind kind, const char *at, sql_rel *input);
void sql_add_input(sql_planner *p, sql_rel *rel, sql_rel *input);
void sql_add_column(sql_planner *p, sql_rel *rel, const char *name, const weir_type *type);
/* Rows that wait for their window are behind the watermark in every time but the window's. */
void sql_forget_times(sql_rel *rel, bool keep_windows);
/* Declares `keys` unique, if they are all plain columns. */
void sql_set_key(sql_planner *p, sql_rel *rel, const sql_exprs *keys);
/* Whether the relation has a key, and it lies among these columns. */
bool sql_key_within(const sql_rel *rel, const uint32_t *columns, size_t count);
/* Whether different values of the column always give different values of the expression. */
bool sql_preserves_column(const weir_expr *expr, uint32_t column);
/* Whether the input's key still has its changes in order after a shuffle by the input's keys. */
bool sql_key_survives(const sql_input *input);

/* Without `names`, columns keep the ones they have. */
sql_rel *sql_project(sql_planner *p, sql_rel *input, sql_exprs values, const char *const *names);
sql_rel *sql_one_row(sql_planner *p, const char *at);
/* The inputs have columns of the same types. */
sql_rel *sql_union(sql_planner *p, const char *at, sql_rels inputs);
/* The same rows from scans of their own, which can be read ahead of all others. */
sql_rel *sql_for_lookup(sql_planner *p, const sql_rel *rel);
/* Gives a scan of upserts the missing first half of each update, and whole deletes. */
sql_rel *sql_normalize(sql_planner *p, sql_rel *input);
/* `items` is an ARRAY, MAP or MULTISET; or a BIGINT, which repeats the row and adds no column. */
sql_rel *sql_unnest(sql_planner *p, const char *at, sql_rel *input, const weir_expr *items,
                    sql_join_kind join, bool ordinality);

/* filter.c */

/* Moves the condition into the joins and rankings below, where it can. It may be NULL. */
sql_rel *sql_filter(sql_planner *p, sql_rel *input, const weir_expr *condition);

/* windows.c */

/* `input` says which window, by which time, and for a session by which keys. */
sql_rel *sql_window(sql_planner *p, const char *at, sql_input input);
/* If input->keys hold both bounds of a window, moves that window's columns out of them. */
bool sql_attach_window(sql_planner *p, sql_input *input);
sql_rel *sql_aggregate(sql_planner *p, const char *at, sql_rel *input, sql_grouping grouping);
sql_rel *sql_distinct(sql_planner *p, const char *at, sql_rel *input);

/* late.c */

/* Adds the late rows of each input of each step of the query. False if none can have any. */
bool sql_late_rows(sql_planner *p, const char *at, const sql_rel *query, sql_rels *found);

/* ranks.c */

sql_rel *sql_over_step(sql_planner *p, const char *at, sql_rel *input, sql_frame frame,
                       sql_calls calls);
/* ROW_NUMBER() over `frame`, for the rows in places `first` to `last`. */
sql_rel *sql_rank(sql_planner *p, const char *at, sql_rel *input, sql_frame frame, int64_t first,
                  int64_t last);
/* ORDER BY, OFFSET and LIMIT. With no limit, `last` is INT64_MAX. */
sql_rel *sql_sort(sql_planner *p, const char *at, sql_rel *input, sql_sort_keys order,
                  int64_t first, int64_t last);

/* join.c */

/* Each input has its `rel` and `ttl_ms`. The left's `time`, if any, is FOR SYSTEM_TIME AS OF. */
sql_rel *sql_join(sql_planner *p, const char *at, sql_join_kind kind, sql_input left,
                  sql_input right, const weir_expr *condition);
/* The same with the job's TTL. */
sql_rel *sql_plain_join(sql_planner *p, const char *at, sql_join_kind kind, sql_rel *left,
                        sql_rel *right, const weir_expr *condition);
/* Whether at most one of the input's rows has any one value of the join's keys. */
bool sql_matches_once(sql_planner *p, const sql_input *input);
/* Applies as much of a condition on a join's result as it can inside it, and leaves the rest. */
sql_rel *sql_filter_join(sql_planner *p, sql_rel *join, const weir_expr **condition);

#endif
