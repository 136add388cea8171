/* file_format.c: finds the file format that serves a table's format. */
#include "connectors/formats/file_format.h"

#include "connectors/formats/format_class.h"
#include "connectors/formats/lines/lines.h"

weir_status weir_file_plan_complete(weir_file_plan *plan, weir_options *options, weir_error *err) {
    plan->format = plan->records->format->files;
    if (plan->format) return WEIR_OK;
    plan->format = &weir_lines_format;
    return weir_lines_check_plan(plan, options, err);
}

void weir_open_file_close(weir_open_file *file) {
    if (file->format) file->format->close_file(file->self);
    file->format = NULL;
    file->self = NULL;
}
