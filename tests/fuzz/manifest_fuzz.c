/* manifest_fuzz.c: a manifest's body, as if its checksum had matched. */
#include "runtime/checkpoint/manifest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_manifest manifest = {0};
    if (weir_manifest_decode((weir_text){(const char *)data, size}, NULL, &manifest)) {
        weir_bytes parts = {0};
        weir_parts_encode(&manifest.snapshot, &parts);
        weir_bytes_free(&parts);
    }
    weir_manifest_free(&manifest);
    return 0;
}
