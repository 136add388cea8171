/* regex_fuzz.c: any bytes, read as Java's regular expression, are refused with a reason or can be
 * matched. */
#include "operators/expr/regex.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_text pattern = {(const char *)data, size};
    weir_regex regex = {0};
    if (weir_regex_use(&regex, pattern))
        weir_regex_matches_whole(pattern, weir_text_of("a\xc3\xa9 1\r\n"));
    else
        WEIR_ASSERT(regex.fault[0] != '\0');
    weir_regex_release(&regex);
    return 0;
}
