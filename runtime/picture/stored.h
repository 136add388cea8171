/* stored.h: pictures in a job's store, for whoever may use that, from any machine.
 *
 * An asker leaves the file `question`. The job removes it, and replaces the file `status`. It does
 * so once more as it ends. Any number of askers can share one answer, and no other file is made.
 *   (1) Nothing in a job depends on either file, so they may be lost or removed. */
#ifndef WEIR_PICTURE_STORED_H
#define WEIR_PICTURE_STORED_H

#include "runtime/checkpoint/manifest.h"
#include "runtime/picture/picture.h"

/* For the job, in its run number `run`. */
bool weir_picture_take_question(weir_fs *store);
void weir_picture_store(const weir_picture *picture, weir_fs *store, uint64_t run);

weir_status weir_picture_ask(weir_fs *store, weir_error *err);
/* Fills an empty picture, or leaves it empty and returns false if there is no sound one of this
 * version from that run or a later one. */
bool weir_picture_load(weir_fs *store, uint64_t run, weir_picture *picture);

/* Fills an empty picture with as much as a checkpoint tells: an operator for each state. */
void weir_picture_of_manifest(const weir_manifest *manifest, weir_picture *picture);
weir_picture_checkpoint weir_checkpoint_of(const weir_manifest *manifest);

#endif
