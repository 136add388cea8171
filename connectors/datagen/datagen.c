/* datagen.c: deals out numbered rows among the subtasks, at a steady rate.
 *   (1) Row n belongs to lane n % LANES, and a lane to one subtask. The state is the next number
 *       of each lane, so every row is made once, whatever the parallelism is or was.
 *   (2) A subtask that has been held up makes good at most a second of it. */
#include "connectors/datagen/datagen.h"

#include "connectors/datagen/generator.h"
#include "runtime/time/splits.h"
#include "runtime/types/codec.h"

#define LANES WEIR_KEY_GROUPS
#define STATE_VERSION 1
#define ENDLESS (UINT64_MAX - LANES)
#define BATCH_WEIGHT (1 << 20)
#define CATCH_UP_MS 1000

typedef struct {
    int64_t rows_per_second, number_of_rows, parallelism;
    uint64_t row_count;
    const weir_generator **generators; /* One for each column that is wanted. */
    uint32_t batch_rows;
} datagen_config;

static const weir_option options[] = {
    {"rows-per-second", WEIR_OPTION_INT, offsetof(datagen_config, rows_per_second), "10000",
     .min = 1, .help = "The rate of all subtasks together."},
    {"number-of-rows", WEIR_OPTION_INT, offsetof(datagen_config, number_of_rows),
     .help = "Ends the source after this many."},
    {"scan.parallelism", WEIR_OPTION_INT, offsetof(datagen_config, parallelism), .min = 1,
     .max = WEIR_KEY_GROUPS, .help = "The number of subtasks that make rows."},
    {0},
};

typedef struct {
    weir_env *env;
    const datagen_config *config;
    weir_split *split; /* NULL at the end. */
    uint64_t seed;
    uint64_t next[LANES]; /* For each of its lanes; the first is the subtask's own number. */
    uint32_t lane_count;
    double credit_rows;
    int64_t credited_ms;
} datagen;

static weir_status restore_part(datagen *self, const weir_part *part, weir_error *err) {
    weir_reader reader = weir_reader_of(part->data);
    bool known = weir_reader_u8(&reader) == STATE_VERSION;
    for (size_t count = weir_reader_count(&reader); known && count > 0; count--) {
        uint64_t next = weir_reader_varint(&reader), lane = next % LANES;
        if (lane % self->env->parallelism == self->env->subtask)
            self->next[lane / self->env->parallelism] = next;
    }
    if (known && weir_reader_done(&reader)) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_CORRUPT, "the position of %s is in an unknown format",
                          self->env->node->label);
}

static weir_status datagen_open(weir_env *env, void **result, weir_error *err) {
    datagen *self = *result = weir_calloc(1, sizeof *self);
    self->env = env;
    self->config = env->node->config;
    self->seed = env->run->scheduler->seed(env->run->scheduler);
    self->credited_ms = WEIR_TIME_MIN;
    /* So that at a low rate the subtasks take turns. */
    self->credit_rows = 1 - (double)env->subtask / env->parallelism;
    for (uint32_t lane = env->subtask; lane < LANES; lane += env->parallelism)
        self->next[self->lane_count++] = lane;
    for (size_t i = 0; i < env->restored_count; i++)
        WEIR_TRY(restore_part(self, &env->restored[i], err));
    self->split =
        weir_splits_add(env->splits, weir_arena_format(env->scratch, "generator %u", env->subtask));
    weir_splits_assigned(env->splits);
    weir_splits_close(env->splits);
    return WEIR_OK;
}

/* How many rows may be made now. If none, it sets when to look again. */
static uint32_t take_credit(datagen *self) {
    weir_env *env = self->env;
    double rows_per_ms = (double)self->config->rows_per_second / 1000 / env->parallelism;
    if (self->credited_ms != WEIR_TIME_MIN && env->now_ms > self->credited_ms)
        self->credit_rows += rows_per_ms * (double)(env->now_ms - self->credited_ms);
    self->credit_rows = WEIR_MIN(self->credit_rows, 1 + rows_per_ms * CATCH_UP_MS);
    self->credited_ms = env->now_ms;
    uint32_t count = (uint32_t)WEIR_MIN(self->credit_rows, self->config->batch_rows);
    if (count == 0)
        env->wake_at_ms = WEIR_MIN(
            env->wake_at_ms, env->now_ms + 1 + (int64_t)((1 - self->credit_rows) / rows_per_ms));
    self->credit_rows -= count;
    return count;
}

static uint32_t lowest_lane(const datagen *self) {
    uint32_t lowest = 0;
    for (uint32_t i = 1; i < self->lane_count; i++)
        if (self->next[i] < self->next[lowest]) lowest = i;
    return lowest;
}

