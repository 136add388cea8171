/* class.h: what each kind of relation implements, and how its constructor makes one.
 *   (1) describe() lists all that decides a relation's result, apart from its inputs. Pruning,
 *       meanings and `weir explain` know of nothing else.
 *   (2) The names of classes and of properties, and the words that are their values, go into stored
 *       digests. They must not change. A new property is left out while it has its default. */
#ifndef WEIR_SQL_CLASS_H
#define WEIR_SQL_CLASS_H

#include "sql/plan/plan.h"

/* sql/lower/lowering.h */
typedef struct sql_lowering sql_lowering;
typedef struct sql_stream sql_stream;
typedef struct sql_needs sql_needs;
typedef struct sql_variation sql_variation;
typedef struct sql_doubts sql_doubts;

/* Properties */

typedef enum {
    SQL_PARAMETER,  /* `word`, or else `number`. */
    SQL_EXPRESSION, /* It must give a retraction the value that it gave the row. */
    SQL_KEY,        /* The same, and state is stored under it. */
    SQL_ANNOTATION, /* An expression that may give a retraction any value. */
    SQL_OUTPUT,     /* An expression that only gives column `number`, if that is needed. */
    SQL_CALL,       /* Of an aggregate or window function. */
} sql_property_kind;

/* In place of an input's index: the columns of all inputs, end to end. */
#define SQL_ALL_INPUTS UINT32_MAX

typedef struct {
    sql_property_kind kind;
    const char *name;
    uint32_t input; /* The one that it is about, or whose columns it reads. */
    const char *word;
    int64_t number;
    const weir_expr *expr;
    const sql_call *call;
} sql_property;
typedef WEIR_VEC(sql_property) sql_properties;

typedef struct {
    weir_arena *arena;
    uint32_t input; /* Of the properties that are added next. It starts as 0. */
    sql_properties properties;
} sql_description;

void sql_describe_number(sql_description *d, const char *name, int64_t number);
void sql_describe_word(sql_description *d, const char *name, const char *word);
/* These two add nothing for false, or for NULL. */
void sql_describe_flag(sql_description *d, const char *name, bool is_set);
void sql_describe_expr(sql_description *d, sql_property_kind kind, const char *name,
                       const weir_expr *expr);
/* The values of the relation's first columns. */
void sql_describe_values(sql_description *d, const sql_exprs *values);
void sql_describe_calls(sql_description *d, const sql_calls *calls);
void sql_describe_order(sql_description *d, const sql_sort_keys *order);

/* Those of each sql_input, and then the class's own. */
sql_properties sql_properties_of(sql_planner *p, const sql_rel *rel);

/* Rules */

/* A rewrite of a draft: a relation that is not yet in the plan, and has no columns. */
typedef struct {
    const char *name;
    /* Returns NULL if the rule does not apply. Otherwise it changes the draft and returns that, or
     * returns a relation of the plan to take the draft's place. */
    sql_rel *(*apply)(sql_planner *p, sql_rel *draft);
} sql_rule;

/* Classes */

/* Which of its inputs' columns a relation starts with. */
typedef enum {
    SQL_PASSES_NOTHING,
    SQL_PASSES_FIRST_INPUT,
    SQL_PASSES_EACH_INPUT, /* They all have the same columns, as in a union. */
    SQL_PASSES_ALL_INPUTS, /* End to end, as far as it has columns, as in a join. */
} sql_passing;

/* Only `name`, `size` and `lower` are required. */
struct sql_rel_class {
    const char *name;
    size_t size; /* Of its struct, which starts with a sql_rel. */
    sql_passing passes;
    /* It neither keeps nor compares the columns that it passes along. */
    bool is_stateless;
    /* A filter or a projection: it adds no node, but waits in its input's stream. */
    bool is_calculation;
    bool is_sink;

    /* The logical plan */

    void (*describe)(const sql_rel *rel, sql_description *d); /* (1) */
    const sql_rule *rules; /* In the order in which they are tried. The last has no name. */
    /* Its first columns as expressions over its input's; NULL if they are not that. */
    const sql_exprs *(*computed_columns)(const sql_rel *rel);
    /* For one with no key: marks more columns that tell its rows apart, besides those that it
     * passes along. `below` has those of its first input, if it has one. */
    void (*identify)(const sql_rel *rel, const bool *below, bool *identity);
    /* The type of the event time by which an input's rows can be late; NULL if they cannot. */
    const weir_type *(*late_time)(const sql_rel *rel, const sql_input *input);
    /* Why its rows change although those of its inputs do not: "a ranking". */
    const char *(*cause_of_updates)(const sql_rel *rel);

    /* Pruning */

    /* Adds what it needs of an input, besides its properties and the columns that it passes. */
    void (*need_input)(const sql_rel *rel, sql_needs *needs);
    /* Adds those of its own columns that it needs itself. */
    void (*need_own)(sql_lowering *l, const sql_rel *rel);

    /* Lowering */

    /* Adds its nodes to the graph, and sets the stream of its rows. */
    weir_status (*lower)(sql_lowering *l, const sql_rel *rel, sql_stream *out);
    /* The first words of its state's name. They are stored, and must not change. */
    const char *(*state_kind)(const sql_rel *rel);
    /* Whether a busy key may hold rows that it does not repeat, and retract them later. */
    bool (*retracts_idle_rows)(const sql_rel *rel);
    /* How its state depends on time. By default it depends on all input. */
    weir_traits (*traits)(const sql_rel *rel);
    /* Completes how its rows could differ in a replay. `own` has what follows from its inputs and
     * calls. By default any doubt about its keys or expressions gives it other rows. */
    void (*vary)(sql_lowering *l, const sql_rel *rel, sql_doubts doubts, sql_variation *own);
    /* In place of sql_mean_by_properties(). One with no inputs sets its meaning in lower(). */
    void (*mean)(sql_lowering *l, const sql_rel *rel);
    /* Sets the meaning of a state that depends on less than all that its node is fed. `layout` is a
     * digest of the operator and the relation's parameters. */
    void (*mean_state)(sql_lowering *l, const sql_rel *rel, weir_node *node, uint64_t layout);
};

static inline bool sql_extends_input(const sql_rel *rel) {
    return rel->rel_class->passes == SQL_PASSES_FIRST_INPUT ||
           rel->rel_class->passes == SQL_PASSES_ALL_INPUTS;
}
/* The index, among the relation's columns, at which it passes those of an input along. */
size_t sql_input_offset(const sql_rel *rel, size_t input);
/* NULL if the class gives none. */
const sql_exprs *sql_computed_columns(const sql_rel *rel);

/* A constructor makes a draft, sets its fields, and finishes it. `input` may be NULL. */
void *sql_draft(sql_planner *p, const sql_rel_class *rel_class, const char *at, sql_rel *input);
/* Applies the class's rules, and returns the relation that one gives in the draft's place. If none
 * does, adds the draft to the plan and returns NULL. The draft then has its inputs' changelog and,
 * if it extends its first input, that one's columns. */
sql_rel *sql_finish(sql_planner *p, sql_rel *draft);
/* A draft that is added to the plan at once, with no rule applied. */
void *sql_rel_new(sql_planner *p, const sql_rel_class *rel_class, const char *at, sql_rel *input);

/* explain.c: a draft or a relation, and the first few levels below it. */
const char *sql_outline(sql_planner *p, const sql_rel *rel);

#endif
