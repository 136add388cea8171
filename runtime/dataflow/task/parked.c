/* parked.c: keeps and stores parked rows.
 *
 *   part's data = u32 version, u32 node id, the cursor
 *   its handle   = (varint input, varint row count, a run as in packing.h after its size)... */
#include "runtime/dataflow/task/parked.h"

#include "runtime/dataflow/channel/channel.h"
#include "runtime/dataflow/channel/packing.h"
#include "runtime/dataflow/graph/graph.h"

#define PART_NAME "parked"
enum { FORMAT_VERSION = 1 };

void weir_parked_add(weir_parked *parked, const weir_batch *batch, uint32_t input) {
    weir_kept_batch *kept = weir_batch_keep(batch, input);
    *(parked->first ? &parked->last->next : &parked->first) = kept;
    parked->last = kept;
}

weir_batch weir_parked_front(const weir_parked *parked, weir_arena *scratch) {
    const weir_batch *batch = &parked->first->batch;
    return weir_batch_slice(scratch, batch, parked->done_rows,
                            batch->row_count - parked->done_rows);
}

void weir_parked_consume(weir_parked *parked, uint32_t row_count) {
    parked->done_rows += row_count;
    if (parked->done_rows < parked->first->batch.row_count) return;
    parked->first = weir_kept_batch_free(parked->first);
    parked->done_rows = 0;
}

void weir_parked_free(weir_parked *parked) {
    while (parked->first) parked->first = weir_kept_batch_free(parked->first);
    weir_bytes_free(&parked->cursor);
}

static void save_list(const weir_kept_batch *kept, uint32_t first_row, weir_bytes *into) {
    weir_arena arena = {0};
    weir_bytes run = {0};
    for (; kept; kept = kept->next, first_row = 0) {
        uint32_t count = kept->batch.row_count - first_row;
        uint32_t *rows = WEIR_RAW(&arena, uint32_t, count);
        for (uint32_t i = 0; i < count; i++) rows[i] = first_row + i;
        weir_packer packer = weir_packer_new(&arena, &kept->batch);
        run.size = 0;
        weir_pack(&packer, rows, count, &run);
        weir_bytes_put_varint(into, kept->input);
        weir_bytes_put_varint(into, count);
        weir_bytes_put_text(into, weir_bytes_text(&run));
        weir_arena_clear(&arena);
    }
    weir_bytes_free(&run);
    weir_arena_free(&arena);
}

void weir_parked_save(const weir_parked *parked, const weir_kept_batch *kept, const weir_env *env,
                      weir_snapshot *into) {
    if (!kept && !parked->first) return;
    WEIR_ASSERT(!kept || parked->cursor.size == 0);
    weir_bytes data = {0}, rows = {0};
    weir_bytes_put_u32(&data, FORMAT_VERSION);
    weir_bytes_put_u32(&data, env->node->id);
    weir_bytes_append(&data, parked->cursor.data, parked->cursor.size);
    save_list(kept, 0, &rows);
    save_list(parked->first, parked->done_rows, &rows);
    weir_state_handle *handle = weir_state_handle_of_bytes(&rows, WEIR_HANDLE_TRANSIENT);
    into->owner = WEIR_IN_FLIGHT;
    weir_snapshot_add(into, PART_NAME, weir_bytes_text(&data), &handle, 1);
    weir_state_handle_release(handle);
    weir_bytes_free(&data);
}

bool weir_parked_identify(const weir_part *part, uint32_t *node_id) {
    weir_reader reader = weir_reader_of(part->data);
    uint32_t version = weir_reader_u32(&reader);
    *node_id = weir_reader_u32(&reader);
    return strcmp(part->owner, WEIR_IN_FLIGHT) == 0 && strcmp(part->name, PART_NAME) == 0 &&
           version == FORMAT_VERSION && !reader.failed && part->handle_count == 1;
}

static bool load_batch(weir_parked *parked, const weir_node *node, weir_reader *reader,
                       weir_arena *arena) {
    uint64_t input = weir_reader_varint(reader), count = weir_reader_varint(reader);
    weir_text run = weir_reader_text(reader);
    weir_batch batch;
    if (reader->failed || input >= node->inputs.count || count == 0 || count > WEIR_BATCH_ROWS ||
        !weir_unpack(arena, weir_edge_type(&node->inputs.items[input]), run, 0, (uint32_t)count,
                     &batch))
        return false;
    weir_parked_add(parked, &batch, (uint32_t)input);
    return true;
}

weir_status weir_parked_restore(weir_parked *parked, const weir_node *node, const weir_part *part,
                                weir_error *err) {
    const size_t header_bytes = 2 * sizeof(uint32_t);
    weir_bytes_append(&parked->cursor, part->data.data + header_bytes,
                      part->data.size - header_bytes);
    weir_bytes buffer = {0};
    weir_arena arena = {0};
    weir_text saved = {0};
    weir_status status = weir_state_handle_read(part->handles[0], &buffer, &saved, err);
    weir_reader reader = weir_reader_of(saved);
    while (status == WEIR_OK && weir_reader_left(&reader) > 0) {
        if (!load_batch(parked, node, &reader, &arena))
            status = weir_error_set(err, WEIR_ERR_CORRUPT, "saved rows in flight are malformed");
        weir_arena_clear(&arena);
    }
    weir_arena_free(&arena);
    weir_bytes_free(&buffer);
    return status;
}
