/* zone.h: time zones, from the database that is built in or as fixed offsets.
 *   (1) A zone never changes once loaded, so threads may share it. NULL is UTC.
 *   (2) Local times are resolved as Java does: in an overlap to the earlier instant, and in a gap
 *       by moving forward by the gap's length. */
#ifndef WEIR_ZONE_H
#define WEIR_ZONE_H

#include "runtime/types/datetime.h"

typedef struct weir_zone weir_zone;

/* Takes Java's names, such as "Europe/Paris", "PST", "GMT+08:00" and "-05:30"; else gives NULL.
 * It decodes the zone's whole history, so it is not for every row. */
const weir_zone *weir_zone_find(weir_arena *arena, weir_text name);
/* The same, with an error for a name that is unknown. */
weir_status weir_zone_load(weir_arena *arena, const char *name, const weir_zone **zone,
                           weir_error *err);
const char *weir_zone_name(const weir_zone *zone);
/* Whether its offset has never changed. */
bool weir_zone_is_fixed(const weir_zone *zone);

/* Local time minus UTC, at an instant. */
int64_t weir_zone_offset_ms(const weir_zone *zone, int64_t instant_ms);
int64_t weir_zone_to_local(const weir_zone *zone, int64_t instant_ms);
int64_t weir_zone_to_instant(const weir_zone *zone, int64_t local_ms);
/* The same, but an overlap gives the later instant. */
int64_t weir_zone_to_later_instant(const weir_zone *zone, int64_t local_ms);

#endif
