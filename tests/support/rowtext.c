/* rowtext.c: reads and prints the types and rows of tests. */
#include "tests/support/rowtext.h"

#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"
#include "tests/support/check.h"

static const char *const kind_names[] = {"+I ", "-U ", "+U ", "-D "};

static const struct {
    const char *name;
    weir_type_id id;
} type_names[] = {
    {"BOOLEAN", WEIR_BOOLEAN},     {"TINYINT", WEIR_TINYINT},
    {"SMALLINT", WEIR_SMALLINT},   {"INT", WEIR_INT},
    {"BIGINT", WEIR_BIGINT},       {"FLOAT", WEIR_FLOAT},
    {"DOUBLE", WEIR_DOUBLE},       {"DECIMAL", WEIR_DECIMAL},
    {"STRING", WEIR_VARCHAR},      {"BYTES", WEIR_VARBINARY},
    {"DATE", WEIR_DATE},           {"TIME", WEIR_TIME},
    {"TIMESTAMP", WEIR_TIMESTAMP}, {"TIMESTAMP_LTZ", WEIR_TIMESTAMP_LTZ},
};

weir_text rowtext_cut(weir_text *rest, char separator) {
    const char *end = memchr(rest->data, separator, rest->size);
    weir_text cut = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = cut.size + (end != NULL);
    *rest = (weir_text){rest->data + taken, rest->size - taken};
    while (cut.size > 0 && cut.data[0] == ' ') cut.data++, cut.size--;
    while (cut.size > 0 && cut.data[cut.size - 1] == ' ') cut.size--;
    return cut;
}

static const weir_type *read_type(weir_arena *arena, const char **at) {
    weir_text name = {*at, strcspn(*at, "(,")};
    const weir_type *type = NULL;
    for (size_t i = 0; i < WEIR_COUNT(type_names); i++)
        if (weir_text_equal(name, weir_text_of(type_names[i].name)))
            type = weir_type_of(type_names[i].id);
    if (!type) fail_msg("no type \"%.*s\"", WEIR_TEXT_ARGS(name));
    *at += name.size;
    if (!type || **at != '(') return type;
    char *end = NULL;
    long precision = strtol(*at + 1, &end, 10);
    long scale = *end == ',' ? strtol(end + 1, &end, 10) : 0;
    *at = end + 1;
    return weir_type_sized(arena, type->id, (int32_t)precision, (int32_t)scale);
}

const weir_type *rowtext_type(weir_arena *arena, const char *fields) {
    WEIR_VEC(weir_field) read = {0};
    for (const char *at = fields; *at; at += strspn(at, ", ")) {
        weir_text name = {at, strcspn(at, " ")};
        at += name.size + 1;
        weir_field field = {weir_arena_string(arena, name), read_type(arena, &at)};
        WEIR_ARENA_PUSH(arena, read, field);
    }
    return weir_type_row(arena, read.items, (uint32_t)read.count);
}

static bool read_cell(weir_arena *arena, weir_column *column, uint32_t row, weir_text text) {
    const weir_type *type = column->type;
    weir_timestamp time = {0};
    if (weir_type_is_timestamp(type)) {
        if (!weir_int_parse(text, &time.ms) && !weir_timestamp_parse(text, ' ', &time))
            return false;
        weir_timestamp_set(column, row, time);
        return true;
    }
    if (type->id == WEIR_BOOLEAN) {
        column->i64[row] = weir_text_equal(text, weir_text_of("true"));
        return column->i64[row] || weir_text_equal(text, weir_text_of("false"));
    }
    switch (weir_type_shape(type)) {
    case WEIR_SHAPE_I64: return weir_int_parse(text, &column->i64[row]);
    case WEIR_SHAPE_F64: return weir_double_parse(text, &column->f64[row]);
    case WEIR_SHAPE_I128:
        return weir_decimal_parse(text, type->precision, type->scale, &column->i128[row]) ==
               WEIR_DECIMAL_OK;
    case WEIR_SHAPE_TEXT:
        column->text[row] = (weir_text){weir_arena_string(arena, text), text.size};
        return true;
    default: return false;
    }
}

