/* account.c: finds S3's region and endpoint, and keeps credentials fresh. */
#include "runtime/io/s3/account.h"

#include <ctype.h>
#include <pthread.h>
#include <time.h>

#include "runtime/io/xml.h"

#define REREAD_S 300 /* Keys in a file may be rotated under a running job. */
#define FILE_BYTES_MAX (1 << 20)

struct weir_s3_login {
    weir_s3_endpoint sts;
    pthread_mutex_t lock;
    weir_arena arena;
    weir_s3_credentials current;
    time_t renew_at, expires_at;
};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static weir_text trimmed(weir_text text) {
    while (text.size && isspace((unsigned char)text.data[0])) text.data++, text.size--;
    while (text.size && isspace((unsigned char)text.data[text.size - 1])) text.size--;
    return text;
}

static weir_status read_text(const char *path, weir_arena *arena, const char **text,
                             weir_error *err) {
    weir_bytes bytes = {0};
    weir_status status = weir_file_read(path, 0, FILE_BYTES_MAX, &bytes, err);
    *text = weir_arena_string(arena, weir_bytes_text(&bytes));
    weir_bytes_free(&bytes);
    return status;
}

/* The two files that describe profiles, as text. */
typedef struct {
    weir_arena *arena;
    const char *name, *credentials, *config;
} profile;

static weir_status read_profile_file(const char *override, const char *name, weir_arena *arena,
                                     const char **text, weir_error *err) {
    const char *path = variable(override), *home = variable("HOME");
    if (!path && home) path = weir_arena_format(arena, "%s/.aws/%s", home, name);
    *text = "";
    weir_status status = path ? read_text(path, arena, text, err) : WEIR_OK;
    return status == WEIR_ERR_NOT_FOUND ? WEIR_OK : status;
}

static weir_status read_profile(weir_arena *arena, profile *p, weir_error *err) {
    const char *name = variable("AWS_PROFILE");
    *p = (profile){arena, .name = name ? name : "default"};
    WEIR_TRY(read_profile_file("AWS_SHARED_CREDENTIALS_FILE", "credentials", arena, &p->credentials,
                               err));
    return read_profile_file("AWS_CONFIG_FILE", "config", arena, &p->config, err);
}

static const char *ini_value(weir_arena *arena, const char *text, const char *section,
                             const char *key) {
    bool inside = false;
    while (*text) {
        weir_text line = trimmed((weir_text){text, strcspn(text, "\n")});
        text = strchrnul(text, '\n');
        if (*text) text++;
        const char *mark =
            memchr(line.data, line.size && line.data[0] == '[' ? ']' : '=', line.size);
        if (!mark) continue;
        size_t before = (size_t)(mark - line.data);
        if (*mark == ']') {
            inside = weir_text_equal(trimmed((weir_text){line.data + 1, before - 1}),
                                     weir_text_of(section));
        } else if (inside &&
                   weir_text_equal(trimmed((weir_text){line.data, before}), weir_text_of(key))) {
            weir_text value = trimmed((weir_text){mark + 1, line.size - before - 1});
            return value.size ? weir_arena_string(arena, value) : NULL;
        }
    }
    return NULL;
}

static const char *profile_value(const profile *p, const char *key) {
    const char *value = ini_value(p->arena, p->credentials, p->name, key);
    if (!value)
        value =
            ini_value(p->arena, p->config, weir_arena_format(p->arena, "profile %s", p->name), key);
    if (!value && strcmp(p->name, "default") == 0)
        value = ini_value(p->arena, p->config, "default", key);
    return value;
}

/* The first that is set of two variables, of which the second may be NULL, and a profile's key. */
static const char *setting(const profile *p, const char *first, const char *second,
                           const char *key) {
    const char *value = variable(first);
    if (!value && second) value = variable(second);
    return value ? weir_arena_format(p->arena, "%s", value) : profile_value(p, key);
}

/* Whether it can stand in a URL or a header as it is. */
static bool is_one_word(const char *text) {
    for (; text && *text; text++)
        if (*text <= ' ' || *text > '~') return false;
    return true;
}

