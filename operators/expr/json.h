/* json.h: JSON inside strings. A value is the text that spells it, so there is no tree.
 *   (1) Only weir_json_read() checks anything. The rest take values that have come from it. */
#ifndef WEIR_EXPR_JSON_H
#define WEIR_EXPR_JSON_H

#include "operators/expr/scan.h"
#include "runtime/base/bytes.h"

#define WEIR_JSON_DEPTH_MAX 256
#define WEIR_JSON_PATH_STEPS_MAX 32

/* The value that a text starts with; like Flink, it ignores what follows. No `data` if malformed.
 */
weir_text weir_json_read(weir_text text);

static inline bool weir_json_is_object(weir_text value) { return value.data[0] == '{'; }
static inline bool weir_json_is_array(weir_text value) { return value.data[0] == '['; }
static inline bool weir_json_is_null(weir_text value) { return value.data[0] == 'n'; }
static inline bool weir_json_is_scalar(weir_text value) {
    return !weir_json_is_object(value) && !weir_json_is_array(value);
}

/* Goes through an array or an object. Zero it and set `parent`. */
typedef struct {
    weir_text parent;
    weir_text key, value; /* The key is a JSON string. */
} weir_json_cursor;

bool weir_json_next(weir_json_cursor *cursor);

/* What a JSON string says. */
weir_text weir_json_unquote(weir_arena *arena, weir_text string);
void weir_json_put_string(weir_bytes *out, weir_text text);
/* As Flink writes it: no spaces, keys in order and once each, numbers as BigDecimal has them. */
void weir_json_put(weir_bytes *out, weir_arena *arena, weir_text value);

typedef struct {
    enum {
        WEIR_JSON_KEYS,
        WEIR_JSON_INDEXES,
        WEIR_JSON_SLICE,
        WEIR_JSON_ALL,
        WEIR_JSON_LENGTH
    } kind;
    bool anywhere;   /* After "..". */
    bool several;    /* It has a list of keys or indexes. */
    weir_text items; /* A bare key, or what is between the brackets. */
} weir_json_step;

typedef struct {
    bool lax;
    size_t step_count;
    weir_json_step steps[WEIR_JSON_PATH_STEPS_MAX];
} weir_json_path;

/* The path points into the text. */
bool weir_json_path_read(weir_text text, weir_json_path *path);
/* The value there, or no `data`. A path that may lead to several gives an array of them. */
weir_text weir_json_path_follow(const weir_json_path *path, weir_arena *arena, weir_text value);

#endif
