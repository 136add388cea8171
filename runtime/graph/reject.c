/* reject.c: the job's one policy for faulty records and rows, wherever they are found.
 *   (1) Only WEIR_ERR_DATA is a record's fault. A fault of the system is never skipped. */
#include <inttypes.h>

#include "runtime/graph/graph.h"

weir_status weir_env_reject_record(weir_env *env, const weir_origin *origin,
                                   const weir_record *record, weir_error *err) {
    if (err->status != WEIR_ERR_DATA) return err->status;
    const char *where = NULL;
    if (origin && record)
        where = weir_arena_format(env->scratch, "%s %s %" PRId64, origin->place, origin->unit,
                                  record->position);
    if (env->run->settings->bad_records == WEIR_BAD_FAIL) {
        if (where) weir_error_context(err, "reading %s", where);
        if (err->hint[0] == '\0')
            weir_error_hint(err, "To go on without such rows, SET 'weir.bad-records' = 'skip'.");
        return err->status;
    }
    weir_counter_add(&env->counters->rows_bad, 1);
    weir_log_rarely(env->run->monitor, env->node->label, WEIR_LOG_WARN,
                    "%s skipped %s: %s (%" PRId64 " so far)", env->node->label,
                    where ? where : "a row", err->message,
                    weir_counter_get(&env->counters->rows_bad));
    return WEIR_OK;
}

weir_status weir_env_reject_row(weir_env *env, const weir_batch *batch, uint32_t row,
                                weir_error *err) {
    return weir_env_reject_record(env, batch->origin, weir_batch_record(batch, row), err);
}
