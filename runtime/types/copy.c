/* copy.c: copies a batch with all that it points to.
 *   (1) Neighbouring rows that share a text, a list or a record share its copy. */
#include "runtime/types/copy.h"

static size_t cell_bytes(const weir_column *column, uint32_t row) {
    weir_shape shape = weir_type_shape(column->type);
    size_t bytes = 0;
    if (shape == WEIR_SHAPE_TEXT) {
        bytes = column->text[row].size;
    } else if (shape == WEIR_SHAPE_LIST) {
        weir_list list = column->list[row];
        for (uint32_t i = 0; i < list.length; i++)
            bytes += sizeof(int64_t) + cell_bytes(list.items, list.offset + i);
    } else if (shape == WEIR_SHAPE_ROW) {
        for (uint32_t i = 0; i < column->type->field_count; i++)
            bytes += cell_bytes(&column->fields[i], row);
    }
    return bytes;
}

size_t weir_row_bytes(const weir_batch *batch, uint32_t row) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < batch->column_count; i++)
        if (!weir_column_is_null(&batch->columns[i], row))
            bytes += cell_bytes(&batch->columns[i], row);
    return bytes;
}

static weir_text copy_text(weir_arena *arena, weir_text text) {
    return text.data ? (weir_text){weir_arena_copy(arena, text.data, text.size), text.size} : text;
}

static bool repeats_list(const weir_column *column, uint32_t row) {
    const weir_list *list = &column->list[row];
    return row > 0 && list->items == list[-1].items && list->offset == list[-1].offset &&
           list->length == list[-1].length;
}

static weir_column copy_column(weir_arena *arena, const weir_column *from, uint32_t count);

static weir_list *copy_lists(weir_arena *arena, const weir_column *from, uint32_t count) {
    uint32_t total = 0, next = 0;
    for (uint32_t row = 0; row < count; row++)
        if (!repeats_list(from, row)) total += from->list[row].length;
    weir_column *items = WEIR_RAW(arena, weir_column, 1);
    *items = weir_column_new(arena, from->type->element, total);
    weir_list *lists = WEIR_RAW(arena, weir_list, count);
    for (uint32_t row = 0; row < count; row++) {
        weir_list list = from->list[row];
        if (repeats_list(from, row)) {
            lists[row] = lists[row - 1];
            continue;
        }
        lists[row] = (weir_list){items, next, list.length};
        for (uint32_t i = 0; i < list.length; i++)
            weir_column_set(arena, items, total, next++, list.items, list.offset + i);
    }
    *items = copy_column(arena, items, total);
    return lists;
}

static weir_column copy_column(weir_arena *arena, const weir_column *from, uint32_t count) {
    weir_column to = {.type = from->type};
    if (from->valid)
        to.valid = weir_arena_copy(arena, from->valid, weir_bitmap_words(count) * sizeof *to.valid);
    switch (weir_type_shape(from->type)) {
    case WEIR_SHAPE_TEXT:
        to.text = WEIR_RAW(arena, weir_text, count);
        for (uint32_t row = 0; row < count; row++) {
            const weir_text *text = &from->text[row];
            bool repeats = row > 0 && text->data == text[-1].data && text->size == text[-1].size;
            to.text[row] = repeats ? to.text[row - 1] : copy_text(arena, *text);
        }
        break;
    case WEIR_SHAPE_LIST: to.list = copy_lists(arena, from, count); break;
    case WEIR_SHAPE_ROW:
        to.fields = WEIR_RAW(arena, weir_column, from->type->field_count);
        for (uint32_t i = 0; i < from->type->field_count; i++)
            to.fields[i] = copy_column(arena, &from->fields[i], count);
        break;
    case WEIR_SHAPE_I128:
        to.cells = weir_arena_copy(arena, from->cells, count * sizeof(weir_i128));
        break;
    default: to.cells = weir_arena_copy(arena, from->cells, count * sizeof(int64_t));
    }
    return to;
}

static const weir_origin *copy_origin(weir_arena *arena, const weir_batch *batch) {
    weir_record *records = WEIR_RAW(arena, weir_record, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        const weir_record *record = weir_batch_record(batch, row);
        records[row] = row > 0 && record == weir_batch_record(batch, row - 1)
                           ? records[row - 1]
                           : (weir_record){.key = copy_text(arena, record->key),
                                           .value = copy_text(arena, record->value),
                                           .position = record->position,
                                           .timestamp_ms = record->timestamp_ms};
    }
    weir_origin origin = *batch->origin;
    origin.place = weir_arena_string(arena, weir_text_of(origin.place));
    origin.records = records;
    origin.headers = NULL;
    return weir_arena_copy(arena, &origin, sizeof origin);
}

weir_batch weir_batch_copy(weir_arena *arena, const weir_batch *batch) {
    weir_batch copy = {.row_count = batch->row_count,
                       .column_count = batch->column_count,
                       .columns = WEIR_RAW(arena, weir_column, batch->column_count)};
    for (uint32_t i = 0; i < batch->column_count; i++)
        copy.columns[i] = copy_column(arena, &batch->columns[i], batch->row_count);
    if (batch->kinds) copy.kinds = weir_arena_copy(arena, batch->kinds, batch->row_count);
    if (batch->origin) copy.origin = copy_origin(arena, batch);
    return copy;
}

weir_kept_batch *weir_batch_keep(const weir_batch *batch, uint32_t input) {
    weir_kept_batch *kept = weir_calloc(1, sizeof *kept);
    kept->input = input;
    kept->batch = weir_batch_copy(&kept->arena, batch);
    return kept;
}

weir_kept_batch *weir_kept_batch_free(weir_kept_batch *kept) {
    weir_kept_batch *next = kept->next;
    weir_arena_free(&kept->arena);
    free(kept);
    return next;
}
