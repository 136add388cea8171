/* s3.c: a store under a prefix of an S3 bucket.
 *   (1) `create` is a PUT with If-None-Match. A repeat of one whose reply was lost fails just as a
 *       rival's success would, so each carries a random nonce, which is read back to tell.
 *   (2) Some servers ignore that header. Before its first `create`, a store proves that this one
 *       does not.
 *   (3) A large file goes up and comes down in parts, so memory stays bounded and a failure repeats
 *       only one part. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/types/encoding.h"
#include "state/store/s3_client.h"
#include "state/store/stores.h"

#define PART_BYTES ((uint64_t)8 << 20)
#define PART_COUNT_MAX 10000
#define PROBE_NAME ".probe-"

typedef struct {
    weir_store base;
    weir_s3_client client;
    const char *prefix; /* Empty, or ending in '/'. */
    atomic_bool proven;
    weir_arena arena;
} s3_store;

typedef struct {
    char text[33];
} nonce;

static nonce new_nonce(void) {
    char random[16];
    WEIR_ASSERT(getentropy(random, sizeof random) == 0);
    nonce n = {0};
    weir_hex_encode(n.text, (weir_text){random, sizeof random}, false);
    return n;
}

/* Sends a call about one file. The caller ends the call. */
static weir_status send_for(const s3_store *s, const char *name, weir_s3_call *call,
                            weir_error *err) {
    call->key = weir_arena_format(&call->arena, "%s%s", s->prefix, name);
    weir_status status = weir_s3_send(&s->client, call, err);
    if (status != WEIR_ERR_NOT_FOUND && status != WEIR_ERR_EXISTS) return status;
    return weir_error_set(err, status, "%s/%s %s", s->base.uri, name,
                          status == WEIR_ERR_EXISTS ? "exists" : "does not exist");
}

/* The same, where the status is all that is wanted. */
static weir_status perform(const s3_store *s, const char *name, weir_s3_call call,
                           weir_error *err) {
    weir_status status = send_for(s, name, &call, err);
    weir_s3_call_end(&call);
    return status;
}

/* WEIR_OK if the file was written with this nonce, and WEIR_ERR_EXISTS if by somebody else. */
static weir_status check_nonce(const s3_store *s, const char *name, const nonce *n,
                               weir_error *err) {
    weir_s3_call call = {.method = "HEAD"};
    weir_status status = send_for(s, name, &call, err);
    if (status == WEIR_OK &&
        strcmp(weir_http_header(&call.reply, WEIR_S3_NONCE_HEADER, &call.arena), n->text) != 0)
        status = weir_error_set(err, WEIR_ERR_EXISTS, "%s/%s exists", s->base.uri, name);
    weir_s3_call_end(&call);
    /* It was there a moment ago, and whose it was can no longer be told. */
    if (status == WEIR_ERR_NOT_FOUND) status = err->status = WEIR_ERR_IO;
    return status;
}

/* What to upload: a local file, or else parts in memory. */
typedef struct {
    const char *path;
    const weir_text *parts;
    size_t part_count;
    uint64_t size_bytes;
    weir_bytes buffer;
} contents;

static contents contents_of(const weir_text *parts, size_t part_count) {
    contents c = {.parts = parts, .part_count = part_count};
    for (size_t i = 0; i < part_count; i++) c.size_bytes += parts[i].size;
    return c;
}

/* Fills the buffer with up to `size` bytes from `offset`. */
static weir_status load(contents *c, uint64_t offset, uint64_t size, weir_error *err) {
    size = WEIR_MIN(size, c->size_bytes - offset);
    c->buffer.size = 0;
    if (c->path) WEIR_TRY(weir_file_read(c->path, offset, size, &c->buffer, err));
    for (size_t i = 0; i < c->part_count; i++) {
        weir_text part = c->parts[i];
        if (offset < part.size)
            weir_bytes_append(&c->buffer, part.data + offset,
                              WEIR_MIN(part.size - offset, size - c->buffer.size));
        offset -= WEIR_MIN(offset, part.size);
    }
    if (c->buffer.size == size) return WEIR_OK;
    return weir_error_set(err, WEIR_ERR_IO, "%s shrank while it was being uploaded", c->path);
}

