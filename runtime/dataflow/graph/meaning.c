/* meaning.c: makes and digests meanings. */
#include "runtime/dataflow/graph/graph.h"

const weir_meaning *weir_meaning_add(weir_arena *arena, weir_meanings *list, weir_meaning meaning) {
    meaning.id = (uint32_t)list->count;
    const weir_meaning *copy = weir_arena_copy(arena, &meaning, sizeof meaning);
    WEIR_ARENA_PUSH(arena, *list, copy);
    return copy;
}

uint64_t *weir_meanings_digest(weir_arena *arena, const weir_meanings *list,
                               const uint64_t *source_ids) {
    uint64_t *digests = WEIR_NEW(arena, uint64_t, list->count);
    for (size_t id = 0; id < list->count; id++) {
        const weir_meaning *meaning = list->items[id];
        uint64_t inputs = meaning->source ? source_ids[meaning->source->id] : 0;
        for (size_t i = 0; i < meaning->inputs.count; i++) {
            uint64_t input = digests[meaning->inputs.items[i]->id];
            inputs = meaning->unordered ? inputs + input : weir_digest(inputs, input);
        }
        digests[id] = weir_digest(meaning->step, inputs);
    }
    return digests;
}
