/* trust.c: finds the system's certificate authorities. */
#include "runtime/io/trust.h"

#include <stdlib.h>
#include <unistd.h>

static const char *const bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat, Fedora, Amazon Linux */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",                                 /* OpenSSL's own name */
    NULL,
};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

weir_trust weir_trust_of_system(void) {
    weir_trust trust = {.file = variable("SSL_CERT_FILE"), .folder = variable("SSL_CERT_DIR")};
    trust.from_environment = trust.file || trust.folder;
    if (trust.from_environment) return trust;
    const char *const *bundle = bundles;
    while (*bundle && access(*bundle, R_OK) != 0) bundle++;
    return (weir_trust){.file = *bundle};
}
