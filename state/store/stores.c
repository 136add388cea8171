/* stores.c: opens the store that a URI names. */
#include "state/store/stores.h"

#include "runtime/base/files.h"

weir_status weir_store_open(void *monitor, const char *uri, weir_store **store, weir_error *err) {
    (void)monitor;
    const char *path = weir_path_of_uri(uri);
    if (path && path[0] != '\0') {
        *store = weir_directory_store(path);
        return WEIR_OK;
    }
    /* Only the scheme is shown, since the rest may hold a password. */
    weir_error_set(err, WEIR_ERR_USAGE, "checkpoints cannot be kept at \"%.*s%s\"",
                   (int)strcspn(uri, ":"), uri, path ? "" : "://...");
    return weir_error_hint(err, "Give a folder, as a path or a file:// URI.");
}
