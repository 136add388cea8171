/* trust.h: where the certificate authorities are that this machine trusts. OpenSSL and libcurl
 * cannot be left to find them, since their defaults are paths on the machine that built Weir.
 *   (1) If SSL_CERT_FILE or SSL_CERT_DIR is set, what they name is all that is trusted. */
#ifndef WEIR_IO_TRUST_H
#define WEIR_IO_TRUST_H

#include <stdbool.h>

/* Either path may be NULL. Where both are, nothing is trusted. */
typedef struct {
    const char *file;   /* Certificates in PEM. */
    const char *folder; /* Certificates named by `openssl rehash`. */
    bool from_environment;
} weir_trust;

weir_trust weir_trust_of_system(void);

#endif
