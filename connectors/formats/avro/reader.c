/* reader.c: reads Avro into columns.
 *   (1) Steps follow the row type, which is finite, so a schema that holds itself compiles.
 *   (2) Some values take no bytes, so a message is allowed only so many for its size. */
#include "connectors/formats/avro/codec.h"

#include "connectors/index.h"
#include "runtime/types/datetime.h"
#include "runtime/types/decimal.h"
#include "runtime/types/encoding.h"

#define VALUES_PER_BYTE 32
#define VALUES_FOR_FREE 8192
#define STEPS_MAX 1000000

/* The last two are READ for the commonest values, which need no conversion. */
typedef enum { SKIP, READ, REFUSE, COPY_LONG, COPY_STRING } action;

struct weir_avro_reader {
    const weir_avro_schema *schema;
    action action;
    const char *name; /* Of its column. */
    uint32_t field;   /* Where in its row it goes. */
    /* For each branch of a union, for an item, or for each field of a record. After those come the
     * columns that the record lacks, with their defaults, or else with no schema. */
    WEIR_VEC(weir_avro_reader) children;
    weir_text fallback;
};

typedef weir_avro_reader step;

bool weir_avro_suits(const weir_avro_schema *schema, const weir_type *type) {
    weir_type_id logical = schema->logical;
    switch (schema->kind) {
    case WEIR_AVRO_BOOLEAN: return type->id == WEIR_BOOLEAN;
    case WEIR_AVRO_INT:
    case WEIR_AVRO_LONG:
        if (weir_type_is_timestamp(type)) return logical != WEIR_DATE && logical != WEIR_TIME;
        if (type->id == WEIR_DATE || type->id == WEIR_TIME)
            return logical == WEIR_NULL || logical == type->id;
        return weir_type_is_integer(type) || type->id == WEIR_INTERVAL_MONTHS ||
               type->id == WEIR_INTERVAL_MS;
    case WEIR_AVRO_FLOAT: return type->id == WEIR_FLOAT;
    case WEIR_AVRO_DOUBLE: return weir_type_shape(type) == WEIR_SHAPE_F64;
    case WEIR_AVRO_BYTES:
    case WEIR_AVRO_FIXED:
        if (type->id == WEIR_DECIMAL)
            return logical == WEIR_DECIMAL && schema->scale <= WEIR_DECIMAL_DIGITS;
        return weir_type_is_binary(type) || (weir_type_is_string(type) && logical == WEIR_NULL);
    case WEIR_AVRO_STRING: return weir_type_shape(type) == WEIR_SHAPE_TEXT;
    case WEIR_AVRO_ENUM: return weir_type_is_string(type);
    case WEIR_AVRO_ARRAY: return type->id == WEIR_ARRAY;
    case WEIR_AVRO_MAP:
        return type->element && type->id != WEIR_ARRAY &&
               weir_type_is_string(type->element->fields[0].type);
    case WEIR_AVRO_RECORD: return type->id == WEIR_ROW;
    default: return false;
    }
}

/* Avro lets a reader widen a number. */
static bool can_read(const weir_avro_schema *schema, const weir_type *type) {
    if (schema->kind == WEIR_AVRO_DOUBLE) return type->id == WEIR_DOUBLE;
    if (schema->kind >= WEIR_AVRO_INT && schema->kind <= WEIR_AVRO_FLOAT &&
        weir_type_shape(type) == WEIR_SHAPE_F64)
        return true;
    return schema->kind == WEIR_AVRO_NULL || schema->kind == WEIR_AVRO_UNION ||
           weir_avro_suits(schema, type);
}

typedef struct {
    weir_arena *arena;
    int budget;
} compiler;

static step compile(compiler *c, const weir_avro_schema *written, const weir_avro_schema *expected,
                    const weir_type *type, const char *name);

static const weir_avro_member *find_field(const weir_avro_schema *record, const char *name) {
    for (size_t i = 0; record && record->kind == WEIR_AVRO_RECORD && i < record->members.count; i++)
        if (strcmp(record->members.items[i].name, name) == 0) return &record->members.items[i];
    return NULL;
}

