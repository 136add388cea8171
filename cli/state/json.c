/* json.c: spells any value as JSON, which the `json` format cannot: it refuses some types. */
#include "cli/state/json.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "operators/expr/expr.h"
#include "operators/expr/json.h"
#include "operators/quote.h"
#include "runtime/types/encoding.h"

static void put(weir_bytes *out, const char *text) { weir_bytes_append(out, text, strlen(text)); }

static void put_name(weir_bytes *out, const char *name) {
    weir_arena arena = {0};
    weir_text text = weir_text_of(name);
    weir_doc_put_string(out, weir_utf8_repair(&arena, text));
    weir_arena_free(&arena);
}

void cli_state_put_checkpoint(weir_bytes *out, const weir_catalog *catalog) {
    int64_t time_ms = WEIR_MAX(catalog->manifest.time_ms, 0);
    time_t seconds = (time_t)(time_ms / 1000);
    struct tm utc;
    char words[64] = "";
    if (gmtime_r(&seconds, &utc)) strftime(words, sizeof words, "%Y-%m-%dT%H:%M:%S", &utc);
    weir_bytes_printf(out, "\"checkpoint\":%" PRIu64 ",\"time\":\"%s.%03dZ\"",
                      catalog->manifest.snapshot.checkpoint_id, words, (int)(time_ms % 1000));
}

void cli_state_put_description(weir_bytes *out, const weir_catalog *catalog, weir_shown shown) {
    const weir_view *view = shown.view;
    const weir_field *fields = view->row_type->fields;
    put(out, "\"name\":");
    put_name(out, view->name);
    put(out, ",\"operator\":");
    put_name(out, shown.node->state_name);
    weir_bytes_printf(out, ",\"bytes\":%" PRIu64 ",\"key\":[",
                      weir_snapshot_size(&catalog->manifest.snapshot, shown.node->state_name));
    for (uint32_t i = 0; i < view->key_count; i++) {
        if (i > 0) put(out, ",");
        put_name(out, fields[view->keys[i]].name);
    }
    put(out, "],\"columns\":[");
    for (uint32_t i = 0; i < view->row_type->field_count; i++) {
        weir_bytes type = {0};
        weir_quote_type(&type, fields[i].type);
        put(out, i > 0 ? ",{\"name\":" : "{\"name\":");
        put_name(out, fields[i].name);
        put(out, ",\"type\":");
        put_name(out, type.data);
        put(out, "}");
        weir_bytes_free(&type);
    }
    put(out, "]");
}

static void put_value(weir_bytes *out, const weir_column *column, uint32_t row,
                      const weir_zone *zone);

static void put_as_string(weir_bytes *out, const weir_column *column, uint32_t row,
                          const weir_zone *zone) {
    weir_bytes text = {0};
    weir_cell_print(&text, column, row, zone);
    weir_doc_put_string(out, weir_bytes_text(&text));
    weir_bytes_free(&text);
}

static void put_object(weir_bytes *out, const weir_type *row_type, const weir_column *columns,
                       uint32_t row, const weir_zone *zone) {
    put(out, "{");
    for (uint32_t i = 0; i < row_type->field_count; i++) {
        if (i > 0) put(out, ",");
        put_name(out, row_type->fields[i].name);
        put(out, ":");
        put_value(out, &columns[i], row, zone);
    }
    put(out, "}");
}

static void put_list(weir_bytes *out, weir_list list, bool is_array, const weir_zone *zone) {
    put(out, is_array ? "[" : "{");
    for (uint32_t at = list.offset; at < list.offset + list.length; at++) {
        if (at > list.offset) put(out, ",");
        if (!is_array) {
            put_as_string(out, &list.items->fields[0], at, zone);
            put(out, ":");
        }
        put_value(out, is_array ? list.items : &list.items->fields[1], at, zone);
    }
    put(out, is_array ? "]" : "}");
}

static void put_base64(weir_bytes *out, weir_text bytes) {
    put(out, "\"");
    char *room = weir_bytes_reserve(out, weir_base64_size(bytes.size));
    out->size += (size_t)(weir_base64_encode(room, bytes) - room);
    put(out, "\"");
}

static void put_value(weir_bytes *out, const weir_column *column, uint32_t row,
                      const weir_zone *zone) {
    const weir_type *type = column->type;
    weir_shape shape = weir_type_shape(type);
    if (weir_column_is_null(column, row))
        put(out, "null");
    else if (type->id == WEIR_BOOLEAN)
        put(out, column->i64[row] ? "true" : "false");
    else if (weir_type_is_numeric(type) && (shape != WEIR_SHAPE_F64 || isfinite(column->f64[row])))
        weir_cell_print(out, column, row, zone);
    else if (weir_type_is_string(type))
        weir_doc_put_string(out, column->text[row]);
    else if (weir_type_is_binary(type))
        put_base64(out, column->text[row]);
    else if (shape == WEIR_SHAPE_LIST)
        put_list(out, column->list[row], type->id == WEIR_ARRAY, zone);
    else if (shape == WEIR_SHAPE_ROW)
        put_object(out, type, column->fields, row, zone);
    else
        put_as_string(out, column, row, zone);
}

void cli_state_put_row(weir_bytes *out, const weir_view *view, const weir_batch *rows,
                       uint32_t row) {
    put_object(out, view->row_type, rows->columns, row, view->zone);
}
