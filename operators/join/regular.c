/* regular.c: the join that keeps both inputs, and keeps its result up to date as they change.
 *
 * A side that only inserts is a list, so a row costs an append, and unless it counts its matches a
 * batch costs one for each key. A side that retracts is a set of rows with a count of copies.
 *   (1) A row whose own presence in the result depends on having a partner counts its matches:
 *       those of an outer side, and the left's in a semi or anti join.
 *   (2) A row whose key matches nothing is not stored.
 *   (3) The retraction of a row that is not held changes nothing.
 *   (4) A row sees its key on both sides, so with one TTL they are forgotten together. */
#include "operators/join/prober.h"
#include "operators/reborn.h"

typedef struct {
    weir_prober prober;
    const weir_text *rows; /* Of the batch in hand, and the roots that they belong under. */
    weir_entry **roots;
    weir_reborn reborn[2];
} regular_join;

static bool counts_matches(const weir_join_plan *plan, uint32_t side) {
    return weir_join_pads(plan, side) || (weir_join_is_filter(plan) && side == WEIR_LEFT);
}

/* More copies of a row make no difference to a semi or anti join, so its right side is a set. */
static bool is_set(const weir_join_plan *plan, uint32_t side) {
    return plan->sides[side].retracts || (weir_join_is_filter(plan) && side == WEIR_RIGHT);
}

static bool is_in_runs(const weir_join_plan *plan, uint32_t side) {
    return !is_set(plan, side) && !counts_matches(plan, side);
}

static bool retracts(const weir_prober *prober, uint32_t row) {
    return weir_kind_retracts(weir_batch_kind(prober->batch, row));
}

/* An outer join breaks updates up, since either half may come with a padded row. */
static weir_row_kind kind_of(const weir_prober *prober, uint32_t row) {
    if (prober->plan->kind == WEIR_JOIN_INNER || weir_join_is_filter(prober->plan))
        return weir_batch_kind(prober->batch, row);
    return retracts(prober, row) ? WEIR_DELETE : WEIR_INSERT;
}

static void start(weir_prober *prober, uint32_t row, weir_probe *probe) {
    regular_join *self = (regular_join *)prober;
    const weir_join_plan *plan = prober->plan;
    if (weir_join_key_is_null(plan, prober->side, prober->batch, row)) return;
    probe->changes_items = true;
    if (is_set(plan, prober->side)) {
        weir_stored_row item;
        probe->ignored = !weir_prober_count(prober, self->roots[row], self->rows[row],
                                            retracts(prober, row), &item);
        probe->changes_items = item.copies == (retracts(prober, row) ? 0 : 1);
        probe->was_matched = item.matches > 0;
    } else if (!is_in_runs(plan, prober->side)) {
        probe->number = weir_prober_append(prober, self->roots[row], (weir_text){"", 0},
                                           self->rows[row], WEIR_INSERT);
    }
    bool only_filters = weir_join_is_filter(plan) && prober->side == WEIR_RIGHT;
    probe->probes = !probe->ignored && (probe->changes_items || !only_filters);
}

static void emit_copies(weir_prober *prober, weir_row_kind kind, uint32_t row, uint32_t pair) {
    for (uint64_t i = 0; i < prober->partners[pair].copies; i++)
        weir_prober_emit(prober, kind, row, pair);
}

/* Whether the partner has just got its first match, or lost its last. */
static bool count_match(weir_prober *prober, const weir_probe *probe, uint32_t pair, bool loses) {
    weir_stored_row partner;
    if (!weir_prober_get(prober, probe->partners, prober->partners[pair].name, &partner) ||
        (loses && partner.matches == 0))
        return false;
    partner.matches = loses ? partner.matches - 1 : partner.matches + 1;
    weir_prober_put(prober, probe->partners, &partner);
    return partner.matches == (loses ? 0 : 1);
}

static void match(weir_prober *prober, uint32_t row, weir_probe *probe, uint32_t pair) {
    const weir_join_plan *plan = prober->plan;
    bool loses = retracts(prober, row);
    bool flips = counts_matches(plan, !prober->side) && probe->changes_items &&
                 count_match(prober, probe, pair, loses);
    if (weir_join_is_filter(plan)) {
        bool appears = loses == (plan->kind == WEIR_JOIN_ANTI);
        if (flips) emit_copies(prober, appears ? WEIR_INSERT : WEIR_DELETE, WEIR_NO_ROW, pair);
        return;
    }
    if (flips && !loses) emit_copies(prober, WEIR_DELETE, WEIR_NO_ROW, pair);
    emit_copies(prober, kind_of(prober, row), row, pair);
    if (flips && loses) emit_copies(prober, WEIR_INSERT, WEIR_NO_ROW, pair);
}

