/* modules.h: a registry that loads a module when one of its names is first asked for. */
#ifndef WEIR_MODULES_H
#define WEIR_MODULES_H

#include "runtime/base/extensions.h"

/* `search_path` is folders with colons between them. For NULL it is $WEIR_MODULE_PATH, and then
 * the folder of modules that is installed with Weir. */
weir_extensions *weir_modules_new(const char *search_path);
void weir_modules_free(weir_extensions *modules);

#endif
