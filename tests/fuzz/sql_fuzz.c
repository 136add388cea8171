/* sql_fuzz.c: any bytes either compile or are refused as a mistake in the script. */
#include "sql/sql.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* With tables to name, an input gets past the binder and into the planner. */
    weir_bytes script = {0};
    weir_bytes_printf(
        &script, "CREATE TABLE t (a INT, b BIGINT, s STRING, l ARRAY<ROW<x INT>>, ts TIMESTAMP(3), "
                 "pt AS PROCTIME(), WATERMARK FOR ts AS ts, PRIMARY KEY (a) NOT ENFORCED) "
                 "WITH ('connector' = 'datagen', 'number-of-rows' = '1');"
                 "CREATE TABLE o (a INT NOT NULL, b BIGINT) WITH ('connector' = 'blackhole');");
    weir_bytes_append(&script, data, size);
    weir_graph *graph = NULL;
    weir_error err;
    weir_status status =
        weir_sql_compile(weir_bytes_text(&script), "fuzz.sql", NULL, 0, &graph, &err);
    WEIR_ASSERT(status == WEIR_OK || status == WEIR_ERR_USAGE);
    weir_graph_free(graph);
    weir_bytes_free(&script);
    return 0;
}
