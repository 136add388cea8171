/* client.h: signed requests to one bucket, repeated until there is an answer.
 *   (1) A request may take effect more than once, and after it has seemed to fail.
 *   (2) A wait is reported to `on_wait`. After half a minute it ends in WEIR_ERR_IO, so that a job
 *       can still be stopped, or restarted, while its store is away. */
#ifndef WEIR_S3_CLIENT_H
#define WEIR_S3_CLIENT_H

#include "runtime/io/file_system.h"
#include "runtime/io/s3/account.h"
#include "runtime/io/xml.h"

typedef struct {
    weir_s3_account account;
    const char *bucket;
    const char *uri; /* For messages. */
    weir_fs_options options;
} weir_s3_client;

/* One request and its reply. Zero it, fill in the first group, and end it with weir_s3_call_end. */
typedef struct {
    const char *method;
    const char *key;   /* Not encoded; NULL for the bucket itself. */
    const char *query; /* Encoded; may be NULL. */
    const char *range; /* "bytes=0-9"; may be NULL, as may the next. */
    const char *nonce; /* Stored with the object, to tell later who wrote it. */
    bool only_if_absent;
    bool once; /* Try only once: for tidying up. */
    weir_text body;

    weir_http_reply reply;
    const weir_xml *xml;    /* Its body, unless that is a file's. */
    const char *error_code; /* S3's name for what went wrong, or "". */
    weir_arena arena;
} weir_s3_call;

#define WEIR_S3_NONCE_HEADER "x-amz-meta-weir-nonce"

/* WEIR_ERR_NOT_FOUND for an absent key or upload, and WEIR_ERR_EXISTS if `only_if_absent` failed.
 * A range that starts beyond the end gives an empty body. */
weir_status weir_s3_send(const weir_s3_client *client, weir_s3_call *call, weir_error *err);
void weir_s3_call_end(weir_s3_call *call);

#endif
