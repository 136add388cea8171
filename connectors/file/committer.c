/* committer.c: syncs a sink's files, and publishes them.
 *   (1) Every byte and name that a checkpoint relies on is synced in `prepare`.
 *   (2) A file counts as committed only once its new name is synced.
 *   (3) A partition's success file is written only after the files of that checkpoint, from every
 *       worker, are published.
 *   (4) What a failed sync has left on the disk is unknown, so it is not tried again: the run
 *       fails, and the next one checks the files. */
#include "connectors/file/committer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "connectors/file/recovery.h"
#include "connectors/file/table.h"
#include "connectors/index.h"

typedef struct {
    weir_file_sink_shared shared; /* First, so that the subtasks can have it. */
    const weir_file_table *table;
    weir_file_recovery *recovery;

    /* These last until the end of a prepare or a commit. */
    weir_arena arena;
    WEIR_VEC(weir_file_change) changes;
    weir_index synced_folders;
} committer;

static weir_status open_committer(weir_env *env, void **result, weir_error *err) {
    committer *self = *result = weir_calloc(1, sizeof *self);
    const weir_file_table *table = self->table = env->node->config;
    self->shared.highest_time_ms = WEIR_TIME_MIN;
    self->shared.next_due_ms = WEIR_TIME_MAX;
    WEIR_TRY(weir_file_recovery_open(env, &self->recovery, &self->shared.tag, err));
    WEIR_TRY(weir_folder_create(table->path, err));
    self->shared.root = realpath(table->path, NULL);
    return self->shared.root ? WEIR_OK : weir_file_error(err, errno, "open", table->path);
}

static void end_phase(committer *self) {
    weir_arena_clear(&self->arena);
    memset(&self->changes, 0, sizeof self->changes);
    self->synced_folders = (weir_index){0};
}

/* Syncs the file's folder and, with `up_to_root`, those above it; each once in a phase. */
static weir_status sync_folders(committer *self, const char *file, bool up_to_root,
                                weir_error *err) {
    weir_text path = weir_text_of(file);
    do {
        while (path.data[--path.size] != '/') continue;
        if (weir_index_find(&self->synced_folders, path) != WEIR_INDEX_ABSENT) break;
        weir_index_add(&self->synced_folders, &self->arena, path);
        WEIR_TRY(weir_file_sync(weir_arena_string(&self->arena, path), err));
    } while (up_to_root && path.size > strlen(self->shared.root));
    return WEIR_OK;
}

void weir_file_change_put(weir_bytes *work, const weir_file_change *change) {
    weir_pending_file_put(work, &change->file);
    weir_bytes_put_u8(work, change->is_new);
    weir_bytes_put_u8(work, change->has_grown);
    weir_bytes_put_varint(work, change->row_count);
    weir_bytes_put_i64(work, change->due_ms);
}

/* Starts the write without waiting for it, so that many files share the disk's round trips. It is
 * only a hint: the sync that follows reports what goes wrong. */
