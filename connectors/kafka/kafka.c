/* kafka.c: joins the source and the sink into the 'kafka' and 'upsert-kafka' connectors. */
#include "connectors/kafka/kafka.h"

#include <librdkafka/rdkafka.h>

#include "connectors/kafka/dead_letters.h"
#include "connectors/kafka/sink/sink.h"
#include "connectors/kafka/source/scan.h"

typedef struct {
    const weir_kafka_table *kafka;
    weir_table_traits source, sink;
} description;

/* Reads the options of both directions, whichever is wanted. */
static weir_status describe(weir_graph *graph, const weir_table *table, description *result,
                            weir_error *err) {
    const weir_connector *connector;
    WEIR_TRY(weir_connector_find(table, &connector, err));
    bool upsert = connector == &weir_upsert_kafka_connector;
    WEIR_TRY(weir_kafka_table_read(graph, table, upsert, &result->kafka, err));
    WEIR_TRY(weir_kafka_source_describe(graph, table, result->kafka, &result->source, err));
    return weir_kafka_sink_describe(graph, table, result->kafka, &result->sink, err);
}

static weir_status describe_source(weir_graph *graph, const weir_table *table,
                                   weir_table_traits *traits, weir_error *err) {
    description both = {0};
    weir_status status = describe(graph, table, &both, err);
    *traits = both.source;
    return status;
}

static weir_status describe_sink(weir_graph *graph, const weir_table *table,
                                 weir_table_traits *traits, weir_error *err) {
    description both = {0};
    weir_status status = describe(graph, table, &both, err);
    *traits = both.sink;
    return status;
}

static weir_status plan_source(weir_graph *graph, const weir_table_use *use, weir_node **node,
                               weir_error *err) {
    description both = {0};
    WEIR_TRY(describe(graph, use->table, &both, err));
    return weir_kafka_source_plan(graph, use, both.kafka, node, err);
}

static weir_status plan_sink(weir_graph *graph, const weir_table_use *use, weir_node **node,
                             weir_error *err) {
    description both = {0};
    WEIR_TRY(describe(graph, use->table, &both, err));
    return weir_kafka_sink_plan(graph, use, both.kafka, node, err);
}

static const weir_option *const kafka_options[] = {
    weir_kafka_table_options, weir_kafka_startup_options, weir_kafka_scan_options,
    weir_kafka_sink_options, NULL};
static const weir_option *const upsert_options[] = {
    weir_kafka_table_options, weir_kafka_scan_options, weir_upsert_kafka_sink_options, NULL};

const weir_connector weir_kafka_connector = {
    .name = "kafka",
    .help = "Reads Kafka topics, and writes to them exactly once.",
    .source = {describe_source, plan_source},
    .sink = {describe_sink, plan_sink},
    .plan_dead_letter_topic = weir_kafka_plan_dead_letters,
    .option_tables = kafka_options,
};

const weir_connector weir_upsert_kafka_connector = {
    .name = "upsert-kafka",
    .help = "A Kafka topic as a changing table: each message replaces the row with its key, and a "
            "null value deletes that row.",
    .source = {describe_source, plan_source},
    .sink = {describe_sink, plan_sink},
    .option_tables = upsert_options,
};

const char *weir_kafka_library_version(void) { return rd_kafka_version_str(); }
