/* committer.c: does a file sink's chores, in the two phases of a checkpoint.
 *   (1) Every byte and name that a checkpoint relies on is synced in `prepare`.
 *   (2) A file is renamed only after a checkpoint that lists it as finished has completed.
 *   (3) A partition's marker is written only after the files that it vouches for are published.
 *   (4) The lock is never held while a disk is waited for. */
#include "connectors/file/committer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "connectors/file/ledger.h"
#include "connectors/file/recovery.h"
#include "connectors/file/table.h"
#include "connectors/index.h"
#include "runtime/types/codec.h"

#define MARKS_PART "marks"
#define MARKS_VERSION 1

typedef struct {
    weir_chore_kind kind;
    char *path; /* Of a mark, the partition's folder. */
    int64_t amount;
    uint64_t checkpoint_id;
} chore;

typedef WEIR_VEC(chore) chore_list;

struct weir_file_committer {
    weir_env *env;
    char *root;
    uint64_t tag;
    uint64_t prepared_id;
    int64_t prepared_clock_ms;
    _Atomic uint64_t published_id;
    _Atomic int64_t highest_clock_ms;
    bool failed;

    pthread_mutex_t lock; /* Guards these two. */
    chore_list chores;
    int64_t clocks_ms[WEIR_KEY_GROUPS]; /* WEIR_TIME_MAX until a subtask sets its own. */
};

const char *weir_committer_root(const weir_file_committer *self) { return self->root; }
uint64_t weir_committer_tag(const weir_file_committer *self) { return self->tag; }
uint64_t weir_committer_published_id(weir_file_committer *self) { return self->published_id; }
int64_t weir_committer_highest_clock_ms(weir_file_committer *self) {
    return self->highest_clock_ms;
}

void weir_committer_add(weir_file_committer *self, weir_chore_kind kind, const char *path,
                        int64_t amount, uint64_t checkpoint_id) {
    char *copy = kind == WEIR_CHORE_MARK ? weir_folder_of(path) : weir_strdup(path);
    pthread_mutex_lock(&self->lock);
    WEIR_VEC_PUSH(self->chores, (chore){kind, copy, amount, checkpoint_id});
    pthread_mutex_unlock(&self->lock);
}

void weir_committer_set_clock(weir_file_committer *self, uint32_t subtask, int64_t clock_ms) {
    pthread_mutex_lock(&self->lock);
    self->clocks_ms[subtask] = clock_ms;
    if (clock_ms > self->highest_clock_ms && clock_ms < WEIR_TIME_MAX)
        self->highest_clock_ms = clock_ms;
    pthread_mutex_unlock(&self->lock);
}

bool weir_committer_falls_due(weir_file_committer *self, uint32_t subtask, int64_t clock_ms) {
    bool due = false;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < self->chores.count && !due; i++) {
        const chore *c = &self->chores.items[i];
        due = c->kind == WEIR_CHORE_MARK && c->amount > self->clocks_ms[subtask] &&
              c->amount <= clock_ms;
    }
    pthread_mutex_unlock(&self->lock);
    return due;
}

static void free_chores(chore_list *chores) {
    for (size_t i = 0; i < chores->count; i++) free(chores->items[i].path);
    free(chores->items);
}

static weir_status restore_marks(weir_file_committer *self, const weir_part *part,
                                 weir_error *err) {
    weir_reader reader = weir_reader_of(part->data);
    if (weir_reader_u8(&reader) != MARKS_VERSION) reader.failed = true;
    while (weir_reader_left(&reader) > 0) {
        weir_text partition = weir_reader_text(&reader);
        char *folder = weir_format("%s%.*s", self->root, WEIR_TEXT_ARGS(partition));
        WEIR_VEC_PUSH(self->chores, (chore){WEIR_CHORE_MARK, folder, weir_reader_i64(&reader), 0});
    }
    if (!reader.failed) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_CORRUPT, "the partitions of %s are in an unknown format",
                          part->owner);
}

