/* harness.c: drives the runtime's harness from text, and keeps what its last node emits as text. */
#include "tests/support/harness.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/dataflow/task/harness.h"
#include "runtime/types/number.h"

#define UNWATCHED UINT32_MAX

struct harness {
    const weir_graph *graph;
    harness_mode mode;
    weir_harness *tasks;
    char *folder;
    uint32_t watched_column;
    bool ordered, keeps_errors;
    weir_bytes output, taken;
};

weir_node *harness_input(weir_graph *graph, const char *fields) {
    return weir_graph_add(graph, &weir_harness_input, NULL, rowtext_type(&graph->arena, fields),
                          "input");
}

static const weir_node *input_node(const harness *h, uint32_t input) {
    for (size_t i = 0; i < h->graph->nodes.count; i++)
        if (h->graph->nodes.items[i]->operator_class == &weir_harness_input && input-- == 0)
            return h->graph->nodes.items[i];
    weir_panic(__FILE__, __LINE__, "the graph has no such input");
}

static const weir_node *last_node(const harness *h) {
    return h->graph->nodes.items[h->graph->nodes.count - 1];
}

static void record(void *context, const weir_harness_rows *rows) {
    harness *h = context;
    for (uint32_t row = 0; rows->node == last_node(h) && row < rows->batch->row_count; row++) {
        if (rows->port > 0) weir_bytes_printf(&h->output, "%" PRIu32 ": ", rows->port);
        rowtext_print(&h->output, rows->batch, row);
        weir_bytes_printf(&h->output, "\n");
        if (rows->port > 0 || h->watched_column == UNWATCHED) continue;
        int64_t time_ms = rows->batch->columns[h->watched_column].i64[row];
        if (time_ms <= rows->watermark_ms)
            fail_msg("a row at %" PRId64 " follows the watermark %" PRId64, time_ms,
                     rows->watermark_ms);
    }
}

static void check_failure(const harness *h) {
    const weir_error *err = weir_harness_failure(h->tasks);
    if (err && !h->keeps_errors) check_ok(err->status, err, __FILE__, __LINE__);
}

harness *harness_new(const weir_graph *graph, harness_mode mode) {
    static const weir_harness_mode modes[] = {WEIR_HARNESS_STRAIGHT, WEIR_HARNESS_RESTORING,
                                              WEIR_HARNESS_RESCALING};
    harness *h = weir_calloc(1, sizeof *h);
    *h = (harness){graph, mode, .folder = check_folder(), .watched_column = UNWATCHED};
    h->tasks = weir_harness_new(graph, modes[mode], h->folder, record, h);
    check_failure(h);
    return h;
}

void harness_free(harness *h) {
    check_failure(h);
    weir_harness_free(h->tasks);
    check_folder_remove(h->folder);
    weir_bytes_free(&h->output);
    weir_bytes_free(&h->taken);
    free(h);
}

void harness_push(harness *h, uint32_t input, const weir_batch *batch) {
    weir_harness_push(h->tasks, input_node(h, input), batch);
    weir_harness_finish_rows(h->tasks);
    check_failure(h);
}

void harness_restore(harness *h, uint32_t parallelism) {
    weir_harness_restore(h->tasks, parallelism);
    check_failure(h);
}

static void settle(harness *h) {
    weir_harness_settle(h->tasks);
    check_failure(h);
}

/* Results */

void harness_watch_time(harness *h, uint32_t column) { h->watched_column = column; }
int64_t harness_watermark(const harness *h) {
    return weir_harness_watermark_ms(h->tasks, last_node(h));
}
int64_t harness_rows_late(const harness *h) { return weir_harness_rows_late(h->tasks); }
int64_t harness_rows_held(const harness *h) { return weir_harness_rows_held(h->tasks); }

const weir_error *harness_error(harness *h) {
    h->keeps_errors = true;
    return weir_harness_failure(h->tasks);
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

typedef struct {
    weir_text row;
    bool retracts;
} change;

/* Equal rows stay in the order in which they were printed. */
static int compare_changes(const void *a, const void *b) {
    weir_text x = ((const change *)a)->row, y = ((const change *)b)->row;
    int order = weir_text_compare(x, y);
    return order != 0 ? order : (x.data > y.data) - (x.data < y.data);
}

const char *harness_take_table(harness *h) {
    WEIR_VEC(change) changes = {0};
    for (weir_text rest = weir_text_of(harness_take(h, false)); rest.size > 0;) {
        weir_text row = rowtext_cut(&rest, '\n');
        bool retracts = weir_starts_with(row.data, "-U ") || weir_starts_with(row.data, "-D ");
        if (retracts || weir_starts_with(row.data, "+U "))
            row = (weir_text){row.data + 3, row.size - 3};
        WEIR_VEC_PUSH(changes, (change){row, retracts});
    }
    if (changes.count > 0) qsort(changes.items, changes.count, sizeof(change), compare_changes);
    for (size_t i = 0; i < changes.count;) {
        weir_text row = changes.items[i].row;
        int64_t copies = 0;
        for (; i < changes.count && weir_text_equal(changes.items[i].row, row); i++) {
            copies += changes.items[i].retracts ? -1 : 1;
            if (copies < 0)
                fail_msg("\"%.*s\" is retracted, but is not there", WEIR_TEXT_ARGS(row));
        }
        while (copies-- > 0) weir_bytes_printf(&h->output, "%.*s\n", WEIR_TEXT_ARGS(row));
    }
    free(changes.items);
    return harness_take(h, false);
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

static void set_watermark(harness *h, const step *s) {
    weir_harness_set_watermark(h->tasks, s->index < 0 ? NULL : input_node(h, (uint32_t)s->index),
                               number_of(s));
}

static void push_text(harness *h, const step *s) {
    uint32_t input = (uint32_t)WEIR_MAX(s->index, 0);

    weir_arena arena = {0};
    weir_batch batch = rowtext_batch(&arena, input_node(h, input)->row_type, s->argument);
    weir_harness_push(h->tasks, input_node(h, input), &batch);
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
        set_watermark(h, s);
        weir_harness_half_step(h->tasks);
    } else {
        if (is(s, ">"))
            push_text(h, s);
        else if (is(s, "watermark"))
            set_watermark(h, s);
        else if (is(s, "clock"))
            weir_harness_set_clock(h->tasks, number_of(s));
        else if (is(s, "down"))
            weir_harness_stop_until(h->tasks, number_of(s));
        else if (is(s, "end"))
            weir_harness_set_watermark(h->tasks, NULL, WEIR_TIME_MAX);
        else
            fail_msg("no step \"%.*s\"", WEIR_TEXT_ARGS(s->verb));
        weir_harness_step(h->tasks);
    }
    check_failure(h);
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
