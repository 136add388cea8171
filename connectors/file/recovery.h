/* recovery.h: brings a sink's folder to where the restored checkpoint says that it is. */
#ifndef WEIR_FILE_RECOVERY_H
#define WEIR_FILE_RECOVERY_H

#include "runtime/graph/graph.h"

/* `env` is the service's. Gives the tag for this run's files. Blocks. */
weir_status weir_file_sink_recover(weir_env *env, uint64_t *tag, weir_error *err);

#endif
