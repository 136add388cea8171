/* Sums up each visit to a site. A visit ends after 30 minutes without a view. */
#include <string.h>

#include "example.h"

enum { VISITOR, PAGE, TIME };

static int is_a_person(weir_context *context, const weir_row *view, void *user) {
    (void)context, (void)user;
    const char *visitor = weir_get_text(view, VISITOR, NULL);
    return visitor && !strstr(visitor, "bot");
}

int main(int argc, char **argv) {
    weir_flow *flow = example_flow(argc, argv, 3, "VIEWS VISITS LATE_VIEWS");
    weir_stream *views = weir_read(flow, "views",
                                   "visitor STRING, page STRING, ts TIMESTAMP(3),"
                                   "WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
                                   EXAMPLE_TOPIC(argv, 0));
    weir_stream *people = weir_key_by(weir_filter(views, is_a_person, NULL), "visitor");
    weir_stream *late = NULL;
    weir_stream *visits = weir_aggregate(weir_sessions(people, "ts", 1800000), "open visits",
                                         "COUNT(*) AS views, COUNT(DISTINCT page) AS pages", &late);
    weir_write(visits, "visits", NULL, EXAMPLE_TOPIC(argv, 1));
    weir_write(late, "late views", NULL, EXAMPLE_TOPIC(argv, 2));
    return example_run(flow);
}
