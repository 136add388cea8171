/* channel.c: names rows in flight in a checkpoint.
 *   (1) They are named by edge, sender and receiver, never by a position in a gate or a writer:
 *       on a pointwise edge those two positions differ. */
#include "runtime/dataflow/channel/channel.h"

enum { FORMAT_VERSION = 1 };

void weir_channel_save(const weir_channel *channel, weir_channel_end end, weir_bytes *buffers,
                       weir_snapshot *into) {
    if (buffers->size == 0) return;
    uint32_t name[] = {FORMAT_VERSION, channel->shuffle, channel->sender, channel->receiver, end};
    weir_state_handle *handle = weir_state_handle_of_bytes(buffers, WEIR_HANDLE_TRANSIENT);
    into->owner = WEIR_IN_FLIGHT;
    weir_snapshot_add(into, "buffers", (weir_text){(const char *)name, sizeof name}, &handle, 1);
    weir_state_handle_release(handle);
}

bool weir_channel_identify(const weir_part *part, weir_channel *named, weir_channel_end *end) {
    weir_reader reader = weir_reader_of(part->data);
    uint32_t version = weir_reader_u32(&reader);
    named->shuffle = weir_reader_u32(&reader);
    named->sender = weir_reader_u32(&reader);
    named->receiver = weir_reader_u32(&reader);
    *end = weir_reader_u32(&reader) == WEIR_AT_SENDER ? WEIR_AT_SENDER : WEIR_AT_RECEIVER;
    return version == FORMAT_VERSION && weir_reader_done(&reader) && part->handle_count == 1;
}
