/* unique_key_index.c: finds an input's unique key, and indexes its rows by that key. */
#include "operators/unique_key_index.h"

#include "operators/async/offload.h"
#include "operators/project.h"
#include "operators/view.h"
#include "state/keyed/ordered.h"

/* False if the projection leaves the column out. */
static bool follow_column(const weir_project_config *project, uint32_t *column) {
    for (uint32_t i = 0; i < project->expr_count; i++)
        if (project->exprs[i]->kind == WEIR_EXPR_COLUMN && project->exprs[i]->index == *column) {
            *column = i;
            return true;
        }
    return false;
}

static bool find_key(const weir_node *node, weir_unique_key_index *into) {
    node = weir_offloaded_node(node);
    if (node->operator_class == &weir_project_operator) {
        bool found = find_key(node->inputs.items[0].from, into);
        for (uint32_t i = 0; found && i < into->key_count; i++)
            found = follow_column(node->config, &into->keys[i]);
        return found;
    }
    const weir_view *view = node->views.count == 1 ? node->views.items[0] : NULL;
    if (node->keeps_keys || !view || !view->one_row_per_key ||
        view->key_count > WEIR_UNIQUE_KEY_COLUMNS_MAX)
        return false;
    into->key_count = view->key_count;
    for (uint32_t i = 0; i < view->key_count; i++) into->keys[i] = view->keys ? view->keys[i] : i;
    return true;
}

weir_unique_key_index weir_unique_key_index_of(const weir_stateful *self, uint32_t input) {
    const weir_node *from = self->env->node->inputs.items[input].from;
    weir_unique_key_index unique_index = {0};
    if (weir_keyed_has_ttl(self->state) && find_key(from, &unique_index))
        unique_index.row_type = from->row_type;
    return unique_index;
}

weir_status weir_unique_key_index_update(weir_stateful *self,
                                         const weir_unique_key_index *unique_index,
                                         const weir_batch *batch, weir_entry *const *roots,
                                         weir_batch *deletes, weir_error *err) {
    weir_arena *scratch = self->env->scratch;
    uint32_t row_count = batch->row_count, count = 0;
    const weir_text *names = weir_keys_encode(scratch, batch->columns, unique_index->keys,
                                              unique_index->key_count, row_count);
    const weir_text *rows =
        weir_rows_encode(scratch, batch->columns, NULL, batch->column_count, row_count);
    weir_text *replaced = WEIR_RAW(scratch, weir_text, row_count);
    for (uint32_t row = 0; row < row_count; row++) {
        if (!roots[row]) continue;
        if (weir_kind_retracts(weir_batch_kind(batch, row))) {
            weir_ordered_remove(self->state, roots[row], names[row]);
            continue;
        }
        weir_text old;
        if (weir_ordered_get(self->state, roots[row], names[row], &old))
            replaced[count++] = weir_stateful_copy(self, old);
        weir_ordered_put(self->state, roots[row], names[row], rows[row]);
    }
    *deletes = (weir_batch){count, batch->column_count,
                            WEIR_RAW(scratch, weir_column, batch->column_count),
                            .kinds = WEIR_RAW(scratch, uint8_t, row_count)};
    memset(deletes->kinds, WEIR_DELETE, count);
    return weir_stateful_decode(self, unique_index->row_type, replaced, count, deletes->columns,
                                err);
}
