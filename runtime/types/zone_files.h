/* zone_files.h: the time zone database, which cmake/zones.cmake builds into the engine. */
#ifndef WEIR_ZONE_FILES_H
#define WEIR_ZONE_FILES_H

#include "runtime/base/arena.h"

typedef struct {
    const char *name;
    weir_text tzif;
} weir_zone_file;

extern const weir_zone_file weir_zone_files[]; /* In the order of strcmp(). */
extern const size_t weir_zone_file_count;

#endif
