/* credentials.h: completes a client's properties with what planning may not touch: secrets in
 * variables and files, and Java's key stores. It is done for each new client, which so sees any
 * that have been rotated. */
#ifndef WEIR_KAFKA_CREDENTIALS_H
#define WEIR_KAFKA_CREDENTIALS_H

#include "connectors/kafka/client/properties.h"

/* The result, in `arena`, has only names that librdkafka knows. */
weir_status weir_kafka_credentials_load(const weir_kafka_property_list *planned, weir_arena *arena,
                                        weir_kafka_property_list *loaded, weir_error *err);

/* Refuses a value that librdkafka would let a shell interpret. */
weir_status weir_kafka_credential_check(weir_kafka_property property, weir_error *err);

#endif
