/* reject.c: the job's one policy for faulty records and rows, wherever they are found.
 *   (1) Only WEIR_ERR_DATA is a record's fault. A fault of the system is never skipped.
 *   (2) A dead letter joins an outbox in the very task that found the fault, so the checkpoint that
 *       is past the record is the one that holds its letter. */
#include <inttypes.h>

#include "runtime/graph/graph.h"
#include "runtime/outbox/sink.h"

static weir_status reject(weir_env *env, weir_rejection rejection, weir_error *err) {
    if (err->status != WEIR_ERR_DATA) return err->status;
    if (!rejection.origin) rejection.record = NULL;
    if (rejection.record)
        rejection.where = weir_arena_format(env->scratch, "%s %s %" PRId64, rejection.origin->place,
                                            rejection.origin->unit, rejection.record->position);
    if (env->run->settings->bad_records != WEIR_BAD_SKIP && !env->dead_letters) {
        if (rejection.where) weir_error_context(err, "reading %s", rejection.where);
        if (err->hint[0] == '\0')
            weir_error_hint(err, "To go on without such rows, SET 'weir.bad-records' = 'skip', or "
                                 "'dead-letter' to keep them in a topic.");
        return err->status;
    }
    rejection.node = env->node;
    rejection.reason = err->message;
    if (env->dead_letters) weir_sink_take_rejection(env->dead_letters, &rejection); /* (2) */
    weir_counter_add(&env->counters->rows_bad, 1);
    weir_log_rarely(env->run->monitor, env->node->label, WEIR_LOG_WARN,
                    "%s %s %s: %s (%" PRId64 " so far)", env->node->label,
                    env->dead_letters ? "made a dead letter of" : "skipped",
                    rejection.where ? rejection.where : "a row", err->message,
                    weir_counter_get(&env->counters->rows_bad));
    return WEIR_OK;
}

weir_status weir_env_reject_record(weir_env *env, const weir_origin *origin,
                                   const weir_record *record, weir_error *err) {
    return reject(env, (weir_rejection){.origin = origin, .record = record}, err);
}

weir_status weir_env_reject_row(weir_env *env, const weir_batch *batch, uint32_t row,
                                weir_error *err) {
    weir_rejection rejection = {.origin = batch->origin,
                                .record = weir_batch_record(batch, row),
                                .batch = batch,
                                .row = row};
    return reject(env, rejection, err);
}
