/* renames.c: collects aliases, and follows them from one name to the next. */
#include "connectors/formats/avro/renames.h"

/* Each is looked for among all the others. */
#define RENAMES_MAX 2000
#define VISITS_MAX 100000

static bool has_name(const weir_names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0) return true;
    return false;
}

static void add(weir_avro_renames *renames, weir_arena *arena, weir_avro_rename rename) {
    for (size_t i = 0; i < renames->count; i++) {
        weir_avro_rename known = renames->items[i];
        if (strcmp(known.to, rename.to) == 0 && strcmp(known.from, rename.from) == 0 &&
            strcmp(known.record, rename.record) == 0)
            return;
    }
    rename = (weir_avro_rename){weir_arena_string(arena, weir_text_of(rename.record)),
                                weir_arena_string(arena, weir_text_of(rename.from)),
                                weir_arena_string(arena, weir_text_of(rename.to))};
    WEIR_ARENA_PUSH(arena, *renames, rename);
}

static void learn(weir_avro_renames *renames, weir_arena *arena, const weir_avro_schema *schema,
                  const weir_type *type, int *budget) {
    if (schema->item && type->element)
        learn(renames, arena, schema->item,
              type->id == WEIR_ARRAY ? type->element : type->element->fields[1].type, budget);
    if (schema->kind == WEIR_AVRO_ENUM) return;
    for (size_t i = 0; i < schema->members.count && --*budget > 0; i++) {
        const weir_avro_member *member = &schema->members.items[i];
        if (schema->kind == WEIR_AVRO_UNION) {
            learn(renames, arena, member->schema, type, budget);
            continue;
        }
        int32_t field = weir_type_find_field(type, member->name);
        for (size_t k = 0; k < member->aliases.count; k++) {
            const char *alias = member->aliases.items[k];
            if (field < 0) field = weir_type_find_field(type, alias);
            for (size_t n = 0; n < schema->record_names.count && renames->count < RENAMES_MAX; n++)
                add(renames, arena,
                    (weir_avro_rename){schema->record_names.items[n], alias, member->name});
        }
        if (field >= 0) learn(renames, arena, member->schema, type->fields[field].type, budget);
    }
}

void weir_avro_renames_learn(weir_avro_renames *renames, weir_arena *arena,
                             const weir_avro_schema *schema, const weir_type *type) {
    learn(renames, arena, schema, type, &(int){VISITS_MAX});
}

/* It goes one way only, since two fields that came from one are not each other. */
static weir_names follow(const weir_avro_renames *renames, weir_arena *arena,
                         const weir_avro_schema *record, const char *field, bool forward) {
    weir_names names = {0};
    WEIR_ARENA_PUSH(arena, names, field);
    for (size_t done = 0; done < names.count; done++) {
        for (size_t i = 0; i < renames->count; i++) {
            weir_avro_rename rename = renames->items[i];
            const char *next = forward ? rename.to : rename.from;
            if (strcmp(forward ? rename.from : rename.to, names.items[done]) == 0 &&
                has_name(&record->record_names, rename.record) && !has_name(&names, next))
                WEIR_ARENA_PUSH(arena, names, next);
        }
    }
    return names;
}

weir_names weir_avro_renames_of(const weir_avro_renames *renames, weir_arena *arena,
                                const weir_avro_schema *record, const char *field) {
    weir_names names = follow(renames, arena, record, field, false);
    weir_names later = follow(renames, arena, record, field, true);
    for (size_t i = 1; i < later.count; i++) WEIR_ARENA_PUSH(arena, names, later.items[i]);
    return names;
}
