/* edges.c: a job in which rows queue up on one edge, of any kind, in front of a slow operator.
 * That operator fails the seed if a row is late, or comes before one that its sender sent first. */
#include <inttypes.h>

#include "runtime/dataflow/time/splits.h"
#include "tests/sim/sim.h"

enum { ID, LANE, PLACE };

/* A row's event time is its id, and so is the watermark that it proposes. */
static weir_status propose_watermarks(void *self, weir_input *in, weir_output *out,
                                      weir_error *err) {
    (void)self;
    const weir_column *columns = in->batch->columns;
    weir_batch batch = *in->batch;
    batch.columns = (weir_column[]){columns[ID], columns[LANE], columns[PLACE], columns[ID]};
    batch.column_count++;
    return weir_output_push(out, &batch, err);
}

static weir_status drop_rows(void *self, weir_input *in, weir_output *out, weir_error *err) {
    (void)self, (void)in, (void)out, (void)err;
    return WEIR_OK;
}

static const weir_operator_class proposer = {.name = "propose", .process = propose_watermarks};
static const weir_operator_class dropper = {.name = "drop", .process = drop_rows};

typedef struct {
    weir_env *env;
    sim_world *world;
    bool broadcast;
    int64_t rested_ns;
    int64_t next[SIM_LANES]; /* No row of the lane may have a lower place. */
} checker;

static weir_status open_checker(weir_env *env, void **result, weir_error *err) {
    (void)err;
    checker *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    self->world = sim_process_of(env->run)->world;
    self->broadcast = env->node->inputs.items[0].exchange == WEIR_BROADCAST;
    for (const weir_part *part = env->restored; part && part < env->restored + env->restored_count;
         part++) {
        if (part->parallelism == env->parallelism && part->subtask != env->subtask) continue;
        weir_reader reader = weir_reader_of(part->data);
        for (int lane = 0; lane < SIM_LANES; lane++) {
            int64_t next = weir_reader_i64(&reader);
            self->next[lane] = WEIR_MAX(self->next[lane], next);
        }
    }
    return WEIR_OK;
}

static weir_status check_one_row(void *context, weir_input *in, weir_output *out, weir_error *err) {
    checker *self = context;
    const weir_env *env = self->env;
    const weir_column *columns = in->batch->columns;
    int64_t id = columns[ID].i64[0], place = columns[PLACE].i64[0];
    int64_t *next = &self->next[columns[LANE].i64[0]];
    if (id <= env->watermark_ms) sim_fail(self->world, "row %" PRId64 " was made late", id);
    if (place < *next || (self->broadcast && place > *next))
        sim_fail(self->world, "row %" PRId64 " is out of order on its channel", id);
    *next = place + 1;

    int64_t rest_ns = sim_between(self->world, 1, 6) * SIM_MS;
    self->rested_ns = self->world->now_ns + rest_ns;
    sim_take_time(self->world, rest_ns);
    weir_actor_wake(env->task);

    weir_batch first = weir_batch_slice(env->scratch, in->batch, 0, 1);
    if (!self->broadcast || id % env->parallelism == env->subtask)
        WEIR_TRY(weir_output_push(out, &first, err));
    in->done_rows = 1;
    return WEIR_AGAIN;
}

static bool is_resting(void *context) {
    const checker *self = context;
    return self->world->now_ns < self->rested_ns;
}

static weir_status save_checker(void *context, weir_snapshot *into, weir_error *err) {
    (void)err;
    const checker *self = context;
    weir_snapshot_add(into, "next", (weir_text){(const char *)self->next, sizeof self->next}, NULL,
                      0);
    return WEIR_OK;
}

static const weir_operator_class checker_operator = {.name = "check",
                                                     .open = open_checker,
                                                     .process = check_one_row,
                                                     .snapshot = save_checker,
                                                     .full = is_resting,
                                                     .close = free};

static weir_node *follow(weir_graph *graph, weir_node *from, const weir_operator_class *op,
                         const void *config, const weir_type *row_type) {
    weir_node *node = weir_graph_add(graph, op, config, row_type, op->name);
    weir_graph_connect(graph, node, (weir_edge){.from = from});
    return node;
}

void sim_build_edge(sim_process *process, uint64_t shape) {
    static const weir_watermark_config timing = {.time_column = ID};
    weir_graph *graph = process->graph;
    weir_node *node = sim_add_source(process);
    const weir_type *row_type = node->row_type;
    const weir_field *fields = row_type->fields;
    const weir_field proposed[] = {fields[ID], fields[LANE], fields[PLACE], fields[ID]};
    node = follow(graph, node, &proposer, NULL, weir_type_row(&graph->arena, proposed, 4));
    node = follow(graph, node, &weir_watermark_operator, &timing, row_type);
    weir_node *silent = follow(graph, node, &dropper, NULL, row_type);

    weir_exchange exchange = (weir_exchange)(shape % SIM_EXCHANGES);
    /* So that a rescale edge has several receivers to a sender, or several senders to one. */
    if (exchange == WEIR_RESCALE) graph->nodes.items[0]->parallelism = 3;
    weir_node *check = weir_graph_add(graph, &checker_operator, NULL, row_type, "check");
    weir_graph_connect(graph, check,
                       (weir_edge){.from = node,
                                   .exchange = exchange,
                                   .keys = (const uint32_t[]){LANE},
                                   .key_count = exchange == WEIR_HASH});
    /* With a second input, no edge is chained away. */
    weir_graph_connect(graph, check, (weir_edge){.from = silent, .exchange = exchange});
    weir_graph_name_state(graph, check, "check", "places");
    sim_add_sink(process, 0, (weir_edge){.from = check},
                 exchange == WEIR_FORWARD || exchange == WEIR_HASH, WEIR_EXACTLY_ONCE);
}
