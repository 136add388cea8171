/* options.h: reads key-value options into a struct, driven by a table.
 *   (1) Every option given is either read by some table or refused by name.
 *   (2) An error never quotes the value of a WEIR_OPTION_STRING, which may be a secret.
 *   (3) A reference such as ${env:NAME} is refused, unless the option's reader resolves it.
 *   (4) An option is a secret because its row says so, or because it is a URL with a login. */
#ifndef WEIR_OPTIONS_H
#define WEIR_OPTIONS_H

#include "runtime/base/extensions.h"

typedef enum {
    WEIR_OPTION_STRING,   /* const char *; NULL if unset. */
    WEIR_OPTION_BOOL,     /* bool */
    WEIR_OPTION_INT,      /* int64_t. For this and the next two, WEIR_OPTION_UNSET if unset. */
    WEIR_OPTION_DURATION, /* int64_t milliseconds, from "100 ms", "1min" or a bare number. */
    WEIR_OPTION_SIZE,     /* int64_t bytes, from "64 mb", "1GiB" or a bare number. */
    WEIR_OPTION_DOUBLE,   /* double */
    WEIR_OPTION_CHOICE,   /* int or enum: the index in `choices`, in any letter case; else -1. */
} weir_option_kind;

#define WEIR_OPTION_UNSET INT64_MIN

/* One row of a table. A row with a NULL key ends the table. */
typedef struct {
    const char *key;
    weir_option_kind kind;
    size_t offset;        /* offsetof() the field that receives it. */
    const char *fallback; /* The default, as a user would write it; NULL for none. */
    const char *choices;  /* "a|b|c" */
    const char *alias;    /* An older spelling. */
    bool required;
    int64_t min, max; /* Bounds of a number. It may be negative only if `min` is; 0 is no `max`. */
    const char *help; /* A sentence for the reference page. */
    bool takes_references;
    bool secret; /* Never shown or stored. */
    /* It says where this table's secrets are sent, or as whom. A table with secrets and no such row
     * is taken to name its server by all of its other options. */
    bool names_server;
} weir_option;

typedef struct {
    const char *key, *value;
    bool used;
    /* For a secret: the table of options that says so, and the prefix that it was read with. */
    const weir_option *secret_in;
    const char *prefix;
} weir_setting;

/* What the user gave. Zero it and set `arena`. */
typedef struct {
    weir_arena *arena;
    WEIR_VEC(weir_setting) given;
    weir_names known;    /* Keys that tables have asked for, to suggest from. */
    const char *culprit; /* The key that the last error was about, for a caret. */
    /* Where a connector or a format that they name is looked for, if it is not built in. */
    weir_extensions *extensions;
} weir_options;

/* Copies both, and replaces an earlier value. */
void weir_options_set(weir_options *options, const char *key, const char *value);
/* The value, now marked as used, or NULL. */
const char *weir_options_take(weir_options *options, const char *key);

/* Fills `into` from the keys `prefix` + each row's key. */
weir_status weir_options_read(weir_options *options, const char *prefix, const weir_option *table,
                              void *into, weir_error *err);
/* Only notes which are secrets, for options that are read in another way. */
void weir_options_mark_secrets(weir_options *options, const char *prefix, const weir_option *table);
/* Whether it has been read, and is no secret. */
bool weir_setting_is_public(const weir_setting *setting);
/* Whether the value is a URL with a login, or with parameters, among which one may be. */
bool weir_url_holds_secret(const char *value);
/* Fails on the first option that nothing has used. `owner` completes "... is not an option of". */
weir_status weir_options_refuse_rest(weir_options *options, const char *owner, weir_error *err);

/* The first ${env:...} or ${file:...} in a value, or NULL. */
const char *weir_find_reference(const char *value);

bool weir_parse_duration(const char *text, int64_t *duration_ms);
bool weir_parse_size(const char *text, int64_t *size_bytes);

#endif
