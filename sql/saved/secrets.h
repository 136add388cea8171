/* secrets.h: gives a saved script its secrets back, from the tables of the present one.
 *   (1) A secret is saved as its name and a digest of the options that name its server.
 *   (2) It is taken only from a table whose options name that same server, so it is never sent to
 *       a server that the present script does not send it to. */
#ifndef WEIR_SQL_SECRETS_H
#define WEIR_SQL_SECRETS_H

#include "connectors/connector.h"

typedef struct {
    /* The option's key is the two together. Another table may have it under another prefix, as
     * with 'value.avro-confluent.' and 'avro-confluent.'. */
    const char *prefix, *name;
    weir_names server_keys; /* Under the same prefix. */
    uint64_t server_digest;
    bool needs_same_table; /* Its server is not fully known, so the table's name must match too. */
} sql_secret;

/* A table of the present script, whether or not that reads or writes it. */
typedef struct {
    const char *name;
    weir_options options;
} sql_secret_source;
typedef WEIR_VEC(sql_secret_source) sql_secret_sources;

/* Describes a setting of `options` that has been read, and is not public. */
sql_secret sql_secret_of(weir_arena *arena, const weir_options *options,
                         const weir_setting *setting);
/* Of the values that `options` give to the secret's server keys under `prefix`. */
uint64_t sql_secret_server_digest(const sql_secret *secret, const weir_options *options,
                                  const char *prefix);
/* The value for a table of the saved script. WEIR_ERR_REFUSED if no source may supply it. */
weir_status sql_secret_find(const sql_secret_sources *sources, const weir_table *table,
                            const sql_secret *secret, const char **value, weir_error *err);

#endif
