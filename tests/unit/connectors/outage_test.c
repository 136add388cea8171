/* outage_test.c: the outage of a sink from outside the tree is diagnosed in its own words. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "connectors/kit/two_phase/sink.h"
#include "engine/session.h"
#include "runtime/status/job_status.h"
#include "tests/support/check.h"

static weir_status open_connection(weir_env *env, void **self, weir_error *err) {
    (void)env, (void)err;
    *self = weir_malloc(1);
    return WEIR_OK;
}

static weir_status refuse(weir_error *err) {
    weir_error_set(err, WEIR_ERR_IO, "the store at the schema registry refused the connection");
    return WEIR_AGAIN;
}

static weir_status commit(void *self, weir_commit *pending, weir_error *err) {
    (void)self, (void)pending;
    return refuse(err);
}

static weir_status abort_earlier_runs(void *self, weir_error *err) {
    (void)self;
    return refuse(err);
}

static weir_status prepare(void *self, uint64_t id, weir_committables *into, weir_error *err) {
    (void)self, (void)id, (void)into;
    return refuse(err);
}

static weir_status drop_rows(void *self, weir_input *in, weir_output *out, weir_error *err) {
    (void)self, (void)in, (void)out, (void)err;
    return WEIR_OK;
}

static void add_sink(weir_graph *graph, const char *label, const weir_wait_kind *outage) {
    static const weir_operator_class sink_class = {.name = "sink", .process = drop_rows};
    weir_two_phase_class *calls = WEIR_NEW(&graph->arena, weir_two_phase_class, 1);
    *calls = (weir_two_phase_class){.open = open_connection,
                                    .prepare = prepare,
                                    .commit = commit,
                                    .abort = abort_earlier_runs,
                                    .close = free,
                                    .outage = outage};
    weir_node *node = weir_graph_add(graph, &sink_class, NULL, NULL, label);
    weir_two_phase_attach(graph, node, calls);
    weir_graph_name_state(graph, node, label, "committables");
    weir_graph_connect(graph, node, (weir_edge){.from = graph->nodes.items[0]});
}

static const char *advice_for(const weir_job_status *job_status, const char *code) {
    for (size_t i = 0; i < job_status->diagnoses.count; i++)
        if (strcmp(job_status->diagnoses.items[i].code, code) == 0)
            return job_status->diagnoses.items[i].advice;
    return NULL;
}

static void kafka_is_not_blamed_for_another_system(void **state) {
    (void)state;
    static const char sql[] = "CREATE TABLE t (n INT) WITH ('connector' = 'datagen', "
                              "'rows-per-second' = '1'); SELECT n FROM t";
    static const weir_wait_kind database = {"database_unavailable", "Check 'url'."};
    weir_engine *engine = weir_engine_new((weir_engine_config){.thread_count = 1});
    weir_session *session = weir_session_new(engine);
    weir_graph *graph = NULL;
    weir_error err;
    assert_ok(weir_session_execute(session, weir_text_of(sql), "input", &graph, &err));
    add_sink(graph, "the database", &database);
    add_sink(graph, "the other system", NULL);
    weir_job_start_options options = {.wake_fd = eventfd(0, EFD_CLOEXEC)};
    weir_hosted_job *hosted = NULL;
    assert_ok(weir_engine_start(engine, graph, &options, &hosted, &err));

    weir_job_status job_status = {0};
    while (job_status.waits.count < 2) {
        assert_int_equal(weir_hosted_job_wait(hosted, 20, &err), WEIR_AGAIN);
        weir_job_status_free(&job_status);
        weir_job_get_status(hosted->job, &job_status);
    }
    assert_string_equal(advice_for(&job_status, "database_unavailable"), "Check 'url'.");
    assert_non_null(advice_for(&job_status, "sink_unavailable"));
    assert_null(advice_for(&job_status, "broker_unavailable"));
    assert_null(advice_for(&job_status, "registry_unavailable"));
    assert_null(advice_for(&job_status, "store_unavailable"));

    weir_job_status_free(&job_status);
    weir_hosted_job_free(hosted);
    close(options.wake_fd);
    weir_graph_free(graph);
    weir_session_free(session);
    weir_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kafka_is_not_blamed_for_another_system)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
