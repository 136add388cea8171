/* harness.c: plays the part of the tasks, the channels and the coordinator. */
#include "runtime/dataflow/task/harness.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "runtime/dataflow/task/chain.h"
#include "runtime/types/codec.h"

#define SUBTASKS_MAX 8

typedef struct vertex vertex;

/* A chain of the node's operator alone. */
typedef struct {
    weir_chain chain; /* First, so that it leads back to the rest. */
    weir_harness *harness;
    vertex *vertex;
    weir_stage *stage;
} subtask;

struct vertex {
    const weir_node *node;
    subtask subtasks[SUBTASKS_MAX];
    uint32_t parallelism, turn;
    /* What a restore starts from. */
    int64_t watermarks_ms[SUBTASKS_MAX], sent_watermarks_ms[SUBTASKS_MAX];
    weir_snapshot saved;
};

struct weir_harness {
    const weir_graph *graph;
    weir_harness_mode mode;
    void (*on_rows)(void *context, const weir_harness_rows *rows);
    void *context;
    vertex *vertices;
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

const weir_operator_class weir_harness_input = {.name = "input"};

static bool is_input(const vertex *s) { return s->node->operator_class == &weir_harness_input; }
static vertex *vertices_end(const weir_harness *harness) {
    return harness->vertices + harness->graph->nodes.count;
}

const weir_error *weir_harness_failure(const weir_harness *harness) {
    return harness->failure.status == WEIR_OK ? NULL : &harness->failure;
}

/* Returns whether a call was made, and went well. */
static bool called(weir_harness *harness, weir_status status, const weir_error *err) {
    if (status > WEIR_AGAIN && !weir_harness_failure(harness)) harness->failure = *err;
    return status == WEIR_OK;
}

/* Rows */

static void process(subtask *t, uint32_t index, const weir_batch *batch) {
    weir_error err;
    if (weir_harness_failure(t->harness)) return;
    t->stage->env.now_ms = t->harness->now_ms;
    called(t->harness, weir_chain_push(&t->chain, index, batch, &err), &err);
}

static void route(const subtask *from, vertex *to, uint32_t index, const weir_batch *batch) {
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
            weir_batch share = weir_batch_take(&arena, batch, rows, count);
            if (count > 0) process(&to->subtasks[i], index, &share);
        }
    } else if (edge->exchange == WEIR_BROADCAST) {
        for (uint32_t i = 0; i < to->parallelism; i++) process(&to->subtasks[i], index, batch);
    } else if (edge->exchange == WEIR_FORWARD && from->vertex->parallelism == to->parallelism) {
        process(&to->subtasks[from->stage->env.subtask], index, batch);
    } else {
        process(&to->subtasks[to->turn++ % to->parallelism], index, batch);
    }
    weir_arena_free(&arena);
}

static void exchange(const subtask *from, uint32_t port, const weir_batch *batch) {
    weir_harness *harness = from->harness;
    const weir_node *node = from->vertex->node;
    harness->on_rows(harness->context,
                     &(weir_harness_rows){node, port, batch, from->stage->progress.watermark_ms});
    for (vertex *to = from->vertex + 1; to < vertices_end(harness); to++)
        for (uint32_t i = 0; i < to->node->inputs.count; i++) {
            const weir_edge *edge = &to->node->inputs.items[i];
            if (edge->from == node && edge->port == port) route(from, to, i, batch);
        }
}

/* Takes the place of a stage's writers. */
static weir_status push(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    (void)err;
    weir_chain *chain = ((weir_stage *)out)->chain;
    WEIR_ASSERT(batch->row_count <= WEIR_BATCH_ROWS);
    chain->pushes++;
    exchange((subtask *)chain, port, batch);
    return WEIR_OK;
}

void weir_harness_push(weir_harness *harness, const weir_node *input, const weir_batch *batch) {
    exchange(&harness->vertices[input->id].subtasks[0], 0, batch);
}

static bool resume(subtask *t) {
    weir_error err;
    t->stage->env.now_ms = t->harness->now_ms;
    return !weir_harness_failure(t->harness) &&
           called(t->harness, weir_chain_resume(&t->chain, &err), &err);
}

static void wake_all(weir_harness *harness) {
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        for (uint32_t i = 0; i < s->parallelism; i++) weir_chain_wake(&s->subtasks[i].chain);
}

void weir_harness_finish_rows(weir_harness *harness) {
    wake_all(harness);
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        for (uint32_t i = 0; i < s->parallelism; i++)
            while (resume(&s->subtasks[i])) continue;
}

/* Time */

static weir_progress sent_progress(const vertex *s) {
    weir_progress least = WEIR_THE_END;
    for (uint32_t i = 0; i < s->parallelism; i++)
        least = weir_progress_merge(least, s->subtasks[i].stage->progress);
    return least;
}

