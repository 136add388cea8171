/* output.c: a reader of committed rows, which knows what it should see. */
#include <inttypes.h>

#include "tests/sim/sim.h"

void sim_output_commit(sim_world *world, uint32_t sink, sim_row row) {
    sim_output *output = &world->outputs[sink];
    WEIR_ASSERT(row.id >= 0 && row.id < world->row_count && row.lane < SIM_LANES);
    if (++output->counts[row.id] > 1 && output->exact)
        sim_fail(world, "row %" PRId64 " was committed twice to sink %u", row.id, sink);
    if (!output->exact || row.lane == SIM_NO_LANE) return;
    if (row.place != output->next[row.lane])
        sim_fail(world,
                 "sink %u has place %" PRId64 " of lane %" PRId64 " where %" PRId64 " is due", sink,
                 row.place, row.lane, output->next[row.lane]);
    output->next[row.lane] = row.place + 1;
}

void sim_output_check_complete(sim_world *world) {
    for (uint32_t sink = 0; sink < SIM_SINKS_MAX; sink++)
        for (uint32_t id = 0; world->outputs[sink].used && id < world->row_count; id++)
            if (world->outputs[sink].counts[id] == 0)
                sim_fail(world, "row %u never reached sink %u", id, sink);
}