static weir_status committer_open(weir_env *env, void **result, weir_error *err) {
    const weir_file_table *table = env->node->config;
    weir_file_committer *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    self->highest_clock_ms = WEIR_TIME_MIN;
    pthread_mutex_init(&self->lock, NULL);
    for (size_t i = 0; i < WEIR_COUNT(self->clocks_ms); i++) self->clocks_ms[i] = WEIR_TIME_MAX;
    /* A marker must wait for every subtask, and a committer hears only from those of its worker. */
    if (table->commit_policy && env->run->worker_count > 1)
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "'sink.partition-commit.policy.kind' is not supported on several "
                              "workers");
    WEIR_TRY(weir_file_sink_recover(env, &self->tag, err));
    WEIR_TRY(weir_folder_create(table->path, err));
    self->root = realpath(table->path, NULL);
    if (!self->root) return weir_file_error(err, errno, "open", table->path);
    for (size_t i = 0; i < env->restored_count && table->commit_policy; i++)
        if (strcmp(env->restored[i].name, MARKS_PART) == 0)
            WEIR_TRY(restore_marks(self, &env->restored[i], err));
    return WEIR_OK;
}

/* Takes the chores that `prepare` is to do, or with `completed_id` those that `complete` is. */
static chore_list take_chores(weir_file_committer *self, uint64_t completed_id) {
    int64_t clock_ms = completed_id == self->prepared_id ? self->prepared_clock_ms : WEIR_TIME_MIN;
    chore_list taken = {0};
    size_t kept = 0;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < self->chores.count; i++) {
        chore c = self->chores.items[i];
        bool due = completed_id == 0;
        if (c.kind >= WEIR_CHORE_PUBLISH)
            due = !due && c.checkpoint_id <= completed_id &&
                  (c.kind == WEIR_CHORE_PUBLISH || c.amount <= clock_ms);
        if (due)
            WEIR_VEC_PUSH(taken, c);
        else
            self->chores.items[kept++] = c;
    }
    self->chores.count = kept;
    pthread_mutex_unlock(&self->lock);
    return taken;
}

/* Syncs the folders of the chores of one kind, each once; for new files, up to the root. */
static weir_status sync_folders(const weir_file_committer *self, const chore_list *chores,
                                weir_chore_kind kind, weir_error *err) {
    weir_arena arena = {0};
    weir_index synced = {0};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < chores->count && status == WEIR_OK; i++) {
        if (chores->items[i].kind != kind) continue;
        weir_text path = weir_text_of(chores->items[i].path);
        do {
            while (path.data[--path.size] != '/') continue;
            if (weir_index_find(&synced, path) != WEIR_INDEX_ABSENT) break;
            weir_index_add(&synced, &arena, path);
            status = weir_file_sync(weir_arena_string(&arena, path), err);
        } while (status == WEIR_OK && kind == WEIR_CHORE_SYNC_NEW &&
                 path.size > strlen(self->root));
    }
    weir_arena_free(&arena);
    return status;
}

static void save_marks(weir_file_committer *self, weir_snapshot *into) {
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, MARKS_VERSION);
    self->prepared_id = into->checkpoint_id;
    self->prepared_clock_ms = WEIR_TIME_MAX;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < WEIR_COUNT(self->clocks_ms); i++)
        self->prepared_clock_ms = WEIR_MIN(self->prepared_clock_ms, self->clocks_ms[i]);
    for (size_t i = 0; i < self->chores.count; i++) {
        const chore *c = &self->chores.items[i];
        if (c->kind != WEIR_CHORE_MARK) continue;
        weir_bytes_put_string(&data, c->path + strlen(self->root));
        weir_bytes_put_i64(&data, c->amount);
    }
    pthread_mutex_unlock(&self->lock);
    if (data.size > 1) weir_snapshot_add(into, MARKS_PART, weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
}