static void compile_record(compiler *c, step *record, const weir_avro_schema *expected,
                           const weir_type *type) {
    const weir_avro_schema *written = record->schema;
    for (size_t i = 0; i < written->members.count; i++)
        WEIR_ARENA_PUSH(c->arena, record->children,
                        (step){.schema = written->members.items[i].schema});
    c->budget -= (int)written->members.count;
    for (uint32_t i = 0; i < type->field_count; i++) {
        weir_field field = type->fields[i];
        const char *name = *record->name
                               ? weir_arena_format(c->arena, "%s.%s", record->name, field.name)
                               : field.name;
        const weir_avro_member *wanted = find_field(expected, field.name);
        const weir_avro_member *found = find_field(written, field.name);
        for (size_t k = 0; !found && wanted && k < wanted->aliases.count; k++)
            found = find_field(written, wanted->aliases.items[k]);
        step *place = NULL;
        size_t index = found ? (size_t)(found - written->members.items) : SIZE_MAX;
        /* Unless another column has taken the field, by an alias. */
        if (index < record->children.count && record->children.items[index].action == SKIP)
            place = &record->children.items[index];
        step child = {0};
        if (found && place) {
            child = compile(c, found->schema, wanted ? wanted->schema : NULL, field.type, name);
        } else if (wanted && wanted->fallback.data) {
            child = compile(c, wanted->schema, NULL, field.type, name);
            child.fallback = wanted->fallback;
        }
        child.field = i;
        if (place)
            *place = child;
        else
            WEIR_ARENA_PUSH(c->arena, record->children, child);
    }
}

static step compile(compiler *c, const weir_avro_schema *written, const weir_avro_schema *expected,
                    const weir_type *type, const char *name) {
    step result = {.schema = written, .action = REFUSE, .name = name};
    if (!can_read(written, type) || --c->budget < 0) return result;
    result.action = READ;
    bool in_ms =
        weir_type_is_timestamp(type) && type->precision <= 3 && weir_avro_time_digits(written) == 3;
    if (written->kind == WEIR_AVRO_LONG && (type->id == WEIR_BIGINT || in_ms))
        result.action = COPY_LONG;
    if (written->kind == WEIR_AVRO_STRING && weir_type_is_string(type)) result.action = COPY_STRING;
    if (expected) expected = weir_avro_unwrap(expected);
    if (written->kind == WEIR_AVRO_RECORD) compile_record(c, &result, expected, type);
    if (written->item) {
        const weir_type *item =
            type->id == WEIR_ARRAY ? type->element : type->element->fields[1].type;
        step child = compile(c, written->item, expected ? expected->item : NULL, item, name);
        WEIR_ARENA_PUSH(c->arena, result.children, child);
    }
    for (size_t i = 0; written->kind == WEIR_AVRO_UNION && i < written->members.count; i++) {
        step child = compile(c, written->members.items[i].schema, expected, type, name);
        WEIR_ARENA_PUSH(c->arena, result.children, child);
    }
    return result;
}

const weir_avro_reader *weir_avro_reader_new(weir_arena *arena, const weir_avro_schema *written,
                                             const weir_avro_schema *expected,
                                             const weir_type *row_type) {
    step *root = WEIR_NEW(arena, step, 1);
    *root = compile(&(compiler){arena, STEPS_MAX}, written, expected, row_type, "");
    return root;
}

typedef struct {
    weir_reader in;
    int64_t budget;
    weir_decoder *decoder;
    weir_error *err; /* Set by the faults that leave `in` sound. */
} cursor;

static inline int64_t get_long(cursor *c) {
    weir_reader *in = &c->in;
    uint64_t bits = 0;
    for (size_t shift = 0, at = in->offset; shift < 64 && at < in->size; shift += 7) {
        uint8_t byte = (uint8_t)in->data[at++];
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte >= 0x80) continue;
        in->offset = at;
        return (int64_t)(bits >> 1) ^ -(int64_t)(bits & 1);
    }
    in->failed = true;
    return 0;
}

static inline weir_text get_text(cursor *c, const weir_avro_schema *schema) {
    bool fixed = schema && schema->kind == WEIR_AVRO_FIXED;
    return weir_reader_take(&c->in, fixed ? schema->size : (size_t)get_long(c));
}

/* The number of a branch or a symbol. */
static inline bool get_choice(cursor *c, const weir_avro_schema *schema, size_t *choice) {
    *choice = (size_t)get_long(c);
    c->in.failed |= *choice >= schema->members.count;
    return !c->in.failed;
}

/* Whether a list has another item. `left` counts those of its block, and starts at 0. */
static bool next_item(cursor *c, uint64_t *left) {
    if (*left == 0) {
        int64_t count = get_long(c);
        if (count < 0) get_long(c); /* The block's size. */
        *left = count < 0 ? -(uint64_t)count : (uint64_t)count;
    }
    c->in.failed |= --c->budget < 0;
    return !c->in.failed && (*left)-- > 0;
}

