/* upserts.c: lowers the conversions between upserts and retractions: after a table with a primary
 * key, and before a sink with one.
 *   (1) Old rows are kept only if some reader needs them, or a database's later changes may.
 *   (2) A delete from a keyed table reaches an upsert sink of that key, whatever the steps between
 *       them hold. If they could swallow it, it also goes around them. */
#include "operators/changelog/changelog.h"
#include "operators/project.h"
#include "runtime/types/change.h"
#include "sql/lower/lowering.h"

/* After a table */

/* The rows of `changes` that are truncates. Its last column describes them. */
static weir_node *truncates_of(sql_lowering *l, weir_node *changes) {
    const weir_type *type = changes->row_type;
    const weir_expr **columns = WEIR_NEW(l->arena, const weir_expr *, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++)
        columns[i] = weir_expr_column(l->arena, i, type->fields[i].type);
    const weir_expr *change = columns[type->field_count - 1];
    weir_project_config *config = WEIR_NEW(l->arena, weir_project_config, 1);
    *config = (weir_project_config){NULL, columns, type->field_count, .copies = true};
    weir_status status =
        weir_expr_field(&l->planner->exprs, change,
                        change->type->fields[WEIR_CHANGE_TRUNCATES].name, &config->filter, l->err);
    WEIR_ASSERT(status == WEIR_OK);
    return sql_chain(l, changes, &weir_project_operator, config, type, "truncates");
}

weir_status sql_lower_normalize(sql_lowering *l, const sql_rel *rel, sql_stream *out) {
    const sql_input *input = &rel->inputs.items[0];
    const sql_lowered *own = &l->rels[rel->id];
    if (!own->needs_old_rows && !rel->change) { /* (1) */
        WEIR_TRY(sql_lower_calculation(l, rel, out));
        out->upserts = true;
        return WEIR_OK;
    }
    sql_feed feed = sql_feed_of(l, input->rel, own->needed);
    weir_normalize_plan plan = {.keys = sql_feed_add_all(&feed, &input->keys),
                                .key_count = (uint32_t)input->keys.count,
                                .omit_before = !own->needs_before || !own->needs_old_rows,
                                .passes_deletes = !own->needs_old_rows,
                                .described = rel->change != NULL,
                                .ttl_ms = input->ttl_ms,
                                .state_name = sql_state_name(l, rel, "upserted rows")};
    const char **names = WEIR_NEW(l->arena, const char *, feed.values.count);
    for (size_t i = 0; i < feed.values.count; i++) {
        sql_column column = sql_column_read(input->rel, feed.values.items[i]);
        names[i] = column.name;
        if (column.role != SQL_ROLE_ROWTIME) continue;
        plan.timed = own->feeds_versions && plan.passes_deletes;
        plan.time_column = (uint32_t)i;
    }
    plan.names = names;
    if (rel->change) WEIR_ARENA_PUSH(l->arena, feed.values, rel->change);
    weir_node *node = sql_feed_node(&feed);
    node = weir_normalize_add(l->graph, node, rel->change ? truncates_of(l, node) : NULL, &plan);
    *out = sql_stream_of(l, node, rel->columns.count);
    sql_stream_pass(out, 0, &feed, 0);
    out->upserts = plan.passes_deletes;
    return WEIR_OK;
}

/* Before a sink */

static bool takes_upserts(const sql_rel *sink) {
    return sink->table && sink->table->traits.changelog == WEIR_UPSERTS;
}

bool sql_sink_merges(const sql_rel *sink) {
    size_t changing = 0;
    for (size_t i = 0; i < sink->inputs.count; i++)
        changing += sink->inputs.items[i].rel->changelog != WEIR_APPENDS;
    return changing > 1 && sink->table->table.primary_key_count > 0 &&
           sink->settings->materialize != SQL_MATERIALIZE_NONE;
}

bool sql_sink_knows_by_key(const sql_rel *sink, const sql_rel *input) {
    return takes_upserts(sink) && input->keyed && !sql_sink_merges(sink);
}

bool sql_sink_shares_key(const sql_rel *sink, const sql_rel *input) {
    if (!sql_sink_knows_by_key(sink, input)) return false;
    const weir_table *table = &sink->table->table;
    return sink->settings->materialize != SQL_MATERIALIZE_FORCE &&
           input->key.count == table->primary_key_count &&
           sql_key_within(input, table->primary_key, table->primary_key_count);
}

bool sql_sink_takes_as_upserts(const sql_rel *sink, const sql_rel *input) {
    /* The delete of a row that a filter drops could hit another statement's row. And only the old
     * row knows which topic it went to. */
    for (size_t i = 0; sink->table && i < sink->table->metadata.count; i++)
        if (strcmp(sink->table->metadata.items[i], "topic") == 0) return false;
    return sink->inputs.count == 1 && sql_sink_shares_key(sink, input);
}

typedef struct {
    sql_lowering *lowering;
    WEIR_VEC(weir_node *) nodes; /* Each gives the sink's key of the rows that a table deletes. */
    bool *seen;                  /* By id. */
} bypasses;

static bool preserves_any(const weir_expr *value, const sql_indexes *key) {
    for (size_t k = 0; k < key->count; k++)
        if (sql_preserves_column(value, key->items[k])) return true;
    return false;
}

/* Whether the values, over the relation's columns, are its key and perhaps constants. */
static bool is_key_of(const sql_rel *rel, const sql_exprs *values) {
    for (size_t i = 0; i < values->count; i++)
        if (values->items[i]->kind != WEIR_EXPR_LITERAL &&
            !preserves_any(values->items[i], &rel->key))
            return false;
    for (size_t k = 0; k < rel->key.count; k++) {
        bool found = false;
        for (size_t i = 0; i < values->count; i++)
            found |= sql_preserves_column(values->items[i], rel->key.items[k]);
        if (!found) return false;
    }
    return true;
}

