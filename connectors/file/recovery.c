/* recovery.c: publishes what the checkpoint covers, and removes what came after it.
 *   (1) Everything is checked before anything is touched.
 *   (2) It can be cut short and run again any number of times.
 *   (3) An unfinished file is published as a copy of its start, since a process that has yet to
 *       learn of its replacement may still be adding to the original.
 *   (4) It removes only hidden files with the sink's own tag, and none of a later run. */
#include "connectors/file/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connectors/file/ledger.h"
#include "connectors/file/walk.h"
#include "runtime/base/hash.h"

#define COPY_BYTES (1 << 20)

typedef struct {
    weir_env *env;
    weir_arena arena;
    weir_bytes buffer;
    WEIR_VEC(weir_ledger) ledgers;
    weir_found_files found;
    WEIR_VEC(weir_ledger_entry) unpublished;
    bool ahead; /* And a person has accepted that. */
} recovery;

static const char *hidden_path(recovery *r, const char *path) {
    char *hidden = weir_hidden_path(path);
    const char *kept = weir_arena_string(&r->arena, weir_text_of(hidden));
    free(hidden);
    return kept;
}

/* With the flag, the refusal in `err` is only a warning. */
static weir_status unless_accepted(const recovery *r, bool accepted, weir_error *err) {
    if (!accepted) return err->status;
    weir_log(r->env->run->monitor, WEIR_LOG_WARN, "%s: %s", r->env->node->label, err->message);
    return WEIR_OK;
}

static weir_status found_ahead(recovery *r, const char *path, weir_error *err) {
    if (r->ahead) return WEIR_OK;
    r->ahead = true;
    weir_error_set(err, WEIR_ERR_REFUSED,
                   "file \"%s\" holds output from after checkpoint %" PRIu64
                   ", which is being restored",
                   path, r->env->run->checkpoint_id);
    weir_error_hint(err, "The checkpoint folder may be an old copy. Use the newest, or run with "
                         "--accept-duplicates to write those rows again.");
    return unless_accepted(r, r->env->run->settings->accept_duplicates, err);
}

static weir_status found_lost(const recovery *r, const char *path, const char *fault,
                              weir_error *err) {
    weir_error_set(err, WEIR_ERR_REFUSED,
                   "file \"%s\" holds output of checkpoint %" PRIu64 ", but %s", path,
                   r->env->run->checkpoint_id, fault);
    weir_error_hint(err, "Put it back as it was. If a reader has already taken it, or you can do "
                         "without its rows, run with --accept-gaps.");
    return unless_accepted(r, r->env->run->settings->accept_gaps, err);
}

/* Reads as much as the checkpoint covers, and copies it to `fd` unless that is -1. */
static weir_status read_start(recovery *r, const char *path, const weir_ledger_entry *entry, int fd,
                              bool *intact, weir_error *err) {
    uint32_t crc = 0;
    uint64_t offset = 0;
    do {
        r->buffer.size = 0;
        size_t size = (size_t)WEIR_MIN(entry->size_bytes - offset, COPY_BYTES);
        WEIR_TRY(weir_file_read(path, offset, size, &r->buffer, err));
        weir_text text = weir_bytes_text(&r->buffer);
        if (fd >= 0) WEIR_TRY(weir_file_write_all(fd, text, entry->path, err));
        crc = weir_crc32c(crc, text.data, text.size);
        offset += text.size;
    } while (r->buffer.size > 0 && offset < entry->size_bytes);
    *intact = offset == entry->size_bytes && crc == entry->crc;
    return WEIR_OK;
}

static weir_status check_entry(recovery *r, const weir_ledger_entry *entry, weir_error *err) {
    struct stat info;
    if (stat(entry->path, &info) == 0) {
        if ((uint64_t)info.st_size > entry->size_bytes) return found_ahead(r, entry->path, err);
        if ((uint64_t)info.st_size == entry->size_bytes) return WEIR_OK;
        return found_lost(r, entry->path, "has been cut short", err);
    }
    if (errno != ENOENT) return weir_file_error(err, errno, "read", entry->path);
    const char *hidden = hidden_path(r, entry->path);
    bool intact = false;
    weir_status status = read_start(r, hidden, entry, -1, &intact, err);
    if (status == WEIR_ERR_NOT_FOUND)
        return found_lost(r, entry->path, "is not there, under that name or its hidden one", err);
    WEIR_TRY(status);
    if (!intact) return found_lost(r, hidden, "is damaged", err);
    WEIR_ARENA_PUSH(&r->arena, r->unpublished, *entry);
    return WEIR_OK;
}

typedef enum { NOT_OURS, BEGUN_BEFORE, BEGUN_AFTER } file_age;

static file_age age_of(const recovery *r, const char *name, weir_file_id *id) {
    file_age age = NOT_OURS;
    if (!weir_part_name_parse(name, id)) return age;
    for (size_t i = 0; i < r->ledgers.count; i++) {
        weir_file_id next = r->ledgers.items[i].next;
        if (id->tag != next.tag) continue;
        if (id->run < next.run ||
            (id->run == next.run && id->subtask == next.subtask && id->number < next.number))
            return BEGUN_BEFORE;
        age = BEGUN_AFTER;
    }
    return age;
}

