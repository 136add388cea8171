/* manifest_fuzz.c: a manifest's body, as if its checksum had matched. */
#include "runtime/checkpoint/manifest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (uint32_t format = 1; format <= WEIR_FORMAT_VERSION; format++) {
        weir_manifest manifest = {0};
        if (weir_manifest_decode((weir_text){(const char *)data, size}, format, NULL, &manifest)) {
            weir_bytes again = {0};
            weir_description_encode(&manifest.description, &again);
            weir_parts_encode(&manifest.snapshot, &again);
            weir_bytes_free(&again);
        }
        weir_manifest_free(&manifest);
    }
    return 0;
}
