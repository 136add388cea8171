/* builder.h: a column that grows a row at a time, for decoders that cannot know its length.
 *   (1) The weir_column itself never moves, so a list may point to it. Its cells and fields do.
 *   (2) A row that is added is not NULL, at any depth, until it is made so. */
#ifndef WEIR_BUILDER_H
#define WEIR_BUILDER_H

#include "connectors/index.h"
#include "runtime/types/batch.h"

/* A cell that is waiting for its value. It lasts until its builder next grows. */
typedef struct {
    weir_column *column;
    uint32_t capacity, row;
} weir_target;

typedef struct {
    weir_column *column;
    uint32_t capacity, count;
} weir_builder;

weir_builder weir_builder_new(weir_arena *arena, const weir_type *type, uint32_t capacity);
void weir_builder_grow(weir_builder *builder, weir_arena *arena);
/* Takes back all but the first `count` rows. */
void weir_builder_truncate(weir_builder *builder, uint32_t count);

static inline weir_target weir_builder_at(const weir_builder *builder, uint32_t row) {
    return (weir_target){builder->column, builder->capacity, row};
}

static inline weir_target weir_builder_add(weir_builder *builder, weir_arena *arena) {
    if (builder->count == builder->capacity) weir_builder_grow(builder, arena);
    return weir_builder_at(builder, builder->count++);
}

/* For a map with the given `keys` so far: the place for this key's value, in place of any earlier.
 */
weir_target weir_builder_add_entry(weir_builder *entries, weir_index *keys, weir_arena *arena,
                                   weir_text key);

static inline weir_list weir_builder_list(const weir_builder *builder) {
    return (weir_list){builder->column, 0, builder->count};
}

static inline weir_target weir_target_field(weir_target row, uint32_t field) {
    return (weir_target){&row.column->fields[field], row.capacity, row.row};
}

static inline void weir_target_set_null(weir_target target, weir_arena *arena) {
    weir_column_set_null(arena, target.column, target.capacity, target.row);
}

static inline void weir_target_copy(weir_target target, weir_arena *arena, const weir_column *from,
                                    uint32_t from_row) {
    weir_column_set(arena, target.column, target.capacity, target.row, from, from_row);
}

/* Makes a cell that has been written ready to be written again. */
void weir_target_reset(weir_target target);

#endif