/* `upload` is the query that names the upload. Adds each part to the XML in `receipt`. */
static weir_status upload_parts(const s3_store *s, const char *name, const char *upload,
                                contents *c, weir_bytes *receipt, weir_error *err) {
    uint64_t part_bytes = WEIR_MAX(PART_BYTES, c->size_bytes / PART_COUNT_MAX + 1);
    weir_status status = WEIR_OK;
    for (uint64_t i = 0; status == WEIR_OK && i * part_bytes < c->size_bytes; i++) {
        WEIR_TRY(load(c, i * part_bytes, part_bytes, err));
        weir_s3_call call = {"PUT", .body = weir_bytes_text(&c->buffer)};
        call.query = weir_arena_format(&call.arena, "partNumber=%" PRIu64 "&%s", i + 1, upload);
        status = send_for(s, name, &call, err);
        weir_bytes_printf(receipt,
                          "<Part><PartNumber>%" PRIu64 "</PartNumber><ETag>%s</ETag></Part>", i + 1,
                          weir_http_header(&call.reply, "etag", &call.arena));
        weir_s3_call_end(&call);
    }
    return status;
}

static weir_status upload_in_parts(const s3_store *s, const char *name, contents *c,
                                   weir_error *err) {
    nonce n = new_nonce();
    weir_s3_call begin = {"POST", .query = "uploads=", .nonce = n.text};
    weir_bytes receipt = {0};
    weir_status status = send_for(s, name, &begin, err);
    if (status != WEIR_OK) goto done;
    const char *id = weir_xml_string(weir_bytes_text(&begin.reply.body), "UploadId", &begin.arena);
    const char *upload =
        weir_arena_format(&begin.arena, "uploadId=%s", weir_url_encode(&begin.arena, id, ""));

    weir_bytes_printf(&receipt, "<CompleteMultipartUpload>");
    status = upload_parts(s, name, upload, c, &receipt, err);
    weir_bytes_printf(&receipt, "</CompleteMultipartUpload>");
    if (status == WEIR_OK) {
        weir_s3_call complete = {"POST", .query = upload, .body = weir_bytes_text(&receipt)};
        status = perform(s, name, complete, err);
        /* An upload is gone once it is complete, and a success may be cut short before its body
         * admits to an error. Only the file itself settles either. */
        if (status == WEIR_OK || status == WEIR_ERR_NOT_FOUND)
            status = check_nonce(s, name, &n, err);
    }
    if (status == WEIR_ERR_NOT_FOUND || status == WEIR_ERR_EXISTS)
        status =
            weir_error_set(err, WEIR_ERR_IO, "the upload of %s/%s was lost", s->base.uri, name);
    if (status != WEIR_OK) {
        weir_error ignored;
        perform(s, name, (weir_s3_call){"DELETE", .query = upload, .once = true}, &ignored);
    }
done:
    weir_bytes_free(&receipt);
    weir_s3_call_end(&begin);
    return status;
}

static weir_status upload(const s3_store *s, const char *name, contents c, weir_error *err) {
    weir_status status;
    if (c.size_bytes > PART_BYTES)
        status = upload_in_parts(s, name, &c, err);
    else if ((status = load(&c, 0, PART_BYTES, err)) == WEIR_OK)
        status = perform(s, name, (weir_s3_call){"PUT", .body = weir_bytes_text(&c.buffer)}, err);
    weir_bytes_free(&c.buffer);
    return status;
}

static weir_status put(weir_store *store, const char *name, const weir_text *parts,
                       size_t part_count, weir_error *err) {
    return upload((s3_store *)store, name, contents_of(parts, part_count), err);
}

static weir_status put_file(weir_store *store, const char *name, const char *path,
                            weir_error *err) {
    struct stat facts;
    if (stat(path, &facts) != 0) return weir_file_error(err, errno, "read", path);
    contents c = {.path = path, .size_bytes = (uint64_t)facts.st_size};
    return upload((s3_store *)store, name, c, err);
}

static weir_status create_once(const s3_store *s, const char *name, weir_text body,
                               weir_error *err) {
    nonce n = new_nonce();
    weir_s3_call call = {"PUT", .nonce = n.text, .only_if_absent = true, .body = body};
    weir_status status = perform(s, name, call, err);
    /* Even a first attempt is in doubt: libcurl, or a proxy, may have repeated it unseen. */
    return status == WEIR_ERR_EXISTS ? check_nonce(s, name, &n, err) : status;
}