/* Gives a subtask one call, if it is owed one. Returns whether it has more to do. */
static bool give_call(subtask *t, weir_progress input) {
    weir_error err;
    const weir_stage *stage = t->stage;
    if (resume(t)) return true;
    t->chain.input = input;
    if (weir_harness_failure(t->harness) ||
        !called(t->harness, weir_chain_advance(&t->chain, &err), &err))
        return false;
    return stage->advance_due || stage->env.wake_at_ms <= stage->env.now_ms ||
           stage->progress.flow < input.flow;
}

static bool sweep(weir_harness *harness) {
    bool more = false;
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++) {
        if (is_input(s)) continue;
        weir_progress input = WEIR_THE_END;
        for (size_t i = 0; i < s->node->inputs.count; i++)
            input = weir_progress_merge(
                input, sent_progress(&harness->vertices[s->node->inputs.items[i].from->id]));
        for (uint32_t i = 0; i < s->parallelism; i++) more |= give_call(&s->subtasks[i], input);
    }
    return more && !weir_harness_failure(harness);
}

/* Opening and closing */

static void open_subtask(subtask *t, uint32_t index, const weir_parts *own) {
    weir_harness *harness = t->harness;
    const vertex *s = t->vertex;
    weir_error err;
    t->stage = weir_chain_add(&t->chain, NULL,
                              &(weir_env){.run = &harness->run,
                                          .node = s->node,
                                          .subtask = index,
                                          .parallelism = s->parallelism,
                                          .restored = own->items,
                                          .restored_count = own->count,
                                          .now_ms = harness->now_ms});
    t->chain.pushes_max = 1;
    t->stage->output.push = push;
    t->stage->progress = (weir_progress){s->sent_watermarks_ms[index],
                                         is_input(s) && harness->ended ? WEIR_ENDED : WEIR_ACTIVE};
    for (size_t i = 0; i < s->saved.parts.count; i++) {
        const weir_part *part = &s->saved.parts.items[i];
        uint32_t id = 0;
        if (weir_parked_identify(part, &id) && part->subtask == index)
            called(harness, weir_parked_restore(&t->stage->parked, s->node, part, &err), &err);
    }
    called(harness, weir_stage_open(t->stage, s->watermarks_ms[index], &err), &err);
}

static void open_vertex(weir_harness *harness, vertex *s) {
    uint32_t wanted = s->node->parallelism > 0 ? s->node->parallelism : harness->parallelism;
    s->parallelism = is_input(s) ? 1 : WEIR_MIN(wanted, SUBTASKS_MAX);
    weir_parts own = {0};
    if (s->node->state_name)
        own = weir_snapshot_parts_of(&s->saved.arena, &s->saved, s->node->state_name);
    for (size_t i = own.count; i-- > 0;)
        if (strcmp(own.items[i].name, WEIR_WATERMARK_PART) == 0) WEIR_VEC_REMOVE(own, i, 1);
    for (uint32_t i = 0; i < s->parallelism; i++) {
        s->subtasks[i] = (subtask){.harness = harness, .vertex = s};
        open_subtask(&s->subtasks[i], i, &own);
    }
    weir_snapshot_free(&s->saved);
}

static weir_status always_owner(void *owner, weir_error *err) {
    (void)owner, (void)err;
    return WEIR_OK;
}

static void open_run(weir_harness *harness) {
    harness->run_folder = weir_format("%s/%" PRIu64, harness->folder, harness->restores);
    if (mkdir(harness->run_folder, 0700) != 0)
        weir_file_error(&harness->failure, errno, "create", harness->run_folder);
    weir_run_init(&harness->run, &harness->graph->settings, harness->scheduler, harness->monitor);
    harness->run.job_id = harness->run.lineage = "test";
    harness->run.number = harness->restores + 1;
    harness->run.checkpoint_id = harness->restores;
    harness->run.worker_count = 1;
    harness->run.local_dir = harness->run_folder;
    harness->run.check_owner = always_owner;
    harness->run.memory.budget_bytes = (uint64_t)harness->graph->settings.memory_bytes;
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++) open_vertex(harness, s);
}

static void close_run(weir_harness *harness) {
    harness->rows_late = weir_harness_rows_late(harness);
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
            weir_chain_close(&t->chain);
            weir_chain_destroy(&t->chain);
        }
    weir_run_destroy(&harness->run);
    free(harness->run_folder);
}

static void save_vertex(weir_harness *harness, vertex *s, bool rescales) {
    weir_error err;
    s->saved =
        (weir_snapshot){.checkpoint_id = harness->restores + 1, .parallelism = s->parallelism};
    int64_t highest_ms = WEIR_TIME_MIN;
    for (uint32_t i = 0; i < s->parallelism; i++) {
        weir_stage *stage = s->subtasks[i].stage;
        s->saved.subtask = i;
        stage->env.now_ms = harness->now_ms;
        called(harness, weir_chain_snapshot(stage->chain, &s->saved, &err), &err);
        s->watermarks_ms[i] = stage->env.watermark_ms;
        s->sent_watermarks_ms[i] = stage->progress.watermark_ms;
        highest_ms = WEIR_MAX(highest_ms, stage->env.watermark_ms);
    }
    for (uint32_t i = 0; rescales && i < SUBTASKS_MAX; i++) {
        s->watermarks_ms[i] = highest_ms;
        s->sent_watermarks_ms[i] = sent_progress(s).watermark_ms;
    }
}

