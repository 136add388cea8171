/* jaas.h: reads the login line that Java clients keep in `sasl.jaas.config`. */
#ifndef WEIR_KAFKA_JAAS_H
#define WEIR_KAFKA_JAAS_H

#include "connectors/kafka/client/properties.h"

/* Adds librdkafka's properties for the line's login module to `into`, in `arena`. An error quotes
 * nothing of the line that could be part of a password. */
weir_status weir_kafka_jaas_translate(const char *line, weir_arena *arena,
                                      weir_kafka_property_list *into, weir_error *err);

#endif
