/* replay.c: stands in for libFuzzer in ordinary builds. It feeds a fuzz target the empty input,
 * then each file named, so that an input which once found a fault stays a test. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The copy has the exact size, so that AddressSanitizer sees a read past its end. */
static int replay(const char *path) {
    struct stat about = {0};
    FILE *file = fopen(path, "rb");
    uint8_t *data = file && fstat(fileno(file), &about) == 0 ? malloc((size_t)about.st_size) : NULL;
    size_t size_bytes = (size_t)about.st_size;
    int failed = !data || fread(data, 1, size_bytes, file) != size_bytes;
    if (failed)
        perror(path);
    else
        LLVMFuzzerTestOneInput(data, size_bytes);
    free(data);
    if (file) fclose(file);
    return failed;
}

int main(int argc, char **argv) {
    if (LLVMFuzzerInitialize) LLVMFuzzerInitialize(&argc, &argv);
    LLVMFuzzerTestOneInput((const uint8_t *)"", 0);
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        if (replay(argv[i])) return 1;
    }
    return 0;
}
