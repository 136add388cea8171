/* xml_fuzz.c: any bytes as a server's answer in XML. */
#include "runtime/io/xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_arena arena = {0};
    const weir_xml *root = weir_xml_parse((weir_text){(const char *)data, size}, &arena);
    for (const weir_xml *at = NULL; (at = weir_xml_find(root, "Contents", at));) {
        WEIR_ASSERT(at + at->descendant_count <= root + root->descendant_count);
        WEIR_ASSERT(weir_xml_text(at, "Key") != NULL);
    }
    weir_arena_free(&arena);
    return 0;
}
