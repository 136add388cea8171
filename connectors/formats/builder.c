/* builder.c: grows a column by moving its cells to one twice as long. */
#include "connectors/formats/builder.h"

weir_builder weir_builder_new(weir_arena *arena, const weir_type *type, uint32_t capacity) {
    weir_builder builder = {WEIR_RAW(arena, weir_column, 1), WEIR_MAX(capacity, 1), 0};
    *builder.column = weir_column_new(arena, type, builder.capacity);
    return builder;
}

static void move_cells(weir_arena *arena, weir_column *to, uint32_t capacity,
                       const weir_column *from, uint32_t count) {
    static const size_t cell_bytes[] = {
        [WEIR_SHAPE_I64] = sizeof(int64_t),    [WEIR_SHAPE_F64] = sizeof(double),
        [WEIR_SHAPE_I128] = sizeof(weir_i128), [WEIR_SHAPE_TEXT] = sizeof(weir_text),
        [WEIR_SHAPE_LIST] = sizeof(weir_list),
    };
    weir_shape shape = weir_type_shape(from->type);
    if (shape == WEIR_SHAPE_ROW) {
        for (uint32_t i = 0; i < from->type->field_count; i++)
            move_cells(arena, &to->fields[i], capacity, &from->fields[i], count);
    } else {
        memcpy(to->cells, from->cells, count * cell_bytes[shape]);
    }
    if (!from->valid) return;
    to->valid = WEIR_RAW(arena, uint64_t, weir_bitmap_words(capacity));
    memset(to->valid, 0xff, weir_bitmap_words(capacity) * sizeof(uint64_t));
    memcpy(to->valid, from->valid, weir_bitmap_words(count) * sizeof(uint64_t));
}

void weir_builder_grow(weir_builder *builder, weir_arena *arena) {
    WEIR_ASSERT(builder->capacity <= UINT32_MAX / 2);
    builder->capacity *= 2;
    weir_column longer = weir_column_new(arena, builder->column->type, builder->capacity);
    move_cells(arena, &longer, builder->capacity, builder->column, builder->count);
    *builder->column = longer;
}

static void mark_present(weir_column *columns, uint32_t count, uint32_t word, uint64_t bit) {
    for (weir_column *column = columns; column < columns + count; column++) {
        if (column->valid) column->valid[word] |= bit;
        if (column->type->field_count > 0)
            mark_present(column->fields, column->type->field_count, word, bit);
    }
}

void weir_target_reset(weir_target target) {
    mark_present(target.column, 1, target.row / 64, UINT64_C(1) << (target.row % 64));
}

void weir_builder_truncate(weir_builder *builder, uint32_t count) {
    while (builder->count > count) weir_target_reset(weir_builder_at(builder, --builder->count));
}

weir_target weir_builder_add_entry(weir_builder *entries, weir_index *keys, weir_arena *arena,
                                   weir_text key) {
    uint32_t number = weir_index_add(keys, arena, key);
    if (number < entries->count) weir_target_reset(weir_builder_at(entries, number));
    if (number == entries->count) weir_builder_add(entries, arena);
    entries->column->fields[0].text[number] = key;
    return weir_target_field(weir_builder_at(entries, number), 1);
}
