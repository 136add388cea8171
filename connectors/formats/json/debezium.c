/* debezium.c: the 'debezium-json' format: each message is a change, with the row before and after.
 *   (1) An update is read as both of its halves or not at all.
 *   (2) It is written as a delete and an insert, as Flink writes it.
 *   (3) With a primary key, changes are read as upserts, and nothing is asked of `before` but the
 *       key. Without one, a change that does not hold its whole rows is a fault. */
#include "connectors/formats/json/json.h"

#include "connectors/formats/json/placeholder.h"
#include "runtime/base/hash.h"
#include "runtime/types/change.h"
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

/* Those fields of `source` that say where a change lies. They are read as text. */
enum { DATABASE, NAMESPACE, TABLE, COMMITTED_MS, LSN };
static const char *const source_fields[] = {"db", "schema", "table", "ts_ms", "lsn"};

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
    /* The last of the metadata is change.h's column, which follows those of the table above. */
    bool describes;
    uint32_t metadata_count; /* Without that. */
    uint32_t split;
    int64_t lines;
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

static const weir_type *source_type(weir_arena *arena) {
    weir_field fields[WEIR_COUNT(source_fields)];
    for (size_t i = 0; i < WEIR_COUNT(fields); i++)
        fields[i] = (weir_field){source_fields[i], weir_type_of(WEIR_VARCHAR)};
    return weir_type_row(arena, fields, WEIR_COUNT(fields));
}

static void open_decoder(weir_decoder *decoder) {
    const weir_json_config *config = decoder->plan->config;
    weir_arena *arena = &decoder->own;
    bool wants_change_metadata = false, wants_schema = false;
    uint32_t count = decoder->decoding.metadata_count;
    bool describes = count > 0 && decoder->decoding.metadata[count - 1] == WEIR_COUNT(metadata);
    for (uint32_t i = 0; i < count - describes; i++) {
        bool is_schema = metadata[decoder->decoding.metadata[i]].origin == FROM_SCHEMA;
        wants_schema |= is_schema;
        wants_change_metadata |= !is_schema;
    }
    const weir_field change[] = {
        [BEFORE] = {"before", decoder->row_type},
        [AFTER] = {"after", decoder->row_type},
        [OP] = {"op", weir_type_of(WEIR_VARCHAR)},
        [TS_MS] = {"ts_ms", weir_type_of(WEIR_BIGINT)},
        [SOURCE] = {"source", wants_change_metadata ? properties_type(arena) : source_type(arena)},
    };
    const weir_type *type =
        weir_type_row(arena, change, wants_change_metadata || describes ? SOURCE + 1 : OP + 1);
    const weir_field wrapper[] = {
        [PAYLOAD] = {"payload", type},
        [SCHEMA] = {"schema", weir_type_of(WEIR_VARCHAR)},
    };
    if (config->schema_included) type = weir_type_row(arena, wrapper, wants_schema ? 2 : 1);

    change_reader *self = decoder->self = WEIR_NEW(arena, change_reader, 1);
    self->message_type = type;
    self->reader = weir_json_reader_new(decoder, type);
    self->wrapped = config->schema_included;
    self->describes = describes;
    self->metadata_count = count - describes;
}

static weir_status begin(weir_decoder *decoder, const weir_record *records, uint32_t record_count,
                         weir_error *err) {
    (void)records, (void)record_count, (void)err;
    change_reader *self = decoder->self;
    self->message = weir_builder_new(decoder->arena, self->message_type, 1);
    if (self->describes) self->split = (uint32_t)weir_hash(weir_text_of(decoder->origin->place));
    return WEIR_OK;
}

/* A field of `source`, whether that was read as a MAP or a ROW. `data` is NULL if there is none. */
static weir_text property(const weir_column *source, const char *name) {
    if (weir_column_is_null(source, 0)) return (weir_text){0};
    if (source->type->id == WEIR_ROW) {
        const weir_column *field = &source->fields[weir_type_find_field(source->type, name)];
        return weir_column_is_null(field, 0) ? (weir_text){0} : field->text[0];
    }
    weir_list entries = source->list[0];
    for (uint32_t i = 0; i < entries.length; i++) {
        const weir_column *keys = &entries.items->fields[0], *values = &entries.items->fields[1];
        if (weir_text_equal(keys->text[i], weir_text_of(name)) && !weir_column_is_null(values, i))
            return values->text[i];
    }
    return (weir_text){0};
}

static void set_property(weir_arena *arena, const weir_column *source, const char *name,
                         weir_target target) {
    weir_text value = property(source, name);
    if (value.data && weir_type_is_string(target.column->type))
        target.column->text[target.row] = value;
    else if (!value.data || !weir_int_parse(value, &target.column->i64[target.row]))
        weir_target_set_null(target, arena);
}

