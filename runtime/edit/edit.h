/* edit.h: what it takes to go from a checkpoint to a graph that may have been edited.
 *
 * To rebuild a state is to compute it again, from the input up to the checkpoint's positions or
 * from the states that feed it. To correct a sink is to send it the difference between what the
 * earlier script gave for that input and what this one gives.
 *   (1) An edit is a function of the checkpoint and the graph, so every worker makes the same.
 *   (2) A step that is sent retractions is kept only with the very state that emitted their rows.
 *   (3) A lookup table is read again whenever its join is rebuilt, and its join whenever it is.
 *   (4) Statements that share a state have one origin. */
#ifndef WEIR_EDIT_H
#define WEIR_EDIT_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/edit/mapping.h"
#include "runtime/edit/operators.h"

/* What a rebuild does with a node. */
typedef enum {
    WEIR_USE_NONE,
    WEIR_USE_RUN,    /* Runs it, from no state. */
    WEIR_USE_SCAN,   /* Takes its rows from its saved state. */
    WEIR_USE_REPLAY, /* A source: reads up to its saved positions. */
    WEIR_USE_LOAD,   /* A source: reads it as a new job would, up to its present end. */
    WEIR_USE_EMPTY,  /* Goes without its rows. */
} weir_use;

/* The nodes of one graph that a rebuild needs, for the statements of one origin. */
typedef struct {
    const weir_graph *graph;
    const weir_manifest *checkpoint;
    bool earlier; /* The graph is the checkpoint's own, and runs only to show what was written. */
    uint32_t origin;
    bool flushes; /* It is for the steps that weir_flushed_steps() marks. */

    /* By node id. */
    const weir_state_entry **saved; /* In the checkpoint. */
    weir_use *use;
    int64_t *reach_ms; /* How far before the watermark its rows are needed. */
    bool *feeds_time;  /* A step that acts on event time needs them. */
    weir_replay *replays;
} weir_pass;

typedef struct {
    weir_pass *pass;
    const weir_graph_output *output;
    weir_collected rows;
} weir_correction_input;

/* A sink's rows in their earlier encoding go first, since a new row may look the same. */
enum { WEIR_STAGE_EARLIER_SINKS, WEIR_STAGE_SINKS, WEIR_STAGE_COUNT };

typedef struct {
    uint32_t stage;
    const weir_graph_output *output; /* Any one of the sink's. */
    WEIR_VEC(weir_correction_input) inputs;
} weir_correction;

typedef enum {
    WEIR_OUTPUT_KEPT,
    WEIR_OUTPUT_CONTINUED, /* Its sink keeps the rows that it has, and gets other rows from now. */
    WEIR_OUTPUT_ADDED,
    WEIR_OUTPUT_CORRECTED,
} weir_output_fate;

/* Something that the edit cannot do. */
typedef struct {
    const weir_node *node;         /* Of the graph, or NULL... */
    const weir_state_entry *saved; /* ...for a state that it no longer has, or NULL. */
    const char *message;           /* As an error's. */
    enum { WEIR_LOSES_STATE, WEIR_REPEATS_ROWS, WEIR_AMBIGUOUS } kind;
} weir_obstacle;

/* Its maker sets the first four, and zeroes the rest. */
typedef struct {
    const weir_graph *graph;
    const weir_manifest *checkpoint;
    const weir_manifest *written; /* After a rollback, what the sinks hold. Else `checkpoint`. */
    weir_arena *arena;

    weir_mapping mapping;
    weir_mapping written_mapping;
    weir_graph *earlier;     /* That of `written`, once it has been needed. */
    bool *rebuilt, *flushed; /* By node id. */
    weir_output_fate *fates;
    WEIR_VEC(weir_pass *) passes;
    WEIR_VEC(weir_correction) corrections;
    WEIR_VEC(weir_obstacle) obstacles;
    bool rebuilds; /* There is something to read again. Otherwise what is `rebuilt` starts empty. */
} weir_edit;

/* A manifest's `decisions`, as far as the flags make them. */
uint8_t weir_edit_decisions(const weir_settings *settings);
void weir_edit_plan(weir_edit *edit);
void weir_edit_free(weir_edit *edit);

/* Whether any state or output is not as it was, apart from names. */
bool weir_edit_changes_meaning(const weir_edit *edit);
/* Whether the saved sink may have output that is not committed, and is gone or has another name.
 * Its files and transactions are named after it. */
bool weir_edit_strands_output(const weir_edit *edit, const weir_state_entry *saved);

/* For the files that plan an edit. */

void weir_edit_obstruct(weir_edit *edit, weir_obstacle obstacle);
/* outputs.c: sets the fates, and every origin. */
void weir_edit_judge_outputs(weir_edit *edit);
/* outputs.c: lists the corrections. `disturbed`, by node id, has the rows that a rebuild affects.
 */
void weir_edit_list_corrections(weir_edit *edit, const bool *disturbed);
/* passes.c: these find or add a pass: for an origin's statements, and to rebuild a state. */
weir_pass *weir_edit_pass(weir_edit *edit, bool earlier, uint32_t origin);
weir_pass *weir_edit_pass_for(weir_edit *edit, const weir_node *node);
/* Whether statements have begun to read there before this edit. */
bool weir_is_known_origin(const weir_description *description, uint32_t origin);
/* passes.c: follows what a pass needs back to its sources. */
void weir_pass_trace(weir_edit *edit, weir_pass *pass);
bool weir_pass_can_scan(const weir_pass *pass, const weir_node *node);
/* Whether what the pass computes for the node becomes the node's state. */
bool weir_pass_rebuilds(const weir_edit *edit, const weir_pass *pass, const weir_node *node);

#endif
