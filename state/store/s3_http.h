/* s3_http.h: one HTTP exchange at a time per caller, and the little XML that S3 and STS speak.
 *   (1) Redirects are never followed, so a signature or a token goes only where it was meant to.
 *   (2) An exchange that makes no progress for ten seconds fails. */
#ifndef WEIR_S3_HTTP_H
#define WEIR_S3_HTTP_H

#include "runtime/base/files.h"

/* A pool of connections, for any number of threads. */
typedef struct weir_http weir_http;

weir_http *weir_http_new(const char *ca_bundle); /* NULL trusts what the system does. */
void weir_http_free(weir_http *http);            /* Accepts NULL. */

/* PEM text, or NULL: the authorities to trust in place of any others, and the client's own. */
typedef struct {
    const char *trusted, *chain, *key;
} weir_http_tls;

/* Call it before the first exchange. The text must outlive the pool. */
void weir_http_set_tls(weir_http *http, weir_http_tls tls);

typedef struct {
    const char *method, *url;
    weir_names headers; /* "name: value" */
    weir_text body;
} weir_http_request;

/* Zero it, and free both buffers. Each exchange empties them first. */
typedef struct {
    long code;
    weir_bytes headers, body;
} weir_http_reply;

/* WEIR_OK for any whole reply. With WEIR_ERR_IO the server may or may not have acted. */
weir_status weir_http_exchange(weir_http *http, const weir_http_request *request,
                               weir_http_reply *reply, weir_error *err);
void weir_http_reply_free(weir_http_reply *reply);
/* A header's value, or "". */
const char *weir_http_header(const weir_http_reply *reply, const char *name, weir_arena *arena);

/* Percent-encodes all but the unreserved characters and those in `keep`. */
const char *weir_url_encode(weir_arena *arena, const char *text, const char *keep);
const char *weir_url_decode(weir_arena *arena, const char *text); /* '+' is a space. */

/* Finds the next <tag>...</tag> in `*rest`, gives what is inside, and moves past it. */
bool weir_xml_next(weir_text *rest, const char *tag, weir_text *inside);
/* The text of the first such element, with entities resolved, or "". */
const char *weir_xml_string(weir_text xml, const char *tag, weir_arena *arena);

#endif
