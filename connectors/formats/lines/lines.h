/* lines.h: the file format that has a record to a line, for any format of records that is text. */
#ifndef WEIR_LINES_H
#define WEIR_LINES_H

#include "connectors/formats/file_format.h"

#define WEIR_LINE_BYTES_MAX (64 << 20)

extern const weir_file_format weir_lines_format;

/* Completes a plan whose other fields are set, with the records' own file format or else with
 * lines. Fails if the records cannot be in a file. */
weir_status weir_file_plan_complete(weir_file_plan *plan, weir_options *options, weir_error *err);
/* Whether the lines are text, and not bytes or in a charset that their own format sees to. */
bool weir_lines_are_text(const weir_format_plan *records);

/* The members of weir_lines_format that are in reader.c. */
weir_file_reader *weir_lines_open_reader(const weir_file_plan *plan, const weir_decoding *decoding,
                                         weir_env *env);
weir_status weir_lines_read(weir_file_reader *reader, weir_open_file *file,
                            weir_file_position *position, weir_error *err);
weir_status weir_lines_decode(weir_file_reader *reader, const weir_open_file *file,
                              weir_arena *arena, weir_batch *rows, weir_error *err);
void weir_lines_close_file(void *self);
void weir_lines_close_reader(weir_file_reader *reader);

#endif
