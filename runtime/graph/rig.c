/* rig.c: plays the part of the tasks, the channels and the coordinator. */
#include "runtime/graph/rig.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "runtime/types/codec.h"

#define SUBTASKS_MAX 8

typedef struct stage stage;

typedef struct {
    weir_output out; /* First, so that its callbacks find the rest. */
    weir_rig *rig;
    stage *stage;
    void *self;
    weir_env env;
    weir_arena scratch;
    weir_counters counters;
    int64_t sent_watermark_ms;
    bool pushed, unfinished, finished;
} subtask;

struct stage {
    const weir_node *node;
    subtask subtasks[SUBTASKS_MAX];
    uint32_t parallelism, turn;
    int64_t watermark_ms, sent_watermark_ms; /* What a restore starts from. */
    weir_snapshot saved;
};

struct weir_rig {
    const weir_graph *graph;
    weir_rig_mode mode;
    void (*on_rows)(void *context, const weir_rig_rows *rows);
    void *context;
    stage *stages;
    weir_scheduler *scheduler;
    weir_monitor *monitor;
    weir_run run;
    const char *folder;
    char *run_folder;
    uint32_t parallelism;
    uint64_t restores;
    int64_t now_ms, rows_late;
    bool ended;
    weir_error failure;
};

const weir_operator_class weir_rig_input = {.name = "input"};

static bool is_input(const stage *s) { return s->node->operator_class == &weir_rig_input; }
static stage *stages_end(const weir_rig *rig) { return rig->stages + rig->graph->nodes.count; }

const weir_error *weir_rig_failure(const weir_rig *rig) {
    return rig->failure.status == WEIR_OK ? NULL : &rig->failure;
}

/* Ends a call of an operator. Returns whether it has more to do. */
static bool returned(subtask *t, weir_status status, const weir_error *err) {
    weir_rig *rig = t->rig;
    weir_arena_clear(&t->scratch);
    t->pushed = false;
    if (status == WEIR_OK || status == WEIR_AGAIN) return status == WEIR_AGAIN;
    if (!weir_rig_failure(rig)) rig->failure = *err;
    return false;
}

/* Rows */

static void process(subtask *t, uint32_t index, weir_batch batch, weir_arena *arena) {
    weir_error err;
    while (batch.row_count > 0 && !weir_rig_failure(t->rig)) {
        weir_input in = {.batch = &batch, .index = index};
        t->env.now_ms = t->rig->now_ms;
        weir_status status = t->stage->node->operator_class->process(t->self, &in, &t->out, &err);
        if (!returned(t, status, &err)) return;
        batch = weir_batch_slice(arena, &batch, in.done_rows, batch.row_count - in.done_rows);
    }
}

static void route(const subtask *from, stage *to, uint32_t index, const weir_batch *batch) {
    const weir_edge *edge = &to->node->inputs.items[index];
    weir_arena arena = {0};
    if (edge->exchange == WEIR_HASH) {
        weir_text *keys =
            weir_keys_encode(&arena, batch->columns, edge->keys, edge->key_count, batch->row_count);
        uint32_t *rows = WEIR_RAW(&arena, uint32_t, batch->row_count);
        for (uint32_t i = 0; i < to->parallelism; i++) {
            uint32_t count = 0;
            for (uint32_t row = 0; row < batch->row_count; row++)
                if (weir_key_group_owner(weir_key_group(weir_hash(keys[row])), to->parallelism) ==
                    i)
                    rows[count++] = row;
            if (count > 0)
                process(&to->subtasks[i], index, weir_batch_take(&arena, batch, rows, count),
                        &arena);
        }
    } else if (edge->exchange == WEIR_BROADCAST) {
        for (uint32_t i = 0; i < to->parallelism; i++)
            process(&to->subtasks[i], index, *batch, &arena);
    } else if (edge->exchange == WEIR_FORWARD && from->stage->parallelism == to->parallelism) {
        process(&to->subtasks[from->env.subtask], index, *batch, &arena);
    } else {
        process(&to->subtasks[to->turn++ % to->parallelism], index, *batch, &arena);
    }
    weir_arena_free(&arena);
}

static weir_status push(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    (void)err;
    subtask *t = (subtask *)out;
    weir_rig *rig = t->rig;
    WEIR_ASSERT(batch->row_count <= WEIR_BATCH_ROWS);
    t->pushed = true;
    rig->on_rows(rig->context, &(weir_rig_rows){t->stage->node, port, batch, t->sent_watermark_ms});
    for (stage *to = t->stage + 1; to < stages_end(rig); to++)
        for (uint32_t i = 0; i < to->node->inputs.count; i++) {
            const weir_edge *edge = &to->node->inputs.items[i];
            if (edge->from == t->stage->node && edge->port == port) route(t, to, i, batch);
        }
    return WEIR_OK;
}

static bool full(weir_output *out) { return ((subtask *)out)->pushed; }

