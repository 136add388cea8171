/* What the examples share. Each is run as: NAME BROKERS CHECKPOINT_DIR TOPIC... */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static inline void example_log(const char *line, void *user) {
    (void)user;
    fprintf(stderr, "%s\n", line);
}

static inline weir_flow *example_flow(int argc, char **argv, int topic_count, const char *topics) {
    if (argc != 3 + topic_count) {
        fprintf(stderr, "usage: %s BROKERS CHECKPOINT_DIR %s\n", argv[0], topics);
        exit(2);
    }
    weir_flow *flow = weir_flow_new();
    weir_flow_set(flow, "execution.checkpointing.dir", argv[2]);
    weir_flow_log(flow, example_log, NULL);
    return flow;
}

#define EXAMPLE_TOPIC(argv, index)                                                                 \
    (const char *[]) {                                                                             \
        "connector", "kafka", "properties.bootstrap.servers", (argv)[1], "topic",                  \
            (argv)[3 + (index)], "scan.startup.mode", "earliest-offset", "format", "json", NULL    \
    }

static inline int example_run(weir_flow *flow) {
    int failed = weir_flow_run(flow);
    if (failed) example_log(weir_flow_error(flow), NULL);
    weir_flow_free(flow);
    return failed;
}

#endif
