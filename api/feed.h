/* feed.h: a table whose rows the program hands over, and the source that emits them.
 *   (1) Rows that were fed cannot be read again, so the source saves no position. */
#ifndef WEIR_API_FEED_H
#define WEIR_API_FEED_H

#include "api/flow.h"

api_feed *api_feed_new(const char *table);
void api_feed_free(api_feed *feed);
const char *api_feed_table(const api_feed *feed);
/* Whether the source has taken all that was fed before the first of these calls. */
bool api_feed_drain(api_feed *feed);

/* For weir_table_override. */
weir_status api_feed_plan(void *feed, weir_graph *graph, const weir_table *table, weir_node **node,
                          weir_error *err);

#endif
