/* client.c: sorts S3's replies into those to act on, those to try again after, and those to give up
 * on. libcurl's signature covers the body's SHA-256, so S3 refuses an upload that was damaged on
 * its way. */
#include "runtime/io/s3/client.h"

#include <time.h>

#define PATIENCE_MS 30000
#define BACKOFF_MS_MIN 20
#define BACKOFF_MS_MAX 1000

static weir_http_request request_for(const weir_s3_client *client, weir_s3_call *call,
                                     const char *token) {
    weir_arena *arena = &call->arena;
    const weir_s3_endpoint *endpoint = &client->account.endpoint;
    /* Amazon wants the bucket in the host's name, but its certificate covers only one label. */
    bool in_host = client->account.is_amazon && !strchr(client->bucket, '.');
    const char *host = endpoint->host, *path = endpoint->path;
    if (in_host)
        host = weir_arena_format(arena, "%s.%s", client->bucket, host);
    else
        path = weir_arena_format(arena, "%s/%s", path, client->bucket);
    if (call->key || in_host)
        path = weir_arena_format(arena, "%s/%s", path,
                                 weir_url_encode_path(arena, call->key ? call->key : ""));

    const char *query = call->query ? call->query : "";
    const char *const headers[][2] = {
        {"content-type", call->method[0] == 'P' ? "application/octet-stream" : NULL},
        {"if-none-match", call->only_if_absent ? "*" : NULL},
        {"range", call->range},
        {WEIR_S3_NONCE_HEADER, call->nonce},
        {"x-amz-security-token", token},
    };
    weir_http_request request = {
        call->method,
        weir_arena_format(arena, "%s://%s%s%s%s", endpoint->scheme, host, path, *query ? "?" : "",
                          query),
        .body = call->body,
    };
    for (size_t i = 0; i < WEIR_COUNT(headers); i++)
        if (headers[i][1])
            WEIR_ARENA_PUSH(arena, request.headers,
                            weir_arena_format(arena, "%s: %s", headers[i][0], headers[i][1]));
    return request;
}

static bool is(const weir_s3_call *call, const char *error_code) {
    return strcmp(call->error_code, error_code) == 0;
}

static weir_status judge(const weir_s3_client *client, weir_s3_call *call, weir_error *err) {
    long code = call->reply.code;
    bool is_file = code < 300 && call->key && strcmp(call->method, "GET") == 0;
    call->xml = weir_xml_parse(is_file ? weir_text_of("") : weir_bytes_text(&call->reply.body),
                               &call->arena);
    /* The end of a multipart upload reports its failure in a reply that began as a success. */
    call->error_code = weir_xml_text(call->xml, "Code");
    if (code == 416) call->reply.body.size = 0;
    if (code == 416 || (code < 300 && is(call, ""))) return WEIR_OK;

    if (is(call, "NoSuchBucket")) {
        weir_error_set(err, WEIR_ERR_USAGE, "bucket \"%s\" does not exist", client->bucket);
        return weir_error_hint(err, "Create it first: Weir creates no bucket.");
    }
    /* Anything in between, such as a proxy, can say 404. Only S3 may say that a file is absent. */
    bool absent = is(call, "NoSuchKey") || is(call, "NoSuchUpload") ||
                  (code == 404 && strcmp(call->method, "HEAD") == 0);
    if (absent) return weir_error_set(err, WEIR_ERR_NOT_FOUND, "there is no such file");
    if (code == 412) return weir_error_set(err, WEIR_ERR_EXISTS, "the file exists");

    bool passing = code < 300 || code == 307 || code == 408 || code == 409 || code == 429 ||
                   (code >= 500 && code != 501) || is(call, "RequestTimeout") ||
                   is(call, "IncompleteBody") || is(call, "XAmzContentSHA256Mismatch");
    weir_error_set(err, passing ? WEIR_ERR_IO : WEIR_ERR_REFUSED, "HTTP %ld %.64s: %.200s", code,
                   call->error_code, weir_xml_text(call->xml, "Message"));
    const char *region = weir_http_header(&call->reply, "x-amz-bucket-region", &call->arena);
    if (region[0] && strcmp(region, client->account.region) != 0)
        return weir_error_hint(err, "The bucket is in region %.32s. Set AWS_REGION to that.",
                               region);
    if (code == 403)
        return weir_error_hint(err, "Check the credentials, and that they may list the bucket and "
                                    "get, put and delete its objects.");
    return err->status;
}

static weir_status attempt(const weir_s3_client *client, weir_s3_call *call, bool renew,
                           weir_error *err) {
    weir_s3_credentials credentials;
    call->error_code = "";
    call->reply.code = 0;
    weir_status status =
        weir_s3_account_credentials(&client->account, renew, &call->arena, &credentials, err);
    /* A token file that is missing must not pass for an object that is. */
    if (status == WEIR_ERR_NOT_FOUND) status = err->status = WEIR_ERR_USAGE;
    WEIR_TRY(status);
    weir_http_request request = request_for(client, call, credentials.token);
    request.signer =
        &(weir_http_signer){credentials.key_id, credentials.secret, client->account.region, "s3"};
    WEIR_TRY(weir_http_exchange(client->account.http, &request, &call->reply, err));
    return judge(client, call, err);
}

static int64_t clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

weir_status weir_s3_send(const weir_s3_client *client, weir_s3_call *call, weir_error *err) {
    const weir_fs_options *options = &client->options;
    int64_t started_ms = clock_ms(), backoff_ms = BACKOFF_MS_MIN;
    bool renewed = false;
    weir_status status;
    for (;;) {
        status = attempt(client, call, false, err);
        if (!renewed && (call->reply.code == 403 || is(call, "ExpiredToken"))) {
            renewed = true;
            status = attempt(client, call, true, err);
        }
        int64_t waited_ms = clock_ms() - started_ms;
        if (status != WEIR_ERR_IO || call->once || waited_ms >= PATIENCE_MS) break;
        if (options->on_wait && waited_ms >= BACKOFF_MS_MAX)
            options->on_wait(options->context, client->uri,
                             weir_arena_format(&call->arena, "%s: %s",
                                               client->account.endpoint.host, err->message));
        /* The clock's low digits keep workers that failed together from returning together. */
        int64_t pause_ms = backoff_ms / 2 + clock_ms() % (backoff_ms / 2);
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
        backoff_ms = WEIR_MIN(2 * backoff_ms, BACKOFF_MS_MAX);
    }
    if (options->on_wait && status != WEIR_ERR_IO)
        options->on_wait(options->context, client->uri, NULL);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_error_context(err, "asking %s to %s s3://%s/%s", client->account.endpoint.host,
                              call->key ? call->method : "list", client->bucket,
                              call->key ? call->key : "");
}

void weir_s3_call_end(weir_s3_call *call) {
    weir_http_reply_free(&call->reply);
    weir_arena_free(&call->arena);
}