static weir_status find_endpoint(const profile *p, const char *service, const char *override,
                                 const char *region, weir_s3_endpoint *endpoint, bool *is_amazon,
                                 weir_error *err) {
    const char *url = setting(p, override, "AWS_ENDPOINT_URL", "endpoint_url");
    *is_amazon = !url;
    if (!url)
        url = weir_arena_format(p->arena, "https://%s.%s.amazonaws.com%s", service, region,
                                weir_starts_with(region, "cn-") ? ".cn" : "");
    endpoint->scheme = weir_starts_with(url, "https://")  ? "https"
                       : weir_starts_with(url, "http://") ? "http"
                                                          : NULL;
    const char *host = endpoint->scheme ? url + strlen(endpoint->scheme) + strlen("://") : "";
    size_t host_size = strcspn(host, "/");
    if (host_size == 0 || !is_one_word(url) || strpbrk(url, "@?#")) {
        weir_error_set(err, WEIR_ERR_USAGE,
                       "the endpoint in %s, AWS_ENDPOINT_URL or the profile is "
                       "not a plain URL",
                       override);
        return weir_error_hint(err, "Write it as https://host:port, with no user or password.");
    }
    weir_text path = weir_text_of(host + host_size);
    while (path.size && path.data[path.size - 1] == '/') path.size--;
    endpoint->host = weir_arena_string(p->arena, (weir_text){host, host_size});
    endpoint->path = weir_arena_string(p->arena, path);
    return WEIR_OK;
}

/* Either keys, or a token to exchange for some. */
typedef struct {
    weir_s3_credentials keys;
    const char *token_file, *role;
} identity;

static weir_status find_identity(const profile *p, identity *found, weir_error *err) {
    *found = (identity){
        {variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
         variable("AWS_SESSION_TOKEN")},
        variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
        variable("AWS_ROLE_ARN"),
    };
    if (!found->keys.key_id && !found->token_file) {
        *found = (identity){
            {profile_value(p, "aws_access_key_id"), profile_value(p, "aws_secret_access_key"),
             profile_value(p, "aws_session_token")},
            profile_value(p, "web_identity_token_file"),
            profile_value(p, "role_arn"),
        };
        if (found->role && !found->token_file)
            return weir_error_set(err, WEIR_ERR_USAGE,
                                  "profile \"%s\" assumes a role, which Weir can do only with a "
                                  "web_identity_token_file",
                                  p->name);
    }
    if (found->keys.key_id ? found->keys.secret != NULL : found->token_file && found->role)
        return WEIR_OK;
    weir_error_set(err, WEIR_ERR_USAGE, "there are no complete credentials for S3");
    return weir_error_hint(err,
                           "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or "
                           "AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN; or give profile \"%s\" "
                           "keys in ~/.aws/credentials. Instance roles and SSO are not supported.",
                           p->name);
}

