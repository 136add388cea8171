/* channel.c: names rows in flight in a checkpoint.
 *   (1) They are named by edge, sender and receiver, never by a position in a gate or a writer:
 *       on a pointwise edge those two positions differ. */
#include "runtime/channel/channel.h"

enum { FORMAT_VERSION = 1 };

void weir_channel_save(const weir_channel *channel, weir_channel_end end, weir_bytes *buffers,
                       weir_snapshot *into) {
    if (buffers->size == 0) return;
    uint32_t name[] = {FORMAT_VERSION, channel->shuffle, channel->sender, channel->receiver, end};
    weir_piece *piece = weir_piece_of_bytes(buffers, WEIR_PIECE_TRANSIENT);
    into->owner = WEIR_IN_FLIGHT;
    weir_snapshot_add(into, "buffers", (weir_text){(const char *)name, sizeof name}, &piece, 1);
    weir_piece_release(piece);
}

bool weir_channel_identify(const weir_part *part, weir_channel *named, weir_channel_end *end) {
    weir_reader reader = weir_reader_of(part->data);
    uint32_t version = weir_reader_u32(&reader);
    named->shuffle = weir_reader_u32(&reader);
    named->sender = weir_reader_u32(&reader);
    named->receiver = weir_reader_u32(&reader);
    *end = weir_reader_u32(&reader) == WEIR_AT_SENDER ? WEIR_AT_SENDER : WEIR_AT_RECEIVER;
    return version == FORMAT_VERSION && weir_reader_done(&reader) && part->piece_count == 1;
}
