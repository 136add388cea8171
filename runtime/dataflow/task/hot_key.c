/* hot_key.c: the Space-Saving count, over one row of each batch, in rounds.
 *   (1) A sampled row stands for its whole batch, so batches of any size give a fair estimate.
 *   (2) A share counts only the rows that were certainly sampled with that key.
 *   (3) A key is put into words only when it takes the lead. */
#include "runtime/dataflow/task/hot_key.h"

#include "runtime/types/codec.h"
#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"

enum { SAMPLES_PER_ROUND = 128, NOTABLE_PERCENT = 10 };

weir_hot_key *weir_hot_key_new(void) {
    weir_hot_key *hot = weir_calloc(1, sizeof *hot);
    pthread_mutex_init(&hot->lock, NULL);
    return hot;
}

void weir_hot_key_free(weir_hot_key *hot) {
    if (!hot) return;
    pthread_mutex_destroy(&hot->lock);
    free(hot);
}

static void put_cell(weir_bytes *words, const weir_column *column) {
    char text[WEIR_DECIMAL_TEXT_SIZE + WEIR_DATETIME_TEXT_SIZE], *end = text;
    const weir_type *type = column->type;
    weir_shape shape = weir_type_shape(type);
    if (weir_column_is_null(column, 0))
        weir_bytes_printf(words, "NULL");
    else if (shape == WEIR_SHAPE_LIST || shape == WEIR_SHAPE_ROW)
        weir_bytes_printf(words, "(...)");
    else if (shape == WEIR_SHAPE_TEXT)
        weir_bytes_printf(words, "'%s'", weir_text_printable(column->text[0], text, sizeof text));
    else if (shape == WEIR_SHAPE_F64)
        end = weir_double_print(text, column->f64[0]);
    else if (type->id == WEIR_BOOLEAN)
        weir_bytes_printf(words, "%s", column->i64[0] ? "TRUE" : "FALSE");
    else if (type->id == WEIR_DECIMAL)
        end = weir_decimal_print(text, (weir_decimal){column->i128[0], type->scale});
    else if (type->id == WEIR_DATE)
        end = weir_date_print(text, column->i64[0]);
    else if (type->id == WEIR_TIME)
        end = weir_time_print(text, column->i64[0], WEIR_DIGITS_NEEDED);
    else if (type->id == WEIR_TIMESTAMP || type->id == WEIR_TIMESTAMP_LTZ)
        end = weir_timestamp_print(text, weir_timestamp_get(column, 0), ' ', WEIR_DIGITS_NEEDED);
    else
        end = weir_int_print(text, column->i64[0]);
    weir_bytes_append(words, text, (size_t)(end - text));
}

static void name_key(weir_hot_key *hot, const weir_edge *edge, const weir_column *cells) {
    weir_bytes words = {0};
    for (uint32_t i = 0; i < edge->key_count; i++) {
        const char *column = weir_edge_type(edge)->fields[edge->keys[i]].name;
        weir_bytes_printf(&words, "%s%s = ", i > 0 ? ", " : "", column ? column : "key");
        put_cell(&words, &cells[i]);
    }
    weir_text_printable(weir_bytes_text(&words), hot->name, sizeof hot->name);
    weir_bytes_free(&words);
}

static int64_t certain_rows(const weir_key_candidate *candidate) {
    return candidate->rows - candidate->doubtful_rows;
}

static const weir_key_candidate *count_key(weir_hot_key *hot, uint64_t hash, int64_t rows) {
    weir_key_candidate *slot = hot->candidates;
    for (size_t i = 1; i < WEIR_HOT_KEY_CANDIDATES && slot->hash != hash; i++)
        if (hot->candidates[i].hash == hash || hot->candidates[i].rows < slot->rows)
            slot = &hot->candidates[i];
    if (slot->hash != hash) *slot = (weir_key_candidate){hash, slot->rows, slot->rows};
    slot->rows += rows;
    hot->rows += rows;
    return slot;
}

static int64_t named_rows(const weir_hot_key *hot) {
    for (size_t i = 0; i < WEIR_HOT_KEY_CANDIDATES; i++)
        if (hot->candidates[i].hash == hot->named_hash) return certain_rows(&hot->candidates[i]);
    return 0;
}

static void end_round(weir_hot_key *hot) {
    int64_t rows = named_rows(hot);
    pthread_mutex_lock(&hot->lock);
    hot->share = rows * 100 < hot->rows * NOTABLE_PERCENT ? 0 : (double)rows / (double)hot->rows;
    memcpy(hot->key, hot->name, sizeof hot->key);
    pthread_mutex_unlock(&hot->lock);
    memset(hot->candidates, 0, sizeof hot->candidates);
    hot->rows = hot->samples = 0;
}

void weir_hot_key_sample(weir_hot_key *hot, const weir_edge *edge, const weir_batch *batch,
                         weir_arena *scratch) {
    if (edge->key_count == 0) return;
    hot->random = hot->random * UINT64_C(6364136223846793005) + 1;
    uint32_t row = (uint32_t)((hot->random >> 32) * batch->row_count >> 32);
    weir_column *cells = WEIR_RAW(scratch, weir_column, edge->key_count);
    for (uint32_t i = 0; i < edge->key_count; i++)
        cells[i] = weir_column_take(scratch, &batch->columns[edge->keys[i]], &row, 1);
    uint64_t hash = weir_hash(*weir_keys_encode(scratch, cells, NULL, edge->key_count, 1));

    int64_t rows = certain_rows(count_key(hot, hash, batch->row_count));
    if (rows > batch->row_count && rows > named_rows(hot)) { /* Seen twice, and ahead. */
        name_key(hot, edge, cells);
        hot->named_hash = hash;
    }
    if (++hot->samples == SAMPLES_PER_ROUND) end_round(hot);
}

double weir_hot_key_read(weir_hot_key *hot, char key[WEIR_HOT_KEY_BYTES]) {
    pthread_mutex_lock(&hot->lock);
    double share = hot->share;
    memcpy(key, hot->key, sizeof hot->key);
    pthread_mutex_unlock(&hot->lock);
    return share;
}
