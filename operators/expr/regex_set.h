/* regex_set.h: sets of characters as Java's regular expressions define them, spelt for PCRE2.
 *   (1) A set spells out both cases where case is ignored, since PCRE2's rules are not Java's.
 *   (2) A set is written as one atom, which matches one character in at most one way. */
#ifndef WEIR_EXPR_REGEX_SET_H
#define WEIR_EXPR_REGEX_SET_H

#include "runtime/base/bytes.h"

/* The flags of a regular expression, in the order of WEIR_REGEX_FLAG_LETTERS. */
#define WEIR_REGEX_FLAG_LETTERS "idmsuxU"
enum {
    WEIR_REGEX_CASELESS = 1 << 0,
    WEIR_REGEX_UNIX_LINES = 1 << 1,
    WEIR_REGEX_MULTILINE = 1 << 2,
    WEIR_REGEX_DOT_ALL = 1 << 3,
    WEIR_REGEX_UNICODE_CASE = 1 << 4,
    WEIR_REGEX_COMMENTS = 1 << 5,
    WEIR_REGEX_UNICODE_CLASSES = 1 << 6,
};

/* A union. Zeroed, it is empty. */
typedef struct {
    weir_bytes members; /* What may stand between brackets. */
    weir_bytes atoms;   /* The rest, with "|" between them. */
    uint32_t atom_count;
    bool beyond_ascii; /* Whether it may have a character that is not ASCII. */
} weir_regex_set;

/* The characters that have another case. */
typedef struct {
    uint32_t character, upper, folded; /* `folded` is the lower case of `upper`. */
} weir_letter_case;
typedef WEIR_VEC(weir_letter_case) weir_letter_cases;

/* Fills an empty vector on the heap. False if the system lacks the C.UTF-8 locale. */
bool weir_letter_cases_load(weir_letter_cases *cases);

/* `cases` must have been loaded if the flags ask to ignore the case of all letters. */
void weir_regex_set_add_character(weir_regex_set *set, uint32_t character, unsigned flags,
                                  const weir_letter_cases *cases);
void weir_regex_set_add_range(weir_regex_set *set, uint32_t first, uint32_t last, unsigned flags,
                              const weir_letter_cases *cases);
/* Adds \d, \h, \s, \v or \w, or for a capital the opposite. */
void weir_regex_set_add_shorthand(weir_regex_set *set, char letter, unsigned flags);
/* Adds \p{name}, or \P{name}. False if it is unknown; PCRE2 is left to check a script's name. */
bool weir_regex_set_add_property(weir_regex_set *set, const char *name, bool negated,
                                 unsigned flags);
/* Adds the characters that are in all of `operands`, or else those that are not. */
void weir_regex_set_add_intersection(weir_regex_set *set, const weir_regex_set *operands,
                                     size_t operand_count, bool negated);

/* The set must not be empty. */
void weir_regex_set_put(weir_bytes *out, const weir_regex_set *set);
void weir_regex_set_free(weir_regex_set *set);

#endif
