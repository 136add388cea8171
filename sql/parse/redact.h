/* redact.h: a script in the form that is shown to others, and stored. */
#ifndef WEIR_SQL_REDACT_H
#define WEIR_SQL_REDACT_H

#include "sql/parse/script.h"

/* Gives a script that has been compiled, with its lines and indents. It has '***' for each value
 * that is not known to be public, and no comment, where an old password may linger. */
weir_status sql_redact(sql_script *script, weir_text *redacted);

#endif