static void skip(cursor *c, const weir_avro_schema *schema, int depth) {
    size_t choice;
    c->in.failed |= --c->budget < 0 || depth > WEIR_AVRO_DEPTH_MAX;
    if (c->in.failed) return;
    switch (schema->kind) {
    case WEIR_AVRO_NULL: break;
    case WEIR_AVRO_BOOLEAN:
    case WEIR_AVRO_INT:
    case WEIR_AVRO_LONG:
    case WEIR_AVRO_ENUM: get_long(c); break;
    case WEIR_AVRO_FLOAT: weir_reader_take(&c->in, 4); break;
    case WEIR_AVRO_DOUBLE: weir_reader_take(&c->in, 8); break;
    case WEIR_AVRO_ARRAY:
    case WEIR_AVRO_MAP:
        for (uint64_t left = 0; next_item(c, &left); skip(c, schema->item, depth + 1))
            if (schema->kind == WEIR_AVRO_MAP) get_text(c, NULL);
        break;
    case WEIR_AVRO_RECORD:
        for (size_t i = 0; i < schema->members.count && !c->in.failed; i++)
            skip(c, schema->members.items[i].schema, depth + 1);
        break;
    case WEIR_AVRO_UNION:
        if (get_choice(c, schema, &choice)) skip(c, schema->members.items[choice].schema, depth);
        break;
    default: get_text(c, schema);
    }
}

static bool refuse(cursor *c, const step *s, weir_target target, const char *fault) {
    if (c->in.failed) return false;
    if (!*s->name) {
        weir_error_set(c->err, WEIR_ERR_DATA, "the message is an Avro %s, not a record",
                       s->schema->name);
        return false;
    }
    weir_error_set(c->err, WEIR_ERR_DATA, "column \"%s\" is %s, and the message's Avro %s %s",
                   s->name, weir_type_name(c->decoder->arena, target.column->type), s->schema->name,
                   fault);
    return false;
}

static bool read_integer(cursor *c, const step *s, weir_target target) {
    weir_column *column = target.column;
    weir_type_id id = column->type->id;
    int64_t value = get_long(c);
    if (id == WEIR_FLOAT || id == WEIR_DOUBLE) {
        column->f64[target.row] = id == WEIR_FLOAT ? (float)value : (double)value;
        return true;
    }
    int32_t digits = weir_avro_time_digits(s->schema);
    if (weir_type_is_timestamp(column->type)) {
        weir_timestamp time = {value, 0};
        if (digits > 3) time = weir_timestamp_of_nanos(value * weir_powers_of_ten[9 - digits]);
        weir_timestamp_set(column, target.row, time);
        return true;
    }
    if (id == WEIR_TIME && digits > 3) value = weir_floor_div(value, 1000);
    column->i64[target.row] = value;
    bool fits = id == WEIR_TIME ? value >= 0 && value < WEIR_DAY_MS
                                : weir_scalar_fits(value, id == WEIR_DATE ? WEIR_INT : id);
    return fits || refuse(c, s, target, "is out of its range");
}

/* Big-endian two's complement. One that does not fit is NULL, as in Flink. */
static void read_decimal(cursor *c, const step *s, weir_text bytes, weir_target target) {
    const weir_type *type = target.column->type;
    weir_i128 value = bytes.size > 0 && (int8_t)bytes.data[0] < 0 ? -1 : 0;
    bool fits = true;
    for (size_t i = 0; i < bytes.size && fits; i++)
        fits = !__builtin_mul_overflow(value, 256, &value) &&
               !__builtin_add_overflow(value, (uint8_t)bytes.data[i], &value);
    if (fits && weir_decimal_fits(value, WEIR_DECIMAL_DIGITS) &&
        weir_decimal_rescale((weir_decimal){value, s->schema->scale}, type->precision, type->scale,
                             &target.column->i128[target.row]))
        return;
    weir_target_set_null(target, c->decoder->arena);
    weir_counter_add(&c->decoder->env->counters->values_nulled, 1);
}

static bool convert(cursor *c, const step *s, weir_target target);

/* By words, of which the last may overlap. */
static inline bool is_ascii(weir_text text) {
    uint64_t bits = 0, word;
    for (size_t i = 0; text.size < sizeof word && i < text.size; i++) bits |= (uint8_t)text.data[i];
    for (size_t at = 0; text.size >= sizeof word && at < text.size; at += sizeof word) {
        memcpy(&word, text.data + WEIR_MIN(at, text.size - sizeof word), sizeof word);
        bits |= word;
    }
    return (bits & 0x8080808080808080) == 0;
}

