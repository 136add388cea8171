/* cache.h: one decoder's readers, by schema id. An actor of its own waits for the registry. */
#ifndef WEIR_AVRO_CACHE_H
#define WEIR_AVRO_CACHE_H

#include "connectors/formats/avro/codec.h"
#include "connectors/formats/avro/registry.h"

typedef struct weir_avro_cache weir_avro_cache;

typedef struct {
    const weir_registry_access *access;
    const char *subject;              /* This and the next may be NULL. */
    const weir_avro_schema *expected; /* As in weir_avro_wanted. */
    int64_t wait_ms;                  /* For a registry to learn of an id. */
} weir_avro_cache_config;

weir_avro_cache *weir_avro_cache_new(weir_decoder *decoder, weir_avro_cache_config config);
void weir_avro_cache_free(weir_avro_cache *cache);

/* WEIR_BLOCKED, and a wake-up later, until the registry has answered for every id in the decoder's
 * first records. */
weir_status weir_avro_cache_prepare(weir_avro_cache *cache, uint32_t record_count);
/* Adds the row of one of those records to the decoder. */
weir_status weir_avro_cache_read(weir_avro_cache *cache, uint32_t record, weir_error *err);

#endif
