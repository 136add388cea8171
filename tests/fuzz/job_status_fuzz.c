/* job_status_fuzz.c: a job's status, from a store or another worker, as if its version had matched.
 */
#include "runtime/status/fields.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_job_status whole = {0}, share = {0};
    weir_bytes bytes = {0};
    weir_figures_blank(weir_job_status_figures, &whole);
    weir_job_status_encode(&whole, &bytes);
    bytes.size = sizeof(uint64_t);
    weir_bytes_append(&bytes, data, size);
    if (weir_job_status_decode(weir_bytes_text(&bytes), &share)) {
        weir_job_status_merge(&whole, &share);
        weir_job_status_merge(&whole, &share);
        weir_job_status_encode(&whole, &bytes);
    }
    weir_bytes_free(&bytes);
    weir_job_status_free(&share);
    weir_job_status_free(&whole);
    return 0;
}
