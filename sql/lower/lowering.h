/* lowering.h: turns the logical plan into the nodes of a job graph.
 *   (1) Only relations that a sink depends on are lowered, and only the columns that it needs.
 *   (2) Filters and projections wait in a stream until a step needs real rows, so a run of them
 *       becomes one node, and a mere renaming none.
 *   (3) State is named by the table that it feeds, its kind and its keys. It is restored by what it
 *       means. */
#ifndef WEIR_SQL_LOWERING_H
#define WEIR_SQL_LOWERING_H

#include "operators/changelog/changelog.h"
#include "operators/rank/rank.h"
#include "sql/plan/plan.h"

/* A relation's rows: those of a node's port that pass the filter, with a value for each column. */
typedef struct {
    weir_node *node;
    uint32_t port;
    const weir_expr *filter;  /* May be NULL. */
    const weir_expr **values; /* NULL for a column that nothing needs. */
    /* Its retractions are sure to hold only the relation's key, and may be of rows that never came.
     * A row that fails the filter deletes its key. */
    bool upserts;
} sql_stream;

/* What a relation is computed from. */
typedef struct {
    const weir_meaning *rows;
    const weir_meaning **columns; /* NULL for one that nothing needs. */
    const weir_meaning *time;     /* Of its watermark; may be NULL. */
    weir_meanings calls;
} sql_meaning;

typedef struct {
    const weir_node *node;
    const weir_meaning *meaning;
} sql_fed_node;

typedef struct {
    uint32_t readers; /* With none, the relation is not lowered. */
    bool *needed;
    bool *exact;            /* Those needed columns by which a retraction is matched or applied. */
    bool needs_before;      /* Some reader needs the first half of each update. */
    bool needs_old_rows;    /* Some reader cannot take a stream of upserts. */
    bool feeds_upserts;     /* Its rows reach an upsert sink. */
    bool feeds_versions;    /* A temporal join looks them up, by the time at which each held. */
    const sql_rel *late[2]; /* The relations that read the late rows of this step's inputs. */
    sql_stream stream;
    sql_meaning meaning;
} sql_lowered;

typedef struct {
    sql_planner *planner;
    weir_arena *arena;
    weir_graph *graph;
    weir_error *err;
    sql_lowered *rels;            /* By id. */
    const sql_rel *step;          /* The one being lowered. */
    weir_bytes fed;               /* The names of what it has been fed. */
    WEIR_VEC(sql_fed_node) feeds; /* The nodes that feed it. */
} sql_lowering;

/* Adds all that the planner's sinks need to its graph. */
weir_status sql_lower(sql_planner *planner);

/* prune.c: sets all of each sql_lowered but its stream. */
void sql_prune(sql_lowering *l);

/* stream.c */

/* A stream with no values yet, for a relation of `width` columns. */
sql_stream sql_stream_of(sql_lowering *l, weir_node *node, size_t width);
/* Sets a value to a column of the stream's node. */
void sql_stream_set(sql_lowering *l, sql_stream *stream, size_t index, uint32_t node_column);
/* `filter` and `values`, over the columns of `rel`, applied to its stream. Values may be NULL. */
sql_stream sql_stream_apply(sql_lowering *l, const sql_rel *rel, const weir_expr *filter,
                            const weir_expr *const *values, size_t count);
/* Computes whatever waits in the relation's stream, so that its readers do not each do so. */
void sql_stream_settle(sql_lowering *l, const sql_rel *rel);

/* The columns that a step takes from its input, gathered one by one. */
typedef struct {
    sql_lowering *lowering;
    const sql_rel *rel;
    sql_exprs values;
    uint32_t *column_of; /* Where each column of `rel` that is passed along has gone. */
} sql_feed;

/* Starts with the columns marked in `passed`, which may be NULL. */
sql_feed sql_feed_of(sql_lowering *l, const sql_rel *rel, const bool *passed);
/* These return where the values are. Equal ones share a column. */
uint32_t sql_feed_add(sql_feed *feed, const weir_expr *value);
const uint32_t *sql_feed_add_all(sql_feed *feed, const sql_exprs *values);
const weir_order *sql_feed_order(sql_feed *feed, const sql_sort_keys *keys);
/* A node whose output is just the feed's columns. */
weir_node *sql_feed_node(const sql_feed *feed);
/* The same, but it neither remembers values that vary nor counts as the step's input. */
weir_node *sql_feed_compute(const sql_feed *feed);
/* For a step whose output has the feed's columns from `node_first` on: sets the values of those
 * that are passed along, from `first` on. */
void sql_stream_pass(sql_stream *stream, size_t first, const sql_feed *feed, uint32_t node_first);
/* The stream of a step whose node has the feed's columns, and then those that `rel` adds. */
void sql_stream_extend(sql_stream *out, const sql_rel *rel, const sql_feed *feed, weir_node *node);

/* A node with the rows of `inputs`, which has a node or NULL for each input of `rel`. */
weir_node *sql_unite(sql_lowering *l, const sql_rel *rel, weir_node *const *inputs,
                     const weir_type *row_type);