static weir_status remove_file(weir_store *store, const char *name, weir_error *err) {
    weir_status status = perform((s3_store *)store, name, (weir_s3_call){.method = "DELETE"}, err);
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

static weir_status prove_conditional(s3_store *s, weir_error *err) {
    char name[sizeof PROBE_NAME + sizeof(nonce)] = PROBE_NAME;
    nonce n = new_nonce();
    memcpy(name + strlen(PROBE_NAME), n.text, sizeof n.text);
    WEIR_TRY(create_once(s, name, weir_text_of("first"), err));
    weir_status second = create_once(s, name, weir_text_of("second"), err);
    if (second != WEIR_OK && second != WEIR_ERR_EXISTS) return second;
    WEIR_TRY(remove_file(&s->base, name, err));
    s->proven = second == WEIR_ERR_EXISTS;
    if (s->proven) return WEIR_OK;
    weir_error_set(err, WEIR_ERR_REFUSED, "%s overwrote a file in spite of If-None-Match",
                   s->client.account.endpoint.host);
    return weir_error_hint(err, "Weir relies on conditional writes to keep two copies of a job "
                                "from both running. Upgrade the server, or use a shared folder.");
}

static weir_status create(weir_store *store, const char *name, const weir_text *parts,
                          size_t part_count, bool hold, weir_error *err) {
    (void)hold;
    s3_store *s = (s3_store *)store;
    if (!s->proven) WEIR_TRY(prove_conditional(s, err));
    contents c = contents_of(parts, part_count);
    weir_status status = load(&c, 0, c.size_bytes, err);
    if (status == WEIR_OK) status = create_once(s, name, weir_bytes_text(&c.buffer), err);
    weir_bytes_free(&c.buffer);
    return status;
}

static weir_status read_part(const s3_store *s, const char *name, uint64_t offset, size_t size,
                             weir_bytes *into, weir_error *err) {
    weir_s3_call call = {.method = "GET"};
    call.range = weir_arena_format(&call.arena, "bytes=%" PRIu64 "-%" PRIu64, offset,
                                   offset + WEIR_MAX(size, 1) - 1);
    weir_status status = send_for(s, name, &call, err);
    weir_text body = weir_bytes_text(&call.reply.body);
    size_t skip = call.reply.code == 200 ? WEIR_MIN(offset, body.size) : 0; /* It sent all. */
    if (status == WEIR_OK)
        weir_bytes_append(into, body.data + skip, WEIR_MIN(body.size - skip, size));
    weir_s3_call_end(&call);
    return status;
}

static weir_status read_file(weir_store *store, const char *name, uint64_t offset, size_t size,
                             weir_bytes *into, weir_error *err) {
    size_t start = into->size, done = 0, wanted;
    do {
        wanted = done + WEIR_MIN(size - done, PART_BYTES);
        WEIR_TRY(read_part((s3_store *)store, name, offset + done, wanted - done, into, err));
        done = into->size - start;
    } while (done == wanted && done < size);
    return WEIR_OK;
}

static weir_status get_file(weir_store *store, const char *name, const char *path,
                            weir_error *err) {
    unlink(path); /* It may be a link to a file that must not change. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) return weir_error_errno(err, errno, "cannot create %s", path);
    weir_bytes part = {0};
    weir_status status = WEIR_OK;
    for (uint64_t offset = 0; status == WEIR_OK; offset += PART_BYTES) {
        part.size = 0;
        status = read_part((s3_store *)store, name, offset, PART_BYTES, &part, err);
        if (status == WEIR_OK) status = weir_file_write_all(fd, weir_bytes_text(&part), path, err);
        if (part.size < PART_BYTES) break;
    }
    weir_bytes_free(&part);
    if (close(fd) != 0 && status == WEIR_OK) status = weir_file_error(err, errno, "write", path);
    if (status != WEIR_OK) unlink(path);
    return status;
}

static void add_entries(const s3_store *s, weir_s3_call *page, bool folders, weir_arena *arena,
                        weir_store_listing *listing) {
    weir_text all = weir_bytes_text(&page->reply.body), rest = all, entry;
    bool encoded = strcmp(weir_xml_string(all, "EncodingType", &page->arena), "url") == 0;
    while (weir_xml_next(&rest, folders ? "CommonPrefixes" : "Contents", &entry)) {
        const char *key = weir_xml_string(entry, folders ? "Prefix" : "Key", &page->arena);
        if (encoded) key = weir_url_decode(&page->arena, key);
        if (!weir_starts_with(key, s->prefix)) continue;
        key += strlen(s->prefix);
        weir_text name = {key, strcspn(key, "/")};
        if (name.size > 0 && !weir_starts_with(key, PROBE_NAME))
            WEIR_ARENA_PUSH(arena, *listing,
                            (weir_store_entry){weir_arena_string(arena, name), folders});
    }
}

/* `*next` is the query parameter that asks for the page: "" for the first, NULL after the last. */
static weir_status list_page(const s3_store *s, const char **next, weir_arena *arena,
                             weir_store_listing *listing, weir_error *err) {
    weir_s3_call page = {.method = "GET"};
    page.query =
        weir_arena_format(&page.arena, "%sdelimiter=%%2F&encoding-type=url&list-type=2&prefix=%s",
                          *next, weir_url_encode(&page.arena, s->prefix, ""));
    weir_status status = weir_s3_send(&s->client, &page, err);
    weir_text xml = weir_bytes_text(&page.reply.body);
    const char *truncated = weir_xml_string(xml, "IsTruncated", &page.arena);
    const char *token = weir_xml_string(xml, "NextContinuationToken", &page.arena);
    bool is_last = strcmp(truncated, "false") == 0;
    /* Taking a stranger's page for an empty store would start the job again from nothing. */
    if (status == WEIR_OK && !is_last && !token[0])
        status = weir_error_set(err, WEIR_ERR_IO, "%s did not answer with a listing of %s",
                                s->client.account.endpoint.host, s->base.uri);
    if (status == WEIR_OK) {
        add_entries(s, &page, false, arena, listing);
        add_entries(s, &page, true, arena, listing);
        *next = is_last ? NULL
                        : weir_arena_format(arena, "continuation-token=%s&",
                                            weir_url_encode(&page.arena, token, ""));
    }
    weir_s3_call_end(&page);
    return status;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const weir_store_entry *)a)->name, ((const weir_store_entry *)b)->name);
}

