/* catalog.h: another job's newest checkpoint, or a savepoint, and the views that it offers.
 *   (1) Nothing is written in that job's store, and nothing there is locked. */
#ifndef WEIR_STATE_CATALOG_H
#define WEIR_STATE_CATALOG_H

#include "operators/view.h"
#include "runtime/checkpoint/manifest.h"

typedef struct {
    weir_fs *store;
    weir_manifest manifest;
    bool is_savepoint;
    weir_text text;    /* The saved script, in the graph. Empty if there is none. */
    weir_graph *graph; /* Made from that. */
} weir_catalog;

/* `uri` is a folder of checkpoints or a savepoint's own. `reader` is the graph that lends its
 * `load_script`, and `monitor` may be NULL. WEIR_ERR_NOT_FOUND if there is no checkpoint yet.
 * Blocks. Close it even after a failure. */
weir_status weir_catalog_open(const weir_graph *reader, const char *uri, weir_monitor *monitor,
                              weir_catalog *catalog, weir_error *err);
/* Moves on to a newer checkpoint of the same job; WEIR_AGAIN if there is none. */
weir_status weir_catalog_renew(weir_catalog *catalog, weir_error *err);
void weir_catalog_close(weir_catalog *catalog);

typedef struct {
    const weir_node *node;
    const weir_view *view;
} weir_shown;

/* Finds a view by its name, or by as much of that, up to a dot, as tells it from the others. With
 * no `name`, there must be only one. WEIR_ERR_NOT_FOUND lists the choices. */
weir_status weir_catalog_find(const weir_graph *graph, const char *name, weir_shown *shown,
                              weir_error *err);
/* The index of a view's column. WEIR_ERR_USAGE lists those that it has. */
weir_status weir_view_find_column(const weir_view *view, const char *name, uint32_t *column,
                                  weir_error *err);

#endif