/* What a failed sync has left on the disk is unknown, so no later checkpoint may complete. */
static weir_status fail(weir_file_committer *self, weir_error *err) {
    self->failed = true;
    weir_error_context(err, "committing %s", self->env->node->label);
    weir_run_fail(self->env->run, err);
    return err->status;
}

/* Starts all the writes before any is waited for, so that many files share the disk's round trips.
 * It is only a hint: the sync that follows reports what goes wrong. */
static void start_writing(const chore_list *chores) {
    for (size_t i = 0; i < chores->count && chores->count > 1; i++) {
        char *hidden = weir_hidden_path(chores->items[i].path);
        int fd = open(hidden, O_RDONLY | O_CLOEXEC);
        free(hidden);
        if (fd < 0) continue;
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        close(fd);
    }
}

static weir_status committer_prepare(void *context, weir_snapshot *into, weir_error *err) {
    weir_file_committer *self = context;
    if (self->failed) return weir_run_failure(self->env->run, err);
    chore_list chores = take_chores(self, 0);
    start_writing(&chores);
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < chores.count && status == WEIR_OK; i++) {
        char *hidden = weir_hidden_path(chores.items[i].path);
        status = weir_file_sync(hidden, err);
        free(hidden);
    }
    if (status == WEIR_OK) status = sync_folders(self, &chores, WEIR_CHORE_SYNC_NEW, err);
    free_chores(&chores);
    save_marks(self, into);
    return status == WEIR_OK ? WEIR_OK : fail(self, err);
}

static weir_status publish(const weir_file_committer *self, const chore *c, weir_error *err) {
    /* Names are never used twice. If one were, rename() would destroy rows without a word. */
    if (access(c->path, F_OK) == 0) return weir_file_error(err, EEXIST, "publish", c->path);
    char *hidden = weir_hidden_path(c->path);
    weir_status status =
        rename(hidden, c->path) == 0 ? WEIR_OK : weir_file_error(err, errno, "rename", hidden);
    if (status == WEIR_OK) weir_monitor_committed(self->env->run->monitor, (uint64_t)c->amount);
    free(hidden);
    return status;
}

static weir_status mark(const weir_file_committer *self, const chore *c, weir_error *err) {
    const weir_file_table *table = self->env->node->config;
    char *path = weir_format("%s/%s", c->path, table->marker_name);
    weir_status status = weir_file_write(path, NULL, 0, err);
    if (status == WEIR_OK) status = weir_file_sync(c->path, err);
    free(path);
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status; /* A reader has taken the folder. */
}

static void committer_complete(void *context, uint64_t checkpoint_id) {
    weir_file_committer *self = context;
    if (self->failed) return;
    weir_error err;
    weir_status status = WEIR_OK;
    chore_list chores = take_chores(self, checkpoint_id);
    for (size_t i = 0; i < chores.count && status == WEIR_OK; i++)
        if (chores.items[i].kind == WEIR_CHORE_PUBLISH)
            status = publish(self, &chores.items[i], &err);
    if (status == WEIR_OK) status = sync_folders(self, &chores, WEIR_CHORE_PUBLISH, &err);
    for (size_t i = 0; i < chores.count && status == WEIR_OK; i++)
        if (chores.items[i].kind == WEIR_CHORE_MARK) status = mark(self, &chores.items[i], &err);
    free_chores(&chores);
    if (status == WEIR_OK)
        self->published_id = checkpoint_id;
    else
        fail(self, &err);
}

/* Both recovery and commits are done by the time their calls return. */
static bool committer_is_sound(void *context) {
    return !((const weir_file_committer *)context)->failed;
}

static void committer_close(void *context) {
    weir_file_committer *self = context;
    free_chores(&self->chores);
    pthread_mutex_destroy(&self->lock);
    free(self->root);
    free(self);
}

const weir_service_class weir_file_committer_service = {
    .open = committer_open,
    .ready = committer_is_sound,
    .prepare = committer_prepare,
    .complete = committer_complete,
    .settled = committer_is_sound,
    .close = committer_close,
};
