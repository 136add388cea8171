/* Counts the views of each page in each minute, from Kafka to Kafka, exactly once. */
#include <stdio.h>
#include <weir/weir.h>

int main(int argc, char **argv) {
    if (argc != 5) {
        fprintf(stderr, "usage: %s BROKERS VIEWS_TOPIC COUNTS_TOPIC CHECKPOINT_DIR\n", argv[0]);
        return 2;
    }
    /* clang-format off */
    const char *source[] = {"connector", "kafka", "properties.bootstrap.servers", argv[1],
                            "topic", argv[2], "scan.startup.mode", "earliest-offset",
                            "format", "json", NULL};
    const char *sink[] = {"connector", "kafka", "properties.bootstrap.servers", argv[1],
                          "topic", argv[3], "format", "json", NULL};
    /* clang-format on */

    weir_flow *flow = weir_flow_new();
    weir_flow_set(flow, "execution.checkpointing.dir", argv[4]);
    weir_stream *views = weir_read(
        flow, "views", "page STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
        source);
    weir_stream *minutes = weir_tumble(weir_key_by(views, "page"), "ts", 60000);
    weir_write(weir_aggregate(minutes, "per minute", "COUNT(*) AS n", NULL), "counts", NULL, sink);

    int failed = weir_flow_run(flow);
    if (failed) fprintf(stderr, "%s\n", weir_flow_error(flow));
    weir_flow_free(flow);
    return failed;
}