static weir_status check_folder(recovery *r, weir_error *err) {
    weir_status status = weir_walk(r->ledgers.items[0].root, &r->arena, &r->found, err);
    if (status != WEIR_ERR_NOT_FOUND) WEIR_TRY(status);
    for (size_t i = 0; i < r->found.count; i++) {
        const weir_found_file *file = &r->found.items[i];
        weir_file_id id;
        if (!weir_name_is_hidden(file->name) && age_of(r, file->name, &id) == BEGUN_AFTER)
            WEIR_TRY(found_ahead(r, file->path, err));
    }
    return WEIR_OK;
}

static weir_status copy_start(recovery *r, const char *from, const weir_ledger_entry *entry,
                              const char *to, weir_error *err) {
    int fd = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0) return weir_file_error(err, errno, "create", to);
    bool intact = false;
    weir_status status = read_start(r, from, entry, fd, &intact, err);
    if (status == WEIR_OK && !intact)
        status = weir_error_set(err, WEIR_ERR_IO, "file \"%s\" changed while it was read", from);
    if (status == WEIR_OK && fsync(fd) != 0) status = weir_file_error(err, errno, "sync", to);
    close(fd);
    return status;
}

static weir_status publish(recovery *r, const weir_ledger_entry *entry, weir_error *err) {
    const char *hidden = hidden_path(r, entry->path);
    if (!entry->finished) {
        const char *copy = weir_arena_format(&r->arena, "%s.%" PRIu64, hidden, r->env->run->number);
        WEIR_TRY(copy_start(r, hidden, entry, copy, err));
        hidden = copy;
    }
    if (rename(hidden, entry->path) != 0) return weir_file_error(err, errno, "rename", hidden);
    return WEIR_OK;
}

/* Also for a file that was published already, by a process that may have died before it synced. */
static weir_status sync_name(const weir_ledger_entry *entry, weir_error *err) {
    char *folder = weir_folder_of(entry->path);
    weir_status status = weir_file_sync(folder, err);
    free(folder);
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

static weir_status remove_leftovers(const recovery *r, weir_error *err) {
    for (size_t i = 0; i < r->found.count; i++) {
        const weir_found_file *file = &r->found.items[i];
        weir_file_id id;
        if (!weir_name_is_hidden(file->name) || age_of(r, file->name, &id) == NOT_OURS) continue;
        if (id.run <= r->env->run->number && unlink(file->path) != 0 && errno != ENOENT)
            return weir_file_error(err, errno, "remove", file->path);
    }
    return WEIR_OK;
}

static weir_status repair_folder(recovery *r, weir_error *err) {
    WEIR_VEC(weir_ledger_entry) entries = {0};
    for (size_t i = 0; i < r->ledgers.count; i++)
        for (size_t j = 0; j < r->ledgers.items[i].entries.count; j++)
            WEIR_ARENA_PUSH(&r->arena, entries, r->ledgers.items[i].entries.items[j]);
    WEIR_TRY(check_folder(r, err));
    for (size_t i = 0; i < entries.count; i++) WEIR_TRY(check_entry(r, &entries.items[i], err));
    for (size_t i = 0; i < r->unpublished.count; i++)
        WEIR_TRY(publish(r, &r->unpublished.items[i], err));
    for (size_t i = 0; i < entries.count; i++) WEIR_TRY(sync_name(&entries.items[i], err));
    return remove_leftovers(r, err);
}

static weir_status recover(recovery *r, uint64_t *tag, weir_error *err) {
    const weir_env *env = r->env;
    const weir_run *run = env->run;
    for (size_t i = 0; i < env->restored_count; i++) {
        if (strcmp(env->restored[i].name, WEIR_LEDGER_PART) != 0) continue;
        weir_ledger ledger;
        WEIR_TRY(weir_ledger_load(&env->restored[i], &r->arena, &ledger, err));
        /* After a fork or a rollback the old files are not this job's: their job may be alive. */
        if (strcmp(ledger.lineage, run->lineage) == 0)
            WEIR_ARENA_PUSH(&r->arena, r->ledgers, ledger);
    }
    if (r->ledgers.count == 0) {
        *tag = weir_hash(weir_text_of(
            weir_arena_format(&r->arena, "%s %s", run->lineage, env->node->state_name)));
        return WEIR_OK;
    }
    if (run->worker == 0) WEIR_TRY(repair_folder(r, err));
    /* The files that are ahead keep their names, so ours need a new tag. */
    *tag = r->ahead ? run->scheduler->seed(run->scheduler) : r->ledgers.items[0].next.tag;
    return WEIR_OK;
}

weir_status weir_file_sink_recover(weir_env *env, uint64_t *tag, weir_error *err) {
    recovery r = {.env = env};
    weir_status status = recover(&r, tag, err);
    weir_bytes_free(&r.buffer);
    weir_arena_free(&r.arena);
    return status;
}