void weir_rig_push(weir_rig *rig, const weir_node *input, const weir_batch *batch) {
    push(&rig->stages[input->id].subtasks[0].out, 0, batch, NULL);
}

/* Time */

static int64_t sent_watermark(const stage *s) {
    int64_t least_ms = WEIR_TIME_MAX;
    for (uint32_t i = 0; i < s->parallelism; i++)
        least_ms = WEIR_MIN(least_ms, s->subtasks[i].sent_watermark_ms);
    return least_ms;
}

static bool advance(subtask *t, int64_t watermark_ms) {
    const weir_operator_class *operator_class = t->stage->node->operator_class;
    weir_env *env = &t->env;
    weir_error err;
    env->now_ms = t->rig->now_ms;
    if (!t->unfinished && watermark_ms <= env->watermark_ms && env->now_ms < env->wake_at_ms)
        return false;
    t->out.watermark_ms = env->watermark_ms = WEIR_MAX(env->watermark_ms, watermark_ms);
    env->wake_at_ms = WEIR_TIME_MAX;
    t->unfinished = operator_class->advance &&
                    returned(t, operator_class->advance(t->self, &t->out, &err), &err);
    t->sent_watermark_ms = WEIR_MAX(t->sent_watermark_ms, t->out.watermark_ms);
    return t->unfinished || env->wake_at_ms <= env->now_ms;
}

static bool finish(subtask *t) {
    const weir_operator_class *operator_class = t->stage->node->operator_class;
    weir_error err;
    if (t->finished || !operator_class->finish) return false;
    t->finished = !returned(t, operator_class->finish(t->self, &t->out, &err), &err);
    return !t->finished;
}

/* Gives each subtask one call, if it is owed one. Returns whether any has more to do. */
static bool sweep(weir_rig *rig) {
    bool more = false;
    for (stage *s = rig->stages; s < stages_end(rig); s++) {
        if (is_input(s) || weir_rig_failure(rig)) continue;
        int64_t watermark_ms = WEIR_TIME_MAX;
        for (size_t i = 0; i < s->node->inputs.count; i++)
            watermark_ms = WEIR_MIN(
                watermark_ms, sent_watermark(&rig->stages[s->node->inputs.items[i].from->id]));
        bool inputs_ended = rig->ended && !more;
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++)
            more |= advance(t, watermark_ms) || (inputs_ended && finish(t));
    }
    return more && !weir_rig_failure(rig);
}

/* Opening and closing */

static void open_stage(weir_rig *rig, stage *s) {
    uint32_t wanted = s->node->parallelism > 0 ? s->node->parallelism : rig->parallelism;
    s->parallelism = is_input(s) ? 1 : WEIR_MIN(wanted, SUBTASKS_MAX);
    for (uint32_t i = 0; i < s->parallelism; i++) {
        subtask *t = &s->subtasks[i];
        *t = (subtask){.out = {push, full, s->sent_watermark_ms},
                       .rig = rig,
                       .stage = s,
                       .sent_watermark_ms = s->sent_watermark_ms,
                       .unfinished = true};
        t->env = (weir_env){.run = &rig->run,
                            .node = s->node,
                            .subtask = i,
                            .parallelism = s->parallelism,
                            .scratch = &t->scratch,
                            .counters = &t->counters,
                            .restored = s->saved.parts.items,
                            .restored_count = s->saved.parts.count,
                            .watermark_ms = s->watermark_ms,
                            .now_ms = rig->now_ms,
                            .wake_at_ms = WEIR_TIME_MAX};
        weir_error err;
        if (s->node->operator_class->open)
            returned(t, s->node->operator_class->open(&t->env, &t->self, &err), &err);
    }
    weir_snapshot_free(&s->saved);
}

static weir_status always_owner(void *owner, weir_error *err) {
    (void)owner, (void)err;
    return WEIR_OK;
}

static void open_run(weir_rig *rig) {
    rig->run_folder = weir_format("%s/%" PRIu64, rig->folder, rig->restores);
    if (mkdir(rig->run_folder, 0700) != 0)
        weir_file_error(&rig->failure, errno, "create", rig->run_folder);
    weir_run_init(&rig->run, &rig->graph->settings, rig->scheduler, rig->monitor);
    rig->run.job_id = rig->run.lineage = "test";
    rig->run.number = rig->restores + 1;
    rig->run.checkpoint_id = rig->restores;
    rig->run.worker_count = 1;
    rig->run.local_dir = rig->run_folder;
    rig->run.check_owner = always_owner;
    rig->run.memory.budget_bytes = (uint64_t)rig->graph->settings.memory_bytes;
    for (stage *s = rig->stages; s < stages_end(rig); s++) open_stage(rig, s);
}

static void close_run(weir_rig *rig) {
    rig->rows_late = weir_rig_rows_late(rig);
    for (stage *s = rig->stages; s < stages_end(rig); s++)
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
            if (s->node->operator_class->close && t->self) s->node->operator_class->close(t->self);
            weir_arena_free(&t->scratch);
        }
    weir_run_destroy(&rig->run);
    free(rig->run_folder);
}

