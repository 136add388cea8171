/* avro_schema_fuzz.c: any schema, then a line feed, then any message that claims to follow it. */
#include "connectors/formats/avro/codec.h"
#include "tests/support/formats.h"

static void read_message(format_bench *bench, const weir_avro_schema *schema, const weir_type *type,
                         weir_text message) {
    weir_arena *arena = &bench->arena;
    static const weir_format_class bare_avro = {.name = "avro"};
    weir_format_plan plan = {.format = &bare_avro, .row_type = type};
    weir_decoder *decoder = weir_decoder_new(&plan, &(weir_decoding){0}, &bench->env);
    decoder->arena = arena;
    decoder->rows = weir_builder_new(arena, type, 1);
    weir_avro_wanted wanted = {.row_type = type, .expected = schema};
    weir_avro_renames_learn(&wanted.renames, arena, schema, type);
    const weir_avro_reader *reader = weir_avro_reader_new(arena, schema, &wanted);
    weir_status status = weir_avro_read(reader, decoder, message, &bench->err);
    WEIR_ASSERT(status == WEIR_OK || status == WEIR_ERR_DATA);
    if (status == WEIR_OK && decoder->rows.count > 0)
        weir_value_write_java(&bench->text, decoder->rows.column, 0);
    weir_decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    void *state;
    format_bench_setup(&state);
    format_bench *bench = state;
    weir_text message = {(const char *)data, size}, json = rowtext_cut(&message, '\n');
    const weir_avro_schema *schema;
    if (weir_avro_parse(&bench->arena, json, &schema, &bench->err) == WEIR_OK) {
        const weir_type *own = weir_avro_type(&bench->arena, schema);
        if (own && own->id == WEIR_ROW) read_message(bench, schema, own, message);
        read_message(bench, schema, rowtext_type(&bench->arena, "a BIGINT, b STRING"), message);
    }
    format_bench_teardown(&state);
    return 0;
}
