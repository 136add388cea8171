/* expand.c: repeats each row once for each grouping set, without copying a cell. */
#include "operators/aggregate/grouping.h"

typedef struct {
    const uint32_t *keys;
    const uint64_t *sets;
    uint32_t key_count, set_count;
} expansion;

static weir_status open_expander(weir_env *env, void **self, weir_error *err) {
    (void)err;
    *self = env;
    return WEIR_OK;
}

static weir_status process(void *self, weir_input *in, weir_output *out, weir_error *err) {
    const weir_env *env = self;
    const expansion *config = env->node->config;
    const weir_type *row_type = env->node->row_type;
    weir_arena *scratch = env->scratch;
    uint32_t width = in->batch->column_count, row_count = in->batch->row_count;

    weir_batch batch = *in->batch;
    batch.column_count = row_type->field_count;
    batch.columns = WEIR_RAW(scratch, weir_column, batch.column_count);
    for (uint32_t i = 0; i < width; i++) batch.columns[i] = in->batch->columns[i];
    weir_column *keys = batch.columns + width, *index = keys + config->key_count;
    *index = weir_column_new(scratch, weir_type_of(WEIR_BIGINT), row_count);
    uint64_t *none_valid = WEIR_NEW(scratch, uint64_t, weir_bitmap_words(row_count));

    for (uint32_t set = weir_reader_u32(&in->cursor); set < config->set_count; set++) {
        for (uint32_t i = 0; i < config->key_count; i++) {
            keys[i] = batch.columns[config->keys[i]];
            keys[i].type = row_type->fields[width + i].type;
            if (!(config->sets[set] >> i & 1)) keys[i].valid = none_valid;
        }
        for (uint32_t row = 0; row < row_count; row++) index->i64[row] = set;
        WEIR_TRY(weir_output_push(out, &batch, err));
        if (set + 1 < config->set_count && weir_output_full(out)) {
            weir_bytes_put_u32(in->next_cursor, set + 1);
            return WEIR_AGAIN;
        }
    }
    return WEIR_OK;
}

static const weir_operator_class expand_class = {
    .name = "expand", .open = open_expander, .process = process};

weir_node *weir_expand_add(weir_graph *graph, weir_node *input, const uint32_t *keys,
                           uint32_t key_count, const uint64_t *sets, uint32_t set_count) {
    WEIR_ASSERT(key_count <= 64 && set_count > 0);
    weir_arena *arena = &graph->arena;
    expansion *config = WEIR_NEW(arena, expansion, 1);
    *config =
        (expansion){weir_columns_copy(arena, keys, key_count),
                    weir_arena_copy(arena, sets, set_count * sizeof *sets), key_count, set_count};
    weir_fields fields = {0};
    weir_fields_append(arena, &fields, input->row_type);
    for (uint32_t i = 0; i < key_count; i++) {
        weir_field key = input->row_type->fields[keys[i]];
        key.type = weir_type_with_not_null(arena, key.type, false);
        WEIR_ARENA_PUSH(arena, fields, key);
    }
    const weir_type *index_type = weir_type_with_not_null(arena, weir_type_of(WEIR_BIGINT), true);
    WEIR_ARENA_PUSH(arena, fields, (weir_field){"$set", index_type});

    weir_node *node =
        weir_graph_add(graph, &expand_class, config, weir_fields_type(arena, &fields), "expand");
    node->detail = weir_arena_format(arena, "%u grouping sets of %s", set_count,
                                     weir_columns_words(arena, input->row_type, keys, key_count));
    weir_graph_connect(graph, node, (weir_edge){.from = input});
    return node;
}
