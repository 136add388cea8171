/* regex_syntax.h: translates a regular expression from the language of Java 17 to PCRE2's. */
#ifndef WEIR_EXPR_REGEX_SYNTAX_H
#define WEIR_EXPR_REGEX_SYNTAX_H

#include "runtime/base/bytes.h"

/* Appends a pattern for PCRE2_UTF that has the same matches and groups, and gives NULL.
 * Otherwise it gives the reason, as a constant string. */
const char *weir_regex_translate(weir_text pattern, weir_bytes *out);

#endif
