/* query.c: gathers a list of states, or some rows of one, into one JSON object. */
#include "cli/state/query.h"

#include "cli/state/inquiry.h"
#include "cli/state/json.h"

#define MEMORY_BYTES ((uint64_t)64 << 20)
#define ANSWER_BYTES_MAX ((size_t)16 << 20)

typedef struct {
    const weir_view *view;
    const atomic_bool *give_up;
    weir_bytes rows;
    bool cut_short;
} answer;

static void add_rows(void *context, const weir_batch *rows) {
    answer *a = context;
    for (uint32_t row = 0; row < rows->row_count; row++) {
        a->cut_short = a->rows.size > ANSWER_BYTES_MAX;
        if (a->cut_short) return;
        if (a->rows.size > 0) weir_bytes_put_u8(&a->rows, ',');
        cli_state_put_row(&a->rows, a->view, rows, row);
    }
}

static bool is_cut_short(void *context) {
    answer *a = context;
    return a->cut_short |= *a->give_up;
}

static weir_status put_rows(const weir_graph *graph, const cli_state_query *query,
                            const atomic_bool *give_up, weir_catalog *catalog, weir_bytes *json,
                            weir_error *err) {
    weir_shown shown;
    WEIR_TRY(weir_catalog_find(catalog->graph, query->name, &shown, err));
    answer a = {.view = shown.view, .give_up = give_up};
    cli_inquiry inquiry = {query, &graph->settings, MEMORY_BYTES, add_rows, is_cut_short, &a};
    bool more = false;
    weir_status status = cli_inquire(&inquiry, catalog, shown, &more, err);
    if (status == WEIR_OK) {
        weir_bytes_printf(json, "{");
        cli_state_put_checkpoint(json, catalog);
        weir_bytes_printf(json, ",");
        cli_state_put_description(json, catalog, shown);
        weir_bytes_printf(json, ",\"rows\":[");
        weir_bytes_append(json, a.rows.data, a.rows.size);
        weir_bytes_printf(json, "],\"more\":%s}", more || a.cut_short ? "true" : "false");
    }
    weir_bytes_free(&a.rows);
    return status;
}

static void put_list(const weir_catalog *catalog, weir_bytes *json) {
    const char *separator = "";
    weir_bytes_printf(json, "{");
    cli_state_put_checkpoint(json, catalog);
    weir_bytes_printf(json, ",\"states\":[");
    for (size_t i = 0; i < catalog->graph->nodes.count; i++) {
        const weir_node *node = catalog->graph->nodes.items[i];
        for (size_t k = 0; k < node->views.count; k++, separator = ",") {
            weir_bytes_printf(json, "%s{", separator);
            cli_state_put_description(json, catalog, (weir_shown){node, node->views.items[k]});
            weir_bytes_printf(json, "}");
        }
    }
    weir_bytes_printf(json, "]}");
}

weir_status cli_state_answer(const weir_graph *graph, const char *checkpoints,
                             const cli_state_query *query, const atomic_bool *give_up,
                             weir_bytes *json, weir_error *err) {
    weir_catalog catalog;
    weir_status status = weir_catalog_open(graph, checkpoints, NULL, &catalog, err);
    if (status == WEIR_OK && query->name)
        status = put_rows(graph, query, give_up, &catalog, json, err);
    else if (status == WEIR_OK)
        put_list(&catalog, json);
    weir_catalog_close(&catalog);
    return status;
}