static weir_status list(weir_store *store, weir_arena *arena, weir_store_listing *listing,
                        weir_error *err) {
    size_t first = listing->count;
    for (const char *next = ""; next;)
        WEIR_TRY(list_page((s3_store *)store, &next, arena, listing, err));
    if (listing->count > first)
        qsort(listing->items + first, listing->count - first, sizeof *listing->items,
              compare_entries);
    return WEIR_OK;
}

static void close_store(weir_store *store) {
    s3_store *s = (s3_store *)store;
    weir_s3_account_close(&s->client.account);
    weir_arena_free(&s->arena);
    free(s);
}

static weir_status parse_location(s3_store *s, const char *location, weir_error *err) {
    size_t bucket_size =
        strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    const char *rest = location + bucket_size;
    if (bucket_size < 3 || (*rest && *rest != '/') || strchr(rest, '?')) {
        /* It is not quoted, since it may hold keys. */
        weir_error_set(err, WEIR_ERR_USAGE, "an S3 URI must look like s3://bucket/folder");
        return weir_error_hint(err, "Credentials, region and endpoint come from the AWS_ variables "
                                    "and ~/.aws, not from the URI.");
    }
    s->client.bucket = weir_arena_string(&s->arena, (weir_text){location, bucket_size});
    s->base.uri = weir_arena_format(&s->arena, "s3://%s", s->client.bucket);
    s->prefix = "";
    while (*(rest += strspn(rest, "/"))) {
        weir_text folder = {rest, strcspn(rest, "/")};
        s->prefix = weir_arena_format(&s->arena, "%s%.*s/", s->prefix, WEIR_TEXT_ARGS(folder));
        s->base.uri = weir_arena_format(&s->arena, "%s/%.*s", s->base.uri, WEIR_TEXT_ARGS(folder));
        rest += folder.size;
    }
    s->client.uri = s->base.uri;
    return WEIR_OK;
}

weir_status weir_s3_store(const char *location, weir_monitor *monitor, weir_store **store,
                          weir_error *err) {
    s3_store *s = weir_calloc(1, sizeof *s);
    s->base = (weir_store){.put = put,
                           .put_file = put_file,
                           .create = create,
                           .read = read_file,
                           .get_file = get_file,
                           .list = list,
                           .remove = remove_file,
                           .close = close_store};
    s->client.monitor = monitor;
    weir_status status = parse_location(s, location, err);
    if (status == WEIR_OK) status = weir_s3_account_open(&s->client.account, &s->arena, err);
    if (status == WEIR_OK)
        *store = &s->base;
    else
        close_store(&s->base);
    return status;
}
