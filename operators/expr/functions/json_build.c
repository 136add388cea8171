/* json_build.c: the functions that write JSON.
 *   (1) A value is drafted in any order, then rewritten by weir_doc_put(), which sorts its keys.
 */
#include <math.h>

#include "operators/expr/functions/families.h"
#include "operators/expr/json.h"
#include "runtime/types/encoding.h"

static void put_cell(weir_call *call, const weir_column *column, uint32_t row);

static void put(weir_call *call, const char *text) {
    weir_bytes_append(call->buffer, text, strlen(text));
}

/* Ends an array or an object, each of whose items was followed by a comma. */
static void put_close(weir_call *call, const char *bracket) {
    call->buffer->size -= call->buffer->data[call->buffer->size - 1] == ',';
    put(call, bracket);
}

static void put_member(weir_call *call, weir_text key) {
    weir_doc_put_string(call->buffer, key);
    put(call, ":");
}

static void put_list(weir_call *call, weir_list list, bool is_array) {
    put(call, is_array ? "[" : "{");
    for (uint32_t i = list.offset; i < list.offset + list.length; i++) {
        if (!is_array) put_member(call, list.items->fields[0].text[i]);
        put_cell(call, is_array ? list.items : &list.items->fields[1], i);
        put(call, ",");
    }
    put_close(call, is_array ? "]" : "}");
}

static void put_fields(weir_call *call, const weir_column *column, uint32_t row) {
    put(call, "{");
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        put_member(call, weir_text_of(column->type->fields[i].name));
        put_cell(call, &column->fields[i], row);
        put(call, ",");
    }
    put_close(call, "}");
}

static void put_timestamp(weir_call *call, weir_timestamp time, bool is_instant) {
    char text[WEIR_DATETIME_TEXT_SIZE],
        *end = weir_timestamp_print(text, time, 'T', WEIR_DIGITS_NEEDED);
    if (is_instant) *end++ = 'Z';
    weir_doc_put_string(call->buffer, weir_text_between(text, end));
}

static void put_cell(weir_call *call, const weir_column *column, uint32_t row) {
    const weir_type *type = column->type;
    if (weir_column_is_null(column, row)) {
        put(call, "null");
    } else if (type->id == WEIR_BOOLEAN) {
        put(call, column->i64[row] ? "true" : "false");
    } else if (weir_type_is_string(type)) {
        weir_doc_put_string(call->buffer, column->text[row]);
    } else if (weir_type_is_binary(type)) {
        char *text = weir_arena_alloc(call->arena, weir_base64_size(column->text[row].size));
        weir_doc_put_string(call->buffer,
                            weir_text_between(text, weir_base64_encode(text, column->text[row])));
    } else if (weir_type_is_timestamp(type)) {
        put_timestamp(call, weir_timestamp_get(column, row), type->id == WEIR_TIMESTAMP_LTZ);
    } else if (type->id == WEIR_ROW) {
        put_fields(call, column, row);
    } else if (type->element) {
        put_list(call, column->list[row], type->id == WEIR_ARRAY);
    } else {
        bool bare = weir_type_shape(type) == WEIR_SHAPE_F64 ? isfinite(column->f64[row])
                                                            : weir_type_is_numeric(type);
        put(call, bare ? "" : "\"");
        weir_cell_print(call->buffer, column, row, NULL);
        put(call, bare ? "" : "\"");
    }
}

static void return_rewritten(weir_call *call, uint32_t row, weir_text draft) {
    weir_text json = weir_doc_read((weir_text){weir_arena_string(call->arena, draft), draft.size});
    if (!json.data) {
        weir_call_fail(call, row, "'%s' is not JSON, or is nested more than %d deep",
                       weir_call_quote(call, draft), WEIR_DOC_DEPTH_MAX);
        return;
    }
    call->buffer->size = 0;
    weir_doc_put(call->buffer, call->arena, json);
    weir_return_buffer(call, row);
}

static bool has_string_keys(const weir_type *type) {
    for (uint32_t i = 0; i < type->field_count; i++)
        if (!has_string_keys(type->fields[i].type)) return false;
    if (!type->element) return true;
    return (type->id == WEIR_ARRAY || weir_type_is_string(type->element->fields[0].type)) &&
           has_string_keys(type->element);
}

static weir_status bind_values(weir_binding *b, weir_error *err) {
    for (uint32_t i = 0; i < b->arg_count; i++)
        if (!has_string_keys(weir_bind_type(b, i)))
            return weir_error_set(err, WEIR_ERR_USAGE, "%s cannot be JSON, whose keys are strings",
                                  weir_type_name(b->arena, weir_bind_type(b, i)));
    return WEIR_OK;
}

