/* late.c: routes the rows that came too late for a step to the relations that read them. */
#include "operators/late.h"

#include "sql/lower/lowering.h"

bool sql_feed_late_rows(sql_feed *feeds, const sql_rel *rel) {
    sql_lowering *l = feeds->lowering;
    bool any = false;
    for (size_t side = 0; side < rel->inputs.count; side++) {
        const sql_rel *late = l->rels[rel->id].late[side];
        for (uint32_t i = 0; late && i < sql_width(feeds[side].rel); i++)
            if (l->rels[late->id].needed[i])
                sql_feed_add(&feeds[side], sql_column_of(l->planner, feeds[side].rel, i));
        any |= late != NULL;
    }
    return any;
}

void sql_connect_late_rows(const sql_feed *feeds, const sql_rel *rel, weir_node *node) {
    sql_lowering *l = feeds->lowering;
    for (uint32_t side = 0; side < rel->inputs.count; side++) {
        const sql_rel *late = l->rels[rel->id].late[side];
        if (!late) continue;
        size_t last = late->columns.count - 1;
        if (!node->side_types) weir_late_ports_add(l->graph, node, late->columns.items[last].type);
        sql_stream *stream = &l->rels[late->id].stream;
        *stream = sql_stream_of(l, node, late->columns.count);
        stream->port = 1 + side;
        sql_stream_pass(stream, 0, &feeds[side], 0);
        sql_stream_set(l, stream, last, node->side_types[side]->field_count - 1);
    }
}
