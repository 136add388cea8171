/* partitions.c: the rules of diagnosis that look at partitions: what holds event time back, and
 * what keeps records from being read. */
#include "runtime/status/rules.h"

void weir_diagnose_retention(weir_job_status *p) {
    const weir_partition_status *worst = NULL;
    FOR_EACH_PARTITION(p) {
        if (part->first_offset <= 0 || part->lag <= 0) continue;
        int64_t margin = part->offset - part->first_offset;
        if (margin < 0 || margin >= (part->end_offset - part->first_offset) / 10) continue;
        if (!worst || margin < worst->offset - worst->first_offset) worst = part;
    }
    if (!worst) return;
    weir_diagnosis_add(
        p,
        about(&p->operators.items[worst->source], "retention_near", WEIR_SEVERITY_WARNING,
              "Raise the topic's 'retention.ms' or 'retention.bytes' until the job has caught up. "
              "If it is overtaken, it stops."),
        "Retention has come within %s offsets of the job's place in %s, which has %s more to read.",
        COUNT(worst->offset - worst->first_offset), worst->name, COUNT(worst->lag));
}

/* A source under backpressure has not looked lately, but its lag is still measured. */
static weir_partition_state state_of(const weir_partition_status *part) {
    bool at_end = part->state == WEIR_PARTITION_CAUGHT_UP || part->state == WEIR_PARTITION_IDLE;
    return at_end && part->lag > 0 ? WEIR_PARTITION_READING : part->state;
}

/* The partitions whose watermarks one operator waits for. */
typedef struct {
    const weir_partition_status *last; /* The furthest behind that is not idle, or NULL. */
    int64_t highest_ms;
    bool any, all_read;
} upstream;

static upstream look_upstream(weir_job_status *p, const weir_operator_status *op) {
    bool *feeds = WEIR_NEW(&p->arena, bool, p->operators.count);
    feeds[op->id] = true;
    for (const weir_operator_status *at = op; at > p->operators.items; at--)
        for (size_t i = 0; feeds[at->id] && i < at->inputs.count; i++)
            feeds[at->inputs.items[i].from] = true;
    upstream up = {.highest_ms = WEIR_TIME_MIN, .all_read = true};
    FOR_EACH_PARTITION(p) {
        if (!feeds[part->source] || !part->holds_time) continue;
        up.any = true;
        up.highest_ms = WEIR_MAX(up.highest_ms, part->watermark_ms);
        if (part->state == WEIR_PARTITION_IDLE) continue;
        up.all_read &= state_of(part) == WEIR_PARTITION_CAUGHT_UP;
        if (!up.last || part->watermark_ms < up.last->watermark_ms) up.last = part;
    }
    return up;
}

/* Returns whether the partition is to blame, rather than only being the last. */
static bool blame_partition(weir_job_status *p, const weir_partition_status *part) {
    const weir_operator_status *source = &p->operators.items[part->source];
    const char *code, *why, *advice;
    if (age_ms(p, part->since_ms) < SETTLE_MS) return false;
    switch (state_of(part)) {
    case WEIR_PARTITION_CAUGHT_UP:
        code = "partition_empty";
        why = part->watermark_ms == WEIR_TIME_MIN ? "it is empty" : "it has no new records";
        advice = "To go on without it, SET 'table.exec.source.idle-timeout' = '10 s', or lower "
                 "that if it is set.";
        break;
    case WEIR_PARTITION_TRANSACTION:
        code = "partition_transaction";
        why = weir_arena_format(&p->arena, "a transaction is open on it at offset %s",
                                COUNT(part->offset));
        advice = "End the producer's transaction, or lower its 'transaction.timeout.ms'. No idle "
                 "timeout skips it, since its rows would then be late.";
        break;
    case WEIR_PARTITION_UNREACHABLE:
        code = "partition_unreachable";
        why = "its leader cannot be reached";
        advice = "Bring that broker back. No idle timeout skips it, since its rows would then be "
                 "late.";
        break;
    default:
        if (part->lag < BACKLOG_ROWS || (double)part->lag < 2 * source->rows_out_per_s)
            return false;
        code = "partition_behind";
        why = weir_arena_format(&p->arena, "it is behind by %s offsets", COUNT(part->lag));
        advice = "Raise 'parallelism.default' to read it sooner. 'scan.watermark.alignment.group' "
                 "keeps the others from filling state meanwhile.";
    }
    weir_diagnosis_add(p, since(part->since_ms, about(source, code, WEIR_SEVERITY_WARNING, advice)),
                       "Results wait because %s holds back the watermark: %s.", part->name, why);
    return true;
}

static const char *advice_on_waiting(weir_job_status *p, upstream up) {
    if (up.last && up.last->watermark_ms == WEIR_TIME_MIN && up.highest_ms > WEIR_TIME_MIN &&
        state_of(up.last) == WEIR_PARTITION_CAUGHT_UP)
        return weir_arena_format(&p->arena,
                                 "There will be none while %s is empty, unless you SET "
                                 "'table.exec.source.idle-timeout'.",
                                 up.last->name);
    return up.any && up.all_read
               ? "All input is read, and only later rows move the watermark. To let the "
                 "clock do it, set 'weir.watermark.advance-when-idle' and an idle timeout."
               : "";
}

