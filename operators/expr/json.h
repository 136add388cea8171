/* json.h: JSON documents inside strings. A value is the text that spells it, so there is no tree.
 *   (1) Only weir_doc_read() checks anything. The rest take values that have come from it. */
#ifndef WEIR_EXPR_JSON_H
#define WEIR_EXPR_JSON_H

#include "operators/expr/scan.h"
#include "runtime/types/json/escape.h"

#define WEIR_DOC_DEPTH_MAX 256
#define WEIR_DOC_PATH_STEPS_MAX 32

/* The one value that a text spells. No `data` if it is malformed, or nested too deeply. */
weir_text weir_doc_read(weir_text text);
bool weir_doc_is_too_deep(weir_text text);

static inline bool weir_doc_is_object(weir_text value) { return value.data[0] == '{'; }
static inline bool weir_doc_is_array(weir_text value) { return value.data[0] == '['; }
static inline bool weir_doc_is_null(weir_text value) { return value.data[0] == 'n'; }
static inline bool weir_doc_is_scalar(weir_text value) {
    return !weir_doc_is_object(value) && !weir_doc_is_array(value);
}

/* Goes through an array or an object. Zero it and set `parent`. */
typedef struct {
    weir_text parent;
    weir_text key, value; /* The key is a JSON string. */
} weir_doc_cursor;

bool weir_doc_next(weir_doc_cursor *cursor);

/* What a JSON string says. */
weir_text weir_doc_unquote(weir_arena *arena, weir_text string);

static inline void weir_doc_put_string(weir_bytes *out, weir_text text) {
    weir_json_write_string(out, text, false);
}

/* As Flink writes it: no spaces, keys in order and once each, numbers as BigDecimal has them. */
void weir_doc_put(weir_bytes *out, weir_arena *arena, weir_text value);

typedef struct {
    enum { WEIR_DOC_KEYS, WEIR_DOC_INDEXES, WEIR_DOC_SLICE, WEIR_DOC_ALL, WEIR_DOC_LENGTH } kind;
    bool anywhere;   /* After "..". */
    bool several;    /* It has a list of keys or indexes. */
    weir_text items; /* A bare key, or what is between the brackets. */
} weir_doc_step;

typedef struct {
    bool lax;
    size_t step_count;
    weir_doc_step steps[WEIR_DOC_PATH_STEPS_MAX];
} weir_doc_path;

/* The path points into the text. */
bool weir_doc_path_read(weir_text text, weir_doc_path *path);
/* Finds the value there, or no `data`. A path that may lead to several gives an array of them.
 * False if that takes too much work. */
bool weir_doc_path_follow(const weir_doc_path *path, weir_arena *arena, weir_text value,
                          weir_text *found);

#endif
