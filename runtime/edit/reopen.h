/* reopen.h: lets a job go on whose input had ended, and now goes further.
 *
 * The end of the input moved event time to its end, and closed every window that was open.
 *   (1) Event time starts again from the next rows.
 *   (2) An append-only sink keeps the rows that the end forced out, and none of them comes again.
 *   (3) Any other state that the end of time has cleared is rebuilt, and its sink corrected. */
#ifndef WEIR_REOPEN_H
#define WEIR_REOPEN_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/edit/mapping.h"

/* Whether any source that goes on from a saved one ends elsewhere than that did. */
bool weir_bounds_differ(const weir_mapping *mapping);
/* Changes the checkpoint that the mapping is from, if there is more to read. Returns whether it
 * has.
 */
bool weir_reopen(weir_manifest *checkpoint, const weir_mapping *mapping);

#endif
