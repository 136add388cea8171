/* debezium.c: the 'debezium-json' format: each message is a change, with the row before and after.
 *   (1) An update is read as both of its halves or not at all.
 *   (2) It is written as a delete and an insert, as Flink writes it. */
#include "connectors/formats/json/json.h"

#include "runtime/types/number.h"

static const weir_option options[] = {
    WEIR_JSON_OPTIONS,
    {"schema-include", WEIR_OPTION_BOOL, offsetof(weir_json_config, schema_included), "false",
     .help = "Reads messages that wrap the change in `schema` and `payload`."},
    {0},
};

/* The fields of a change, and of the message around it. The last of each are read only for the
 * sake of metadata. */
enum { BEFORE, AFTER, OP, TS_MS, SOURCE };
enum { PAYLOAD, SCHEMA };

typedef enum { FROM_SCHEMA, FROM_TS_MS, FROM_SOURCE, FROM_PROPERTY } metadata_origin;

static const struct {
    const char *key;
    weir_type_id type;
    metadata_origin origin;
    const char *property;
} metadata[] = {
    {"schema", WEIR_VARCHAR, FROM_SCHEMA, NULL},
    {"ingestion-timestamp", WEIR_TIMESTAMP_LTZ, FROM_TS_MS, NULL},
    {"source.timestamp", WEIR_TIMESTAMP_LTZ, FROM_PROPERTY, "ts_ms"},
    {"source.database", WEIR_VARCHAR, FROM_PROPERTY, "db"},
    {"source.schema", WEIR_VARCHAR, FROM_PROPERTY, "schema"},
    {"source.table", WEIR_VARCHAR, FROM_PROPERTY, "table"},
    {"source.properties", WEIR_MAP, FROM_SOURCE, NULL},
};

typedef struct {
    const weir_type *message_type;
    weir_json_reader *reader;
    bool wrapped;
    weir_builder message; /* Its one row is used again for each message of a batch. */
} change_reader;

static const weir_type *properties_type(weir_arena *arena) {
    return weir_type_map(arena, weir_type_of(WEIR_VARCHAR), weir_type_of(WEIR_VARCHAR));
}

static weir_status plan_format(weir_arena *arena, weir_format_plan *plan, void *config,
                               weir_error *err) {
    weir_field fields[WEIR_COUNT(metadata)];
    for (size_t i = 0; i < WEIR_COUNT(metadata); i++) {
        weir_type_id id = metadata[i].type;
        fields[i] = (weir_field){metadata[i].key,
                                 id == WEIR_MAP ? properties_type(arena) : weir_type_of(id)};
    }
    plan->metadata = weir_type_row(arena, fields, WEIR_COUNT(fields));
    plan->changelog = WEIR_RETRACTS;
    return weir_json_plan(arena, plan, config, err);
}

static void open_decoder(weir_decoder *decoder) {
    const weir_json_config *config = decoder->plan->config;
    weir_arena *arena = &decoder->own;
    bool wants_change_metadata = false, wants_schema = false;
    for (uint32_t i = 0; i < decoder->decoding.metadata_count; i++) {
        bool is_schema = metadata[decoder->decoding.metadata[i]].origin == FROM_SCHEMA;
        wants_schema |= is_schema;
        wants_change_metadata |= !is_schema;
    }
    const weir_field change[] = {
        [BEFORE] = {"before", decoder->row_type},
        [AFTER] = {"after", decoder->row_type},
        [OP] = {"op", weir_type_of(WEIR_VARCHAR)},
        [TS_MS] = {"ts_ms", weir_type_of(WEIR_BIGINT)},
        [SOURCE] = {"source", properties_type(arena)},
    };
    const weir_type *type =
        weir_type_row(arena, change, wants_change_metadata ? SOURCE + 1 : OP + 1);
    const weir_field wrapper[] = {
        [PAYLOAD] = {"payload", type},
        [SCHEMA] = {"schema", weir_type_of(WEIR_VARCHAR)},
    };
    if (config->schema_included) type = weir_type_row(arena, wrapper, wants_schema ? 2 : 1);

    change_reader *self = decoder->self = WEIR_NEW(arena, change_reader, 1);
    self->message_type = type;
    self->reader = weir_json_reader_new(decoder, type);
    self->wrapped = config->schema_included;
}

static weir_status begin(weir_decoder *decoder, const weir_record *records, uint32_t record_count,
                         weir_error *err) {
    (void)records, (void)record_count, (void)err;
    change_reader *self = decoder->self;
    self->message = weir_builder_new(decoder->arena, self->message_type, 1);
    return WEIR_OK;
}

