/* wire_fuzz.c: a peer's bytes, through the frames, the notes, a gate and the row decoder. */
#include "runtime/dataflow/channel/gate.h"
#include "runtime/job/cluster/notes.h"
#include "runtime/job/cluster/wire.h"

static void consume(weir_gate *gate, weir_arena *arena) {
    const weir_type *text = weir_type_of(WEIR_VARBINARY), *number = weir_type_of(WEIR_DECIMAL);
    const weir_field fields[] = {{"a", weir_type_of(WEIR_INT)},
                                 {"b", weir_type_map(arena, text, number)}};
    for (weir_channel *channel = NULL; (channel = weir_gate_next(gate));) {
        weir_batch batch;
        weir_error err;
        weir_message_take(channel->in.queue.first, WEIR_BATCH_ROWS, weir_type_row(arena, fields, 2),
                          arena, &batch, &err);
        weir_gate_consumed(gate, channel);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_pool pool;
    weir_mailbox task, link;
    weir_pool_init(&pool);
    weir_mailbox_init(&task, NULL);
    weir_mailbox_init(&link, NULL);
    /* One channel in, one out, and one that does not cross this connection. */
    weir_channel channels[] = {
        {0, .upstream = &link, .downstream = &task, .credit_note = {.kind = WEIR_CREDIT}},
        {1, .upstream = &task, .downstream = &link,
         .credit_note = {.kind = WEIR_CREDIT, .channel = 1}},
        {2, .upstream = &task, .downstream = &task}};
    struct weir_crossing crossings[WEIR_COUNT(channels)] = {0};
    weir_wire wire = {&pool, channels, WEIR_COUNT(channels), &link, crossings};
    weir_gate gate = {.pool = &pool};
    weir_gate_add(&gate, &channels[0], 0);

    weir_arena arena = {0};
    weir_bytes out = {0};
    weir_text in = {(const char *)data, size};
    weir_frame frame;
    weir_error err;
    weir_status status = weir_wire_take_preamble(&in, &err);
    while (status == WEIR_OK &&
           weir_wire_take_frame(&in, WEIR_FRAME_BYTES_MAX, &frame, &err) == WEIR_OK) {
        for (weir_queue mail = weir_mailbox_collect(&link); mail.first;)
            weir_wire_put_message(&wire, weir_queue_pop(&mail), &out);
        if (frame.type == WEIR_FRAME_PING) consume(&gate, &arena);
        if (frame.type > WEIR_FRAME_NOTE) status = weir_wire_deliver(&wire, frame, &err);
        if (frame.type == WEIR_FRAME_NOTE) {
            weir_note note;
            weir_note_decode(frame.fields, NULL, &note);
            weir_note_free(&note);
        }
        for (weir_queue mail = weir_mailbox_collect(&task); mail.first;) {
            weir_message *message = weir_queue_pop(&mail);
            if (message->kind != WEIR_CREDIT)
                weir_gate_receive(&gate, &channels[message->channel], message);
        }
    }
    weir_gate_cut(&gate);
    weir_gate_destroy(&gate);
    weir_mailbox_destroy(&pool, &task);
    weir_mailbox_destroy(&pool, &link);
    weir_pool_destroy(&pool);
    weir_bytes_free(&out);
    weir_arena_free(&arena);
    return 0;
}
