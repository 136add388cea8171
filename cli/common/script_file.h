/* script_file.h: reads a script from a file or a pipe. */
#ifndef CLI_SCRIPT_FILE_H
#define CLI_SCRIPT_FILE_H

#include "runtime/base/bytes.h"

/* Appends up to `size` bytes of UTF-8. The file may be in gzip, and in UTF-16 if it starts with a
 * byte-order mark, as Windows PowerShell saves it. */
weir_status cli_read_script(const char *path, size_t size, weir_bytes *into, weir_error *err);

#endif
