/* disk.h: the entries that do not fit in memory, in a RocksDB database of the subtask's own.
 *   (1) Nothing here survives a crash. Only a copy that a checkpoint names is ever opened again.
 *   (2) Reads see every change that was added before them.
 *   (3) weir_disk_is_stalled() and weir_disk_copy() may run on any thread, beside the other
 *       calls. */
#ifndef WEIR_KEYED_DISK_H
#define WEIR_KEYED_DISK_H

#include "state/keyed/change.h"

typedef struct weir_disk weir_disk;

/* Opens the database in `folder`, or makes one. Either way the folder is removed at the close, or
 * now if this fails. */
weir_status weir_disk_open(weir_run *run, const char *folder, bool create, weir_disk **disk,
                           weir_error *err);
void weir_disk_close(weir_disk *disk); /* Accepts NULL. */

/* A put or a removal. They are cheapest in the order of their hashes. */
weir_status weir_disk_add(weir_disk *disk, const weir_change *change, weir_error *err);
weir_status weir_disk_drop(weir_disk *disk, uint32_t table, int64_t slot, uint32_t first_group,
                           uint32_t end_group, weir_error *err);
/* Hands what was added to RocksDB. */
weir_status weir_disk_flush(weir_disk *disk, weir_error *err);
/* Whether more writes would soon have to wait for RocksDB's own threads. */
bool weir_disk_is_stalled(weir_disk *disk);
/* Blocks until those threads have nothing to do. The size then does not depend on their speed. */
weir_status weir_disk_wait_until_idle(weir_disk *disk, weir_error *err);

/* Visits the entries that are there, as puts. */
weir_status weir_disk_get(weir_disk *disk, uint32_t table, const weir_address *addresses,
                          size_t count, weir_change_visitor visit, void *context, weir_error *err);
/* Visits the entries of a scan's range until `visit` returns WEIR_AGAIN, which is passed on. */
weir_status weir_disk_scan(weir_disk *disk, const weir_scan *range, weir_change_visitor visit,
                           void *context, weir_error *err);
/* Visits each slot that has entries, as a change with only a table and a slot. */
weir_status weir_disk_slots(weir_disk *disk, weir_change_visitor visit, void *context,
                            weir_error *err);

/* The memory left for a filter in front of this database, if at least so many are to be open. */
uint64_t weir_disk_filter_bytes(const weir_disk *disk, uint32_t disk_count);
/* Reports in the job's status how much memory it uses, with that filter. Returns how much all of
 * the run's databases have borrowed from the caches of entries. */
uint64_t weir_disk_report_use(weir_disk *disk, uint64_t filter_bytes);
uint64_t weir_disk_size_bytes(weir_disk *disk);
uint64_t weir_disk_entry_count(weir_disk *disk); /* An estimate. */

/* Makes a new folder with a copy of all that was flushed before the call, and perhaps of later
 * changes. Blocks. */
weir_status weir_disk_copy(weir_disk *disk, const char *folder, weir_error *err);

typedef enum {
    WEIR_DISK_FILE_NEEDLESS, /* A copy opens without it. */
    WEIR_DISK_FILE_TABLE,    /* It never changes, and its name is not reused while it is live. */
    WEIR_DISK_FILE_CATALOG,  /* Small, and different in each copy. */
} weir_disk_file;

weir_disk_file weir_disk_file_kind(const char *name);

#endif
