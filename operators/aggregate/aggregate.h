/* aggregate.h: aggregate functions as a planner sees them: found by name, then bound to columns.
 *   (1) Arguments and FILTER conditions are plain input columns, so a planner projects first.
 *   (2) Every function may take DISTINCT, FILTER and retractions, unless binding refuses it. */
#ifndef WEIR_AGGREGATE_H
#define WEIR_AGGREGATE_H

#include "runtime/dataflow/graph/graph.h"

/* function.h says how to write one. */
typedef struct weir_aggregate_function weir_aggregate_function;

/* In any letter case; NULL if there is none. Three of them have no plain spelling in SQL:
 *   JSON_OBJECTAGG(key, json) and JSON_ARRAYAGG(json) take values that are JSON text already;
 *   $SUM0(x) is SUM that gives 0 for no rows. */
const weir_aggregate_function *weir_aggregate_find(const char *name);
/* For suggestions and the reference page. NULL past the last. */
const weir_aggregate_function *weir_aggregate_at(size_t index);
const char *weir_aggregate_name(const weir_aggregate_function *function);
/* Appends their sections of docs/functions.md. */
void weir_aggregate_reference(weir_bytes *out);
/* ROW_NUMBER, RANK, DENSE_RANK, LAG and LEAD mean nothing without OVER. */
bool weir_aggregate_needs_over(const weir_aggregate_function *function);

/* The type that Flink gives the call, in `arena`. COUNT(*) has no arguments. WEIR_ERR_USAGE says
 * what the function takes. */
weir_status weir_aggregate_type(weir_arena *arena, const weir_aggregate_function *function,
                                const weir_type *const *arg_types, uint32_t arg_count,
                                const weir_type **result_type, weir_error *err);

typedef struct {
    const weir_aggregate_function *function;
    const char *name;             /* Of the output column. */
    const weir_type *result_type; /* From weir_aggregate_type(). */
    const uint32_t *args;         /* Constants too, such as LISTAGG's separator. */
    uint32_t arg_count;
    bool distinct;
    bool ignore_nulls; /* IGNORE NULLS, or ABSENT ON NULL. */
    bool filtered;
    uint32_t filter; /* A BOOLEAN column: only rows where it is TRUE count. */
    /* The call in words that survive an edit of the job, such as `SUM(price)`. It goes into the
     * state's shape. May be NULL. */
    const char *text;
} weir_aggregate_call;

/* GROUP BY `keys`. The functions that take one copy its arrays, but not its strings or types. */
typedef struct {
    const uint32_t *keys;
    uint32_t key_count;
    const weir_aggregate_call *calls;
    uint32_t call_count;
    bool retracts; /* The input has updates or deletes. */
} weir_grouping;

/* Adds an unbounded GROUP BY, and the shuffle before it. Its rows are the keys and then the calls,
 * as a changelog with both halves of each update. `ttl_ms` is 0 to keep groups for ever. With
 * `final_only`, it emits each group once, as an insert, when the input ends. */
typedef struct {
    weir_grouping grouping;
    int64_t ttl_ms;
    bool final_only;
    const char *state_name;
    /* Retractions that leave a group empty delete it even if it was never emitted, or has been
     * forgotten. Only the keys of such a delete mean anything. */
    bool passes_deletes;
} weir_group_plan;

weir_status weir_group_add(weir_graph *graph, weir_node *input, const weir_group_plan *plan,
                           weir_node **node, weir_error *err);

/* Adds the first half of GROUPING SETS: a copy of each row for each set. After the input's columns
 * come `keys` once more, NULL where the set leaves them out, and then the set's index as a BIGINT.
 * Bit i of a set stands for keys[i]. Group by all the new columns; GROUPING() follows from the
 * last. */
weir_node *weir_expand_add(weir_graph *graph, weir_node *input, const uint32_t *keys,
                           uint32_t key_count, const uint64_t *sets, uint32_t set_count);

#endif