/* It may return true although c->in has failed. */
__attribute__((always_inline)) static inline bool read_step(cursor *c, const step *s,
                                                            weir_target target) {
    size_t choice;
    if (s->schema->kind == WEIR_AVRO_UNION && s->action == READ) {
        if (!get_choice(c, s->schema, &choice)) return false;
        s = &s->children.items[choice];
    }
    if (s->action == COPY_LONG) {
        target.column->i64[target.row] = get_long(c);
    } else if (s->action == COPY_STRING) {
        weir_text text = get_text(c, NULL);
        target.column->text[target.row] =
            is_ascii(text) ? text : weir_utf8_repair(c->decoder->arena, text);
    } else {
        return convert(c, s, target);
    }
    return true;
}

static bool read_list(cursor *c, const step *s, weir_target target) {
    weir_arena *arena = c->decoder->arena;
    weir_builder items = {0};
    weir_index keys = {0};
    for (uint64_t left = 0; next_item(c, &left);) {
        if (!items.column) items = weir_builder_new(arena, target.column->type->element, 4);
        weir_target item = s->schema->kind == WEIR_AVRO_MAP
                               ? weir_builder_add_entry(&items, &keys, arena,
                                                        weir_utf8_repair(arena, get_text(c, NULL)))
                               : weir_builder_add(&items, arena);
        if (!read_step(c, s->children.items, item)) return false;
    }
    target.column->list[target.row] = weir_builder_list(&items);
    return true;
}

static bool read_record(cursor *c, const step *s, weir_target target) {
    for (size_t i = 0; i < s->children.count && !c->in.failed; i++) {
        const step *child = &s->children.items[i];
        if (!child->schema) {
            weir_target_set_null(weir_target_field(target, child->field), c->decoder->arena);
        } else if (child->action == SKIP) {
            skip(c, child->schema, 0);
        } else if (child->fallback.data) {
            cursor fallback = *c;
            fallback.in = weir_reader_of(child->fallback);
            fallback.budget = INT64_MAX;
            if (!read_step(&fallback, child, weir_target_field(target, child->field))) return false;
        } else if (!read_step(c, child, weir_target_field(target, child->field))) {
            return false;
        }
    }
    return true;
}

static bool convert(cursor *c, const step *s, weir_target target) {
    weir_column *column = target.column;
    size_t choice;
    if (s->action == REFUSE) return refuse(c, s, target, "cannot be read as that");
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number;
    switch (s->schema->kind) {
    case WEIR_AVRO_NULL: weir_target_set_null(target, c->decoder->arena); return true;
    case WEIR_AVRO_BOOLEAN: column->i64[target.row] = weir_reader_u8(&c->in) == 1; return true;
    case WEIR_AVRO_INT:
    case WEIR_AVRO_LONG: return read_integer(c, s, target);
    case WEIR_AVRO_FLOAT:
        number.bits = weir_reader_u32(&c->in);
        column->f64[target.row] = number.narrow;
        return true;
    case WEIR_AVRO_DOUBLE:
        number.bits = weir_reader_u64(&c->in);
        column->f64[target.row] = number.wide;
        return true;
    case WEIR_AVRO_ARRAY:
    case WEIR_AVRO_MAP: return read_list(c, s, target);
    case WEIR_AVRO_RECORD: return read_record(c, s, target);
    case WEIR_AVRO_ENUM:
        if (!get_choice(c, s->schema, &choice)) return false;
        column->text[target.row] = weir_text_of(s->schema->members.items[choice].name);
        return true;
    default: break;
    }
    weir_text text = get_text(c, s->schema);
    if (column->type->id == WEIR_DECIMAL)
        read_decimal(c, s, text, target);
    else if (weir_type_is_string(column->type))
        column->text[target.row] = weir_utf8_repair(c->decoder->arena, text);
    else
        column->text[target.row] = text;
    return true;
}

weir_status weir_avro_read(const weir_avro_reader *reader, weir_decoder *decoder, weir_text message,
                           weir_error *err) {
    cursor c = {weir_reader_of(message), VALUES_FOR_FREE + VALUES_PER_BYTE * (int64_t)message.size,
                decoder, err};
    weir_target row = weir_decoder_add_row(decoder, WEIR_INSERT);
    bool sound = read_step(&c, reader, row);
    if (c.in.failed)
        return weir_error_set(err, WEIR_ERR_DATA,
                              "the message does not follow its Avro schema, by byte %zu of %zu",
                              c.in.offset, message.size);
    /* A schema may make the whole record optional. */
    if (weir_column_is_null(row.column, row.row)) weir_builder_truncate(&decoder->rows, row.row);
    return sound ? WEIR_OK : WEIR_ERR_DATA;
}