/* Goes round the lanes from `lane`, until a whole round has nothing left. */
static uint32_t take_numbers(datagen *self, uint32_t lane, uint64_t *numbers, uint32_t wanted) {
    uint32_t count = 0;
    for (uint32_t empty = 0; count < wanted && empty < self->lane_count; empty++) {
        if (self->next[lane] < self->config->row_count) {
            numbers[count++] = self->next[lane];
            self->next[lane] += LANES;
            empty = 0;
        }
        if (++lane == self->lane_count) lane = 0;
    }
    return count;
}

static weir_status datagen_poll(void *context, weir_error *err) {
    datagen *self = context;
    weir_env *env = self->env;
    if (!self->split) return WEIR_AGAIN;
    uint32_t lane = lowest_lane(self);
    if (self->next[lane] >= self->config->row_count) {
        weir_split_end(self->split);
        self->split = NULL;
        return WEIR_OK;
    }
    uint32_t wanted = weir_split_too_far_ahead(self->split) ? 0 : take_credit(self);
    if (wanted == 0) return WEIR_AGAIN;

    uint64_t *numbers = WEIR_RAW(env->scratch, uint64_t, wanted);
    weir_generation rows = {env->scratch, &self->seed, env->now_ms, numbers,
                            take_numbers(self, lane, numbers, wanted)};
    weir_batch batch = {.row_count = rows.row_count,
                        .column_count = env->node->row_type->field_count};
    batch.columns = WEIR_NEW(env->scratch, weir_column, batch.column_count);
    for (uint32_t i = 0; i < batch.column_count; i++)
        batch.columns[i] = weir_generate(self->config->generators[i], &rows);
    return weir_split_emit(self->split, &batch, err);
}

static weir_status datagen_snapshot(void *context, weir_snapshot *into, weir_error *err) {
    (void)err;
    const datagen *self = context;
    weir_bytes data = {0};
    weir_bytes_put_u8(&data, STATE_VERSION);
    weir_bytes_put_varint(&data, self->lane_count);
    for (uint32_t i = 0; i < self->lane_count; i++) weir_bytes_put_varint(&data, self->next[i]);
    weir_snapshot_add(into, "lanes", weir_bytes_text(&data), NULL, 0);
    weir_bytes_free(&data);
    return WEIR_OK;
}

static const weir_operator_class datagen_operator = {
    .name = "datagen",
    .open = datagen_open,
    .poll = datagen_poll,
    .snapshot = datagen_snapshot,
    .close = free,
};

static weir_status read_table(weir_arena *arena, const weir_table *table, datagen_config *config,
                              weir_error *err) {
    WEIR_TRY(weir_options_read(table->options, "", options, config, err));
    config->row_count =
        config->number_of_rows == WEIR_OPTION_UNSET ? ENDLESS : (uint64_t)config->number_of_rows;
    config->generators = WEIR_NEW(arena, const weir_generator *, table->row_type->field_count);
    size_t weight = 1;
    for (uint32_t i = 0; i < table->row_type->field_count; i++) {
        weir_field field = table->row_type->fields[i];
        WEIR_TRY(weir_generator_plan(arena, table->options, field.name, field.type,
                                     &config->generators[i], &config->row_count, err));
        weight += weir_generator_weight(config->generators[i]);
    }
    config->batch_rows = (uint32_t)WEIR_MIN(1 + BATCH_WEIGHT / weight, WEIR_BATCH_ROWS);
    return WEIR_OK;
}

static weir_status describe(weir_graph *graph, const weir_table *table, weir_table_traits *traits,
                            weir_error *err) {
    datagen_config config;
    WEIR_TRY(read_table(&graph->arena, table, &config, err));
    *traits = (weir_table_traits){.bounded = config.row_count != ENDLESS};
    return WEIR_OK;
}

static weir_status plan(weir_graph *graph, const weir_table_use *use, weir_node **node,
                        weir_error *err) {
    datagen_config *config = WEIR_NEW(&graph->arena, datagen_config, 1);
    WEIR_TRY(read_table(&graph->arena, use->table, config, err));
    for (uint32_t i = 0; use->columns && i < use->column_count; i++)
        config->generators[i] = config->generators[use->columns[i]];
    const weir_type *row_type = weir_table_use_type(&graph->arena, use, &(weir_table_traits){0});
    *node = weir_table_add_node(graph, use->table, &datagen_operator, config, row_type,
                                config->parallelism);
    weir_graph_name_state(graph, *node, (*node)->label, "numbers of generated rows");
    return WEIR_OK;
}

const weir_connector weir_datagen_connector = {
    .name = "datagen",
    .help = "Makes up rows, from random values and sequences.",
    .source = {describe, plan},
    .option_tables = (const weir_option *const[]){options, NULL},
};