weir_batch rowtext_batch(weir_arena *arena, const weir_type *row_type, weir_text rows) {
    uint32_t capacity = 1;
    for (size_t i = 0; i < rows.size; i++) capacity += rows.data[i] == ';';
    assert_true(capacity <= WEIR_BATCH_ROWS);
    weir_batch batch = weir_batch_new(arena, row_type, capacity);
    for (; rows.size > 0; batch.row_count++) {
        weir_text line = rowtext_cut(&rows, ';');
        for (size_t kind = 0; kind < WEIR_COUNT(kind_names); kind++) {
            if (line.size < 3 || memcmp(line.data, kind_names[kind], 3) != 0) continue;
            if (!batch.kinds) batch.kinds = WEIR_NEW(arena, uint8_t, capacity);
            batch.kinds[batch.row_count] = (uint8_t)kind;
            line = (weir_text){line.data + 3, line.size - 3};
        }
        for (uint32_t i = 0; i < batch.column_count; i++) {
            weir_text cell = rowtext_cut(&line, ',');
            if (weir_text_equal(cell, weir_text_of("NULL")))
                weir_column_set_null(arena, &batch.columns[i], capacity, batch.row_count);
            else if (!read_cell(arena, &batch.columns[i], batch.row_count, cell))
                fail_msg("\"%.*s\" is no %s", WEIR_TEXT_ARGS(cell), row_type->fields[i].name);
        }
        if (line.size > 0) fail_msg("too many cells: \"%.*s\"", WEIR_TEXT_ARGS(line));
    }
    return batch;
}

static void print_scalar(weir_bytes *out, const weir_column *column, uint32_t row) {
    const weir_type *type = column->type;
    char text[WEIR_DECIMAL_TEXT_SIZE], *end = text;
    if (type->id == WEIR_BOOLEAN)
        end = stpcpy(text, column->i64[row] ? "true" : "false");
    else if (type->id == WEIR_FLOAT)
        end = weir_float_print(text, (float)column->f64[row]);
    else if (type->id == WEIR_DOUBLE)
        end = weir_double_print(text, column->f64[row]);
    else if (weir_type_shape(type) == WEIR_SHAPE_I128)
        end = weir_decimal_print(text, (weir_decimal){column->i128[row], type->scale});
    else
        end = weir_int_print(text, column->i64[row]);
    weir_bytes_append(out, text, (size_t)(end - text));
}

static void print_cell(weir_bytes *out, const weir_column *column, uint32_t row) {
    weir_shape shape = weir_type_shape(column->type);
    if (weir_column_is_null(column, row)) {
        weir_bytes_printf(out, "NULL");
    } else if (shape == WEIR_SHAPE_TEXT) {
        weir_bytes_append(out, column->text[row].data, column->text[row].size);
    } else if (shape == WEIR_SHAPE_LIST) {
        weir_list list = column->list[row];
        weir_bytes_put_u8(out, '[');
        for (uint32_t i = 0; i < list.length; i++) {
            if (i > 0) weir_bytes_put_u8(out, ' ');
            print_cell(out, list.items, list.offset + i);
        }
        weir_bytes_put_u8(out, ']');
    } else if (shape == WEIR_SHAPE_ROW) {
        for (uint32_t i = 0; i < column->type->field_count; i++) {
            weir_bytes_put_u8(out, i == 0 ? '(' : ' ');
            print_cell(out, &column->fields[i], row);
        }
        weir_bytes_put_u8(out, ')');
    } else {
        print_scalar(out, column, row);
    }
}

void rowtext_print(weir_bytes *out, const weir_batch *batch, uint32_t row) {
    uint8_t kind = weir_batch_kind(batch, row);
    if (kind != WEIR_INSERT) weir_bytes_printf(out, "%s", kind_names[kind]);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        if (i > 0) weir_bytes_printf(out, ", ");
        print_cell(out, &batch->columns[i], row);
    }
}
