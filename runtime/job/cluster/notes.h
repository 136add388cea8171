/* notes.h: what workers' supervisors say to each other. */
#ifndef WEIR_NOTES_H
#define WEIR_NOTES_H

#include "runtime/checkpoint/coordinator.h"
#include "runtime/checkpoint/manifest.h"

typedef enum {
    WEIR_NOTE_HELLO,      /* From whoever calls. */
    WEIR_NOTE_PLAN,       /* The coordinator gives a worker its place in a run... */
    WEIR_NOTE_ORDERS,     /* ...and then orders... */
    WEIR_NOTE_REPORT,     /* ...which the worker answers with reports... */
    WEIR_NOTE_FAULT,      /* ...unless it cannot go on. */
    WEIR_NOTE_END,        /* The run is over, or the caller is refused. */
    WEIR_NOTE_JOB_STATUS, /* A worker's share of the job's status, or the coordinator's whole. */
} weir_note_kind;

typedef enum {
    WEIR_RUN_ENDS,    /* Another follows, with the same coordinator. */
    WEIR_LEADER_ENDS, /* Another worker should take over at once. */
    WEIR_JOB_ENDS,    /* For this worker at least, with the note's error. */
} weir_ending;

/* Zeroed, it is empty. What it points to is in the arena of `parts`. */
typedef struct {
    weir_note_kind kind;
    /* A hello for run 0 asks the coordinator for a place. Any other is from a fellow worker. In a
     * fault, `worker` is the one that was lost, or 0. */
    uint64_t run;
    uint32_t worker;
    const char *identity, *job_id, *owner, *address;

    uint32_t parallelism;
    weir_names addresses; /* By worker. */

    weir_orders orders;
    weir_report report;
    bool leaving;
    weir_snapshot parts; /* In the first report of each prepared checkpoint. */

    weir_text job_status;

    weir_ending ending;
    weir_error error;
} weir_note;

void weir_note_encode(const weir_note *note, weir_bytes *into);
/* False if it is malformed. Free it either way. */
bool weir_note_decode(weir_text bytes, weir_fs *store, weir_note *note);
void weir_note_free(weir_note *note);

#endif
