/* s3_client.c: signs requests with AWS Signature Version 4, and sorts replies into those to act on,
 * those to try again after, and those to give up on. The signature covers the body's SHA-256, so
 * S3 refuses an upload that was damaged on its way. */
#include "state/store/s3_client.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <time.h>

#include "runtime/types/encoding.h"

#define PATIENCE_MS 30000
#define BACKOFF_MS_MIN 20
#define BACKOFF_MS_MAX 1000

typedef struct {
    unsigned char bytes[32];
} digest;

static weir_text digest_text(const digest *d) {
    return (weir_text){(const char *)d->bytes, sizeof d->bytes};
}

static const char *hex(weir_arena *arena, digest d) {
    char *text = WEIR_NEW(arena, char, 2 * sizeof d.bytes + 1);
    weir_hex_encode(text, digest_text(&d), false);
    return text;
}

static digest sha256(weir_text text) {
    digest d = {0};
    EVP_Digest(text.data, text.size, d.bytes, NULL, EVP_sha256(), NULL);
    return d;
}

static digest hmac(weir_text key, const char *message) {
    digest d = {0};
    HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)message, strlen(message),
         d.bytes, NULL);
    return d;
}

/* `request`'s headers are all signed, so they must be "name:value", in lower case and in order. */
static const char *authorization(weir_arena *arena, const weir_s3_credentials *credentials,
                                 const char *region, const char *stamp,
                                 const weir_http_request *request, const char *path,
                                 const char *query, const char *body_hash) {
    const char *names = "", *lines = "";
    for (size_t i = 0; i < request->headers.count; i++) {
        const char *header = request->headers.items[i];
        names = weir_arena_format(arena, "%s%s%.*s", names, i ? ";" : "", (int)strcspn(header, ":"),
                                  header);
        lines = weir_arena_format(arena, "%s%s\n", lines, header);
    }
    const char *canonical = weir_arena_format(arena, "%s\n%s\n%s\n%s\n%s\n%s", request->method,
                                              path, query, lines, names, body_hash);
    const char *day = weir_arena_format(arena, "%.8s", stamp);
    const char *scope = weir_arena_format(arena, "%s/%s/s3/aws4_request", day, region);
    const char *steps[] = {
        region,
        "s3",
        "aws4_request",
        weir_arena_format(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope,
                          hex(arena, sha256(weir_text_of(canonical)))),
    };
    digest d = hmac(weir_text_of(weir_arena_format(arena, "AWS4%s", credentials->secret)), day);
    for (size_t i = 0; i < WEIR_COUNT(steps); i++) d = hmac(digest_text(&d), steps[i]);
    return weir_arena_format(
        arena, "authorization:AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        credentials->key_id, scope, names, hex(arena, d));
}

static weir_http_request sign(const weir_s3_client *client, weir_s3_call *call,
                              const weir_s3_credentials *credentials) {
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
                                 weir_url_encode(arena, call->key ? call->key : "", "/"));

    char stamp[sizeof "20240229T235959Z"];
    time_t now = time(NULL);
    struct tm utc;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
    const char *query = call->query ? call->query : "", *body_hash = hex(arena, sha256(call->body));
    const char *const headers[][2] = {
        {"content-type", call->method[0] == 'P' ? "application/octet-stream" : NULL},
        {"host", host},
        {"if-none-match", call->only_if_absent ? "*" : NULL},
        {"range", call->range},
        {"x-amz-content-sha256", body_hash},
        {"x-amz-date", stamp},
        {WEIR_S3_NONCE_HEADER, call->nonce},
        {"x-amz-security-token", credentials->token},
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
                            weir_arena_format(arena, "%s:%s", headers[i][0], headers[i][1]));
    const char *signature = authorization(arena, credentials, client->account.region, stamp,
                                          &request, path, query, body_hash);
    WEIR_ARENA_PUSH(arena, request.headers, signature);
    return request;
}

static bool is(const weir_s3_call *call, const char *error_code) {
    return strcmp(call->error_code, error_code) == 0;
}

static weir_status judge(const weir_s3_client *client, weir_s3_call *call, weir_error *err) {
    long code = call->reply.code;
    weir_text body = weir_bytes_text(&call->reply.body);
    /* The end of a multipart upload reports its failure in a reply that began as a success. */
    bool may_be_error = code >= 300 || strcmp(call->method, "POST") == 0;
    call->error_code = may_be_error ? weir_xml_string(body, "Code", &call->arena) : "";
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
                   call->error_code, weir_xml_string(body, "Message", &call->arena));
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
    weir_http_request request = sign(client, call, &credentials);
    WEIR_TRY(weir_http_exchange(client->account.http, &request, &call->reply, err));
    return judge(client, call, err);
}

static int64_t clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

weir_status weir_s3_send(const weir_s3_client *client, weir_s3_call *call, weir_error *err) {
    const char *who = weir_arena_format(&call->arena, "the store at %s", client->uri);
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
        if (client->monitor && waited_ms >= BACKOFF_MS_MAX)
            weir_monitor_wait(client->monitor, who, "%s: %s", client->account.endpoint.host,
                              err->message);
        /* The clock's low digits keep workers that failed together from returning together. */
        int64_t pause_ms = backoff_ms / 2 + clock_ms() % (backoff_ms / 2);
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
        backoff_ms = WEIR_MIN(2 * backoff_ms, BACKOFF_MS_MAX);
    }
    if (client->monitor && status != WEIR_ERR_IO) weir_monitor_resume(client->monitor, who);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_error_context(err, "asking %s to %s s3://%s/%s", client->account.endpoint.host,
                              call->key ? call->method : "list", client->bucket,
                              call->key ? call->key : "");
}

void weir_s3_call_end(weir_s3_call *call) {
    weir_http_reply_free(&call->reply);
    weir_arena_free(&call->arena);
}
