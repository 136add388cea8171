/* xml.c: collects the elements that expat finds. */
#include "runtime/io/xml.h"

#include <expat.h>

#include "runtime/base/bytes.h"

typedef struct {
    weir_arena *arena;
    WEIR_VEC(weir_xml) elements;
    WEIR_VEC(size_t) open; /* Those that have yet to end, outermost first. */
    weir_bytes text;
} document;

static void start_element(void *context, const char *name, const char **attributes) {
    (void)attributes;
    document *d = context;
    d->text.size = 0;
    WEIR_ARENA_PUSH(d->arena, d->open, d->elements.count);
    WEIR_ARENA_PUSH(d->arena, d->elements,
                    (weir_xml){weir_arena_string(d->arena, weir_text_of(name)), "", 0});
}

static void add_text(void *context, const char *text, int size) {
    weir_bytes_append(&((document *)context)->text, text, (size_t)size);
}

static void end_element(void *context, const char *name) {
    (void)name;
    document *d = context;
    size_t index = d->open.items[--d->open.count];
    weir_xml *element = &d->elements.items[index];
    element->descendant_count = d->elements.count - index - 1;
    if (element->descendant_count == 0)
        element->text = weir_arena_string(d->arena, weir_bytes_text(&d->text));
}

const weir_xml *weir_xml_parse(weir_text text, weir_arena *arena) {
    static const weir_xml nothing = {"", "", 0};
    /* A server may send spaces to keep the connection alive while it works. */
    while (text.size > 0 && memchr(" \t\r\n", text.data[0], 4)) text.data++, text.size--;
    if (text.size == 0 || text.size > INT32_MAX) return &nothing;
    document d = {.arena = arena};
    XML_Parser parser = XML_ParserCreate(NULL);
    WEIR_ASSERT(parser);
    XML_SetUserData(parser, &d);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    bool sound = XML_Parse(parser, text.data, (int)text.size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    weir_bytes_free(&d.text);
    return sound ? d.elements.items : &nothing;
}

const weir_xml *weir_xml_find(const weir_xml *parent, const char *name, const weir_xml *after) {
    const weir_xml *last = parent + parent->descendant_count;
    for (const weir_xml *at = after ? after : parent; at < last;)
        if (strcmp((++at)->name, name) == 0) return at;
    return NULL;
}

const char *weir_xml_text(const weir_xml *parent, const char *name) {
    const weir_xml *found = weir_xml_find(parent, name, NULL);
    return found ? found->text : "";
}
