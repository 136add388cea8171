/* sink.c: writes a subtask's rows to hidden files, one at a time for each partition.
 *   (1) At a barrier every byte has been handed to the system, and the ledger lists each file that
 *       is not known to be published. The committer does the rest.
 *   (2) No file is held open, so there can be any number of partitions.
 *   (3) At the end of the input, at a stop and for a savepoint, every file is finished. */
#include "connectors/file/table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connectors/file/committer.h"
#include "connectors/file/ledger.h"
#include "connectors/file/partition.h"
#include "connectors/index.h"
#include "runtime/base/hash.h"

#define FILE_BUFFER_BYTES (128 << 10)
#define ALL_BUFFERS_BYTES (4 << 20)
/* How often to see whether a partition has become complete while no rows came. */
#define MARK_CHECK_MS 200

typedef struct {
    char *partition; /* Its folder below the root: "/a=1/b=2", or "". */
    char *path;
    uint64_t size_bytes, handed_bytes; /* In the file; and of those, told to the committer. */
    uint32_t crc;
    weir_bytes buffer;
    int64_t row_count, begun_ms, written_ms;
    int64_t due_ms; /* When its partition is complete. */
    bool finished;
    uint64_t checkpoint_id; /* The first to list it as finished, or 0. */
} output_file;

typedef struct {
    weir_env *env;
    const weir_file_table *table;
    weir_file_committer *committer;
    weir_encoder *encoder;
    weir_file_id next;
    bool ended;
    int64_t checked_ms;
    size_t buffered_bytes;
    WEIR_VEC(output_file *) files;

    /* The newest file of each partition. These are made afresh whenever a file is forgotten. */
    weir_arena arena;
    weir_index partitions;
    WEIR_VEC(output_file *) newest;

    weir_bytes partition, spelling;
} file_sink;

static weir_status sink_open(weir_env *env, void **result, weir_error *err) {
    (void)err;
    file_sink *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    self->table = env->node->config;
    self->committer = env->service;
    self->encoder = weir_encoder_new(&self->table->format, self->table->stored_columns, env);
    self->next =
        (weir_file_id){weir_committer_tag(self->committer), env->run->number, env->subtask, 0};
    self->checked_ms = env->now_ms;
    weir_committer_set_clock(self->committer, env->subtask, WEIR_TIME_MIN);
    return WEIR_OK;
}

