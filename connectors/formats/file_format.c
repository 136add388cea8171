/* file_format.c: closes a file that a format has opened. */
#include "connectors/formats/file_format.h"

void weir_open_file_close(weir_open_file *file) {
    if (file->format) file->format->close_file(file->self);
    file->format = NULL;
    file->self = NULL;
}