static void start_writing(const char *hidden) {
    int fd = open(hidden, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(fd);
}

static weir_status take_changes(void *context, uint64_t checkpoint_id, weir_text work,
                                weir_error *err) {
    (void)checkpoint_id, (void)err;
    committer *self = context;
    for (weir_reader reader = weir_reader_of(work); weir_reader_left(&reader) > 0;) {
        weir_file_change change = {.file = weir_pending_file_read(&reader, &self->arena)};
        change.is_new = weir_reader_u8(&reader) != 0;
        change.has_grown = weir_reader_u8(&reader) != 0;
        change.row_count = weir_reader_varint(&reader);
        change.due_ms = weir_reader_i64(&reader);
        WEIR_ASSERT(!reader.failed);
        WEIR_ARENA_PUSH(&self->arena, self->changes, change);
        if (change.has_grown) start_writing(weir_hidden_path_in(&self->arena, change.file.path));
    }
    return WEIR_OK;
}

static weir_status prepare(void *context, uint64_t checkpoint_id, weir_committables *into,
                           weir_error *err) {
    committer *self = context;
    for (size_t i = 0; i < self->changes.count; i++) {
        const weir_file_change *change = &self->changes.items[i];
        const char *path = change->file.path;
        if (change->has_grown)
            WEIR_TRY(weir_file_sync(weir_hidden_path_in(&self->arena, path), err));
        if (change->is_new) WEIR_TRY(sync_folders(self, path, true, err));
        if (change->file.finished)
            weir_file_committable_add(into, checkpoint_id, change->row_count,
                                      &(weir_file_committable){.file = change->file});
        if (!change->is_new || !self->table->commit_policy) continue;
        char *folder = weir_folder_of(path);
        weir_file_committable_add(
            into, checkpoint_id, 0,
            &(weir_file_committable){.partition = folder + strlen(self->shared.root),
                                     .due_ms = change->due_ms});
        free(folder);
    }
    end_phase(self);
    return WEIR_OK;
}

static weir_status publish(committer *self, const char *path, weir_error *err) {
    const char *hidden = weir_hidden_path_in(&self->arena, path);
    if (access(path, F_OK) == 0) {
        /* Names are never used twice. If one were, rename() would destroy rows without a word. */
        return access(hidden, F_OK) == 0 ? weir_file_error(err, EEXIST, "publish", path) : WEIR_OK;
    }
    if (rename(hidden, path) == 0) return WEIR_OK;
    int errnum = errno;
    /* A process that has yet to learn of its replacement may have been quicker. */
    return access(path, F_OK) == 0 ? WEIR_OK : weir_file_error(err, errnum, "rename", hidden);
}

static weir_status write_success_file(committer *self, const char *partition, weir_error *err) {
    const char *folder = weir_arena_format(&self->arena, "%s%s", self->shared.root, partition);
    const char *path = weir_arena_format(&self->arena, "%s/%s", folder, self->table->marker_name);
    weir_status status = weir_file_write(path, NULL, 0, err);
    if (status == WEIR_OK) status = weir_file_sync(folder, err);
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status; /* A reader has taken the folder. */
}

static weir_status commit_files(void *context, weir_commit *commit, weir_error *err) {
    committer *self = context;
    weir_committable *pending = commit->pending.items;
    size_t count = commit->pending.count;
    weir_file_committable *all = WEIR_NEW(&self->arena, weir_file_committable, count);
    for (size_t i = 0; i < count; i++) {
        WEIR_TRY(weir_file_committable_read(&pending[i], &self->arena, &all[i], err));
        if (all[i].file.path) WEIR_TRY(publish(self, all[i].file.path, err));
    }
    for (size_t i = 0; i < count; i++) {
        if (!all[i].file.path) continue;
        WEIR_TRY(sync_folders(self, all[i].file.path, false, err));
        pending[i].done = true; /* (2) */
    }
    int64_t next_due_ms = WEIR_TIME_MAX;
    for (size_t i = 0; i < count; i++) { /* (3) */
        if (!all[i].partition) continue;
        bool marks = self->table->commit_policy != NULL; /* An edit may have removed it. */
        if (marks && all[i].due_ms > commit->time_ms) {
            next_due_ms = WEIR_MIN(next_due_ms, all[i].due_ms);
            continue;
        }
        if (marks) WEIR_TRY(write_success_file(self, all[i].partition, err));
        pending[i].done = true;
    }
    self->shared.next_due_ms = next_due_ms;
    end_phase(self);
    return WEIR_OK;
}

static weir_status recover(void *context, weir_committables *restored, weir_error *err) {
    return weir_file_recovery_run(((committer *)context)->recovery, restored, err);
}

static weir_status remove_leftovers(void *context, weir_error *err) {
    committer *self = context;
    WEIR_TRY(weir_file_recovery_remove_leftovers(self->recovery, err));
    weir_file_recovery_free(self->recovery);
    self->recovery = NULL;
    return WEIR_OK;
}

static void close_committer(void *context) {
    committer *self = context;
    weir_file_recovery_free(self->recovery);
    weir_arena_free(&self->arena);
    free(self->shared.root);
    free(self);
}

const weir_two_phase_class weir_file_two_phase = {
    .open = open_committer,
    .write = take_changes,
    .prepare = prepare,
    .recover = recover,
    .commit = commit_files,
    .abort = remove_leftovers,
    .close = close_committer,
};
