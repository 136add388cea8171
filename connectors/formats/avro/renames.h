/* renames.h: the names that a field has had, as the aliases in the versions of a schema tell.
 *   (1) A zeroed value knows of none. It copies what it learns. */
#ifndef WEIR_AVRO_RENAMES_H
#define WEIR_AVRO_RENAMES_H

#include "connectors/formats/avro/schema.h"

typedef struct {
    const char *record, *from, *to;
} weir_avro_rename;

typedef WEIR_VEC(weir_avro_rename) weir_avro_renames;

/* Learns from as much of a schema as a column of the type would read. */
void weir_avro_renames_learn(weir_avro_renames *renames, weir_arena *arena,
                             const weir_avro_schema *schema, const weir_type *type);
/* A field's name, followed by its earlier and then its later ones, the nearest first. */
weir_names weir_avro_renames_of(const weir_avro_renames *renames, weir_arena *arena,
                                const weir_avro_schema *record, const char *field);

#endif
