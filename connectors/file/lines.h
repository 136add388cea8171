/* lines.h: cuts files into records, a chunk at a time.
 *   (1) It holds no file open and one chunk in memory, however many files take turns.
 *   (2) A place remembers the bytes before it, so a file that was replaced is noticed.
 *   (3) Two parts of a line are never given as two records. */
#ifndef WEIR_LINES_H
#define WEIR_LINES_H

#include "connectors/file/content.h"
#include "connectors/formats/format.h"

#define WEIR_LINE_BYTES_MAX (64 << 20)

/* Zeroed, it is the start of a file. */
typedef struct {
    uint64_t offset_bytes, line_count;
    uint32_t crc;              /* Of the last few bytes. */
    uint32_t first_record_crc; /* 0 if that is not known. */
    uint64_t given_bytes;      /* Records that begin before this offset are passed over. */
} weir_place;

/* Zero it and set the first two. Release it with weir_bytes_free(&lines.chunk). */
typedef struct {
    const weir_format_plan *format;
    uint64_t title_lines; /* How many to skip at the top of each file, whatever they hold. */
    /* The file may still be written to, so a last line without an ending is left, unless it is
     * whole JSON. It may differ from call to call. */
    bool may_grow;
    uint64_t limit_bytes; /* Unless it is 0, the file is taken to end at this offset. */
    weir_bytes chunk;
    size_t next;  /* Where in the chunk the place is. */
    bool in_hand; /* The chunk has more records, so the next call must be for the same file. */
    bool last;    /* The file ends with the chunk. */
    bool ended;   /* The last call came to the end of its file. */
    bool has_open_line; /* But it left a last line. */
    bool line_grew;     /* Set when a file is refused because a line went on after it was read. */
    uint32_t count; /* Of the records that it gave, which may be none. They last until the next. */
    weir_record records[WEIR_BATCH_ROWS];
} weir_lines;

/* Whether the records of this format show by themselves where they end. */
bool weir_lines_are_json(const weir_lines *lines);
/* Reads on from `place`, and moves it. WEIR_ERR_REFUSED if the file no longer fits the place. */
weir_status weir_lines_read(weir_lines *lines, weir_content *file, weir_place *place,
                            weir_error *err);

#endif
