/* restart.c: how long to pause after a fault, and when to give up. */
#include "runtime/job/restart.h"

#include <math.h>

static int64_t by_failure_rate(const weir_restart_settings *settings, weir_restarts *restarts,
                               int64_t now_ms) {
    WEIR_VEC_PUSH(restarts->faults_ms, now_ms);
    while (now_ms - restarts->faults_ms.items[0] > settings->rate_interval_ms)
        WEIR_VEC_REMOVE(restarts->faults_ms, 0, 1);
    return (int64_t)restarts->faults_ms.count > settings->rate_failures_max
               ? WEIR_GIVE_UP
               : settings->rate_delay_ms;
}

static int64_t by_backoff(const weir_restart_settings *settings, weir_restarts *restarts,
                          int64_t now_ms, uint64_t random_bits) {
    if (now_ms - restarts->last_fault_ms >= settings->backoff_reset_ms) restarts->attempts = 1;
    if (settings->backoff_attempts != WEIR_OPTION_UNSET &&
        restarts->attempts > settings->backoff_attempts)
        return WEIR_GIVE_UP;
    double initial_ms = (double)settings->backoff_initial_ms;
    double max_ms = (double)settings->backoff_max_ms;
    double delay_ms = fmin(
        initial_ms * pow(settings->backoff_multiplier, (double)restarts->attempts - 1), max_ms);
    double from_minus_one_to_one = (double)(random_bits >> 11) / 0x1p52 - 1;
    delay_ms += delay_ms * settings->backoff_jitter * from_minus_one_to_one;
    return (int64_t)fmax(fmin(delay_ms, max_ms), initial_ms);
}

int64_t weir_restart_delay_ms(const weir_restart_settings *settings, weir_restarts *restarts,
                              int64_t monotonic_ms, uint64_t random_bits) {
    int64_t delay_ms = WEIR_GIVE_UP;
    restarts->attempts++;
    if (settings->kind == WEIR_RESTART_FIXED_DELAY &&
        restarts->attempts <= settings->fixed_attempts)
        delay_ms = settings->fixed_delay_ms;
    if (settings->kind == WEIR_RESTART_FAILURE_RATE)
        delay_ms = by_failure_rate(settings, restarts, monotonic_ms);
    if (settings->kind == WEIR_RESTART_EXPONENTIAL)
        delay_ms = by_backoff(settings, restarts, monotonic_ms, random_bits);
    restarts->last_fault_ms = monotonic_ms;
    return delay_ms;
}
