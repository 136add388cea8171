/* catalog_fuzz.c: any bytes in the place of a checkpoint's script give a graph or an error. */
#include "connectors/state/catalog.h"
#include "sql/sql.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_graph *reader = weir_graph_new(), *graph = NULL;
    weir_error err;
    weir_sql_add_loader(reader, &(weir_sql_host){0});
    weir_text saved = {(const char *)data, size};
    reader->load_script(reader, saved, WEIR_SCRIPT_TO_RUN, &graph, &err);
    weir_graph_free(graph);
    weir_status status = reader->load_script(reader, saved, WEIR_SCRIPT_TO_INSPECT, &graph, &err);
    WEIR_ASSERT((status == WEIR_OK) == (graph != NULL));
    weir_shown shown;
    uint32_t column = 0;
    if (graph && weir_catalog_find(graph, NULL, &shown, &err) == WEIR_OK)
        weir_view_find_column(shown.view, "a", &column, &err);
    weir_graph_free(graph);
    weir_graph_free(reader);
    return 0;
}
