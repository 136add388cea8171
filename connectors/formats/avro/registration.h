/* registration.h: gets the ids of the schemas that a run's sinks write with.
 *   (1) The run is held until the registry has answered, so no row needs an id before it is known.
 *   (2) An outage is waited out, with its cause shown. A refusal of the schema ends the run. */
#ifndef WEIR_AVRO_REGISTRATION_H
#define WEIR_AVRO_REGISTRATION_H

#include "connectors/formats/avro/registry.h"
#include "runtime/dataflow/graph/graph.h"

typedef struct {
    const weir_registry_access *access; /* This and `json` must outlive the run. */
    const char *subject, *json;
    bool registers;
    char prefix[WEIR_REGISTRY_PREFIX_BYTES]; /* The result, which starts each message. */
} weir_schema_registration;

/* Call it while opening. Subtasks that ask the same share the result, which lasts as the run does.
 */
const weir_schema_registration *weir_register_schema(weir_env *env,
                                                     weir_schema_registration wanted);

#endif
