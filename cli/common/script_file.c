/* script_file.c: zlib passes on what is not packed as it is. */
#include "cli/common/script_file.h"

#include <errno.h>
#include <zlib.h>

#include "runtime/base/files.h"
#include "runtime/types/charset.h"

#define CHUNK_BYTES (64 << 10)

static weir_status read_unpacked(const char *path, size_t size, weir_bytes *into, weir_error *err) {
    gzFile file = gzopen(path, "rbe");
    if (!file) return weir_file_error(err, errno, "open", path);
    for (int got; into->size < size; into->size += (size_t)got)
        if ((got = gzread(file, weir_bytes_reserve(into, CHUNK_BYTES), CHUNK_BYTES)) <= 0) break;
    int errnum = errno, fault;
    const char *words = gzerror(file, &fault);
    weir_status status = fault == Z_OK ? WEIR_OK
                         : fault == Z_ERRNO
                             ? weir_file_error(err, errnum, "read", path)
                             : weir_error_set(err, WEIR_ERR_DATA, "cannot unpack %s", words);
    gzclose(file);
    return status;
}

weir_status cli_read_script(const char *path, size_t size, weir_bytes *into, weir_error *err) {
    weir_bytes stored = {0};
    weir_converter *converter = NULL;
    size_t end = into->size + size;
    weir_status status = read_unpacked(path, 2 * size + 2, &stored, err); /* For UTF-16. */
    weir_text text = weir_bytes_text(&stored);
    if (status == WEIR_OK && weir_has_utf16_mark(text))
        status = weir_converter_new("UTF-16", WEIR_TO_UTF8, "\xff", &converter, err);
    if (converter)
        weir_convert(converter, &text, true, into);
    else
        weir_bytes_append(into, text.data, text.size);
    into->size = WEIR_MIN(into->size, end);
    weir_converter_free(converter);
    weir_bytes_free(&stored);
    return status;
}
