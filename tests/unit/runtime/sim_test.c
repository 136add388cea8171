/* sim_test.c: whole jobs in the simulator.
 *   WEIR_SIM_SEEDS  how many seeds to run; 2,000 by default
 *   WEIR_SIM_FIRST  the first of them; 1 by default
 *   WEIR_SIM_TRACE  if set, prints what happens */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "tests/sim/sim.h"
#include "tests/support/check.h"

enum { SEEDS = 2000, MUTANT_SEEDS_MAX = 20000 };

static char replay_hint[128];

static void on_abort(int signal_number) {
    (void)signal_number;
    ssize_t ignored = write(STDERR_FILENO, replay_hint, strlen(replay_hint));
    (void)ignored;
}

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *value = getenv(name);
    return value && *value ? strtoull(value, NULL, 10) : fallback;
}

static sim_result run(uint64_t seed, const sim_options *options, sim_tally *tally) {
    snprintf(replay_hint, sizeof replay_hint,
             "replay with WEIR_SIM_FIRST=%" PRIu64 " WEIR_SIM_SEEDS=1 WEIR_SIM_TRACE=1\n", seed);
    return sim_run(seed, options, tally);
}

static void output_is_exact_through_any_faults(void **folder) {
    uint64_t first = setting("WEIR_SIM_FIRST", 1), count = setting("WEIR_SIM_SEEDS", SEEDS);
    sim_options options = {.folder = *folder, .trace = getenv("WEIR_SIM_TRACE") != NULL};
    sim_tally t = {0};
    uint64_t failure_count = 0;
    for (uint64_t seed = first; seed < first + count && failure_count < 10; seed++) {
        sim_result result = run(seed, &options, &t);
        if (!result.failure[0]) continue;
        print_error("seed %" PRIu64 ": %s; %s", seed, result.failure, replay_hint);
        failure_count++;
    }
    assert_int_equal(failure_count, 0);
    const struct {
        const char *name;
        uint64_t count;
    } seen[] = {{"steps", t.steps},
                {"processes", t.processes},
                {"commits", t.commits},
                {"aborts", t.aborts},
                {"late commits", t.late_commits},
                {"transactions timed out", t.timeouts},
                {"ids expired", t.expired_ids},
                {"copies turned away", t.fenced},
                {"refusals", t.refused},
                {"steps of spilling", t.spills},
                {"bytes replayed in flight", t.replayed_bytes},
                {"bytes between workers", t.network_bytes},
                {"links cut", t.cut_links},
                {"two-phase commits", t.two_phase_commits},
                {"two-phase aborts", t.two_phase_aborts}};
    for (size_t i = 0; i < WEIR_COUNT(seen); i++) {
        print_message("%12" PRIu64 " %s\n", seen[i].count, seen[i].name);
        if (count >= SEEDS) assert_true(seen[i].count > 0);
    }
}

static void rows_in_flight_survive_every_rescale_of_every_edge(void **folder) {
    sim_tally tally = {0};
    uint64_t seed = 0;
    for (int exchange = 0; exchange < SIM_EXCHANGES; exchange++) {
        for (int64_t pair = 0; pair < 25; pair++) {
            sim_rescale rescale = {(weir_exchange)exchange, 1 + pair / 5, 1 + pair % 5};
            sim_options options = {.rescale = &rescale, .folder = *folder};
            sim_result result = run(++seed, &options, &tally);
            if (result.failure[0])
                fail_msg("exchange %d from parallelism %" PRId64 " to %" PRId64 ": %s", exchange,
                         rescale.from, rescale.to, result.failure);
        }
    }
    print_message("%" PRIu64 " bytes replayed in flight\n", tally.replayed_bytes);
}

static void a_seed_replays_exactly(void **folder) {
    sim_options options = {.folder = *folder};
    sim_tally tally = {0};
    for (uint64_t seed = 1; seed <= 30; seed++)
        assert_int_equal(run(seed, &options, &tally).fingerprint,
                         run(seed, &options, &tally).fingerprint);
}

static void every_rule_is_missed_when_taken_out(void **folder) {
    size_t survivor_count = 0;
    for (const sim_mutant *mutant = sim_mutants; mutant->name; mutant++) {
        sim_options options = {.folder = *folder, .mutant = mutant};
        sim_tally tally = {0};
        sim_result result = {0};
        uint64_t seed = 0;
        bool two_phase = mutant->two_phase || mutant->decide_two_phase;
        while (!result.failure[0] && seed < MUTANT_SEEDS_MAX)
            if (sim_job_of(++seed)->two_phase == two_phase) result = run(seed, &options, &tally);
        print_message("a writer that %s: seed %" PRIu64 ": %.70s\n", mutant->name, seed,
                      result.failure[0] ? result.failure : "NO FAILURE");
        survivor_count += !result.failure[0];
        options.mutant = NULL;
        assert_string_equal(run(seed, &options, &tally).failure, "");
    }
    assert_int_equal(survivor_count, 0);
}

/* Each run makes and removes working folders, which is far quicker in memory. */
static int make_folder(void **folder) {
    char in_memory[] = "/dev/shm/weir-sim-XXXXXX";
    *folder = mkdtemp(in_memory) ? weir_strdup(in_memory) : check_folder();
    return 0;
}

static int remove_folder(void **folder) {
    check_folder_remove(*folder);
    return 0;
}

int main(void) {
    signal(SIGABRT, on_abort);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_exact_through_any_faults),
        cmocka_unit_test(rows_in_flight_survive_every_rescale_of_every_edge),
        cmocka_unit_test(a_seed_replays_exactly),
        cmocka_unit_test(every_rule_is_missed_when_taken_out),
    };
    if (getenv("WEIR_SIM_FIRST")) cmocka_set_test_filter("output_*");
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
