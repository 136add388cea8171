/* xml.h: reads the small XML documents that servers answer with. Attributes are left out. */
#ifndef WEIR_XML_H
#define WEIR_XML_H

#include "runtime/base/arena.h"

/* An element is followed in memory by all that it holds, in the document's order. */
typedef struct {
    const char *name;
    const char *text; /* "" if it holds other elements. */
    size_t descendant_count;
} weir_xml;

/* The root. Text that is not well-formed gives an element with nothing in it. */
const weir_xml *weir_xml_parse(weir_text text, weir_arena *arena);
/* The next element of this name anywhere in `parent`, or NULL. `after` is NULL for the first. */
const weir_xml *weir_xml_find(const weir_xml *parent, const char *name, const weir_xml *after);
/* The text of the first such element, or "". */
const char *weir_xml_text(const weir_xml *parent, const char *name);

#endif