static int64_t clock_of(const weir_column *source, const char *name) {
    weir_text value = property(source, name);
    int64_t number;
    return value.data && weir_int_parse(value, &number) ? number : WEIR_TIME_MIN;
}

static weir_text position_of(weir_decoder *decoder, const weir_column *change) {
    change_reader *self = decoder->self;
    const weir_record *record = &decoder->origin->records[decoder->record];
    weir_change_position *position = WEIR_NEW(decoder->arena, weir_change_position, 1);
    for (size_t i = DATABASE; i <= TABLE && property(&change[SOURCE], "table").data; i++) {
        weir_text name = property(&change[SOURCE], source_fields[i]);
        position->table = (position->table * 31 + (name.data ? (uint32_t)weir_hash(name) : 0)) | 1;
    }
    position->split = self->split;
    position->offset = record->position;
    int64_t *clocks = position->clocks;
    clocks[WEIR_CLOCK_COMMITTED] = clock_of(&change[SOURCE], source_fields[COMMITTED_MS]);
    clocks[WEIR_CLOCK_LOG] = clock_of(&change[SOURCE], source_fields[LSN]);
    clocks[WEIR_CLOCK_CAPTURED] =
        weir_column_is_null(&change[TS_MS], 0) ? WEIR_TIME_MIN : change[TS_MS].i64[0];
    /* A line has no timestamp, but files are read in order. So a count of the lines serves, which
     * starts from the clock in order to rise from run to run. */
    self->lines = WEIR_MAX(self->lines + 1, decoder->env->now_ms * (1 << 16));
    clocks[WEIR_CLOCK_RECORD] =
        record->timestamp_ms != WEIR_TIME_MIN ? record->timestamp_ms : self->lines;
    return (weir_text){(const char *)position, sizeof *position};
}

enum { NO_ROW = -1 };

/* What one message says of one row. */
typedef struct {
    const weir_column *change;
    int side; /* BEFORE, AFTER or NO_ROW. */
    weir_row_kind kind;
} changed_row;

/* Whether `before` holds what a placeholder stands for. A NULL is never large, so one there only
 * means that the column was left out. */
static bool knows_old_value(const weir_column *change, uint32_t column) {
    const weir_column *old = &change[BEFORE].fields[column];
    if (weir_column_is_null(&change[BEFORE], 0) || weir_column_is_null(old, 0)) return false;
    /* Nor is an empty value, which Debezium puts for a NOT NULL column that was left out. */
    bool is_empty = weir_type_shape(old->type) == WEIR_SHAPE_TEXT ? old->text[0].size == 0
                                                                  : old->list[0].length == 0;
    return !is_empty && !weir_is_placeholder(old, 0);
}

static weir_status refuse_incomplete(const weir_decoder *decoder, weir_error *err) {
    if (decoder->plan->in_key) return WEIR_ERR_DATA;
    return weir_error_hint(err, "Declare the table's PRIMARY KEY, so that Weir keeps its rows.");
}

/* Copies the row's columns, and lists those that are still placeholders. */
static weir_status copy_columns(weir_decoder *decoder, changed_row from, weir_target row,
                                weir_list *unchanged, weir_error *err) {
    const change_reader *self = decoder->self;
    weir_arena *arena = decoder->arena;
    const weir_type *type = decoder->row_type;
    weir_column *names = NULL;
    for (uint32_t i = 0; i < type->field_count; i++) {
        weir_target target = weir_target_field(row, i);
        if (from.side == NO_ROW) {
            weir_target_set_null(target, arena);
            continue;
        }
        const weir_column *value = &from.change[from.side].fields[i];
        bool matters = from.side == AFTER || !decoder->plan->in_key;
        bool is_missing = matters && weir_is_placeholder(value, 0);
        if (is_missing && knows_old_value(from.change, i)) {
            value = &from.change[BEFORE].fields[i];
        } else if (is_missing && !self->describes) {
            weir_error_set(err, WEIR_ERR_DATA,
                           "column \"%s\" holds Debezium's placeholder for an unchanged value",
                           type->fields[i].name);
            return refuse_incomplete(decoder, err);
        } else if (is_missing) {
            if (!names) {
                names = WEIR_RAW(arena, weir_column, 1);
                *names = weir_column_new(arena, weir_type_of(WEIR_VARCHAR), type->field_count);
            }
            names->text[unchanged->length++] = weir_text_of(type->fields[i].name);
            unchanged->items = names;
        }
        weir_target_copy(target, arena, value, 0);
    }
    return WEIR_OK;
}

