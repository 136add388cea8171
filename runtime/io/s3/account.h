/* account.h: where S3 is and who is asking, from the variables and files that AWS's tools read.
 *   (1) Credentials come from the first of: the environment's keys, its web identity token, and
 *       the profile. No metadata service is ever asked, and no program is run.
 *   (2) No message quotes a key or a token. */
#ifndef WEIR_S3_ACCOUNT_H
#define WEIR_S3_ACCOUNT_H

#include "runtime/io/http.h"

typedef struct {
    const char *key_id, *secret, *token; /* `token` may be NULL. */
} weir_s3_credentials;

typedef struct {
    const char *scheme, *host; /* The host includes any port. */
    const char *path;          /* "" or "/base", as it is in a URL. */
} weir_s3_endpoint;

typedef struct weir_s3_login weir_s3_login;

typedef struct {
    const char *region;
    weir_s3_endpoint endpoint;
    bool is_amazon; /* The endpoint is the region's own, not one that the user named. */
    weir_http *http;
    weir_s3_login *login;
} weir_s3_account;

/* Reads settings into `arena`, and touches no network. Close it even if this fails. */
weir_status weir_s3_account_open(weir_s3_account *account, weir_arena *arena, weir_error *err);
void weir_s3_account_close(weir_s3_account *account);

/* Copies the current credentials into `arena`, renewing them first if they are near their end or
 * were `rejected`. It may block, and may be called from any thread. */
weir_status weir_s3_account_credentials(const weir_s3_account *account, bool rejected,
                                        weir_arena *arena, weir_s3_credentials *credentials,
                                        weir_error *err);

#endif
