/* spiller.c: a file for each spilled chunk. None is synced: a checkpoint takes its own copy. */
#include "connectors/kit/outbox/spiller.h"

#include <inttypes.h>

#include "runtime/base/files.h"
#include "runtime/base/hash.h"

static weir_status spill(weir_spiller *spiller, const weir_outbox_chunk *chunk, weir_error *err) {
    weir_bytes buffer = {0};
    weir_text contents = {0};
    char *path = weir_format("%s/outbox-%" PRIu32 "-%" PRIu64, spiller->run->local_dir,
                             spiller->node_id, spiller->file_count++);
    weir_status status = weir_state_handle_read(chunk->handle, &buffer, &contents, err);
    if (status == WEIR_OK) status = weir_file_write(path, &contents, 1, err);
    if (status == WEIR_OK) {
        weir_outbox_chunk spilled = *chunk;
        spilled.handle = weir_state_handle_of_spill(path, contents.size);
        spilled.spilled = true;
        spilled.crc = weir_crc32c(0, contents.data, contents.size);
        weir_outbox_replace(spiller->outbox, chunk->handle, spilled);
    }
    free(path);
    weir_bytes_free(&buffer);
    return status;
}

static int64_t step(void *self) {
    weir_spiller *spiller = self;
    weir_outbox_chunk chunk;
    if (!weir_outbox_needs_spill(spiller->outbox) ||
        !weir_outbox_choose_spill(spiller->outbox, &chunk))
        return WEIR_DUE_NEVER;
    weir_error err;
    weir_status status = spill(spiller, &chunk, &err);
    weir_state_handle_release(chunk.handle);
    if (status == WEIR_OK) return WEIR_DUE_NOW;
    weir_error_context(&err, "moving uncommitted output from memory to disk");
    weir_run_fail(spiller->run, &err);
    return WEIR_DUE_NEVER;
}

void weir_spiller_start(weir_spiller *spiller, weir_run *run, weir_outbox *outbox,
                        uint32_t node_id) {
    *spiller = (weir_spiller){.run = run, .outbox = outbox, .node_id = node_id};
    spiller->actor = run->scheduler->create(run->scheduler, "spill", WEIR_BLOCKING, step, spiller);
}