weir_status weir_s3_account_open(weir_s3_account *account, weir_arena *arena, weir_error *err) {
    *account = (weir_s3_account){.login = WEIR_NEW(arena, weir_s3_login, 1)};
    pthread_mutex_init(&account->login->lock, NULL);
    profile p;
    identity unused;
    bool sts_is_amazon;
    WEIR_TRY(read_profile(arena, &p, err));
    const char *region = setting(&p, "AWS_REGION", "AWS_DEFAULT_REGION", "region");
    account->region = region = region ? region : "us-east-1";
    if (region[strspn(region, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
        return weir_error_set(err, WEIR_ERR_USAGE, "\"%s\" is not the name of a region", region);
    WEIR_TRY(find_endpoint(&p, "s3", "AWS_ENDPOINT_URL_S3", region, &account->endpoint,
                           &account->is_amazon, err));
    WEIR_TRY(find_endpoint(&p, "sts", "AWS_ENDPOINT_URL_STS", region, &account->login->sts,
                           &sts_is_amazon, err));
    WEIR_TRY(find_identity(&p, &unused, err));
    account->http = weir_http_new(setting(&p, "AWS_CA_BUNDLE", NULL, "ca_bundle"));
    return WEIR_OK;
}

void weir_s3_account_close(weir_s3_account *account) {
    weir_http_free(account->http);
    if (!account->login) return;
    pthread_mutex_destroy(&account->login->lock);
    weir_arena_free(&account->login->arena);
}

static weir_status read_grant(const weir_http_reply *reply, weir_arena *arena,
                              weir_s3_credentials *keys, time_t *expires_at, weir_error *err) {
    const weir_xml *xml = weir_xml_parse(weir_bytes_text(&reply->body), arena);
    *keys = (weir_s3_credentials){weir_xml_text(xml, "AccessKeyId"),
                                  weir_xml_text(xml, "SecretAccessKey"),
                                  weir_xml_text(xml, "SessionToken")};
    struct tm expiry = {0};
    if (reply->code == 200 && keys->key_id[0] && keys->secret[0] &&
        strptime(weir_xml_text(xml, "Expiration"), "%Y-%m-%dT%H:%M:%S", &expiry)) {
        *expires_at = timegm(&expiry);
        return WEIR_OK;
    }
    /* The reply's own words are left out, in case they quote the token. */
    const char *code = weir_xml_text(xml, "Code");
    bool passing = reply->code == 200 || reply->code == 429 || reply->code >= 500 ||
                   strcmp(code, "Throttling") == 0 || strcmp(code, "IDPCommunicationError") == 0;
    return weir_error_set(err, passing ? WEIR_ERR_IO : WEIR_ERR_REFUSED,
                          "STS gave no credentials for the web identity token: HTTP %ld %.64s",
                          reply->code, code);
}

static weir_status exchange_token(const weir_s3_account *account, const profile *p, identity *who,
                                  time_t *expires_at, weir_error *err) {
    weir_arena *arena = p->arena;
    const char *token;
    WEIR_TRY(read_text(who->token_file, arena, &token, err));
    token = weir_arena_string(arena, trimmed(weir_text_of(token)));
    const char *session = setting(p, "AWS_ROLE_SESSION_NAME", NULL, "role_session_name");
    const weir_s3_endpoint *sts = &account->login->sts;
    const weir_http_request request = {
        .method = "POST",
        .url = weir_arena_format(arena, "%s://%s%s/", sts->scheme, sts->host, sts->path),
        .body = weir_text_of(weir_arena_format(
            arena,
            "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s"
            "&WebIdentityToken=%s",
            weir_url_encode(arena, who->role), weir_url_encode(arena, session ? session : "weir"),
            weir_url_encode(arena, token))),
    };
    weir_http_reply reply = {0};
    weir_status status = weir_http_exchange(account->http, &request, &reply, err);
    if (status == WEIR_OK) status = read_grant(&reply, arena, &who->keys, expires_at, err);
    weir_http_reply_free(&reply);
    return status;
}

static weir_s3_credentials copy_credentials(weir_arena *arena, const weir_s3_credentials *from) {
    return (weir_s3_credentials){
        weir_arena_format(arena, "%s", from->key_id),
        weir_arena_format(arena, "%s", from->secret),
        from->token && from->token[0] ? weir_arena_format(arena, "%s", from->token) : NULL,
    };
}

static weir_status renew(const weir_s3_account *account, weir_arena *scratch, weir_error *err) {
    profile p;
    identity who;
    time_t now = time(NULL), expires_at = now + 2 * (time_t)REREAD_S;
    WEIR_TRY(read_profile(scratch, &p, err));
    WEIR_TRY(find_identity(&p, &who, err));
    if (!who.keys.key_id) WEIR_TRY(exchange_token(account, &p, &who, &expires_at, err));
    if (!is_one_word(who.keys.key_id) || !is_one_word(who.keys.token))
        return weir_error_set(err, WEIR_ERR_USAGE,
                              "the access key's id or the session token has a space or a control "
                              "character in it");
    weir_s3_login *login = account->login;
    weir_arena_clear(&login->arena);
    login->current = copy_credentials(&login->arena, &who.keys);
    login->expires_at = expires_at;
    login->renew_at = now + (expires_at - now) / 2;
    return WEIR_OK;
}

weir_status weir_s3_account_credentials(const weir_s3_account *account, bool rejected,
                                        weir_arena *arena, weir_s3_credentials *credentials,
                                        weir_error *err) {
    weir_s3_login *login = account->login;
    pthread_mutex_lock(&login->lock);
    time_t now = time(NULL);
    weir_status status = rejected || now >= login->renew_at ? renew(account, arena, err) : WEIR_OK;
    if (status != WEIR_OK && !rejected && now < login->expires_at) {
        login->renew_at = now + (login->expires_at - now) / 4; /* The old ones still serve. */
        status = WEIR_OK;
    }
    if (status == WEIR_OK) *credentials = copy_credentials(arena, &login->current);
    pthread_mutex_unlock(&login->lock);
    return status;
}