/* The committer makes these folders durable. */
static int create_file(char *path, size_t root_size) {
    for (char *slash = path + root_size; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int result = mkdir(path, 0777);
        *slash = '/';
        if (result != 0 && errno != EEXIST) return -1;
    }
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static weir_status flush_file(file_sink *self, output_file *file, weir_error *err) {
    weir_text text = weir_bytes_text(&file->buffer);
    if (text.size == 0) return WEIR_OK;
    char *hidden = weir_hidden_path(file->path);
    int fd = file->size_bytes > 0
                 ? open(hidden, O_WRONLY | O_APPEND | O_CLOEXEC)
                 : create_file(hidden, strlen(weir_committer_root(self->committer)));
    weir_status status = fd < 0 ? weir_file_error(err, errno, "write", hidden)
                                : weir_file_write_all(fd, text, hidden, err);
    if (fd >= 0 && close(fd) != 0 && status == WEIR_OK)
        status = weir_file_error(err, errno, "write", hidden);
    free(hidden);
    file->crc = weir_crc32c(file->crc, text.data, text.size);
    file->size_bytes += text.size;
    self->buffered_bytes -= text.size;
    file->buffer.size = 0;
    /* Among many partitions, buffers that stayed would add up. */
    if (self->partitions.count > ALL_BUFFERS_BYTES / FILE_BUFFER_BYTES)
        weir_bytes_free(&file->buffer);
    return status;
}

static weir_status finish_file(file_sink *self, output_file *file, weir_error *err) {
    file->finished = true;
    WEIR_TRY(flush_file(self, file, err));
    weir_bytes_free(&file->buffer);
    return WEIR_OK;
}

static void free_file(output_file *file) {
    weir_bytes_free(&file->buffer);
    free(file->partition);
    free(file->path);
    free(file);
}

static void make_newest(file_sink *self, output_file *file) {
    uint32_t number =
        weir_index_add(&self->partitions, &self->arena, weir_text_of(file->partition));
    if (number == self->newest.count) WEIR_VEC_PUSH(self->newest, file);
    self->newest.items[number] = file;
}

static weir_status set_due(const file_sink *self, output_file *file, weir_error *err) {
    const weir_file_table *table = self->table;
    int64_t from_ms = self->env->now_ms;
    file->due_ms = WEIR_TIME_MAX;
    if (!table->commit_policy) return WEIR_OK;
    if (table->commit_trigger == WEIR_COMMIT_BY_WATERMARK) {
        WEIR_TRY(weir_partition_time(table, file->path, self->env->scratch, &from_ms, err));
        from_ms++; /* The watermark must pass it. */
    }
    if (__builtin_add_overflow(from_ms, table->commit_delay_ms, &file->due_ms))
        file->due_ms = WEIR_TIME_MAX;
    return WEIR_OK;
}

static weir_status begin_file(file_sink *self, output_file **result, weir_error *err) {
    output_file *file = weir_calloc(1, sizeof *file);
    file->partition = weir_format("%.*s", WEIR_TEXT_ARGS(weir_bytes_text(&self->partition)));
    char *folder = weir_format("%s%s", weir_committer_root(self->committer), file->partition);
    file->path = weir_part_path(folder, self->next);
    free(folder);
    file->begun_ms = self->env->now_ms;
    if (set_due(self, file, err) != WEIR_OK) {
        free_file(file);
        return WEIR_ERR_DATA;
    }
    self->next.number++;
    WEIR_VEC_PUSH(self->files, file);
    make_newest(self, file);
    *result = file;
    return WEIR_OK;
}

/* WEIR_ERR_DATA if the row can have no partition. */
static weir_status file_for_row(file_sink *self, const weir_batch *batch, uint32_t row,
                                output_file **file, weir_error *err) {
    uint32_t number = self->newest.count > 0 ? 0 : WEIR_INDEX_ABSENT;
    if (self->table->partition_key_count > 0) {
        self->partition.size = 0;
        WEIR_TRY(
            weir_partition_of_row(self->table, batch, row, &self->spelling, &self->partition, err));
        number = weir_index_find(&self->partitions, weir_bytes_text(&self->partition));
    }
    if (number == WEIR_INDEX_ABSENT || self->newest.items[number]->finished)
        return begin_file(self, file, err);
    *file = self->newest.items[number];
    return WEIR_OK;
}

static weir_status append(file_sink *self, output_file *file, weir_text line, weir_error *err) {
    weir_bytes_append(&file->buffer, line.data, line.size);
    weir_bytes_put_u8(&file->buffer, '\n');
    self->buffered_bytes += line.size + 1;
    file->row_count++;
    file->written_ms = self->env->now_ms;
    if (file->size_bytes + file->buffer.size >= (uint64_t)self->table->roll_bytes)
        return finish_file(self, file, err);
    return file->buffer.size >= FILE_BUFFER_BYTES ? flush_file(self, file, err) : WEIR_OK;
}

static weir_status sink_process(void *context, weir_input *in, weir_output *out, weir_error *err) {
    (void)out;
    file_sink *self = context;
    const weir_batch *batch = in->batch;
    bool rejected[WEIR_BATCH_ROWS] = {0};
    const weir_text *lines;
    WEIR_TRY(weir_encode(self->encoder, batch, rejected, &lines, err));
    for (uint32_t row = 0; row < batch->row_count; row++) {
        output_file *file;
        if (rejected[row]) continue;
        if (file_for_row(self, batch, row, &file, err) == WEIR_OK)
            WEIR_TRY(append(self, file, lines[row], err));
        else
            WEIR_TRY(weir_env_reject_row(self->env, batch, row, err));
    }
    if (self->buffered_bytes < ALL_BUFFERS_BYTES) return WEIR_OK;
    for (size_t i = 0; i < self->newest.count; i++)
        WEIR_TRY(flush_file(self, self->newest.items[i], err));
    return WEIR_OK;
}

static weir_status sink_advance(void *context, weir_output *out, weir_error *err) {
    (void)out;
    file_sink *self = context;
    const weir_file_table *table = self->table;
    weir_env *env = self->env;
    if (env->now_ms - self->checked_ms >= table->roll_check_ms) {
        self->checked_ms = env->now_ms;
        for (size_t i = 0; i < self->newest.count; i++) {
            output_file *file = self->newest.items[i];
            if (env->now_ms - file->begun_ms >= table->roll_age_ms ||
                env->now_ms - file->written_ms >= table->roll_quiet_ms)
                WEIR_TRY(finish_file(self, file, err));
        }
    }
    env->wake_at_ms = WEIR_MIN(env->wake_at_ms, self->checked_ms + table->roll_check_ms);
    if (table->commit_policy)
        env->wake_at_ms = WEIR_MIN(env->wake_at_ms, env->now_ms + MARK_CHECK_MS);
    return WEIR_OK;
}

static weir_status sink_finish(void *context, weir_output *out, weir_error *err) {
    (void)out, (void)err;
    ((file_sink *)context)->ended = true;
    return WEIR_OK;
}

/* What a file's `due_ms` is compared with. Only at the end is it WEIR_TIME_MAX. */
static int64_t clock_ms(const file_sink *self) {
    if (self->ended) return WEIR_TIME_MAX;
    if (self->table->commit_trigger == WEIR_COMMIT_BY_CLOCK) return self->env->now_ms;
    if (!self->env->input_idle) return self->env->watermark_ms;
    /* A subtask that gets no rows goes along with the others, as it would in a merge. */
    int64_t highest_ms = weir_committer_highest_clock_ms(self->committer);
    return WEIR_MAX(self->env->watermark_ms, highest_ms);
}

static void forget_published(file_sink *self) {
    uint64_t published_id = weir_committer_published_id(self->committer);
    size_t kept = 0;
    for (size_t i = 0; i < self->files.count; i++) {
        output_file *file = self->files.items[i];
        if (file->checkpoint_id != 0 && file->checkpoint_id <= published_id)
            free_file(file);
        else
            self->files.items[kept++] = file;
    }
    if (kept == self->files.count) return;
    self->files.count = kept;
    self->newest.count = 0;
    self->partitions = (weir_index){0};
    weir_arena_clear(&self->arena);
    for (size_t i = 0; i < kept; i++) make_newest(self, self->files.items[i]);
}

static void hand_over(const file_sink *self, output_file *file, uint64_t checkpoint_id) {
    weir_file_committer *committer = self->committer;
    bool is_new = file->handed_bytes == 0;
    if (is_new && self->table->commit_policy)
        weir_committer_add(committer, WEIR_CHORE_MARK, file->path, file->due_ms, checkpoint_id);
    if (file->size_bytes > file->handed_bytes)
        weir_committer_add(committer, is_new ? WEIR_CHORE_SYNC_NEW : WEIR_CHORE_SYNC, file->path, 0,
                           checkpoint_id);
    file->handed_bytes = file->size_bytes;
    if (!file->finished || file->checkpoint_id != 0) return;
    file->checkpoint_id = checkpoint_id;
    weir_committer_add(committer, WEIR_CHORE_PUBLISH, file->path, file->row_count, checkpoint_id);
}

static weir_status sink_snapshot(void *context, weir_snapshot *into, weir_error *err) {
    file_sink *self = context;
    forget_published(self);
    weir_ledger ledger = {.lineage = self->env->run->lineage,
                          .root = weir_committer_root(self->committer),
                          .next = self->next};
    for (size_t i = 0; i < self->files.count; i++) {
        output_file *file = self->files.items[i];
        if (into->last || file->due_ms <= clock_ms(self))
            WEIR_TRY(finish_file(self, file, err));
        else
            WEIR_TRY(flush_file(self, file, err));
        hand_over(self, file, into->checkpoint_id);
        WEIR_ARENA_PUSH(
            self->env->scratch, ledger.entries,
            (weir_ledger_entry){file->path, file->size_bytes, file->crc, file->finished});
    }
    weir_committer_set_clock(self->committer, self->env->subtask, clock_ms(self));
    weir_ledger_save(&ledger, into);
    return WEIR_OK;
}

/* A finished file takes one checkpoint to be published, and another to leave the ledger. */
static bool sink_wants_checkpoint(void *context) {
    const file_sink *self = context;
    for (size_t i = 0; i < self->files.count; i++)
        if (self->files.items[i]->finished) return true;
    return self->table->commit_policy &&
           weir_committer_falls_due(self->committer, self->env->subtask, clock_ms(self));
}

static void sink_close(void *context) {
    file_sink *self = context;
    for (size_t i = 0; i < self->files.count; i++) free_file(self->files.items[i]);
    free(self->files.items);
    free(self->newest.items);
    weir_encoder_free(self->encoder);
    weir_bytes_free(&self->partition);
    weir_bytes_free(&self->spelling);
    weir_arena_free(&self->arena);
    free(self);
}

const weir_operator_class weir_file_sink_operator = {
    .name = "file sink",
    .open = sink_open,
    .process = sink_process,
    .advance = sink_advance,
    .finish = sink_finish,
    .snapshot = sink_snapshot,
    .wants_checkpoint = sink_wants_checkpoint,
    .close = sink_close,
};
