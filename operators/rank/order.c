/* order.c: joins the key of each column, inverted where it descends.
 *   (1) No key of a value starts with the byte 0 or 255, so those two stand for NULL. */
#include "operators/rank/order.h"

#include "runtime/types/codec.h"

static char *put_key(char *out, weir_text key, const weir_order *order) {
    if (key.data[0] == 0) {
        *out = (char)(order->nulls_last ? 0xff : 0);
        return out + 1;
    }
    char mask = (char)(order->descending ? 0xff : 0);
    for (size_t i = 0; i < key.size; i++) out[i] = (char)(key.data[i] ^ mask);
    return out + key.size;
}

weir_text *weir_order_encode(weir_arena *arena, const weir_batch *batch, const weir_order *order,
                             uint32_t order_count) {
    weir_text **keys = WEIR_RAW(arena, weir_text *, order_count);
    size_t total_bytes = 1;
    for (uint32_t i = 0; i < order_count; i++) {
        keys[i] = weir_keys_encode(arena, batch->columns, &order[i].column, 1, batch->row_count);
        for (uint32_t row = 0; row < batch->row_count; row++) total_bytes += keys[i][row].size;
    }
    weir_text *texts = WEIR_RAW(arena, weir_text, batch->row_count);
    char *out = weir_arena_alloc(arena, total_bytes);
    for (uint32_t row = 0; row < batch->row_count; row++) {
        const char *start = out;
        for (uint32_t i = 0; i < order_count; i++) out = put_key(out, keys[i][row], &order[i]);
        texts[row] = (weir_text){start, (size_t)(out - start)};
    }
    return texts;
}

const char *weir_order_words(weir_arena *arena, const weir_type *row_type, const weir_order *order,
                             uint32_t order_count, bool as_types) {
    const char *words = "";
    for (uint32_t i = 0; i < order_count; i++) {
        const weir_field *field = &row_type->fields[order[i].column];
        bool usual_nulls = order[i].nulls_last == order[i].descending;
        const char *nulls = order[i].nulls_last ? " NULLS LAST" : " NULLS FIRST";
        words = weir_arena_format(arena, "%s%s%s%s%s", words, i > 0 ? ", " : "",
                                  as_types ? weir_type_name(arena, field->type) : field->name,
                                  order[i].descending ? " DESC" : "", usual_nulls ? "" : nulls);
    }
    return words;
}