static void save_stage(weir_rig *rig, stage *s) {
    const weir_operator_class *operator_class = s->node->operator_class;
    weir_error err;
    s->saved = (weir_snapshot){.checkpoint_id = rig->restores + 1,
                               .owner = s->node->state_name ? s->node->state_name : "",
                               .parallelism = s->parallelism};
    for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
        s->saved.subtask = t->env.subtask;
        t->env.now_ms = rig->now_ms;
        if (operator_class->flush) returned(t, operator_class->flush(t->self, &t->out, &err), &err);
        if (operator_class->snapshot)
            returned(t, operator_class->snapshot(t->self, &s->saved, &err), &err);
    }
    WEIR_ASSERT(s->saved.parts.count == 0 || s->node->state_name);
    s->watermark_ms = s->subtasks[0].env.watermark_ms;
    s->sent_watermark_ms = sent_watermark(s);
}

static void restore_at(weir_rig *rig, uint32_t parallelism, int64_t now_ms) {
    if (weir_rig_failure(rig)) return;
    for (stage *s = rig->stages; s < stages_end(rig); s++) save_stage(rig, s);
    close_run(rig);
    rig->restores++;
    rig->parallelism = parallelism;
    rig->now_ms = now_ms;
    open_run(rig);
}

void weir_rig_restore(weir_rig *rig, uint32_t parallelism) {
    restore_at(rig, parallelism, rig->now_ms);
}

void weir_rig_stop_until(weir_rig *rig, int64_t now_ms) {
    restore_at(rig, rig->parallelism, now_ms);
}

static void disturb(weir_rig *rig) {
    static const uint32_t parallelisms[] = {3, 1, 4, 2};
    if (rig->mode == WEIR_RIG_RESTORING) weir_rig_restore(rig, 1);
    if (rig->mode == WEIR_RIG_RESCALING)
        weir_rig_restore(rig, parallelisms[rig->restores % WEIR_COUNT(parallelisms)]);
}

void weir_rig_settle(weir_rig *rig) {
    for (uint64_t calls = 1; sweep(rig); calls++) {
        /* Some calls go undisturbed, since work that is redone after a restore must still end. */
        if ((calls & (calls - 1)) == 0) disturb(rig);
    }
}

void weir_rig_step(weir_rig *rig) {
    weir_rig_settle(rig);
    disturb(rig);
    weir_rig_settle(rig);
}

void weir_rig_half_step(weir_rig *rig) {
    sweep(rig);
    disturb(rig);
}

void weir_rig_set_clock(weir_rig *rig, int64_t now_ms) { rig->now_ms = now_ms; }

void weir_rig_set_watermark(weir_rig *rig, const weir_node *input, int64_t watermark_ms) {
    for (stage *s = rig->stages; s < stages_end(rig); s++)
        if (is_input(s) && (!input || s->node == input))
            s->subtasks[0].sent_watermark_ms = watermark_ms;
    rig->ended |= !input && watermark_ms == WEIR_TIME_MAX;
}

weir_rig *weir_rig_new(const weir_graph *graph, weir_rig_mode mode, const char *folder,
                       void (*on_rows)(void *context, const weir_rig_rows *rows), void *context) {
    weir_rig *rig = weir_calloc(1, sizeof *rig);
    rig->graph = graph;
    rig->mode = mode;
    rig->parallelism = mode == WEIR_RIG_RESCALING ? 2 : 1;
    rig->on_rows = on_rows;
    rig->context = context;
    rig->folder = folder;
    rig->scheduler = weir_threads_new(1);
    rig->monitor = weir_monitor_new(rig->scheduler, (weir_console){0});
    rig->stages = weir_calloc(graph->nodes.count, sizeof *rig->stages);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        rig->stages[i].node = graph->nodes.items[i];
        rig->stages[i].watermark_ms = rig->stages[i].sent_watermark_ms = WEIR_TIME_MIN;
    }
    open_run(rig);
    weir_rig_settle(rig);
    return rig;
}

void weir_rig_free(weir_rig *rig) {
    close_run(rig);
    weir_monitor_free(rig->monitor);
    weir_threads_free(rig->scheduler);

    free(rig->stages);
    free(rig);
}

int64_t weir_rig_watermark_ms(const weir_rig *rig, const weir_node *node) {
    return sent_watermark(&rig->stages[node->id]);
}

static int64_t counter_sum(const weir_rig *rig, size_t offset) {
    int64_t sum = 0;
    for (const stage *s = rig->stages; s < stages_end(rig); s++)
        for (const subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++)
            sum += weir_counter_get((const void *)((const char *)&t->counters + offset));
    return sum;
}

int64_t weir_rig_rows_late(const weir_rig *rig) {
    return rig->rows_late + counter_sum(rig, offsetof(weir_counters, rows_late));
}

int64_t weir_rig_rows_held(const weir_rig *rig) {
    return counter_sum(rig, offsetof(weir_counters, rows_held));
}
