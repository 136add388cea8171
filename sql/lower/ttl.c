/* ttl.c: fits the TTLs of a plan's steps to each other. */
#include "sql/lower/ttl.h"

#include "operators/retention.h"

static void renew_earlier_rankings(weir_graph *graph, const weir_node *node) {
    bool *feeds = weir_calloc(node->id + 1, sizeof *feeds);
    feeds[node->id] = true;
    for (size_t id = node->id + 1; id-- > 0;) {
        weir_node *step = graph->nodes.items[id];
        if (!feeds[id]) continue;
        if (step != node) weir_rank_repeat_rows(graph, step);
        for (size_t i = 0; i < step->inputs.count; i++)
            feeds[step->inputs.items[i].from->id] = true;
    }
    free(feeds);
}

/* NULL if a TTL applies to what the step keeps of that input. */
static const char *why_no_ttl(const sql_lowering *l, const sql_input *input) {
    const sql_rel *step = l->step;
    if (input->window || sql_traits_of(step).reach_ms[0] != WEIR_REACH_ALL)
        return "a window, or a join by time";
    if (step->looked_up || l->rels[step->id].feeds_versions) return "a table that a join looks up";
    if (weir_follows_changing_tables(l->graph, l->rels[input->rel->id].stream.node))
        return "rows that a changing table may still delete";
    return NULL;
}

void sql_apply_ttl(sql_lowering *l, const weir_node *node) {
    const sql_rel *step = l->step;
    if (node->traits.ttl_ms > 0) renew_earlier_rankings(l->graph, node);
    for (size_t i = 0; sql_is_own_state(node) && i < step->inputs.count; i++) {
        const sql_input *input = &step->inputs.items[i];
        bool is_hinted = input->ttl_ms > 0 && input->ttl_ms != step->settings->ttl_ms;
        const char *reason = is_hinted ? why_no_ttl(l, input) : NULL;
        if (reason) sql_notice(l->planner, "the hint STATE_TTL has no effect on %s", reason);
    }
}

bool sql_takes_idle_retractions(const sql_lowering *l, const sql_rel *step) {
    size_t count = l->planner->rels.count;
    bool found = false, *feeds = weir_calloc(count, sizeof *feeds);
    for (size_t i = 0; i < step->inputs.count; i++) feeds[step->inputs.items[i].rel->id] = true;
    for (size_t id = count; id-- > 0;) {
        const sql_rel *rel = l->planner->rels.items[id];
        if (!feeds[id] || rel->changelog == WEIR_APPENDS) continue;
        found |= rel->rel_class->retracts_idle_rows && rel->rel_class->retracts_idle_rows(rel);
        for (size_t i = 0; i < rel->inputs.count; i++) feeds[rel->inputs.items[i].rel->id] = true;
    }
    free(feeds);
    return found;
}