static const char *what_is_due(weir_job_status *p, const weir_operator_status *op) {
    return weir_arena_format(&p->arena,
                             op->has_windows ? "The next window of %s closes at %s"
                                             : "The next rows in %s are due at %s",
                             name_of(p, op), TIME(op->next_window_end_ms));
}

static void explain_window(weir_job_status *p, const weir_operator_status *op, upstream up) {
    weir_diagnosis diagnosis =
        about(op, "window_open", WEIR_SEVERITY_INFO, advice_on_waiting(p, up));
    if (op->watermark_ms == WEIR_TIME_MIN)
        weir_diagnosis_add(p, diagnosis, "%s, and there is no watermark yet.", what_is_due(p, op));
    else
        weir_diagnosis_add(p, diagnosis, "%s, and the watermark is at %s, %s short of that.",
                           what_is_due(p, op), TIME(op->watermark_ms),
                           SPAN(op->next_window_end_ms - op->watermark_ms));
}

/* These act on the watermark, but do not say when they next will. */
static bool waits_unannounced(const weir_operator_status *op) {
    return op->holds_rows && op->rows_held > 0 && !op->unbounded;
}

void weir_diagnose_time(weir_job_status *p, const weir_operator_status *op) {
    bool has_window = op->next_window_end_ms != WEIR_TIME_MIN;
    bool silent = op->rows_out_per_s == 0;
    if (op->on_processing_time) {
        if (has_window && silent && op->next_window_end_ms > p->time_ms)
            weir_diagnosis_add(p, about(op, "window_open", WEIR_SEVERITY_INFO, ""),
                               "%s by the clock, in %s.", what_is_due(p, op),
                               SPAN(op->next_window_end_ms - p->time_ms));
        return;
    }
    if (!has_window && !(silent && waits_unannounced(op))) return;
    upstream up = look_upstream(p, op);
    /* A partition is in the way only if the others have got far enough for something to happen. */
    bool in_the_way = up.last && up.highest_ms > WEIR_TIME_MIN + STILL_MS &&
                      up.highest_ms - STILL_MS > up.last->watermark_ms &&
                      (!has_window || up.highest_ms >= op->next_window_end_ms - 1);
    if (in_the_way && blame_partition(p, up.last)) return;
    /* A folder has no partitions between one file and the next. */
    bool timed = up.any || op->watermark_ms != WEIR_TIME_MIN;
    if (timed && has_window && silent && op->watermark_ms < op->next_window_end_ms - 1)
        explain_window(p, op, up);
}

/* Even where no watermark matters, it is why records that were written do not arrive. */
void weir_diagnose_transactions(weir_job_status *p) {
    FOR_EACH_PARTITION(p) {
        if (part->state != WEIR_PARTITION_TRANSACTION || age_ms(p, part->since_ms) < SETTLE_MS ||
            has_said(p, "partition_transaction"))
            continue;
        weir_diagnosis_add(
            p,
            since(part->since_ms,
                  about(&p->operators.items[part->source], "partition_transaction",
                        WEIR_SEVERITY_INFO,
                        "They are read when it ends, at the latest after its producer's "
                        "'transaction.timeout.ms'.")),
            "The last %s offsets of %s are behind an open transaction.", COUNT(part->lag),
            part->name);
    }
}

void weir_diagnose_no_input(weir_job_status *p) {
    if (p->diagnoses.count > 0 || p->rows_read_per_s > 0) return;
    bool reads_topics = false;
    FOR_EACH_PARTITION(p) {
        reads_topics |= part->topic[0] != '\0';
        if (state_of(part) != WEIR_PARTITION_CAUGHT_UP && state_of(part) != WEIR_PARTITION_IDLE)
            return;
    }
    bool any = p->rows_read > 0;
    FOR_EACH_OPERATOR(p) {
        if (op->rows_bad_per_s > 0 || op->rows_out_per_s > 0) return;
        any |= op->rows_bad > 0;
    }
    if (any)
        weir_diagnosis_add(p, about(NULL, "no_input", WEIR_SEVERITY_INFO, ""),
                           "The job has read all of its input, and is waiting for more.");
    else if (p->partitions.count == 0)
        weir_diagnosis_add(p,
                           about(NULL, "no_input", WEIR_SEVERITY_INFO,
                                 "Check the table's 'topic-pattern' or 'path'."),
                           "No source has found a partition or a new file to read.");
    else
        weir_diagnosis_add(
            p,
            about(NULL, "no_input", WEIR_SEVERITY_INFO,
                  reads_topics
                      ? "If older records were meant to be read, see 'scan.startup.mode', which "
                        "applies to a job's first start. A record with no value may give no row."
                      : ""),
            "No row has arrived since this run began.");
}
