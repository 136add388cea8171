/* folder.h: the jobs that share a checkpoint folder, and which of them a script is. The first has
 * its store at the top of the folder, and each later one in `jobs/NAME`. */
#ifndef WEIR_FOLDER_H
#define WEIR_FOLDER_H

#include "runtime/checkpoint/identity.h"

typedef struct {
    const char *checkpoints, *savepoints; /* URIs. */
    bool exists;                          /* Otherwise this is where a new job would go. */
    weir_job_identity identity;           /* As it was stored; all empty if it was not. */
} weir_job_location;

typedef enum {
    WEIR_FIND_TO_RUN,     /* Refuses whenever it is in doubt. */
    WEIR_FIND_TO_CONTROL, /* In doubt, takes the job that last ran from the same file. */
} weir_find_purpose;

/* Finds the graph's job in the folder that its settings name, and writes nothing. A graph with no
 * nodes stands for a script that cannot be compiled or, with no `script` either, for the folder.
 * WEIR_ERR_REFUSED says what to do if it cannot tell. The result is in `arena`. */
weir_status weir_job_find(const weir_stores *stores, const weir_graph *graph,
                          weir_find_purpose purpose, weir_arena *arena, weir_job_location *location,
                          weir_error *err);
/* The same for a job that is about to run. If it is new, it takes its place in the folder. */
weir_status weir_job_register(const weir_stores *stores, const weir_graph *graph, weir_arena *arena,
                              weir_job_location *location, weir_error *err);

#endif