static void to_json(weir_call *call, uint32_t row) {
    put_cell(call, &call->args[0], row);
    return_rewritten(call, row, weir_bytes_text(call->buffer));
}

static void parse(weir_call *call, uint32_t row) {
    weir_text text = weir_text_trim(weir_arg_text(call, 0, row));
    if (text.size == 0)
        weir_return_null(call, row);
    else
        return_rewritten(call, row, text);
}

/* The variant of a container says whether it has keys. */
static weir_status bind_container(weir_binding *b, weir_error *err) {
    if (b->function->variant && b->arg_count % 2 == 0)
        return weir_error_set(err, WEIR_ERR_USAGE, "the last key of this JSON_OBJECT has no value");
    for (uint32_t i = 1; b->function->variant && i < b->arg_count; i += 2)
        if (!weir_type_is_string(weir_bind_type(b, i)))
            return weir_error_set(err, WEIR_ERR_USAGE, "a key of JSON_OBJECT is %s, not a string",
                                  weir_type_name(b->arena, weir_bind_type(b, i)));
    WEIR_TRY(weir_bind_keyword(b, 0, "ABSENT|NULL", &b->index, err));
    return bind_values(b, err);
}

static void container(weir_call *call, uint32_t row) {
    uint32_t keyed = (uint32_t)weir_call_variant(call);
    put(call, keyed ? "{" : "[");
    for (uint32_t i = 1 + keyed; i < call->arg_count; i += 1 + keyed) {
        if (keyed && weir_arg_is_null(call, i - 1, row)) {
            weir_call_fail(call, row, "a key of JSON_OBJECT is NULL");
            return;
        }
        bool null = weir_arg_is_null(call, i, row);
        if (null && !call->expr->index) continue;
        if (keyed) put_member(call, weir_arg_text(call, i - 1, row));
        const weir_function *maker = call->expr->args[i]->function;
        if (!null && maker && (maker->row == container || maker->row == parse))
            weir_call_put(call, weir_arg_text(call, i, row)); /* It is JSON already. */
        else
            put_cell(call, &call->args[i], row);
        put(call, ",");
    }
    put_close(call, keyed ? "}" : "]");
    if (weir_call_allows(call, row, call->buffer->size))
        return_rewritten(call, row, weir_bytes_text(call->buffer));
}

/* Unlike the others, this escapes slashes and all that is not ASCII. */
static void quote(weir_call *call, uint32_t row) {
    weir_doc_put_string(call->buffer, weir_arg_text(call, 0, row));
    weir_text plain = {weir_arena_string(call->arena, weir_bytes_text(call->buffer)),
                       call->buffer->size};
    call->buffer->size = 0;
    for (size_t at = 0; at < plain.size;) {
        uint32_t c = weir_utf8_next(plain, &at);
        if (c > 0xffff) weir_bytes_printf(call->buffer, "\\u%04x", 0xd800 + ((c - 0x10000) >> 10));
        if (c == '/') put(call, "\\");
        if (c < 0x80)
            weir_bytes_put_u8(call->buffer, (uint8_t)c);
        else
            weir_bytes_printf(call->buffer, "\\u%04x", c > 0xffff ? 0xdc00 + (c & 0x3ff) : c);
    }
    weir_return_buffer(call, row);
}

#define CONTAINER(keyed)                                                                           \
    .bind = bind_container, .row = container, .variant = (keyed),                                  \
    .flags = WEIR_SEES_NULLS | WEIR_NEVER_NULL | WEIR_STAYS_CALL | WEIR_MAY_FAIL

const weir_function weir_json_build_functions[] = {
    {"JSON_STRING", "ANY value -> STRING", "The value as JSON.", .bind = bind_values,
     .row = to_json},
    {"JSON_OBJECT", "KEYWORD on_null, [ANY part...] -> STRING",
     "An object, with its keys sorted. NULLs are kept by default.",
     .syntax = "JSON_OBJECT([KEY] k VALUE v, ... [NULL | ABSENT ON NULL])", CONTAINER(true)},
    {"JSON_ARRAY", "KEYWORD on_null, [ANY value...] -> STRING",
     "An array. NULLs are absent by default.",
     .syntax = "JSON_ARRAY(v, ... [NULL | ABSENT ON NULL])", CONTAINER(false)},
    {"JSON", "STRING s -> STRING",
     "Inside those two, text to be taken as JSON and not as a string. Malformed JSON fails.",
     .row = parse, .flags = WEIR_NULLABLE | WEIR_STAYS_CALL | WEIR_MAY_FAIL},
    {"JSON_QUOTE", "STRING s -> STRING", "A JSON string, all in ASCII.", .row = quote},
    {0},
};