static weir_status add_row(weir_decoder *decoder, changed_row from, weir_error *err) {
    const change_reader *self = decoder->self;
    const weir_column *change = from.change;
    weir_arena *arena = decoder->arena;
    uint32_t finished_rows = decoder->finished_rows;
    weir_target row = weir_decoder_add_row(decoder, from.kind);
    decoder->finished_rows = finished_rows; /* (1) */
    uint32_t count = decoder->row_type->field_count;
    weir_list unchanged = {0};
    WEIR_TRY(copy_columns(decoder, from, row, &unchanged, err));
    if (self->describes) {
        weir_column *fields = row.column->fields[count + self->metadata_count].fields;
        fields[WEIR_CHANGE_TRUNCATES].i64[row.row] = change[OP].text[0].data[0] == 't';
        fields[WEIR_CHANGE_UNCHANGED].list[row.row] = unchanged;
        fields[WEIR_CHANGE_POSITION].text[row.row] = position_of(decoder, change);
    }
    for (uint32_t i = 0; i < self->metadata_count; i++) {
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
    return WEIR_OK;
}

/* Whether the change's `before` has a whole key. With `other`, one that `after` does not have. */
static bool has_old_key(const weir_decoder *decoder, const weir_column *change, bool other) {
    bool differs = false;
    for (uint32_t i = 0; i < decoder->row_type->field_count; i++) {
        const weir_column *old = &change[BEFORE].fields[i];
        if (!weir_decoder_is_key(decoder, i)) continue;
        if (weir_column_is_null(&change[BEFORE], 0) || weir_column_is_null(old, 0)) return false;
        differs |= other && weir_column_compare(old, 0, &change[AFTER].fields[i], 0) != 0;
    }
    return differs || !other;
}

static weir_status add_upserts(weir_decoder *decoder, const weir_column *change, char op,
                               weir_error *err) {
    if (op == 'd' && !has_old_key(decoder, change, false)) {
        weir_error_set(err, WEIR_ERR_DATA, "a delete has no primary key in \"before\"");
        return weir_error_hint(err, "Declare the key that the database has for the table. In "
                                    "PostgreSQL, its REPLICA IDENTITY must cover that.");
    }
    if (op == 'd' || (op == 'u' && has_old_key(decoder, change, true))) {
        int side = weir_column_is_null(&change[BEFORE], 0) ? NO_ROW : BEFORE;
        WEIR_TRY(add_row(decoder, (changed_row){change, side, WEIR_DELETE}, err));
    }
    if (op == 'd') return WEIR_OK;
    return add_row(decoder, (changed_row){change, AFTER, WEIR_UPDATE_AFTER}, err);
}

static weir_status add_retractions(weir_decoder *decoder, const weir_column *change, char op,
                                   weir_error *err) {
    if (op == 'c' || op == 'r')
        return add_row(decoder, (changed_row){change, AFTER, WEIR_INSERT}, err);
    if (weir_column_is_null(&change[BEFORE], 0)) {
        weir_error_set(err, WEIR_ERR_DATA, "an update or a delete has no \"before\"");
        return weir_error_hint(err, "Declare the table's PRIMARY KEY. Or, in PostgreSQL, set its "
                                    "REPLICA IDENTITY to FULL.");
    }
    if (op == 'd') return add_row(decoder, (changed_row){change, BEFORE, WEIR_DELETE}, err);
    WEIR_TRY(add_row(decoder, (changed_row){change, BEFORE, WEIR_UPDATE_BEFORE}, err));
    return add_row(decoder, (changed_row){change, AFTER, WEIR_UPDATE_AFTER}, err);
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
    if (letter == 't' && self->describes)
        return add_row(decoder, (changed_row){change, NO_ROW, WEIR_DELETE}, err);
    if (letter == 't') {
        weir_error_set(err, WEIR_ERR_DATA, "a truncate does not say which rows it deletes");
        return refuse_incomplete(decoder, err);
    }
    bool has_after = letter == 'u' || letter == 'c' || letter == 'r';
    if (letter != 'd' && !has_after) {
        weir_error_set(err, WEIR_ERR_DATA, "the change's \"op\" is '%.*s', and not c, r, u, d or t",
                       (int)WEIR_MIN(op.size, 20), op.size ? op.data : "");
        return weir_error_hint(err, "'debezium-json.schema-include' must say whether messages wrap "
                                    "the change in \"payload\".");
    }
    if (has_after && weir_column_is_null(&change[AFTER], 0))
        return weir_error_set(err, WEIR_ERR_DATA, "an insert or an update has no \"after\"");
    return (decoder->plan->in_key ? add_upserts : add_retractions)(decoder, change, letter, err);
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