static void set_property(weir_arena *arena, const weir_column *source, const char *property,
                         weir_target target) {
    weir_list entries = source->list[0];
    for (uint32_t i = 0; i < entries.length; i++) {
        const weir_column *keys = &entries.items->fields[0], *values = &entries.items->fields[1];
        if (!weir_text_equal(keys->text[i], weir_text_of(property))) continue;
        if (weir_column_is_null(values, i)) break;
        if (weir_type_is_string(target.column->type))
            target.column->text[target.row] = values->text[i];
        else if (!weir_int_parse(values->text[i], &target.column->i64[target.row]))
            break;
        return;
    }
    weir_target_set_null(target, arena);
}

static void add_row(weir_decoder *decoder, const weir_column *change, int side,
                    weir_row_kind kind) {
    const change_reader *self = decoder->self;
    weir_arena *arena = decoder->arena;
    weir_target row = weir_decoder_add_row(decoder, kind);
    uint32_t count = decoder->row_type->field_count;
    for (uint32_t i = 0; i < count; i++)
        weir_target_copy(weir_target_field(row, i), arena, &change[side].fields[i], 0);
    for (uint32_t i = 0; i < decoder->decoding.metadata_count; i++) {
        uint32_t key = decoder->decoding.metadata[i];
        weir_target target = weir_target_field(row, count + i);
        switch (metadata[key].origin) {
        case FROM_SCHEMA:
            if (self->wrapped)
                weir_target_copy(target, arena, &self->message.column->fields[SCHEMA], 0);
            else
                weir_target_set_null(target, arena);
            break;
        case FROM_TS_MS: weir_target_copy(target, arena, &change[TS_MS], 0); break;
        case FROM_SOURCE: weir_target_copy(target, arena, &change[SOURCE], 0); break;
        case FROM_PROPERTY: set_property(arena, &change[SOURCE], metadata[key].property, target);
        }
    }
}

static weir_status decode(weir_decoder *decoder, weir_text message, weir_error *err) {
    change_reader *self = decoder->self;
    if (message.size == 0) return WEIR_OK; /* Some producers write a tombstone so. */
    weir_builder_truncate(&self->message, 0);
    weir_target target = weir_builder_add(&self->message, decoder->arena);
    WEIR_TRY(weir_json_read_row(self->reader, message, target, err));
    const weir_column *change = target.column->fields;
    if (self->wrapped) change = change[PAYLOAD].fields;

    weir_text op = change[OP].text[0];
    char letter = op.size == 1 ? op.data[0] : '?';
    bool has_before = letter == 'u' || letter == 'd';
    bool has_after = letter == 'u' || letter == 'c' || letter == 'r';
    if (!has_before && !has_after) {
        weir_error_set(err, WEIR_ERR_DATA, "the change's \"op\" is '%.*s', and not c, r, u or d",
                       (int)WEIR_MIN(op.size, 20), op.size ? op.data : "");
        return weir_error_hint(err, "'debezium-json.schema-include' must say whether messages wrap "
                                    "the change in \"payload\".");
    }
    if (has_before && weir_column_is_null(&change[BEFORE], 0)) {
        weir_error_set(err, WEIR_ERR_DATA, "an update or a delete has no \"before\"");
        return weir_error_hint(err, "In PostgreSQL, set the table's REPLICA IDENTITY to FULL.");
    }
    if (has_after && weir_column_is_null(&change[AFTER], 0))
        return weir_error_set(err, WEIR_ERR_DATA, "an insert or an update has no \"after\"");
    if (has_before) add_row(decoder, change, BEFORE, has_after ? WEIR_UPDATE_BEFORE : WEIR_DELETE);
    if (has_after) add_row(decoder, change, AFTER, has_before ? WEIR_UPDATE_AFTER : WEIR_INSERT);
    return WEIR_OK;
}

static weir_status encode(weir_encoder *encoder, const weir_column *rows, uint32_t row,
                          uint8_t kind, weir_error *err) {
    /* By whether NULLs are left out, and whether the row is retracted. */
    static const char *const around[2][2][2] = {
        {{"{\"before\":null,\"after\":", ",\"op\":\"c\"}"},
         {"{\"before\":", ",\"after\":null,\"op\":\"d\"}"}},
        {{"{\"after\":", ",\"op\":\"c\"}"}, {"{\"before\":", ",\"op\":\"d\"}"}},
    };
    const weir_json_config *config = encoder->plan->config;
    const char *const *texts = around[config->omit_nulls][weir_kind_retracts(kind)];
    weir_bytes_append(&encoder->out, texts[0], strlen(texts[0]));
    WEIR_TRY(weir_json_write(encoder->self, rows, row, &encoder->out, err));
    weir_bytes_append(&encoder->out, texts[1], strlen(texts[1]));
    return WEIR_OK;
}

const weir_format_class weir_debezium_format = {
    .name = "debezium-json",
    .help = "A change to a table in each message, as Debezium writes it.",
    .options = options,
    .config_bytes = sizeof(weir_json_config),
    .plan = plan_format,
    .open_decoder = open_decoder,
    .begin = begin,
    .decode = decode,
    .open_encoder = weir_json_open_encoder,
    .encode = encode,
    .is_filler = weir_json_is_filler,
};
