/* writer.c: the sending half of channels.
 *   (1) A buffer carries the writer's progress as of its closing, so every row in it, and every
 *       row before it, is ahead of that watermark.
 *   (2) The two halves of an update share a buffer if they share a channel, so that no barrier can
 *       overtake just one of them. */
#include "runtime/channel/writer.h"

#include "runtime/types/codec.h"

enum { ROW_HEAD_BYTES_MAX = 10 };

void weir_writer_init(weir_writer *writer, const weir_shuffle *shuffle, weir_pool *pool,
                      weir_channel *channels, uint32_t channel_count, uint32_t backlog_max) {
    *writer = (weir_writer){.shuffle = shuffle,
                            .pool = pool,
                            .channels = channels,
                            .channel_count = channel_count,
                            .turn = channels->sender, /* So that senders do not start on one. */
                            .backlog_max = backlog_max,
                            .progress = WEIR_NO_PROGRESS};
    for (uint32_t i = 0; i < channel_count; i++) {
        channels[i].out.writer = writer;
        channels[i].out.told = WEIR_NO_PROGRESS;
    }
}

void weir_writer_destroy(weir_writer *writer) {
    for (uint32_t i = 0; i < writer->channel_count; i++) {
        weir_message_free(writer->pool, writer->channels[i].out.open);
        weir_queue_free(writer->pool, &writer->channels[i].out.queue);
    }
}

static void send_what_may_go(weir_channel *channel) {
    weir_writer *writer = channel->out.writer;
    for (weir_message *message = NULL; (message = channel->out.queue.first);) {
        if (message->kind == WEIR_ROWS) {
            if (channel->out.credit == 0) return;
            channel->out.credit--;
            writer->backlog--;
            message->backlog = --channel->out.backlog;
        }
        if (message->kind == WEIR_BARRIER) writer->barriers_queued--;
        weir_mailbox_post(channel->downstream, weir_queue_pop(&channel->out.queue));
    }
}

static void enqueue(weir_channel *channel, weir_message *message) {
    if (message->kind == WEIR_ROWS) {
        channel->out.backlog++;
        channel->out.writer->backlog++;
    }
    weir_queue_push(&channel->out.queue, message);
    send_what_may_go(channel);
}

/* Queues the open buffer or, without one, any progress that the receiver has not been told. */
static void close_buffer(weir_channel *channel) {
    const weir_writer *writer = channel->out.writer;
    weir_message *message = channel->out.open;
    if (!message && weir_progress_equal(channel->out.told, writer->progress)) return;
    if (!message) message = weir_message_new(writer->pool, WEIR_PROGRESS, channel->id);
    channel->out.open = NULL;
    channel->out.told = message->progress = writer->progress;
    enqueue(channel, message);
}

static inline void add_row(weir_channel *channel, const weir_batch *batch, const weir_text *rows,
                           uint32_t row) {
    uint8_t kind = weir_batch_kind(batch, row);
    weir_message *open = channel->out.open;
    if (open) {
        bool paired = kind == WEIR_UPDATE_BEFORE && row + 1 < batch->row_count;
        size_t size = rows[row].size + (paired ? rows[row + 1].size : 0) + 2 * ROW_HEAD_BYTES_MAX;
        bool second_half = kind == WEIR_UPDATE_AFTER && open->row_count == 1;
        if (open->row_count + paired >= WEIR_BATCH_ROWS ||
            (open->rows.size + size >= WEIR_BUFFER_BYTES && !second_half))
            close_buffer(channel);
    }
    if (!channel->out.open)
        channel->out.open = weir_message_new(channel->out.writer->pool, WEIR_ROWS, channel->id);
    weir_message_add_row(channel->out.open, kind, rows[row]);
}

static void add_all(weir_channel *channel, const weir_batch *batch, const weir_text *rows) {
    for (uint32_t row = 0; row < batch->row_count; row++) add_row(channel, batch, rows, row);
}

static void add_by_key(weir_writer *writer, const weir_batch *batch, const weir_text *rows,
                       weir_arena *scratch) {
    const weir_edge *edge = writer->shuffle->edge;
    const weir_text *keys =
        weir_keys_encode(scratch, batch->columns, edge->keys, edge->key_count, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        uint32_t key_group = weir_key_group(weir_hash(keys[row]));
        add_row(&writer->channels[weir_key_group_owner(key_group, writer->channel_count)], batch,
                rows, row);
    }
}

void weir_writer_write(weir_writer *writer, const weir_batch *batch, weir_arena *scratch) {
    const weir_text *rows =
        weir_rows_encode(scratch, batch->columns, NULL, batch->column_count, batch->row_count);
    writer->holding = true;
    if (writer->progress.flow == WEIR_IDLE) writer->progress.flow = WEIR_ACTIVE;
    switch (writer->shuffle->exchange) {
    case WEIR_HASH: add_by_key(writer, batch, rows, scratch); break;
    case WEIR_BROADCAST:
        for (uint32_t i = 0; i < writer->channel_count; i++)
            add_all(&writer->channels[i], batch, rows);
        break;
    default: add_all(&writer->channels[writer->turn++ % writer->channel_count], batch, rows);
    }
}

void weir_writer_advance(weir_writer *writer, weir_progress progress) {
    if (weir_progress_equal(writer->progress, progress)) return;
    writer->progress = progress;
    writer->holding = true;
}

void weir_writer_flush(weir_writer *writer) {
    if (!writer->holding) return;
    writer->holding = false;
    for (uint32_t i = 0; i < writer->channel_count; i++) {
        if (writer->channels[i].out.queue.first)
            writer->holding = true;
        else
            close_buffer(&writer->channels[i]);
    }
}

void weir_writer_barrier(weir_writer *writer, uint64_t checkpoint_id) {
    writer->holding = false;
    for (uint32_t i = 0; i < writer->channel_count; i++) {
        weir_channel *channel = &writer->channels[i];
        close_buffer(channel);
        weir_message *barrier = weir_message_new(writer->pool, WEIR_BARRIER, channel->id);
        barrier->checkpoint_id = checkpoint_id;
        writer->barriers_queued++;
        enqueue(channel, barrier);
    }
}

void weir_writer_overtake(weir_writer *writer, weir_snapshot *into) {
    for (uint32_t i = 0; i < writer->channel_count && writer->barriers_queued > 0; i++) {
        weir_channel *channel = &writer->channels[i];
        weir_bytes overtaken = {0};
        weir_message *barrier = weir_queue_overtake(&channel->out.queue, &overtaken);
        if (barrier) {
            weir_channel_save(channel, WEIR_AT_SENDER, &overtaken, into);
            weir_queue_push_front(&channel->out.queue, barrier);
            send_what_may_go(channel);
        }
        weir_bytes_free(&overtaken);
    }
}

void weir_writer_credited(weir_channel *channel) {
    channel->out.credit += weir_channel_collect(channel);
    send_what_may_go(channel);
}

void weir_writer_replay(weir_channel *channel, weir_queue *buffers) {
    while (buffers->first) enqueue(channel, weir_queue_pop(buffers));
}