/* False if an operator is blocked, and still has rows. */
static bool drain(weir_harness *harness) {
    weir_error err;
    bool drained = true;
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
            t->stage->env.now_ms = harness->now_ms;
            while (!weir_harness_failure(harness) &&
                   called(harness, weir_chain_drain(&t->chain, &err), &err))
                continue;
            drained &= weir_chain_is_drained(&t->chain);
        }
    return drained;
}

static void reopen(weir_harness *harness, uint32_t parallelism, int64_t now_ms) {
    if (weir_harness_failure(harness)) return;
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        save_vertex(harness, s, parallelism != harness->parallelism);
    close_run(harness);
    harness->restores++;
    harness->parallelism = parallelism;
    harness->now_ms = now_ms;
    open_run(harness);
}

void weir_harness_restore(weir_harness *harness, uint32_t parallelism) {
    if (parallelism != harness->parallelism && !drain(harness))
        parallelism = harness->parallelism; /* (3) */
    reopen(harness, parallelism, harness->now_ms);
}

void weir_harness_stop_until(weir_harness *harness, int64_t now_ms) {
    reopen(harness, harness->parallelism, now_ms);
}

static void disturb(weir_harness *harness) {
    static const uint32_t parallelisms[] = {3, 1, 4, 2};
    if (harness->mode == WEIR_HARNESS_RESTORING) weir_harness_restore(harness, 1);
    if (harness->mode == WEIR_HARNESS_RESCALING)
        weir_harness_restore(harness, parallelisms[harness->restores % WEIR_COUNT(parallelisms)]);
}

void weir_harness_settle(weir_harness *harness) {
    wake_all(harness);
    for (uint64_t calls = 1; sweep(harness); calls++) {
        /* Some calls go undisturbed, since work that is redone after a restore must still end. */
        if ((calls & (calls - 1)) == 0) disturb(harness);
    }
}

void weir_harness_step(weir_harness *harness) {
    weir_harness_settle(harness);
    disturb(harness);
    weir_harness_settle(harness);
}

void weir_harness_half_step(weir_harness *harness) {
    sweep(harness);
    disturb(harness);
}

void weir_harness_set_clock(weir_harness *harness, int64_t now_ms) { harness->now_ms = now_ms; }

void weir_harness_set_watermark(weir_harness *harness, const weir_node *input,
                                int64_t watermark_ms) {
    harness->ended |= !input && watermark_ms == WEIR_TIME_MAX;
    for (vertex *s = harness->vertices; s < vertices_end(harness); s++)
        if (is_input(s) && (!input || s->node == input))
            s->subtasks[0].stage->progress =
                (weir_progress){watermark_ms, harness->ended ? WEIR_ENDED : WEIR_ACTIVE};
}

weir_harness *weir_harness_new(const weir_graph *graph, weir_harness_mode mode, const char *folder,
                               void (*on_rows)(void *context, const weir_harness_rows *rows),
                               void *context) {
    weir_harness *harness = weir_calloc(1, sizeof *harness);
    harness->graph = graph;
    harness->mode = mode;
    harness->parallelism = mode == WEIR_HARNESS_RESCALING ? 2 : 1;
    harness->on_rows = on_rows;
    harness->context = context;
    harness->folder = folder;
    harness->scheduler = weir_threads_new(1);
    harness->monitor = weir_monitor_new(harness->scheduler, (weir_console){0});
    harness->vertices = weir_calloc(graph->nodes.count, sizeof *harness->vertices);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        harness->vertices[i].node = graph->nodes.items[i];
        for (size_t k = 0; k < SUBTASKS_MAX; k++)
            harness->vertices[i].watermarks_ms[k] = harness->vertices[i].sent_watermarks_ms[k] =
                WEIR_TIME_MIN;
    }
    open_run(harness);
    weir_harness_settle(harness);
    return harness;
}

void weir_harness_free(weir_harness *harness) {
    close_run(harness);
    weir_monitor_free(harness->monitor);
    weir_threads_free(harness->scheduler);

    free(harness->vertices);
    free(harness);
}

int64_t weir_harness_watermark_ms(const weir_harness *harness, const weir_node *node) {
    return sent_progress(&harness->vertices[node->id]).watermark_ms;
}

static int64_t counter_sum(const weir_harness *harness, size_t offset) {
    int64_t sum = 0;
    for (const vertex *s = harness->vertices; s < vertices_end(harness); s++)
        for (const subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++)
            sum += weir_counter_get((const void *)((const char *)&t->stage->counters + offset));
    return sum;
}

int64_t weir_harness_rows_late(const weir_harness *harness) {
    return harness->rows_late + counter_sum(harness, offsetof(weir_counters, rows_late));
}

int64_t weir_harness_rows_held(const weir_harness *harness) {
    return counter_sum(harness, offsetof(weir_counters, rows_held));
}
