/* stores.c: opens the store that a URI names. */
#include "state/store/stores.h"

#include "runtime/base/files.h"

weir_status weir_store_open(void *monitor, const char *uri, weir_store **store, weir_error *err) {
    static const char *const s3_schemes[] = {"s3://", "s3a://",
                                             "s3p://"}; /* Flink has all three. */
    for (size_t i = 0; i < WEIR_COUNT(s3_schemes); i++)
        if (weir_starts_with(uri, s3_schemes[i]))
            return weir_s3_store(uri + strlen(s3_schemes[i]), monitor, store, err);
    const char *path = weir_path_of_uri(uri);
    if (path && path[0] != '\0') {
        *store = weir_directory_store(path);
        return WEIR_OK;
    }
    /* Only the scheme is shown, since the rest may hold a password. */
    weir_error_set(err, WEIR_ERR_USAGE, "checkpoints cannot be kept at \"%.*s%s\"",
                   (int)strcspn(uri, ":"), uri, path ? "" : "://...");
    return weir_error_hint(err, "Give a folder, as a path or a file:// URI, or an s3:// URI.");
}
