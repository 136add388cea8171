/* steps.h: the program that resolve.c compiles for one writer's schema and one row type, and that
 * reader.c runs on each message. */
#ifndef WEIR_AVRO_STEPS_H
#define WEIR_AVRO_STEPS_H

#include "connectors/formats/avro/codec.h"

/* The commonest values have an action of their own, so that nothing about them is left to decide.
 */
typedef enum {
    WEIR_AVRO_COPY_LONG,
    WEIR_AVRO_COPY_INT,
    WEIR_AVRO_COPY_DOUBLE,
    WEIR_AVRO_COPY_STRING,
    WEIR_AVRO_COPY_RECORD,
    WEIR_AVRO_SKIP_NUMBER,
    WEIR_AVRO_SKIP_TEXT,
    WEIR_AVRO_SKIP_BYTES, /* `size` of them. */
    WEIR_AVRO_SKIP_RECORD,
    WEIR_AVRO_SKIP_ANY, /* By walking its schema. */
    WEIR_AVRO_CONVERT,  /* Any other value that its column can hold. */
    WEIR_AVRO_REFUSE,   /* One that it cannot. */
    WEIR_AVRO_DEFAULT,  /* The record lacks the column: its one child reads `fallback`. */
    WEIR_AVRO_ABSENT,   /* And there is no default. */
    WEIR_AVRO_MISCASED, /* Or it has `fallback`, a name that differs only in letter case. */
} weir_avro_action;

static inline bool weir_avro_skips(weir_avro_action action) {
    return action >= WEIR_AVRO_SKIP_NUMBER && action <= WEIR_AVRO_SKIP_ANY;
}

/* The bytes that a null, a boolean, a float, a double or a fixed takes. */
static inline size_t weir_avro_width(const weir_avro_schema *schema) {
    static const uint8_t widths[WEIR_AVRO_UNION + 1] = {
        [WEIR_AVRO_BOOLEAN] = 1, [WEIR_AVRO_FLOAT] = 4, [WEIR_AVRO_DOUBLE] = 8};
    return schema->kind == WEIR_AVRO_FIXED ? schema->size : widths[schema->kind];
}

struct weir_avro_reader {
    weir_avro_action action;
    /* A union of null and one other is the step for that other, after the byte that chooses it. */
    bool optional;
    uint8_t value_tag;
    uint32_t field; /* Where in its row it goes. */
    size_t size;
    const weir_avro_schema *schema;
    const char *name; /* Of its column. */
    /* For each branch of a union, for an item, or for each field of a record. After those come the
     * columns that the record lacks. */
    WEIR_VEC(weir_avro_reader) children;
    weir_text fallback;
};

#endif
