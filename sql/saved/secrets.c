/* secrets.c: tells which of the present script's tables are for a saved secret's server. */
#include "sql/saved/secrets.h"

#include "runtime/dataflow/graph/meaning.h"

static const char *value_of(const weir_options *options, weir_text prefix, const char *name) {
    for (size_t i = 0; i < options->given.count; i++) {
        const char *key = options->given.items[i].key;
        if (strncmp(key, prefix.data, prefix.size) == 0 && strcmp(key + prefix.size, name) == 0)
            return options->given.items[i].value;
    }
    return NULL;
}

/* Of a value, or of a list of URLs, without their logins and parameters. */
static uint64_t digest_address(uint64_t digest, const char *value) {
    char *address = weir_strdup(value), *to = address;
    bool has_secret = weir_url_holds_secret(value);
    const char *from = value;
    for (const char *url = NULL; (url = strstr(from, "://"));) {
        url += strlen("://");
        to = mempcpy(to, from, (size_t)(url - from));
        const char *next = strstr(url, "://");
        const char *login_end = memrchr(url, '@', next ? (size_t)(next - url) : strlen(url));
        from = has_secret && login_end ? login_end + 1 : url;
    }
    memcpy(to, from, strlen(from) + 1);
    if (has_secret) address[strcspn(address, "?;")] = '\0';
    digest = weir_digest_string(digest, address);
    free(address);
    return digest;
}

static uint64_t digest_server(const sql_secret *secret, const weir_options *options,
                              weir_text prefix) {
    uint64_t digest = 0;
    for (size_t i = 0; i < secret->server_keys.count; i++) {
        const char *value = value_of(options, prefix, secret->server_keys.items[i]);
        digest = value ? digest_address(digest, value) : weir_digest(digest, 0);
    }
    return digest;
}

uint64_t sql_secret_server_digest(const sql_secret *secret, const weir_options *options,
                                  const char *prefix) {
    return digest_server(secret, options, weir_text_of(prefix));
}

static bool add_server_keys(weir_arena *arena, const weir_options *options,
                            const weir_option *table, sql_secret *secret) {
    for (const weir_option *option = table; option && option->key; option++) {
        if (!option->names_server) continue;
        WEIR_ARENA_PUSH(arena, secret->server_keys, option->key);
        if (option->alias) WEIR_ARENA_PUSH(arena, secret->server_keys, option->alias);
    }
    for (size_t i = 0; i < secret->server_keys.count; i++)
        if (value_of(options, weir_text_of(secret->prefix), secret->server_keys.items[i]))
            return true;
    return false;
}

sql_secret sql_secret_of(weir_arena *arena, const weir_options *options,
                         const weir_setting *setting) {
    sql_secret secret = {.prefix = setting->secret_in ? setting->prefix : ""};
    secret.name = setting->key + strlen(secret.prefix);
    if (!add_server_keys(arena, options, setting->secret_in, &secret)) {
        secret = (sql_secret){.prefix = "", .name = setting->key};
        for (size_t i = 0; i < options->given.count; i++)
            if (weir_setting_is_public(&options->given.items[i]))
                WEIR_ARENA_PUSH(arena, secret.server_keys, options->given.items[i].key);
    }
    if (weir_url_holds_secret(setting->value))
        WEIR_ARENA_PUSH(arena, secret.server_keys, secret.name);
    secret.server_digest = sql_secret_server_digest(&secret, options, secret.prefix);
    return secret;
}

/* Tables for one server may log in as different users, so the most similar one is preferred. */
static size_t similarity(const sql_secret_source *source, const weir_table *table) {
    const weir_options *saved = table->options;
    size_t score = strcmp(source->name, table->name) == 0 ? saved->given.count + 2 : 1;
    for (size_t i = 0; i < saved->given.count; i++) {
        const char *value = value_of(&source->options, weir_text_of(""), saved->given.items[i].key);
        score += value && strcmp(value, saved->given.items[i].value) == 0;
    }
    return score;
}

static const char *offer(const sql_secret_source *source, const sql_secret *secret) {
    size_t name_size = strlen(secret->name);
    for (size_t i = 0; i < source->options.given.count; i++) {
        const weir_setting *setting = &source->options.given.items[i];
        size_t size = strlen(setting->key);
        if (size < name_size || strcmp(setting->key + size - name_size, secret->name) != 0)
            continue;
        weir_text prefix = {setting->key, size - name_size};
        if ((prefix.size == 0) == (secret->prefix[0] == '\0') &&
            digest_server(secret, &source->options, prefix) == secret->server_digest) /* (2) */
            return setting->value;
    }
    return NULL;
}

weir_status sql_secret_find(const sql_secret_sources *sources, const weir_table *table,
                            const sql_secret *secret, const char **value, weir_error *err) {
    size_t best = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const sql_secret_source *source = &sources->items[i];
        if (secret->needs_same_table && strcmp(source->name, table->name) != 0) continue;
        const char *offered = offer(source, secret);
        size_t score = offered ? similarity(source, table) : 0;
        if (score <= best) continue;
        best = score;
        *value = offered;
    }
    if (best > 0) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_REFUSED,
                          "this script has no table with '%s%s' for the servers of table \"%s\"",
                          secret->prefix, secret->name, table->name);
}
