/* result_scan.c: a source of the rows that an operator has emitted, read from its saved state.
 *   (1) It opens the operator on that state, and walks its own key groups one after another. So
 *       each row starts in the subtask that emitted it.
 *   (2) It saves how many rows each key group has given, so any parallelism can restore it. */
#include "operators/entries.h"
#include "operators/rebuild/rebuild.h"
#include "operators/view_walk.h"
#include "runtime/dataflow/time/splits.h"

enum { FORMAT_VERSION = 1 };
#define GROUP_DONE UINT64_MAX

typedef struct {
    weir_output out; /* First, so that it leads back here. */
    weir_env *env;
    weir_split *split; /* NULL at the end. */

    weir_env inner_env;
    weir_counters inner_counters;
    void *inner;

    weir_view_walk walk;
    uint32_t first_group, group, end_group;
    uint64_t seen_rows; /* Of `group`, with those that an earlier run gave. */
    uint64_t given_rows[WEIR_KEY_GROUPS];
    weir_extent extent; /* In key groups. */
} result_scan;

static weir_status push(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    (void)port;
    result_scan *self = (result_scan *)out;
    uint64_t known = self->given_rows[self->group] - self->seen_rows;
    self->seen_rows += batch->row_count;
    if (known >= batch->row_count) return WEIR_OK;
    weir_batch rows = weir_batch_slice(self->env->scratch, batch, (uint32_t)known,
                                       batch->row_count - (uint32_t)known);
    rows.kinds = NULL;
    self->given_rows[self->group] = self->seen_rows;
    return weir_split_emit(self->split, &rows, err);
}

static bool never_full(weir_output *out) {
    (void)out;
    return false;
}

static weir_status restore(result_scan *self, const weir_part *part, weir_error *err) {
    weir_reader reader = weir_reader_of(part->data);
    reader.failed |= weir_reader_u8(&reader) != FORMAT_VERSION;
    while (weir_reader_left(&reader) > 0) {
        uint8_t group = weir_reader_u8(&reader) % WEIR_KEY_GROUPS;
        self->given_rows[group] = weir_reader_varint(&reader);
    }
    return reader.failed ? weir_entries_unreadable(self->env, err) : WEIR_OK;
}

static weir_status open_scan(weir_env *env, void **opened, weir_error *err) {
    const weir_result_scan_config *config = env->node->config;
    result_scan *self = *opened = weir_calloc(1, sizeof *self);
    self->out = (weir_output){.push = push, .full = never_full};
    self->env = env;
    if (config->node)
        self->split =
            weir_splits_add(env->splits, weir_arena_format(env->scratch, "%s, part %u",
                                                           env->node->label, env->subtask));
    weir_splits_assigned(env->splits);
    if (!config->node) return WEIR_OK;

    self->first_group = self->group = weir_first_key_group(env->subtask, env->parallelism);
    self->end_group = weir_first_key_group(env->subtask + 1, env->parallelism);
    for (size_t i = 0; i < env->restored_count; i++)
        WEIR_TRY(restore(self, &env->restored[i], err));
    self->extent = (weir_extent){self->first_group, self->first_group, self->end_group};
    weir_split_show_extent(self->split, &self->extent);
    self->inner_env = *env;
    self->inner_env.node = config->node;
    self->inner_env.counters = &self->inner_counters;
    self->inner_env.restored = config->parts.items;
    self->inner_env.restored_count = config->parts.count;
    self->inner_env.stored_members = config->stored_members;
    return config->node->operator_class->open(&self->inner_env, &self->inner, err);
}

static weir_status poll_scan(void *opened, weir_error *err) {
    result_scan *self = opened;
    if (!self->split) return WEIR_BLOCKED;
    while (self->group < self->end_group && self->given_rows[self->group] == GROUP_DONE)
        self->group++;
    weir_counter_set(&self->extent.offset, self->group);
    if (self->group == self->end_group) {
        weir_split_reach_limit(self->split);
        self->split = NULL;
        return WEIR_OK;
    }
    const weir_traits *traits = &self->inner_env.node->traits;
    if (!self->walk.view) {
        weir_scan group = weir_scan_of_group(0, 0, self->group);
        self->walk = (weir_view_walk){traits->result, group.next, group.last, traits->first_place,
                                      .last_place = traits->last_place};
        self->seen_rows = 0;
    }
    weir_status status = weir_view_walk_step(&self->walk, self->inner, &self->out, err);
    if (status != WEIR_OK) return status == WEIR_AGAIN ? WEIR_OK : status;
    weir_view_walk_free(&self->walk);
    self->given_rows[self->group] = GROUP_DONE;
    return WEIR_OK;
}

static weir_status snapshot_scan(void *opened, weir_snapshot *into, weir_error *err) {
    (void)err;
    const result_scan *self = opened;
    if (!self->inner) return WEIR_OK;
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, FORMAT_VERSION);
    for (uint32_t group = self->first_group; group < self->end_group; group++) {
        weir_bytes_put_u8(&data, (uint8_t)group);
        weir_bytes_put_varint(&data, self->given_rows[group]);
    }
    weir_snapshot_add(into, "key groups", weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
    return WEIR_OK;
}

static void close_scan(void *opened) {
    result_scan *self = opened;
    if (self->inner) self->inner_env.node->operator_class->close(self->inner);
    weir_view_walk_free(&self->walk);
    free(self);
}

const weir_operator_class weir_result_scan_operator = {.name = "result scan",
                                                       .open = open_scan,
                                                       .poll = poll_scan,
                                                       .snapshot = snapshot_scan,
                                                       .close = close_scan};
