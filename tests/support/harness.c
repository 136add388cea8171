/* harness.c: plays the runtime's part for operator tests.
 *   (1) A batch goes all the way downstream within the call that emits it.
 *   (2) A restore keeps nothing but the snapshot, the watermarks and the clock. */
#include "tests/support/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime/types/codec.h"
#include "runtime/types/number.h"

#define SUBTASKS_MAX 8
#define UNWATCHED UINT32_MAX

typedef struct stage stage;

typedef struct {
    weir_output out; /* First, so that its callbacks find the rest. */
    harness *harness;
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

struct harness {
    const weir_graph *graph;
    harness_mode mode;
    stage *stages;
    weir_scheduler *scheduler;
    weir_monitor *monitor;
    weir_run run;
    char *folder, *run_folder;
    uint32_t parallelism, watched_column;
    uint64_t restores;
    int64_t now_ms, rows_late;
    bool ended, ordered, keeps_errors, failed;
    weir_error error;
    weir_bytes output, taken;
};

static const weir_operator_class input_class = {.name = "input"};

weir_node *harness_input(weir_graph *graph, const char *fields) {
    return weir_graph_add(graph, &input_class, NULL, rowtext_type(&graph->arena, fields), "input");
}

static bool is_input(const stage *s) { return s->node->operator_class == &input_class; }
static stage *stages_end(const harness *h) { return h->stages + h->graph->nodes.count; }

static stage *input_stage(harness *h, uint32_t input) {
    for (stage *s = h->stages; s < stages_end(h); s++)
        if (is_input(s) && input-- == 0) return s;
    return NULL;
}

/* Ends a call of an operator. Returns whether it has more to do. */
static bool returned(subtask *t, weir_status status, const weir_error *err) {
    harness *h = t->harness;
    weir_arena_clear(&t->scratch);
    t->pushed = false;
    if (status == WEIR_OK || status == WEIR_AGAIN) return status == WEIR_AGAIN;
    if (!h->keeps_errors) check_ok(status, err, __FILE__, __LINE__);
    if (!h->failed) h->error = *err;
    h->failed = true;
    return false;
}

/* Rows */

static void process(subtask *t, uint32_t index, weir_batch batch, weir_arena *arena) {
    weir_error err;
    while (batch.row_count > 0) {
        weir_input in = {.batch = &batch, .index = index};
        t->env.now_ms = t->harness->now_ms;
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

static void record(subtask *t, uint32_t port, const weir_batch *batch) {
    harness *h = t->harness;
    for (uint32_t row = 0; row < batch->row_count; row++) {
        if (port > 0) weir_bytes_printf(&h->output, "%" PRIu32 ": ", port);
        rowtext_print(&h->output, batch, row);
        weir_bytes_printf(&h->output, "\n");
        if (port > 0 || h->watched_column == UNWATCHED) continue;
        int64_t time_ms = batch->columns[h->watched_column].i64[row];
        if (time_ms <= t->sent_watermark_ms)
            fail_msg("a row at %" PRId64 " follows the watermark %" PRId64, time_ms,
                     t->sent_watermark_ms);
    }
}

static weir_status push(weir_output *out, uint32_t port, const weir_batch *batch, weir_error *err) {
    (void)err;
    subtask *t = (subtask *)out;
    harness *h = t->harness;
    assert_true(batch->row_count <= WEIR_BATCH_ROWS);
    t->pushed = true;
    if (t->stage + 1 == stages_end(h)) record(t, port, batch);
    for (stage *to = t->stage + 1; to < stages_end(h); to++)
        for (uint32_t i = 0; i < to->node->inputs.count; i++) {
            const weir_edge *edge = &to->node->inputs.items[i];
            if (edge->from == t->stage->node && edge->port == port) route(t, to, i, batch);
        }
    return WEIR_OK;
}

static bool full(weir_output *out) { return ((subtask *)out)->pushed; }

void harness_push(harness *h, uint32_t input, const weir_batch *batch) {
    stage *s = input_stage(h, input);
    assert_non_null(s);
    push(&s->subtasks[0].out, 0, batch, NULL);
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
    env->now_ms = t->harness->now_ms;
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
static bool sweep(harness *h) {
    bool more = false;
    for (stage *s = h->stages; s < stages_end(h); s++) {
        if (is_input(s)) continue;
        int64_t watermark_ms = WEIR_TIME_MAX;
        for (size_t i = 0; i < s->node->inputs.count; i++)
            watermark_ms = WEIR_MIN(watermark_ms,
                                    sent_watermark(&h->stages[s->node->inputs.items[i].from->id]));
        bool inputs_ended = h->ended && !more;
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++)
            more |= advance(t, watermark_ms) || (inputs_ended && finish(t));
    }
    return more && !h->failed;
}

/* Opening and closing */

static void open_stage(harness *h, stage *s) {
    uint32_t wanted = s->node->parallelism > 0 ? s->node->parallelism : h->parallelism;
    s->parallelism = is_input(s) ? 1 : wanted;
    assert_true(s->parallelism <= SUBTASKS_MAX);
    for (uint32_t i = 0; i < s->parallelism; i++) {
        subtask *t = &s->subtasks[i];
        *t = (subtask){.out = {push, full, s->sent_watermark_ms},
                       .harness = h,
                       .stage = s,
                       .sent_watermark_ms = s->sent_watermark_ms,
                       .unfinished = true};
        t->env = (weir_env){.run = &h->run,
                            .node = s->node,
                            .subtask = i,
                            .parallelism = s->parallelism,
                            .scratch = &t->scratch,
                            .counters = &t->counters,
                            .restored = s->saved.parts.items,
                            .restored_count = s->saved.parts.count,
                            .watermark_ms = s->watermark_ms,
                            .now_ms = h->now_ms,
                            .wake_at_ms = WEIR_TIME_MAX};
        weir_error err;
        if (s->node->operator_class->open)
            assert_ok(s->node->operator_class->open(&t->env, &t->self, &err));
        weir_arena_clear(&t->scratch);
    }
    weir_snapshot_free(&s->saved);
}

static weir_status always_owner(void *owner, weir_error *err) {
    (void)owner, (void)err;
    return WEIR_OK;
}

static void open_run(harness *h) {
    h->run_folder = weir_format("%s/%" PRIu64, h->folder, h->restores);
    assert_int_equal(mkdir(h->run_folder, 0700), 0);
    weir_run_init(&h->run, &h->graph->settings, h->scheduler, h->monitor);
    h->run.job_id = h->run.lineage = "test";
    h->run.number = h->restores + 1;
    h->run.checkpoint_id = h->restores;
    h->run.worker_count = 1;
    h->run.local_dir = h->run_folder;
    h->run.check_owner = always_owner;
    h->run.memory.budget_bytes = (uint64_t)h->graph->settings.memory_bytes;
    for (stage *s = h->stages; s < stages_end(h); s++) open_stage(h, s);
}

static void close_run(harness *h) {
    h->rows_late = harness_rows_late(h);
    for (stage *s = h->stages; s < stages_end(h); s++)
        for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
            if (s->node->operator_class->close) s->node->operator_class->close(t->self);
            weir_arena_free(&t->scratch);
        }
    weir_run_destroy(&h->run);
    free(h->run_folder);
}

static void save_stage(harness *h, stage *s) {
    const weir_operator_class *operator_class = s->node->operator_class;
    weir_error err;
    s->saved = (weir_snapshot){.checkpoint_id = h->restores + 1,
                               .owner = s->node->state_name ? s->node->state_name : "",
                               .parallelism = s->parallelism};
    for (subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++) {
        s->saved.subtask = t->env.subtask;
        if (operator_class->flush) returned(t, operator_class->flush(t->self, &t->out, &err), &err);
        if (operator_class->snapshot)
            returned(t, operator_class->snapshot(t->self, &s->saved, &err), &err);
    }
    if (s->saved.parts.count > 0) assert_non_null(s->node->state_name);
    s->watermark_ms = s->subtasks[0].env.watermark_ms;
    s->sent_watermark_ms = sent_watermark(s);
}

void harness_restore(harness *h, uint32_t parallelism) {
    for (stage *s = h->stages; s < stages_end(h); s++) save_stage(h, s);
    close_run(h);
    h->restores++;
    h->parallelism = parallelism;
    open_run(h);
}

static void disturb(harness *h) {
    static const uint32_t parallelisms[] = {3, 1, 4, 2};
    if (h->mode == HARNESS_RESTORING) harness_restore(h, 1);
    if (h->mode == HARNESS_RESCALING)
        harness_restore(h, parallelisms[h->restores % WEIR_COUNT(parallelisms)]);
}

static void settle(harness *h) {
    for (uint64_t calls = 1; sweep(h); calls++) {
        /* Some calls go undisturbed, since work that is redone after a restore must still end. */
        if ((calls & (calls - 1)) == 0) disturb(h);
        if (calls == 10000000) fail_msg("an operator never finishes");
    }
}

harness *harness_new(const weir_graph *graph, harness_mode mode) {
    harness *h = weir_calloc(1, sizeof *h);
    h->graph = graph;
    h->mode = mode;
    h->parallelism = mode == HARNESS_RESCALING ? 2 : 1;
    h->watched_column = UNWATCHED;
    h->folder = check_folder();
    h->scheduler = weir_threads_new(1);
    h->monitor = weir_monitor_new(h->scheduler, (weir_console){0});
    h->stages = weir_calloc(graph->nodes.count, sizeof *h->stages);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        h->stages[i].node = graph->nodes.items[i];
        h->stages[i].watermark_ms = h->stages[i].sent_watermark_ms = WEIR_TIME_MIN;
    }
    open_run(h);
    settle(h);
    return h;
}

void harness_free(harness *h) {
    close_run(h);
    weir_monitor_free(h->monitor);
    weir_threads_free(h->scheduler);
    check_folder_remove(h->folder);
    weir_bytes_free(&h->output);
    weir_bytes_free(&h->taken);
    free(h->stages);
    free(h);
}

/* Results */

void harness_watch_time(harness *h, uint32_t column) { h->watched_column = column; }
int64_t harness_watermark(const harness *h) { return sent_watermark(stages_end(h) - 1); }

const weir_error *harness_error(harness *h) {
    h->keeps_errors = true;
    return h->failed ? &h->error : NULL;
}

static int64_t counter_sum(const harness *h, size_t offset) {
    int64_t sum = 0;
    for (const stage *s = h->stages; s < stages_end(h); s++)
        for (const subtask *t = s->subtasks; t < s->subtasks + s->parallelism; t++)
            sum += weir_counter_get((const void *)((const char *)&t->counters + offset));
    return sum;
}

int64_t harness_rows_late(const harness *h) {
    return h->rows_late + counter_sum(h, offsetof(weir_counters, rows_late));
}

int64_t harness_rows_held(const harness *h) {
    return counter_sum(h, offsetof(weir_counters, rows_held));
}

static int compare_lines(const void *a, const void *b) {
    return weir_text_compare(*(const weir_text *)a, *(const weir_text *)b);
}

void harness_sort_lines(weir_bytes *text) {
    WEIR_VEC(weir_text) lines = {0};
    for (weir_text rest = weir_bytes_text(text); rest.size > 0;)
        WEIR_VEC_PUSH(lines, rowtext_cut(&rest, '\n'));
    if (lines.count > 0) qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    weir_bytes sorted = {0};
    weir_bytes_printf(&sorted, "%s", "");
    for (size_t i = 0; i < lines.count; i++)
        weir_bytes_printf(&sorted, "%.*s\n", WEIR_TEXT_ARGS(lines.items[i]));
    free(lines.items);
    weir_bytes_free(text);
    *text = sorted;
}

const char *harness_take(harness *h, bool sorted) {
    weir_bytes_free(&h->taken);
    h->taken = h->output;
    h->output = (weir_bytes){0};
    if (sorted) harness_sort_lines(&h->taken);
    return h->taken.data ? h->taken.data : "";
}

const char *harness_take_table(harness *h) {
    WEIR_VEC(weir_text) rows = {0};
    for (weir_text rest = weir_text_of(harness_take(h, false)); rest.size > 0;) {
        weir_text row = rowtext_cut(&rest, '\n');
        bool retracts = weir_starts_with(row.data, "-U ") || weir_starts_with(row.data, "-D ");
        if (retracts || weir_starts_with(row.data, "+U "))
            row = (weir_text){row.data + 3, row.size - 3};
        size_t at = rows.count;
        while (retracts && at > 0 && !weir_text_equal(rows.items[at - 1], row)) at--;
        if (!retracts)
            WEIR_VEC_PUSH(rows, row);
        else if (at > 0)
            rows.items[at - 1] = rows.items[--rows.count];
        else
            fail_msg("\"%.*s\" is retracted, but is not there", WEIR_TEXT_ARGS(row));
    }
    for (size_t i = 0; i < rows.count; i++)
        weir_bytes_printf(&h->output, "%.*s\n", WEIR_TEXT_ARGS(rows.items[i]));
    free(rows.items);
    return harness_take(h, true);
}

/* Scripts */

typedef struct {
    weir_text verb, argument;
    int32_t index; /* The digit after the verb, or -1. */
} step;

static step read_step(weir_text line) {
    step s = {.verb = rowtext_cut(&line, ' '), .index = -1};
    s.argument = rowtext_cut(&line, '\n');
    const char *last = s.verb.size > 1 ? &s.verb.data[s.verb.size - 1] : "";
    if (*last >= '0' && *last <= '9') s.index = *last - '0', s.verb.size--;
    return s;
}

static bool is(const step *s, const char *verb) {
    return weir_text_equal(s->verb, weir_text_of(verb));
}

static int64_t number_of(const step *s) {
    int64_t number = 0;
    if (!weir_int_parse(s->argument, &number))
        fail_msg("\"%.*s\" needs a number", WEIR_TEXT_ARGS(s->verb));
    return number;
}

static void set_watermarks(harness *h, int32_t only_input, int64_t watermark_ms) {
    stage *s = NULL;
    for (int32_t i = 0; (s = input_stage(h, (uint32_t)i)) != NULL; i++)
        if (only_input < 0 || i == only_input) s->subtasks[0].sent_watermark_ms = watermark_ms;
}

static void push_text(harness *h, const step *s) {
    uint32_t input = (uint32_t)WEIR_MAX(s->index, 0);
    const stage *from = input_stage(h, input);
    assert_non_null(from);
    weir_arena arena = {0};
    weir_batch batch = rowtext_batch(&arena, from->node->row_type, s->argument);
    harness_push(h, input, &batch);
    weir_arena_free(&arena);
}

static void apply(harness *h, const step *s) {
    if (is(s, "ordered")) {
        h->ordered = true;
    } else if (is(s, "late")) {
        assert_int_equal(harness_rows_late(h), number_of(s));
    } else if (is(s, "held")) {
        assert_int_equal(harness_rows_held(h), number_of(s));
    } else if (is(s, "begin")) {
        set_watermarks(h, s->index, number_of(s));
        sweep(h);
        disturb(h);
    } else {
        if (is(s, ">"))
            push_text(h, s);
        else if (is(s, "watermark"))
            set_watermarks(h, s->index, number_of(s));
        else if (is(s, "clock"))
            h->now_ms = number_of(s);
        else if (is(s, "end"))
            set_watermarks(h, -1, WEIR_TIME_MAX), h->ended = true;
        else
            fail_msg("no step \"%.*s\"", WEIR_TEXT_ARGS(s->verb));
        settle(h);
        disturb(h);
        settle(h);
    }
}

void harness_step(harness *h, const char *format, ...) {
    char *line = NULL;
    va_list args;
    va_start(args, format);
    assert_true(vasprintf(&line, format, args) >= 0);
    va_end(args);
    step s = read_step(weir_text_of(line));
    apply(h, &s);
    free(line);
}

static void expect(harness *h, weir_bytes *expected, weir_text after) {
    static const char *const mode_names[] = {"straight through", "restoring", "rescaling"};
    bool sorted = !h->ordered || h->mode == HARNESS_RESCALING;
    if (sorted) harness_sort_lines(expected);
    const char *output = harness_take(h, sorted);
    if (!weir_text_equal(weir_text_of(output), weir_bytes_text(expected)))
        fail_msg("%s, after \"%.*s\", expected\n%.*sbut got\n%s", mode_names[h->mode],
                 WEIR_TEXT_ARGS(after), WEIR_TEXT_ARGS(weir_bytes_text(expected)), output);
    expected->size = 0;
}

void harness_run(harness *h, const char *script) {
    weir_bytes expected = {0};
    weir_text last = weir_text_of("the start");
    bool settled = true;
    for (weir_text rest = weir_text_of(script); rest.size > 0;) {
        weir_text line = rowtext_cut(&rest, '\n');
        if (line.size == 0) continue;
        step s = read_step(line);
        if (is(&s, "<")) {
            if (!settled) settle(h);
            settled = true;
            while (s.argument.size > 0) {
                weir_text row = rowtext_cut(&s.argument, ';');
                if (s.index > 0) weir_bytes_printf(&expected, "%" PRId32 ": ", s.index);
                weir_bytes_printf(&expected, "%.*s\n", WEIR_TEXT_ARGS(row));
            }
            continue;
        }
        if (settled) expect(h, &expected, last);
        apply(h, &s);
        /* How much an unfinished firing has emitted depends on the mode. */
        settled = !is(&s, "begin") && (settled || !is(&s, ">"));
        last = line;
    }
    settle(h);
    expect(h, &expected, last);
    weir_bytes_free(&expected);
}

void harness_check(weir_graph *graph, const char *script) {
    for (harness_mode mode = 0; mode < HARNESS_MODES; mode++) {
        harness *h = harness_new(graph, mode);
        harness_run(h, script);
        harness_free(h);
    }
    weir_graph_free(graph);
}
