/* table.h: the options of a Kafka table that its source and its sink share.
 *   (1) It lives in the graph's arena, so a node's config may point to it. */
#ifndef WEIR_KAFKA_TABLE_H
#define WEIR_KAFKA_TABLE_H

#include "connectors/formats/format.h"
#include "connectors/kafka/client/properties.h"

/* A message's key or its value. */
typedef struct {
    /* Its `format` is NULL for a key that has none. A key's fields have lost their prefix. */
    weir_format_plan plan;
    const uint32_t *columns; /* For each field of the plan's row type, its physical column. */
} weir_kafka_half;

typedef struct {
    const char *name;
    bool upsert;       /* 'upsert-kafka': the key is the primary key, and a null value deletes. */
    weir_names topics; /* Empty with a pattern. */
    const char *topic_pattern;     /* NULL with a list. */
    const char *dead_letter_topic; /* The job's, or NULL. */
    weir_kafka_properties properties;
    weir_kafka_half key, value;
} weir_kafka_table;

extern const weir_option weir_kafka_table_options[];

/* Reads the shared options only: those under "scan." and "sink." are for each side to read. */
weir_status weir_kafka_table_read(weir_graph *graph, const weir_table *table, bool upsert,
                                  const weir_kafka_table **result, weir_error *err);

/* Whether the topic is in the list, or matches the whole pattern and is not one of Kafka's or
 * Weir's own. It compiles the pattern, so remember the answer. */
bool weir_kafka_table_has_topic(const weir_kafka_table *table, const char *topic);

/* A digest of each topic, or of the pattern. */
weir_digests weir_kafka_table_places(weir_arena *arena, const weir_kafka_table *table);

/* The items of a list with ';' between them, trimmed. NULL has none. */
weir_names weir_kafka_split_list(weir_arena *arena, const char *list);
bool weir_kafka_list_has(const weir_names *names, const char *name);

/* The registry's usual subject for a "key" or a "value". NULL unless the table has one topic. */
const char *weir_kafka_subject(weir_arena *arena, const weir_kafka_table *table, const char *half);

#endif
