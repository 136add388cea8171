/* format_fuzz.c: any bytes as messages of each format. The first byte chooses the format.
 * Whatever is decoded is encoded, and decoded again. */
#include "tests/support/formats.h"

#define SCALARS                                                                                    \
    "i INT, s STRING, t TIMESTAMP(3), l TIMESTAMP_LTZ(9), d DECIMAL(20,4), f DOUBLE, y BYTES, "    \
    "e DATE, c TIME, b BOOLEAN"

static const struct {
    const char *name, *options;
    bool deep;
} formats[] = {
    {"json", "", true},
    {"json", "ignore-parse-errors=true timestamp-format.standard=ISO-8601", true},
    {"debezium-json", "ignore-parse-errors=true", true},
    {"csv", "ignore-parse-errors=true", false},
    {"csv",
     "ignore-parse-errors=true escape-character=\\ allow-comments=true null-literal=", false},
    {"avro", "", true},
    {"debezium-json", "ignore-parse-errors=true schema-include=true", true},
};

static const weir_type *row_type(weir_arena *arena, bool deep) {
    const weir_type *scalars = rowtext_type(arena, SCALARS), *string = weir_type_of(WEIR_VARCHAR);
    const weir_field fields[] = {
        {"i", weir_type_of(WEIR_BIGINT)},
        {"s", string},
        {"r", scalars},
        {"a", weir_type_array(arena, deep ? scalars : string)},
        {"m", deep ? weir_type_map(arena, string, weir_type_array(arena, string)) : string},
    };
    return weir_type_row(arena, fields, WEIR_COUNT(fields));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    void *state;
    format_bench_setup(&state);
    format_bench *bench = state;
    bench->settings.bad_records = WEIR_BAD_SKIP;
    size_t choice = data[0] % WEIR_COUNT(formats);
    WEIR_ASSERT(format_plan(bench, formats[choice].name, formats[choice].options,
                            row_type(&bench->arena, formats[choice].deep)) == WEIR_OK);

    /* The first half teaches the guesses that the whole then meets. */
    weir_text whole = {(const char *)data + 1, size - 1};
    const weir_text messages[] = {{whole.data, whole.size / 2}, whole, whole};
    WEIR_ASSERT(format_decode(bench, messages, WEIR_COUNT(messages)) == WEIR_OK);
    if (bench->rows.row_count > 0) {
        weir_batch first = weir_batch_slice(&bench->arena, &bench->rows, 0, 1);
        format_write(bench, &first);
        weir_text written = weir_bytes_text(&bench->text);
        WEIR_ASSERT(format_decode(bench, &written, 1) == WEIR_OK && bench->rows.row_count <= 1);
    }
    format_bench_teardown(&state);
    return 0;
}
