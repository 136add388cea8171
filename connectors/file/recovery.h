/* recovery.h: brings a sink's folder to where the restored checkpoint says that it is. */
#ifndef WEIR_FILE_RECOVERY_H
#define WEIR_FILE_RECOVERY_H

#include "connectors/kit/two_phase/sink.h"

typedef struct weir_file_recovery weir_file_recovery;

/* Reads the subtasks' saved states, and gives the tag for this run's files. It touches no file.
 * `env` is the service's. Free the result even if this fails. */
weir_status weir_file_recovery_open(weir_env *env, weir_file_recovery **recovery, uint64_t *tag,
                                    weir_error *err);
/* Checks the folder, and publishes the files that the subtasks were still writing. Of the finished
 * files in `restored`, it marks as done those that are not to be published. */
weir_status weir_file_recovery_run(weir_file_recovery *recovery, weir_committables *restored,
                                   weir_error *err);
/* Once the rest are published, removes the hidden files that are left. */
weir_status weir_file_recovery_remove_leftovers(const weir_file_recovery *recovery,
                                                weir_error *err);
void weir_file_recovery_free(weir_file_recovery *recovery); /* Accepts NULL. */

#endif
