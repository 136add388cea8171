/* records.h: how output records lie in a chunk, which is what an outbox holds and a checkpoint
 * stores. The version of a writer's part covers this layout. */
#ifndef WEIR_OUTBOX_RECORDS_H
#define WEIR_OUTBOX_RECORDS_H

#include "runtime/base/bytes.h"
#include "runtime/types/batch.h"

/* A text whose `data` is NULL is absent, which is not the same as empty. */
typedef struct {
    weir_text key, value;
    weir_text topic;      /* Absent for the sink's own. */
    weir_text headers;    /* As written by weir_header_put(). */
    int64_t timestamp_ms; /* 0 for the time of sending. */
} weir_outgoing;

/* A varint of the size plus one, or of zero if it is absent; then the bytes. */
static inline void weir_optional_put(weir_bytes *bytes, weir_text text) {
    weir_bytes_put_varint(bytes, text.data ? text.size + 1 : 0);
    if (text.data) weir_bytes_append(bytes, text.data, text.size);
}

static inline weir_text weir_optional_read(weir_reader *r) {
    uint64_t size = weir_reader_varint(r);
    return size == 0 ? (weir_text){0} : weir_reader_take(r, size - 1);
}

static inline bool weir_outgoing_is_plain(const weir_outgoing *record) {
    return !record->topic.data && !record->headers.data && record->timestamp_ms == 0;
}

static inline void weir_outgoing_put(weir_bytes *bytes, const weir_outgoing *record) {
    bool plain = weir_outgoing_is_plain(record);
    weir_bytes_put_u8(bytes, plain);
    weir_optional_put(bytes, record->key);
    weir_optional_put(bytes, record->value);
    if (plain) return;
    weir_optional_put(bytes, record->topic);
    weir_optional_put(bytes, record->headers);
    weir_bytes_put_i64(bytes, record->timestamp_ms);
}

static inline weir_outgoing weir_outgoing_read(weir_reader *r) {
    weir_outgoing record = {0};
    bool plain = weir_reader_u8(r) != 0;
    record.key = weir_optional_read(r);
    record.value = weir_optional_read(r);
    if (plain) return record;
    record.topic = weir_optional_read(r);
    record.headers = weir_optional_read(r);
    record.timestamp_ms = weir_reader_i64(r);
    return record;
}

static inline void weir_header_put(weir_bytes *headers, weir_header header) {
    weir_bytes_put_text(headers, header.key);
    weir_optional_put(headers, header.value);
}

static inline weir_header weir_header_read(weir_reader *r) {
    weir_header header = {.key = weir_reader_text(r)};
    header.value = weir_optional_read(r);
    return header;
}

#endif