static void note_matches(regular_join *self, uint32_t row, const weir_probe *probe) {
    weir_prober *prober = &self->prober;
    char number[8];
    weir_text name = is_set(prober->plan, prober->side) ? self->rows[row]
                                                        : weir_name_of_i64(probe->number, number);
    weir_stored_row item;
    if (!weir_prober_get(prober, self->roots[row], name, &item)) return;
    item.matches = probe->matches;
    weir_prober_put(prober, self->roots[row], &item);
}

static void end(weir_prober *prober, uint32_t row, weir_probe *probe) {
    if (probe->ignored || !counts_matches(prober->plan, prober->side)) return;
    bool matched = probe->matches > 0;
    if (retracts(prober, row))
        matched |= probe->was_matched; /* Its partners may have expired since. */
    else if (matched)
        note_matches((regular_join *)prober, row, probe);
    if (matched == (prober->plan->kind == WEIR_JOIN_SEMI))
        weir_prober_emit(prober, kind_of(prober, row), row, WEIR_NO_ROW);
}

/* Joins and stores the batch in hand. Given `in`, it may stop as `process` does. */
static weir_status apply(regular_join *self, weir_input *in, weir_output *out, weir_error *err) {
    weir_prober *prober = &self->prober;
    uint32_t row_count = prober->batch->row_count, side = prober->side;
    bool in_runs = is_in_runs(prober->plan, side);
    if (in_runs) {
        weir_stateful_see(&prober->stateful, side, prober->addresses, row_count);
    } else {
        self->rows = weir_prober_encode(prober);
        self->roots = weir_stateful_fetch(&prober->stateful, side, prober->addresses, row_count);
    }
    weir_probe_class kind = {start, match, end, counts_matches(prober->plan, !side)};
    weir_status status = weir_prober_run(prober, &kind, in, out, err);
    if (status != WEIR_OK && status != WEIR_AGAIN) return status;
    if (in && status == WEIR_AGAIN) row_count = in->done_rows;
    if (in_runs) weir_prober_append_runs(prober, row_count);
    WEIR_TRY(weir_keyed_release(prober->stateful.state, err));
    return status;
}

/* Leaves the same batch in hand. */
static weir_status retract_replaced(regular_join *self, weir_output *out, weir_error *err) {
    weir_prober *prober = &self->prober;
    const weir_batch *batch = prober->batch;
    uint32_t side = prober->side;
    weir_entry **lists = weir_stateful_fetch(&prober->stateful, WEIR_JOIN_REBORN_TABLE + side,
                                             prober->addresses, batch->row_count);
    for (uint32_t row = 0; row < batch->row_count; row++)
        if (weir_join_key_is_null(prober->plan, side, batch, row)) lists[row] = NULL;
    weir_batch deletes;
    WEIR_TRY(weir_reborn_note(&prober->stateful, &self->reborn[side], batch, lists, &deletes, err));
    if (deletes.row_count == 0) return WEIR_OK;
    weir_prober_take(prober, &deletes, side);
    weir_status status = apply(self, NULL, out, err);
    weir_prober_take(prober, batch, side);
    return status;
}

static weir_status process(void *opened, weir_input *in, weir_output *out, weir_error *err) {
    regular_join *self = opened;
    weir_prober *prober = &self->prober;
    weir_prober_take(prober, in->batch, in->index);
    for (uint32_t side = 0; side < 2; side++)
        if (self->reborn[side].row_type)
            weir_stateful_see(&prober->stateful, WEIR_JOIN_REBORN_TABLE + side, prober->addresses,
                              in->batch->row_count);
    bool resumes = weir_reader_left(&in->cursor) > 0; /* Its rows are in the lists already. */
    if (self->reborn[in->index].row_type && !resumes) WEIR_TRY(retract_replaced(self, out, err));
    return apply(self, in, out, err);
}

static weir_status open_join(weir_env *env, void **self, weir_error *err) {
    const weir_join_side *sides = ((const weir_join_config *)env->node->config)->plan.sides;
    weir_stateful_note_ttl(env, WEIR_MIN(sides[WEIR_LEFT].ttl_ms, sides[WEIR_RIGHT].ttl_ms));
    WEIR_TRY(weir_prober_open(env, sizeof(regular_join), self, err));
    regular_join *join = *self;
    for (uint32_t side = 0; side < 2; side++)
        if (sides[side].retracts) join->reborn[side] = weir_reborn_of(*self, side);
    return WEIR_OK;
}

const weir_operator_class weir_regular_join_operator = {.name = "join",
                                                        .open = open_join,
                                                        .process = process,
                                                        .advance = weir_stateful_advance,
                                                        WEIR_STATEFUL_CALLBACKS,
                                                        .close = weir_prober_close};
