/* saving.h: guesses from a table's first file how its files were saved. A job never guesses. */
#ifndef CLI_INFER_SAVING_H
#define CLI_INFER_SAVING_H

#include "runtime/base/options.h"

/* `*charset` is a value for 'weir.charset', or NULL for UTF-8 and for what is not text.
 * WEIR_ERR_DATA names a compression or a container that cannot be read. */
weir_status cli_guess_charset(const char *uri, const char *path_pattern, const char **charset,
                              weir_error *err);

#endif
