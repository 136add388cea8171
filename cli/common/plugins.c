/* plugins.c: loads shared objects, and calls the functions in them that define SQL functions. */
#include "cli/common/plugins.h"

#include <dlfcn.h>
#include <link.h>

#include "api/sql/signatures.h"

weir_status cli_plugins_load(cli_plugins *plugins, const char *path, weir_error *err) {
    /* Without a slash, dlopen() would search the system's libraries. */
    char *file = weir_format("%s%s", strchr(path, '/') ? "" : "./", path);
    void *object = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    free(file);
    if (!object) return weir_error_set(err, WEIR_ERR_USAGE, "cannot load %s", dlerror());
    WEIR_VEC_PUSH(plugins->objects, object);
    return WEIR_OK;
}

void cli_plugins_free(cli_plugins *plugins) {
    weir_flow_free(plugins->definitions);
    for (size_t i = 0; i < plugins->objects.count; i++) dlclose(plugins->objects.items[i]);
    free(plugins->objects.items);
}

weir_text cli_plugins_signatures(const cli_plugins *plugins, weir_arena *arena) {
    weir_bytes bytes = {0};
    if (plugins->definitions) api_signatures_write(plugins->definitions, &bytes);
    weir_text signatures = {weir_arena_string(arena, weir_bytes_text(&bytes)), bytes.size};
    weir_bytes_free(&bytes);
    return signatures;
}

/* dlsym() also finds whatever the object links to, such as all of the C library. */
static void *own_function(void *object, const char *symbol) {
    void *address = dlsym(object, symbol);
    struct link_map *own = NULL, *home = NULL;
    const ElfW(Sym) *entry = NULL;
    Dl_info info;
    if (!address || dlinfo(object, RTLD_DI_LINKMAP, (void *)&own) != 0 ||
        !dladdr1(address, &info, (void **)&home, RTLD_DL_LINKMAP) ||
        !dladdr1(address, &info, (void **)&entry, RTLD_DL_SYMENT))
        return NULL;
    return home == own && entry && ELF64_ST_TYPE(entry->st_info) == STT_FUNC ? address : NULL;
}

weir_status cli_plugins_define(void *context, weir_arena *arena, const char *name,
                               const char *symbol, weir_sql_function *function, weir_error *err) {
    (void)arena;
    cli_plugins *plugins = context;
    void *address = NULL;
    for (size_t i = 0; !address && i < plugins->objects.count; i++)
        address = own_function(plugins->objects.items[i], symbol);
    if (!plugins->definitions) plugins->definitions = weir_flow_new();
    weir_flow *flow = plugins->definitions;
    size_t before = flow->functions.count;
    if (!address && api_signatures_define(flow, plugins->signatures, name)) {
        *function = flow->functions.items[before];
        return WEIR_OK;
    }
    if (!address) {
        weir_error_set(err, WEIR_ERR_USAGE, "no loaded object has a function %s", symbol);
        return weir_error_hint(err, "Name the shared object that has it with --load PATH.");
    }
    int (*define)(weir_flow * flow, const char *name) = NULL;
    memcpy((void *)&define, (const void *)&address, sizeof define);
    int result = define(flow, name);
    if (api_flow_result(flow)) {
        *err = flow->failure;
        return err->status;
    }
    if (result == 0 && flow->functions.count == before + 1) {
        *function = flow->functions.items[before];
        if (strcmp(weir_sql_function_name(function), name) == 0) return WEIR_OK;
    }
    return weir_error_set(err, WEIR_ERR_USAGE,
                          "%s must define one function, by the name that it is given, and return 0",
                          symbol);
}
