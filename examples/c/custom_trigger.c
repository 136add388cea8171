/* Gives each sensor's highest reading of each hour, and also at once when it first overheats. */
#include "example.h"

enum { SENSOR, CELSIUS, TIME };

static int trigger(weir_context *context, int event, void *state, const void *detail, void *user) {
    (void)context, (void)user;
    int *has_warned = state;
    if (event == WEIR_ON_CLOSE) return WEIR_TRIGGER_FIRE;
    if (event != WEIR_ON_ROW || *has_warned || weir_get_double(detail, CELSIUS) < 100) return 0;
    *has_warned = 1;
    return WEIR_TRIGGER_FIRE;
}

int main(int argc, char **argv) {
    weir_flow *flow = example_flow(argc, argv, 2, "READINGS PEAKS");
    weir_stream *readings = weir_read(flow, "readings",
                                      "sensor STRING, celsius DOUBLE, ts TIMESTAMP(3),"
                                      "WATERMARK FOR ts AS ts - INTERVAL '5' SECOND",
                                      EXAMPLE_TOPIC(argv, 0));
    weir_stream *hours = weir_tumble(weir_key_by(readings, "sensor"), "ts", 3600000);
    weir_stream *peaks = weir_aggregate(weir_with_trigger(hours, trigger, sizeof(int), NULL),
                                        "open hours", "MAX(celsius) AS peak", NULL);
    weir_write(peaks, "peaks", NULL, EXAMPLE_TOPIC(argv, 1));
    return example_run(flow);
}
