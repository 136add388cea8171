/* replay.c: the refusal that every source gives when its input is gone. */
#include "runtime/dataflow/graph/replay.h"

weir_status weir_replay_go_without(const weir_replay *replay, const char *gone, weir_error *err) {
    if (replay->partial) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_REFUSED, "the input that a rebuild needs is gone: %s", gone);
    return weir_error_hint(
        err, "The sinks have not been touched. --accept-state-loss goes on with what is left.");
}
