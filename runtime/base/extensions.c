/* extensions.c: the error for a name that no registry has. */
#include "runtime/base/extensions.h"

weir_status weir_extensions_refuse(const char *noun, const char *name, const weir_names *names,
                                   weir_error *err) {
    weir_suggestion suggestion = {.given = name};
    weir_bytes list = {0};
    for (size_t i = 0; i < names->count; i++) {
        weir_suggestion_offer(&suggestion, names->items[i]);
        weir_bytes_printf(&list, "%s'%s'", i > 0 ? ", " : "", names->items[i]);
    }
    weir_error_set(err, WEIR_ERR_USAGE, "there is no %s '%s'", noun, name);
    weir_error_hint(err, "The %ss are %s.", noun, list.data);
    weir_bytes_free(&list);
    return weir_suggestion_hint(&suggestion, err);
}