static bool read_any(const sql_exprs *values, size_t first, size_t end) {
    for (size_t i = 0; i < values->count; i++)
        if (sql_expr_reads(values->items[i], first, end)) return true;
    return false;
}

/* Rewrites values over a relation as ones over one of its inputs. False if they are not there. */
static bool descend(sql_planner *p, const sql_rel *rel, size_t k, const sql_exprs *values,
                    sql_exprs *below) {
    size_t first = rel->kind == SQL_REL_JOIN && k == 1 ? sql_width(rel->inputs.items[0].rel) : 0;
    const sql_exprs *computed = rel->kind == SQL_REL_PROJECT ? &rel->values : NULL;
    if (rel->kind == SQL_REL_AGGREGATE && !rel->inputs.items[0].window &&
        rel->grouping.sets.count == 0)
        computed = &rel->grouping.keys;
    if (!computed && rel->kind != SQL_REL_UNION && !sql_extends_input(rel)) return false;
    /* What was joined with an earlier version of a row outlives the row. */
    if (k == 1 && sql_is_versioned(rel)) return false;
    size_t end = first + (computed ? computed->count : sql_width(rel->inputs.items[k].rel));
    if (read_any(values, 0, first) || read_any(values, end, SIZE_MAX)) return false;
    for (size_t i = 0; i < values->count; i++) {
        const weir_expr *value =
            computed ? weir_expr_substitute(p->arena, values->items[i], computed->items)
                     : sql_expr_shift(p, values->items[i], 0, -(int64_t)first);
        if (!value) return false;
        WEIR_ARENA_PUSH(p->arena, *below, value);
    }
    return true;
}

/* Finds the tables whose primary key is the sink's. `key` is that, over the columns of `rel`. */
static void find_bypasses(bypasses *found, const sql_rel *rel, const sql_exprs *key) {
    sql_lowering *l = found->lowering;
    if (found->seen[rel->id]) return;
    found->seen[rel->id] = true;
    if (rel->kind == SQL_REL_NORMALIZE) {
        if (!is_key_of(rel, key)) return;
        sql_feed feed = sql_feed_of(l, rel->inputs.items[0].rel, NULL);
        feed.values = *key;
        weir_node *node = sql_feed_node(&feed);
        WEIR_ARENA_PUSH(
            l->arena, found->nodes,
            sql_chain(l, node, &weir_deletes_operator, NULL, node->row_type, "deletes"));
        return;
    }
    for (size_t k = 0; k < rel->inputs.count; k++) {
        sql_exprs below = {0};
        if (descend(l->planner, rel, k, key, &below))
            find_bypasses(found, rel->inputs.items[k].rel, &below);
    }
}

/* Whether the relation's deletes are all those of a table, whether it holds their keys or not. */
static bool passes_deletes(const sql_lowering *l, const sql_rel *rel) {
    while (rel->kind == SQL_REL_PROJECT || rel->kind == SQL_REL_FILTER)
        rel = rel->inputs.items[0].rel;
    return rel->kind == SQL_REL_NORMALIZE && l->rels[rel->id].stream.upserts;
}

static bypasses bypasses_to(sql_lowering *l, const sql_rel *sink) {
    const weir_table *table = &sink->table->table;
    bypasses found = {l, .seen = WEIR_NEW(l->arena, bool, l->planner->rels.count)};
    if (!takes_upserts(sink) || sink->settings->materialize == SQL_MATERIALIZE_NONE) return found;
    /* The step that they lead to must know every row of the sink, and it never sees appends. */
    for (size_t i = 0; i < sink->inputs.count; i++)
        if (sink->inputs.items[i].rel->changelog == WEIR_APPENDS) return found;
    for (size_t i = 0; i < sink->inputs.count; i++) {
        const sql_rel *input = sink->inputs.items[i].rel;
        sql_exprs key = {0};
        for (uint32_t k = 0; k < table->primary_key_count; k++)
            WEIR_ARENA_PUSH(l->arena, key, sql_column_of(l->planner, input, table->primary_key[k]));
        if (!passes_deletes(l, input)) find_bypasses(&found, input, &key);
    }
    return found;
}

weir_node *sql_lower_upserts(sql_lowering *l, const sql_rel *sink, const sql_rel *input,
                             weir_node *node) {
    const weir_table *table = &sink->table->table;
    if (table->primary_key_count == 0 || (input && input->changelog == WEIR_APPENDS)) return node;
    bool keyed = input && input->keyed;
    bool unique = keyed && sql_key_within(input, table->primary_key, table->primary_key_count);
    bypasses around = bypasses_to(l, sink);
    sql_materialize policy = sink->settings->materialize;
    weir_upsert_plan plan = {
        .keys = table->primary_key,
        .key_count = table->primary_key_count,
        .materialise = policy == SQL_MATERIALIZE_AUTO ? !unique || around.nodes.count > 0
                                                      : policy == SQL_MATERIALIZE_FORCE,
        .with_before = !takes_upserts(sink),
        .identity = keyed ? input->key.items : NULL,
        .identity_count = keyed ? (uint32_t)input->key.count : 0,
        .partitioned = unique && input->key.count == table->primary_key_count,
        .deletes = around.nodes.items,
        .deletes_count = (uint32_t)around.nodes.count,
        .ttl_ms = (input ? input : sink)->settings->ttl_ms,
        .state_name = weir_arena_format(l->arena, "upserts for \"%s\"", table->name)};
    return plan.with_before && !plan.materialise ? node : weir_upsert_add(l->graph, node, &plan);
}
