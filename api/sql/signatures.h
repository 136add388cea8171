/* signatures.h: users' functions without their code, which is enough to compile a script. */
#ifndef WEIR_API_SIGNATURES_H
#define WEIR_API_SIGNATURES_H

#include "api/flow.h"

/* Appends the signature of each function that the flow has defined. */
void api_signatures_write(const weir_flow *flow, weir_bytes *into);
/* Defines `name` as those signatures describe it, with callbacks that fail. False if they do not.
 */
bool api_signatures_define(weir_flow *flow, weir_text signatures, const char *name);

#endif