/* Adds a node that is chained to `input`. */
weir_node *sql_chain(sql_lowering *l, weir_node *input, const weir_operator_class *operator_class,
                     const void *config, const weir_type *row_type, const char *label);
/* `kind for "table" by key, key` */
const char *sql_state_name(sql_lowering *l, const sql_rel *rel, const char *kind);
/* Gives another layer's refusal the relation's place. */
weir_status sql_placed(sql_lowering *l, const sql_rel *rel, weir_status status);

/* Each of these sets the stream of one kind of relation. */

weir_status sql_lower_scan(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_values(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_calculation(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_window(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_aggregate(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_over(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_rank(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_sort(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_normalize(sql_lowering *l, const sql_rel *rel, sql_stream *out);
weir_status sql_lower_join(sql_lowering *l, const sql_rel *rel, sql_stream *out);

weir_status sql_lower_sink(sql_lowering *l, const sql_rel *rel);

/* remember.c */

/* Whether the relation's stream retracts whole rows, which must then be as they were emitted. */
bool sql_retracts_rows(const sql_lowering *l, const sql_rel *rel);
/* Whether a step assigns changing rows to windows by the clock, so that a retraction needs the time
 * that its row had. */
bool sql_remembers_times(const sql_input *input);
/* Adds to the feed the relation's key, or else all that a retraction is known by. */
sql_indexes sql_feed_identity(sql_feed *feed, bool by_key);
/* Adds the step for l->step. `plan` has its width and its flags. */
weir_node *sql_remember(sql_lowering *l, weir_node *node, sql_indexes identity, sql_indexes columns,
                        weir_remember_plan plan);
/* sql_feed_compute(), and the step if some value needs it. */
weir_node *sql_feed_remembered(const sql_feed *feed);
/* Lowers a filter, or a projection to `values`, if it needs the step; false if not. */
bool sql_remember_calculation(sql_lowering *l, const sql_rel *rel, const weir_expr *const *values,
                              sql_stream *out);
void sql_remember_scan(sql_lowering *l, const sql_rel *scan, sql_stream *out);

/* upserts.c. Each of the three questions about an input asks more than the one before it. */

/* Whether rows may move from one statement to another, so that all must meet in one step. */
bool sql_sink_merges(const sql_rel *sink);
/* Whether the sink knows a retraction of that input by the input's key and its own. */
bool sql_sink_knows_by_key(const sql_rel *sink, const sql_rel *input);
/* Whether those keys are the same. */
bool sql_sink_shares_key(const sql_rel *sink, const sql_rel *input);
/* Whether the input's stream may be upserts. */
bool sql_sink_takes_as_upserts(const sql_rel *sink, const sql_rel *input);
/* If the sink has a key, adds the step that puts the changes of each in order. `input` is NULL for
 * all that the sink merges. Returns the last node. */
weir_node *sql_lower_upserts(sql_lowering *l, const sql_rel *sink, const sql_rel *input,
                             weir_node *node);

/* meaning.c */

/* Sets the meaning of a relation that has inputs, or of one that the source is made for. */
void sql_mean_relation(sql_lowering *l, const sql_rel *rel);
void sql_mean_scan(sql_lowering *l, const sql_rel *rel, weir_node *source);
void sql_mean_values(sql_lowering *l, const sql_rel *rel, weir_node *source);
/* These two are of rows with their values: a feed's, and those that come from l->step's feeds. */
const weir_meaning *sql_mean_feed(const sql_feed *feed);
const weir_meaning *sql_mean_node(sql_lowering *l, const weir_node *node);
/* Sets that of a state of l->step: its own, or one that only remembers values for it. */
void sql_mean_state(sql_lowering *l, weir_node *node, bool is_own);
uint64_t sql_digest_type(uint64_t digest, const weir_type *type, bool with_names);

/* traits.c */

/* How a relation's own state depends on time. */
weir_traits sql_traits_of_step(const sql_rel *rel);
/* Sets the traits of l->step's nodes with state, from `first_node` on. */
void sql_describe_states(sql_lowering *l, size_t first_node);
void sql_describe_source(const sql_rel *rel, weir_node *source);
/* Lists the outputs of l->step. `rows` has a node or NULL for each of its inputs. */
void sql_describe_outputs(sql_lowering *l, weir_node *sink, weir_node *const *rows);

/* views.c: names the views of the nodes from `first_node` on, which `rel` has just added. */
void sql_name_views(sql_lowering *l, const sql_rel *rel, size_t first_node);

/* windows.c */

/* The input's window, with its columns added to the feed. */
weir_window sql_feed_window(sql_feed *feed, const sql_input *input);
/* Adds what the step's late rows need to its feeds, and says whether anything reads them. */
bool sql_feed_late_rows(sql_feed *feeds, const sql_rel *rel);
void sql_connect_late_rows(const sql_feed *feeds, const sql_rel *rel, weir_node *node);

#endif
